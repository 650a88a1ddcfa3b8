/*
 * repair.c
 *		Choosing the invalid ranges to read from the source, and recording the result in their log.
 *
 * A repair is a reconciliation that waits neither for a bucket to close nor for an index.  Its
 * ranges may include the current hour, the future and the expired days.  All functions read in the
 * active snapshot, and allocate in the current memory context.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "utils/timestamp.h"

#include "aggregate/bucket_state.h"
#include "common/compat.h"
#include "definition/restore_state.h"
#include "definition/trigger_lookup.h"
#include "maintenance/backfill.h"
#include "definition/expressions.h"
#include "maintenance/repair.h"
#include "maintenance/source_scan.h"
#include "storage/invalidation_log.h"
#include "storage/lock_conflict.h"
#include "storage/locks.h"
#include "storage/slice.h"

/*
 * How long a worker waits before it reads a row, which takes about a quarter of a microsecond.
 * This bounds the share of time that repairs take while rows keep changing.
 */
constexpr int64 INVALID_DELAY_USEC_PER_ROW = 1;
constexpr int64 RETRACTED_DELAY_USEC_PER_ROW = 5;

/* Bounds that hold are tightened only by a scan that is small, or in proportion to its cause. */
constexpr int64 SMALL_SCAN_ROWS = 100000;
constexpr int64 SCANNED_ROWS_PER_RETRACTION = 16;

/* Estimates the rows of a full scan. */
constexpr int64 BYTES_PER_ROW = 64;

/* Returns whether the log has a range that a repair may resolve.  Needs no lock on the source. */
bool
has_repairable_ranges(const StreamDefinition *definition)
{
	return (list_invalidations(definition->id, INVALIDATION_STALE, INVALIDATION_UNCOUNTED) ||
			list_invalidations(definition->id, INVALIDATION_RETRACTED, INVALIDATION_RETRACTED)) &&
		   get_reconcile_obstacle(definition) == nullptr;
}

/* Widens "range" to whole hours, days where hours have expired, or all of the expired days. */
static TimeRange
align_range(const StreamDefinition *definition, const StreamState *state, TimeRange range)
{
	const Retention *retention = &state->retention;
	BucketLevel first = get_retained_level(retention, LEVEL_HOUR, range.start);
	BucketLevel last = get_retained_level(retention, LEVEL_HOUR, range.end - 1);

	return (TimeRange){get_bucket_start(definition->time_zone, first, range.start),
					   last == LEVEL_ALL ?
						   retention->start[LEVEL_DAY] :
						   round_up_to_bucket(definition->time_zone, last, range.end)};
}

/* Returns the stored buckets of an aligned range. */
static RangeDecomposition
decompose_stored_range(const StreamDefinition *definition, const StreamState *state,
					   TimeRange range)
{
	const pg_tz *zone = definition->time_zone;
	EpochSeconds first_day = state->retention.start[LEVEL_DAY];
	EpochSeconds first_event = convert_to_epoch_seconds(state->first_event);
	TimeRange stored = {
		Max(Max(range.start, first_day), get_bucket_start(zone, LEVEL_DAY, first_event)),
		Min(range.end, state->end_time)};
	RangeDecomposition buckets = {};

	if (stored.start < stored.end)
		buckets = decompose_range(zone, stored, state->end_time);
	if (range.start < first_day)
		buckets.ranges[buckets.range_count++] =
			(BucketRange){LEVEL_EXPIRED, TIME_NEG_INFINITY, TIME_POS_INFINITY};
	return buckets;
}

static int64
count_stored_rows(const StreamDefinition *definition, const StreamState *state, TimeRange range)
{
	RangeDecomposition buckets = decompose_stored_range(definition, state, range);
	BucketState sum = make_bucket_counters();

	merge_decomposed_range(&sum, definition->id, OVERALL_SLICE_ID, &buckets, ANY_REFRESH);
	return sum.source_row_count;
}

