/*
 * reconcile_status.c
 *		Recording reconciliations, and how far they have come.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "aggregate/bucket_state.h"
#include "common/compat.h"
#include "maintenance/ledger.h"
#include "maintenance/reconcile_status.h"
#include "storage/invalidation_log.h"
#include "storage/locks.h"
#include "storage/slice.h"

/*
 * Returns the time before which every bucket is reconciled, in whole days if there is a
 * ledger; or -infinity if none is.  Sets *is_mismatch if a mismatch is what holds it
 * back.  It decreases when a late event arrives for a reconciled bucket.
 */
EpochSeconds
get_reconciled_through(const StreamDefinition *definition, const StreamState *state,
					   const Retention *retention, bool *is_mismatch)
{
	EpochSeconds first = get_bucket_start(
		definition->time_zone, definition->is_exact ? LEVEL_DAY : LEVEL_HOUR, state->watermark);

	*is_mismatch = false;
	if (!definition->is_exact)
		first = find_unreconciled_start(
			definition->id, (BucketRange){LEVEL_HOUR, retention->start[LEVEL_HOUR], first},
			is_mismatch);

	/* Without a ledger, days matter only where their hours have expired. */
	BucketRange days = {LEVEL_DAY, retention->start[LEVEL_DAY],
						definition->is_exact ? first : Min(first, retention->start[LEVEL_HOUR])};
	EpochSeconds first_day = find_unreconciled_start(definition->id, days, is_mismatch);

	if (first_day < days.end)
		first = first_day;
	if (definition->is_exact)
		first = Min(first, find_pending_ledger_day(definition, state));
	foreach_ptr(Invalidation, invalid,
				list_invalidations(definition->id, INVALIDATION_STALE, INVALIDATION_UNCOUNTED))
		first = Min(first, get_bucket_start(definition->time_zone,
											definition->is_exact ? LEVEL_DAY : LEVEL_HOUR,
											invalid->range.start));
	return first > convert_to_epoch_seconds(state->first_event) ? first : TIME_NEG_INFINITY;
}

/* Returns whether any reconciliation of "bucket" has succeeded, in the active snapshot. */
bool
was_ever_reconciled(int64 stream_id, BucketRange bucket)
{
	foreach_ptr(Reconciliation, earlier, list_reconciliations(stream_id, bucket))
		if (earlier->outcome != OUTCOME_MISMATCH)
			return true;
	return false;
}

/*
 * Logs "reconciliation" with the current time.  The caller holds LOCK_REFRESH.
 *
 * The bucket stays unreconciled if events have arrived since the reconciliation's
 * snapshot.  So does a mismatch, unless an earlier reconciliation succeeded: the rows
 * were then deleted afterwards, as they are when the source's own retention ends.
 */
void
record_reconciliation(StreamState *state, Reconciliation *reconciliation)
{
	int64 stream_id = state->storage.stream_id;
	BucketRange bucket = {reconciliation->level, reconciliation->start, reconciliation->start + 1};
	BucketState current = make_bucket_counters();

	Assert(holds_stream_lock(stream_id, LOCK_REFRESH, ExclusiveLock));
	merge_buckets(&current, stream_id, OVERALL_SLICE_ID, bucket, ANY_REFRESH);
	if (current.refresh_number <= reconciliation->refresh_number)
	{
		if (reconciliation->outcome == OUTCOME_MISMATCH && !was_ever_reconciled(stream_id, bucket))
			mark_unreconciled(&state->storage, bucket.level, bucket.start, true);
		else
			delete_rows(&state->storage, TABLE_UNSETTLED, KEYS(bucket.level, bucket.start));
	}

	reconciliation->reconciled_at = GetCurrentTimestamp();
	if (reconciliation->outcome != OUTCOME_NONE)
		insert_reconciliation(&state->storage, reconciliation);
	make_writes_visible();
}
