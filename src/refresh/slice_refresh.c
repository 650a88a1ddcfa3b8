/*
 * slice_refresh.c
 *		What one step of a refresh does for one slice.
 *
 * It rolls up the buckets that have ended, writes the new events, truncates the
 * buckets that have closed, materializes the rankings, and computes when the passage
 * of time alone will next change any of that.
 *
 * Materializing is most of the work, so a refresh of very many slices does it only
 * for the busiest, and a stream of very many slices never for the small ones.  The others
 * have few events, and a reader merges their buckets.
 */
#include "postgres.h"

#include "aggregate/day_block.h"
#include "aggregate/hash_aggregate.h"
#include "aggregate/overflow.h"
#include "refresh/alerts.h"
#include "refresh/bucket_writer.h"
#include "refresh/clock.h"
#include "refresh/raw_writer.h"
#include "refresh/retractions.h"
#include "refresh/slice_refresh.h"
#include "refresh/window_state.h"
#include "storage/count_segment.h"
#include "storage/reconciliation_log.h"

/* The most day blocks that one refresh builds.  Each takes a few milliseconds. */
constexpr int MAX_BUILT_BLOCKS = 128;

/* A stream with more slices than this materializes none that has only a few events. */
constexpr int64 MAX_SMALL_MATERIALIZED_SLICES = 1024;

/* The counts of a segment that is not written yet. */
typedef struct SegmentSum
{
	const RefreshContext *context;
	BucketKey bucket;
	CountHashTable *counts;
	uint64 magnitude; /* the sum of the absolute weights */
} SegmentSum;

static void
write_segment(SegmentSum *sum)
{
	SegmentWriter writer;

	begin_segment(&writer, &sum->context->state->storage, sum->bucket, SEGMENT_UNMERGED,
				  sum->context->refresh_number);
	drain_count_table(sum->counts, true, write_segment_count, &writer);
	end_segment(&writer);
}

/* Adds encoded ItemEntries to "sum", and starts another segment where a count could overflow. */
static void
add_entries_to_segment(SegmentSum *sum, Bytes entries)
{
	ByteReader reader = make_byte_reader(entries);
	const char *start = reader.position;
	ItemEntry entry;

	for (const char *end = start; read_item_entry(&reader, &entry); end = reader.position)
	{
		sum->magnitude += get_magnitude(entry.weight);
		if (likely(sum->magnitude <= MAX_MAGNITUDE))
			continue;
		add_entry_counts(sum->counts, (Bytes){start, end - start}, 1);
		write_segment(sum);
		sum->counts = create_count_table();
		sum->magnitude = Min(get_magnitude(entry.weight), MAX_MAGNITUDE);
		start = end;
	}
	add_entry_counts(sum->counts, (Bytes){start, reader.position - start}, 1);
}

/*
 * Stores the exact counts of "batch", as a segment for each bucket of the finest retained level.
 * Those of an expired day are stored as pending adjustments of the ledger.
 */
static void
write_count_segments(RefreshContext *context, int64 slice_id, const SliceBatch *batch)
{
	const pg_tz *zone = context->definition->time_zone;
	StreamState *state = context->state;

	for (int i = 0; i < batch->run_count;)
	{
		EpochSeconds time = batch->runs[i].time;
		BucketLevel level =
			get_segment_level(get_retained_level(&state->retention, LEVEL_MINUTE, time));
		bool is_expired = level == LEVEL_ALL;
		BucketLevel period = Min(level, LEVEL_DAY);
		EpochSeconds end = get_bucket_end(zone, period, time);

		if ((is_expired && !is_overall_slice(slice_id)) || time == TIME_NEG_INFINITY)
		{
			i++;
			continue;
		}

		SegmentSum sum = {.context = context,
						  .bucket = {slice_id, is_expired ? LEVEL_LEDGER : level,
									 get_bucket_start(zone, period, time)},
						  .counts = create_count_table()};

		/* The retention of minutes may start inside an hour. */
		if (level == LEVEL_HOUR)
			end = Min(end, state->retention.start[LEVEL_MINUTE]);
		for (; i < batch->run_count && batch->runs[i].time < end; i++)
			add_entries_to_segment(&sum, batch->runs[i].entries);
		write_segment(&sum);
	}
}

/* Marks the retained hours and days that get events from "batch" as awaiting reconciliation. */
static void
mark_batch_unreconciled(RefreshContext *context, const SliceBatch *batch)
{
	const pg_tz *zone = context->definition->time_zone;

	for (BucketLevel level = LEVEL_HOUR; level <= LEVEL_DAY; level++)
	{
		EpochSeconds marked_until =
			Max(context->state->retention.start[level], TIME_NEG_INFINITY + 1);

		for (int i = 0; i < batch->run_count; i++)
		{
			EpochSeconds time = batch->runs[i].time;

			if (time < marked_until)
				continue;
			mark_unreconciled(&context->state->storage, level, get_bucket_start(zone, level, time),
							  false);
			marked_until = get_bucket_end(zone, level, time);
		}
	}
	make_writes_visible();
}

/*
 * Updates the day blocks that late events may have changed.  All are checked when a day closes,
 * and those of the overall slice also when its buckets may have been replaced.
 */