/* Returns the Invalidations that a repair may resolve now.  The source is locked. */
List *
list_resolvable_invalidations(const StreamDefinition *definition)
{
	List *logged = list_invalidations(definition->id, INVALIDATION_STALE, INVALIDATION_RETRACTED);

	/* While a trigger is disabled, a range is invalid again as soon as it has been read. */
	return logged && is_stream_restored(definition) &&
				   is_stream_capturing(definition, SESSION_REPLICATION_ROLE_ORIGIN) ?
			   logged :
			   NIL;
}

/* Returns the Invalidations that are worth reading from the source now, which is locked. */
List *
list_due_repairs(const StreamDefinition *definition, const StreamState *state)
{
	List *logged = list_resolvable_invalidations(definition);
	List *due = NIL;

	if (logged == NIL || state->as_of == TIME_NEG_INFINITY)
		return NIL;

	bool is_indexed = is_event_time_indexed(definition);
	int64 table_row_count = is_indexed ? 0 : get_table_size(definition->source_id) / BYTES_PER_ROW;

	foreach_ptr(Invalidation, invalidation, logged)
	{
		if (invalidation->kind == INVALIDATION_MISMATCH)
			continue;

		bool is_retracted = invalidation->kind == INVALIDATION_RETRACTED;
		int64 row_count =
			is_indexed ? count_stored_rows(definition, state,
										   align_range(definition, state, invalidation->range)) :
						 table_row_count;
		int64 delay =
			row_count * (is_retracted ? RETRACTED_DELAY_USEC_PER_ROW : INVALID_DELAY_USEC_PER_ROW);

		if ((!is_retracted || (row_count - SMALL_SCAN_ROWS) / SCANNED_ROWS_PER_RETRACTION <=
								  invalidation->magnitude) &&
			(!am_topk_worker || GetCurrentTimestamp() - delay >= invalidation->logged_at))
			due = lappend(due, invalidation);
	}
	return due;
}

static bool
is_sum_exact(const StreamDefinition *definition, int64 slice_id, const RangeDecomposition *buckets)
{
	BucketState sum = make_bucket_state(definition->k, slice_id);

	merge_decomposed_range(&sum, definition->id, slice_id, buckets, ANY_REFRESH);

	Ranking ranking = compute_ranking(sum.summary, definition->k);
	bool is_exact = is_ranking_exact(sum.summary, &ranking, definition->k);

	pfree(ranking.rows);
	summary_free(sum.summary);
	return is_exact;
}

/*
 * Returns whether the ranking of each bucket of an aligned range is exact, in every slice but those
 * of distinct counts, whose retractions are logged separately.
 */
static bool
are_buckets_exact(const StreamDefinition *definition, const StreamState *state, TimeRange range)
{
	RangeDecomposition buckets = decompose_stored_range(definition, state, range);
	bool is_exact = true;

	for (int i = 0; is_exact && i < buckets.range_count; i++)
	{
		int count;
		BucketKey *keys = list_buckets(definition->id, buckets.ranges[i], &count);

		for (int key = 0; is_exact && key < count; key++)
			is_exact = is_distinct_slice(keys[key].slice_id) ||
					   is_sum_exact(definition, keys[key].slice_id,
									&(RangeDecomposition){1, {get_bucket_range(keys[key])}});
		pfree(keys);
		check_worker_cancellation();
	}
	return is_exact;
}

static int
compare_range_starts(const ListCell *left, const ListCell *right)
{
	EpochSeconds a = ((Invalidation *) lfirst(left))->range.start;
	EpochSeconds b = ((Invalidation *) lfirst(right))->range.start;

	return (a > b) - (a < b);
}

/*
 * Plans the due repairs before "end", which is the start of an hour or +infinity.  Deletes the
 * retracted ranges that are exact as they are.  The caller has locked the source and holds
 * LOCK_MAINTENANCE.
 */
