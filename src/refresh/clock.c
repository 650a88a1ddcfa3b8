/*
 * clock.c
 *		Keeping a stream's history and windows right when the system clock steps.
 *
 * A step forward cannot be told from downtime, so a refresh follows it, but for a while deletes
 * nothing.  All else that a refresh does can be undone: while the seconds are retained, the buckets
 * that were rolled up from them can be deleted again.  A stream whose as_of is ahead of the clock
 * is rewound in that way.  Events that are then in the future stay in their seconds, which no
 * range contains until their time comes.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "refresh/clock.h"
#include "refresh/retention.h"
#include "storage/lock_conflict.h"
#include "storage/locks.h"
#include "storage/raw_events.h"

/* A stream waits for a clock that is behind its as_of by no more than this. */
constexpr int64 MAX_WAIT_USEC = 5 * USECS_PER_SEC;

/* A longer gap between refreshes holds the retention: for as long again, up to MAX_HOLD_SECONDS. */
constexpr int64 MIN_GAP_SECONDS = (int64) 5 * SECS_PER_MINUTE;
constexpr int64 MAX_HOLD_SECONDS = SECS_PER_HOUR;

/* Events in this many distinct seconds within a gap show that its time has really passed. */
constexpr int MIN_SECONDS_IN_GAP = 60;

/* A coordinator follows its nodes, and a paused stream the argument of topk_refresh(). */
static bool
follows_clock(const StreamDefinition *definition)
{
	return !is_stream_paused(definition) && !get_stream_traits(definition)->is_coordinator;
}

static void
rebuild_all_time_bucket(StreamState *state, int k, int64 slice_id)
{
	BucketKey bucket = {slice_id, LEVEL_ALL, TIME_NEG_INFINITY};
	BucketState sum = make_bucket_state(k, slice_id);

	merge_decomposed_range(
		&sum, state->storage.stream_id, slice_id,
		&(RangeDecomposition){.range_count = 2,
							  .ranges = {{LEVEL_EXPIRED, TIME_NEG_INFINITY, TIME_POS_INFINITY},
										 {LEVEL_DAY, TIME_NEG_INFINITY, TIME_POS_INFINITY}}},
		ANY_REFRESH);
	replace_bucket(state, bucket, &sum, get_bucket_capacity(k, bucket, false));
	summary_free(sum.summary);
}

/* Deletes the slice's rankings, and its rolled-up buckets that end after state->end_time. */
static void
rewind_slice(const StreamDefinition *definition, StreamState *state, Slice *slice)
{
	const pg_tz *zone = definition->time_zone;
	TimeRange future = {state->end_time, TIME_POS_INFINITY};
	TimeRange raw_times = find_raw_event_times(definition->id, slice->id, future);
	bool has_days = has_rows_in_range(definition->id, TABLE_BUCKET, KEYS(slice->id, LEVEL_DAY),
									  get_bucket_start(zone, LEVEL_DAY, future.start), future.end);

	for (BucketLevel level = LEVEL_MINUTE; level <= LEVEL_DAY; level++)
		delete_rows_in_range(&state->storage, TABLE_BUCKET, KEYS(slice->id, level),
							 get_bucket_start(zone, level, future.start), future.end);
	delete_rows(&state->storage, TABLE_RANKING, KEYS(slice->id));
	make_writes_visible();
	if (has_days)
		rebuild_all_time_bucket(state, definition->k, slice->id);

	if (raw_times.start < raw_times.end)
		slice->last_event_time = Max(slice->last_event_time, raw_times.end - 1);
	slice->due_time = TIME_NEG_INFINITY;
	slice->rolled_up_until = state->end_time;
	slice->truncated_until = Min(slice->truncated_until, state->watermark);
	save_slice(&state->storage, slice);
}

/*
 * If the stream's as_of is ahead of the clock's "now", moves it back and returns true.  That needs
 * the seconds of the current minute.  The caller holds LOCK_REFRESH, and LOCK_MAINTENANCE in share
 * mode, and must discard its cached windows and refresh the stream.
 */