static void
refresh_day_blocks(SliceRefreshState *refresh, EpochSeconds old_truncated_until)
{
	RefreshContext *context = refresh->context;
	const Slice *slice = refresh->slice;
	TimeRange range = {
		refresh->batch ? refresh->batch->runs[0].time : TIME_POS_INFINITY,
		get_bucket_start(context->definition->time_zone, LEVEL_DAY, context->watermark)};
	EpochSeconds first_day = context->state->retention.start[LEVEL_DAY];
	int remaining_builds = MAX_BUILT_BLOCKS - context->built_block_count;

	if (old_truncated_until < range.end ||
		(is_overall_slice(slice->id) && slice->due_time == TIME_NEG_INFINITY))
		range.start = TIME_NEG_INFINITY;
	if (range.start >= range.end)
		return;

	/* A block that starts in an expired day would be deleted with it. */
	range.start = get_bucket_start(context->definition->time_zone, LEVEL_DAY, range.start);
	if (is_finite_time(first_day))
		range.start = Max(range.start, -round_down(-first_day, DAY_BLOCK_SECONDS));
	update_day_blocks(&context->state->storage, context->definition->k, slice->id, range,
					  &remaining_builds);
	context->built_block_count = MAX_BUILT_BLOCKS - remaining_builds;
}

/* Returns the end time at which the slice needs a refresh even without events. */
static EpochSeconds
finish_slice(SliceRefreshState *refresh)
{
	EpochSeconds rollup_time = get_next_rollup_time(refresh);
	EpochSeconds exit_time = TIME_POS_INFINITY;
	EpochSeconds truncated_until = refresh->slice->truncated_until;

	if (refresh->context->can_compact)
		truncate_closed_buckets(refresh);
	if (refresh->context->can_compact && refresh->materializes &&
		!is_distinct_slice(refresh->slice->id))
		refresh_day_blocks(refresh, truncated_until);

	EpochSeconds alert_time = evaluate_alerts(refresh);

	if (refresh->materializes)
		exit_time = materialize_windows(refresh);
	else if (refresh->slice->is_stored)
	{
		delete_rows(&refresh->context->state->storage, TABLE_RANKING, KEYS(refresh->slice->id));
		remove_cached_windows(refresh);
	}

	/* No refresh writes a future event to the windows when its time comes. */
	EpochSeconds future_time = find_future_event(refresh);

	if (future_time != TIME_POS_INFINITY)
	{
		remove_cached_windows(refresh);
		exit_time = Min(exit_time, future_time + 1);
	}
	return Max(Min(Min(exit_time, alert_time), rollup_time), refresh->context->state->end_time + 1);
}

static bool
should_materialize(const RefreshContext *context, const Slice *slice, int64 new_event_count)
{
	const StreamState *state = context->state;
	bool is_small = state->slice_count > MAX_SMALL_MATERIALIZED_SLICES &&
					slice->event_count <= MAX_RAW_EVENTS &&
					!get_stream_traits(context->definition)->is_coordinator;

	return is_overall_slice(slice->id) ||
		   (new_event_count >= context->materialize_threshold && !is_small);
}

/* Rolls the slice up to the stream's end time, stopping at each event that a rewind has left. */
static void
advance_rollups(SliceRefreshState *refresh)
{
	Slice *slice = refresh->slice;
	EpochSeconds end_time = refresh->context->state->end_time;

	while (get_next_rollup_time(refresh) <= end_time)
	{
		BucketRange later = {LEVEL_SECOND, get_next_rollup_time(refresh), end_time};
		EpochSeconds until =
			slice->last_event_time < later.start ?
				end_time :
				find_first_bucket(refresh->context->definition->id, slice->id, later);

		until = Min(until, end_time);
		roll_up_buckets(refresh, until);
		slice->rolled_up_until = until;
	}
	slice->rolled_up_until = end_time;
}

/*
 * Brings "slice" to the stream's end time with the events of "batch", which may be
 * null, and saves it.  Leaves garbage in the current memory context.
 */
void
refresh_slice(RefreshContext *context, Slice *slice, const SliceBatch *batch)
{
	SliceRefreshState refresh = {.context = context, .slice = slice, .batch = batch};
	int64 new_event_count = batch ? batch->event_count : 0;
	bool needs_rollup = get_next_rollup_time(&refresh) <= context->state->end_time;

	if (batch && context->definition->is_exact && !is_distinct_slice(slice->id))
		write_count_segments(context, slice->id, batch);
	if (batch && slice->id == OVERALL_SLICE_ID)
	{
		log_retractions(context, batch);
		mark_batch_unreconciled(context, batch);
	}
	if (batch && is_distinct_slice(slice->id) && is_overall_slice(slice->id))
		log_retracted_members(context, batch);

	slice->event_count += new_event_count;
	refresh.materializes = should_materialize(context, slice, new_event_count);
	if (refresh.materializes && (context->is_final_step || needs_rollup))
		load_windows(&refresh);
	advance_rollups(&refresh);

	if (batch && !try_write_raw_events(&refresh))
	{
		write_batch_to_buckets(&refresh);
		slice->last_event_time =
			Max(slice->last_event_time, batch->runs[batch->run_count - 1].time);
		make_writes_visible();
	}

	/* Rankings and alerts must include the events that later steps write. */
	bool is_deferred =
		!context->is_final_step && (refresh.materializes || (batch && has_alerts(&refresh)));

	if (is_deferred)
		remove_cached_windows(&refresh);
	slice->due_time = is_deferred ? TIME_NEG_INFINITY : finish_slice(&refresh);
	save_slice(&context->state->storage, slice);
}