ReconcilePlan
plan_repair(const StreamDefinition *definition, const StreamState *state, EpochSeconds end)
{
	List *due = list_due_repairs(definition, state);
	ReconcilePlan plan = {.is_repair = true};

	Assert(holds_stream_lock(definition->id, LOCK_MAINTENANCE, ExclusiveLock));
	if (due == NIL)
		return plan;

	RangeDecomposition all_time = decompose_range(
		definition->time_zone, (TimeRange){TIME_NEG_INFINITY, state->end_time}, state->end_time);
	bool is_total_exact = is_sum_exact(definition, OVERALL_SLICE_ID, &all_time);

	list_sort(due, compare_range_starts);
	foreach_ptr(Invalidation, invalidation, due)
	{
		TimeRange range = align_range(definition, state, invalidation->range);

		if (invalidation->kind == INVALIDATION_RETRACTED && is_total_exact &&
			are_buckets_exact(definition, state, range))
			delete_invalidation(definition->id, invalidation);
		else if (range.start < end)
			plan.ranges = append_time_range(plan.ranges, range.start, Min(range.end, end));
	}
	make_writes_visible();
	return plan;
}

/*
 * Returns the error that "invalidation" leaves in a bucket whose source has lost rows.  Rows that
 * no trigger saw are among those that remain, since a backfill would not count deleted ones either.
 */
static int64
get_remaining_error(const StreamDefinition *definition, const Invalidation *invalidation,
					const Reconciliation *bucket)
{
	if (invalidation->kind == INVALIDATION_RETRACTED)
		return 0;
	if (invalidation->kind == INVALIDATION_UNCOUNTED &&
		(bucket->rows_found == 0 || has_unit_weights(definition)))
		return bucket->rows_found;
	return invalidation->magnitude;
}

/* Logs the parts of "invalidation" in the buckets that could not be replaced. */
static void
log_mismatches(ReconcileContext *context, const Invalidation *invalidation)
{
	Invalidation mismatch = *invalidation;

	if (mismatch.kind != INVALIDATION_PURGED)
		mismatch.kind = INVALIDATION_MISMATCH;
	mismatch.range = (TimeRange){};
	foreach_ptr(Reconciliation, bucket, context->buckets)
	{
		if (bucket->outcome != OUTCOME_MISMATCH ||
			bucket->level != get_comparison_level(context, bucket->start))
			continue;

		TimeRange range = {Max(bucket->start, invalidation->range.start),
						   Min(get_reconciled_end(context, bucket), invalidation->range.end)};
		int64 error = get_remaining_error(context->definition, invalidation, bucket);

		if (range.start >= range.end || error == 0)
			continue;
		if (range.start == mismatch.range.end && mismatch.range.start < mismatch.range.end &&
			error >= UNKNOWN_ERROR && mismatch.magnitude == error)
			range.start = mismatch.range.start;
		else
			insert_invalidation(context->definition->id, &mismatch);
		mismatch.range = range;
		mismatch.magnitude = error;
	}
	insert_invalidation(context->definition->id, &mismatch);
}

/*
 * Removes what a reconciliation has replaced from the "invalidations" that its snapshot saw.  The
 * caller holds LOCK_MAINTENANCE.
 */
void
resolve_invalidations(ReconcileContext *context, const List *invalidations)
{
	int64 stream_id = context->definition->id;

	Assert(holds_stream_lock(stream_id, LOCK_MAINTENANCE, ExclusiveLock));
	foreach_ptr(Invalidation, invalidation, invalidations)
	{
		Invalidation remainder = *invalidation;
		bool is_affected = false;

		foreach_ptr(TimeRange, range, context->plan->ranges)
			if (do_ranges_overlap(*range, invalidation->range))
			{
				is_affected = true;
				remainder.range.end = range->start;
				insert_invalidation(stream_id, &remainder);
				remainder.range = (TimeRange){range->end, invalidation->range.end};
			}
		if (!is_affected)
			continue;
		insert_invalidation(stream_id, &remainder);
		delete_invalidation(stream_id, invalidation);
		log_mismatches(context, invalidation);
	}
	make_writes_visible();
}
