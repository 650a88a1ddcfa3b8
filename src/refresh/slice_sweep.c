/*
 * slice_sweep.c
 *		Deleting the slices whose data has expired or whose dimension or measure is dropped.
 *
 * A sweep visits all slices in the order of their ids, a bounded number in each refresh.
 */
#include "postgres.h"

#include "common/compat.h"
#include "definition/measures.h"
#include "refresh/slice_sweep.h"
#include "storage/alert_log.h"
#include "storage/lock_conflict.h"
#include "storage/locks.h"
#include "storage/raw_events.h"
#include "storage/slice.h"

/* One call stops once it has visited this many slices, or deleted this many bytes. */
constexpr int MAX_SWEPT_SLICES = 16384;
constexpr int64 MAX_SWEPT_BYTES = (int64) 16 * 1024 * 1024;

/* Returns whether no read covers the days that have expired. */
static bool
are_expired_days_unreadable(const StreamDefinition *definition, const StreamState *state)
{
	for (int i = 0; i < definition->window_count; i++)
		if (definition->windows[i].length == UNBOUNDED_LENGTH)
			return false;
	return state->retention.start[LEVEL_DAY] != TIME_NEG_INFINITY;
}

/* Makes the next refreshes visit all slices.  The caller saves "state". */
void
start_slice_sweep(StreamState *state)
{
	state->sweep_slice_id = OVERALL_SLICE_ID;
}

/* Starts a sweep if days have expired since "old_retention", and slices may have with them. */
void
start_sweep_if_days_expired(const StreamDefinition *definition, StreamState *state,
							const Retention *old_retention)
{
	if (state->retention.start[LEVEL_DAY] != old_retention->start[LEVEL_DAY] &&
		definition->dimension_count > 0 && are_expired_days_unreadable(definition, state))
		start_slice_sweep(state);
}

static bool
has_events_since(int64 stream_id, int64 slice_id, EpochSeconds start)
{
	for (BucketLevel level = LEVEL_SECOND; level < LEVEL_ALL; level++)
		if (has_rows_in_range(stream_id, TABLE_BUCKET, KEYS(slice_id, level), start, PG_INT64_MAX))
			return true;
	return find_raw_event_times(stream_id, slice_id, (TimeRange){start, TIME_POS_INFINITY}).start !=
		   TIME_POS_INFINITY;
}

static bool
is_slice_obsolete(const StreamDefinition *definition, const StreamState *state, const Slice *slice,
				  const List *replicas)
{
	EpochSeconds first_day = state->retention.start[LEVEL_DAY];

	if (!is_slice_defined(definition, slice->key))
		return true;
	if (is_overall_slice(slice->id) || !are_expired_days_unreadable(definition, state) ||
		has_events_since(definition->id, slice->id, first_day))
		return false;
	foreach_ptr(StreamStorage, replica, replicas)
		if (has_events_since(replica->stream_id, slice->id, first_day))
			return false;
	return true;
}

static bool
has_dropped_dimension(const AlertEvent *row, const void *definition)
{
	return row->slice_key.length > 0 && find_dimension(definition, row->slice_key.data) == nullptr;
}

/*
 * Runs one step of the sweep, if there is one, and returns whether it deleted a slice.  For a
 * coordinator, "replicas" has the StreamStorage of each node.  The caller holds LOCK_REFRESH, knows
 * that no maintenance job is running, and saves the states.
 */
bool
continue_slice_sweep(const StreamDefinition *definition, StreamState *state, const List *replicas)
{
	int64 initial_size_delta = state->storage.size_delta;
	Slice slice = {.id = state->sweep_slice_id};
	bool has_deleted = false;

	Assert(holds_stream_lock(definition->id, LOCK_REFRESH, ExclusiveLock));
	if (state->sweep_slice_id == OVERALL_SLICE_ID && definition->alert_rules)
		delete_alert_rows(&state->storage, has_dropped_dimension, definition);
	for (int i = 0; state->sweep_slice_id != NO_SWEEP && i < MAX_SWEPT_SLICES &&
					initial_size_delta - state->storage.size_delta < MAX_SWEPT_BYTES;
		 i++)
	{
		state->sweep_slice_id = load_next_slice(definition->id, &slice) ? slice.id : NO_SWEEP;
		if (state->sweep_slice_id == NO_SWEEP ||
			!is_slice_obsolete(definition, state, &slice, replicas))
			continue;
		foreach_ptr(StreamStorage, replica, replicas)
			delete_slice_counts(replica, slice.id);
		delete_slice_counts(&state->storage, slice.id);
		delete_slice(&state->storage, &slice);
		has_deleted = true;
		check_worker_cancellation();
	}

	/* No readable range contains the events that max_slices refused, or no dimension remains. */
	if (definition->dimension_count == 0 ||
		(are_expired_days_unreadable(definition, state) &&
		 state->slices_refused_until <= state->retention.start[LEVEL_DAY]))
		state->slices_refused_until = TIME_NEG_INFINITY;
	return has_deleted;
}