bool
try_rewind_stream(const StreamDefinition *definition, StreamState *state, TimestampTz now)
{
	Assert(holds_stream_lock(definition->id, LOCK_REFRESH, ExclusiveLock));
	if (!follows_clock(definition) || state->as_of <= now + MAX_WAIT_USEC ||
		state->is_refresh_unfinished ||
		state->retention.start[LEVEL_SECOND] > convert_to_epoch_seconds(now))
		return false;

	ereport(
		LOG,
		errmsg("stream \"%s\" is rewound, because the clock has stepped back", definition->name),
		errdetail("It was last refreshed at %s.", timestamptz_to_str(state->as_of)));
	state->as_of = now;
	state->end_time = compute_end_time(now);
	state->last_event = Min(state->last_event, now);
	state->watermark = convert_to_epoch_seconds(
		now - get_interval_microseconds(definition->intervals[OPTION_CLOSE_AFTER]));
	state->last_full_scan_time = Min(state->last_full_scan_time, state->end_time);
	state->retention_held_until = TIME_NEG_INFINITY;
	record_rewrite(state, TIME_NEG_INFINITY);

	for (Slice slice = {.id = -1}; load_next_slice(definition->id, &slice);)
	{
		if (slice.rolled_up_until > state->end_time)
			rewind_slice(definition, state, &slice);
		check_worker_cancellation();
	}
	return true;
}

/* Holds state->retention if "as_of" is long after state->end_time, the last refresh's, and returns
 * whether it did. */
bool
hold_retention_after_gap(const StreamDefinition *definition, StreamState *state, TimestampTz as_of)
{
	if (!follows_clock(definition) || state->end_time == TIME_NEG_INFINITY)
		return false;

	int64 gap = compute_end_time(as_of) - state->end_time;

	if (gap <= MIN_GAP_SECONDS + 2 * get_option_seconds(definition, OPTION_REFRESH_EVERY))
		return false;

	/* A server that never runs for the length of a hold must still delete what has expired. */
	if (state->retention_held_until > state->end_time)
	{
		state->retention_held_until = TIME_NEG_INFINITY;
		advance_retention(definition, state);
	}
	state->retention_held_until = compute_end_time(as_of) + Min(gap, MAX_HOLD_SECONDS);
	return true;
}

/*
 * Ends a hold if "overall", the batch of all new events, fills the gap: neither the clock before a
 * step nor the clock after it gives such times.  They would otherwise all be stored by the second.
 */
void
release_retention_if_time_passed(StreamState *state, const SliceBatch *overall)
{
	int second_count = 0;

	if (state->retention_held_until <= state->end_time)
		return;

	/* The longest window that retains seconds is an hour, and so is the longest hold. */
	TimeRange gap = {state->retention.start[LEVEL_SECOND] + 3 * MAX_HOLD_SECONDS,
					 state->end_time - MAX_HOLD_SECONDS};

	for (int i = 0; i < overall->run_count; i++)
		second_count += overall->runs[i].time >= gap.start && overall->runs[i].time < gap.end &&
						(i == 0 || overall->runs[i].time != overall->runs[i - 1].time);
	if (second_count >= MIN_SECONDS_IN_GAP)
		state->retention_held_until = TIME_NEG_INFINITY;
}

/*
 * Returns the time of the slice's first stored event from slice->rolled_up_until on, or +infinity.
 * A rewind leaves such events, and so does a node that is ahead of its coordinator.
 */
EpochSeconds
find_future_event(const SliceRefreshState *refresh)
{
	const StreamDefinition *definition = refresh->context->definition;
	const Slice *slice = refresh->slice;
	TimeRange future = {slice->rolled_up_until, TIME_POS_INFINITY};

	if (slice->last_event_time < future.start &&
		!(refresh->materializes && get_stream_traits(definition)->is_coordinator))
		return TIME_POS_INFINITY;

	EpochSeconds first_second = find_first_bucket(
		definition->id, slice->id, (BucketRange){LEVEL_SECOND, future.start, future.end});
	EpochSeconds first_raw_time = find_raw_event_times(definition->id, slice->id, future).start;

	return Min(first_second, first_raw_time);
}
