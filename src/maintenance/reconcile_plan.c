/*
 * reconcile_plan.c
 *		Choosing the hours and days to reconcile, and whether that needs the source.
 *
 * All functions read in the active snapshot, and allocate in the current memory context.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "aggregate/bucket_state.h"
#include "common/compat.h"
#include "definition/expressions.h"
#include "maintenance/ledger.h"
#include "maintenance/reconcile_plan.h"
#include "maintenance/source_scan.h"
#include "storage/lock_conflict.h"
#include "storage/reconciliation_log.h"
#include "storage/slice.h"

/* The pause between reconciliations of one bucket: a few hundred times the cost of reading it. */
constexpr int64 RATE_LIMIT_USEC_PER_ROW = 100;

/* Under a trickle of late events, a worker would otherwise read one bucket continuously. */
static bool
is_rate_limited(const StreamState *state, BucketLevel level, EpochSeconds start)
{
	BucketRange bucket = {level, start, start + 1};
	List *logged = list_reconciliations(state->storage.stream_id, bucket);
	List *versions = level == LEVEL_DAY ? list_ledger_versions(state, OVERALL_SLICE_ID,
															   (TimeRange){start, start + 1}) :
										  NIL;
	BucketState sum = make_bucket_counters();

	if (logged == NIL && versions == NIL)
		return false;
	merge_buckets(&sum, state->storage.stream_id, OVERALL_SLICE_ID, bucket, ANY_REFRESH);
	return GetCurrentTimestamp() - sum.source_row_count * RATE_LIMIT_USEC_PER_ROW <
		   (logged ? ((Reconciliation *) llast(logged))->reconciled_at :
					 ((CountSegment *) llast(versions))->written_at);
}

/* Returns Reconciliations for up to "limit" unreconciled hours, and then days, within "range". */
static List *
list_due_buckets(const StreamDefinition *definition, const StreamState *state, TimeRange range,
				 int limit)
{
	List *due = NIL;

	for (BucketLevel level = LEVEL_HOUR; level <= LEVEL_DAY; level++)
	{
		BucketRange buckets = {level, Max(range.start, state->retention.start[level]),
							   get_bucket_start(definition->time_zone, level, range.end)};
		Reconciliation *bucket;

		while (list_length(due) < limit && (bucket = find_first_unreconciled(state, buckets)))
		{
			if (!am_topk_worker || !is_rate_limited(state, level, bucket->start))
				due = lappend(due, bucket);
			buckets.start = bucket->start + 1;
		}
	}
	return due;
}

/* Returns the time by which a bucket must have ended to be due at "end_time". */
static EpochSeconds
get_reconcile_horizon(const StreamDefinition *definition, const StreamState *state,
					  EpochSeconds end_time)
{
	int64 delay = get_option_seconds(definition, OPTION_RECONCILE_AFTER);

	if (delay == UNBOUNDED_LENGTH || end_time == TIME_NEG_INFINITY)
		return TIME_NEG_INFINITY;
	return Min(state->watermark, end_time - 1 - delay);
}

/* Returns whether any closed bucket awaits reconciliation.  It needs no lock on the source. */
bool
has_unreconciled_buckets(const StreamDefinition *definition, const StreamState *state)
{
	return list_due_buckets(definition, state, (TimeRange){TIME_NEG_INFINITY, state->watermark},
							1) != NIL;
}

/* Plans the reconciliation of the buckets that reconcile_after makes due.  The source is locked. */
ReconcilePlan
plan_automatic_reconcile(const StreamDefinition *definition, const StreamState *state)
{
	const pg_tz *zone = definition->time_zone;
	TimeRange due_range = {state->redefined_at,
						   get_reconcile_horizon(definition, state, state->end_time)};
	ReconcilePlan plan = {};

	/* The source has the updated values, so only a user may ask for them. */
	if (get_reconcile_obstacle(definition) || definition->ignores_updates)
		return (ReconcilePlan){
			.without_scan = list_due_buckets(
				definition, state, (TimeRange){TIME_NEG_INFINITY, state->watermark}, INT_MAX)};

	/* Each scan also reads the dedupe_for before its range, so a long one is read once a day. */
	if (definition->expressions[EXPRESSION_ID] &&
		get_option_seconds(definition, OPTION_DEDUPE_FOR) > SECS_PER_DAY)
		due_range.end = get_bucket_start(zone, LEVEL_DAY, due_range.end);

	/* Without the trigger, the columns that the expressions use may have been dropped. */
	if (list_due_buckets(definition, state, due_range, 1) == NIL ||
		!read_trigger_expressions(definition, &(StreamExpressions){}))
		return plan;

	/* A full scan is run once a day, and only for an exact stream. */
	if (!is_event_time_indexed(definition))
	{
		due_range.end = get_bucket_start(zone, LEVEL_DAY, due_range.end);
		if (!definition->is_exact ||
			due_range.end <= get_reconcile_horizon(definition, state, state->last_full_scan_time))
			return plan;
		plan.is_full_scan = true;
	}

	List *buckets = list_due_buckets(definition, state, due_range, INT_MAX);

	list_sort(buckets, compare_reconciliations);
	foreach_ptr(Reconciliation, bucket, buckets)
		plan.ranges = append_time_range(plan.ranges, bucket->start,
										get_bucket_end(zone, bucket->level, bucket->start));
	return plan;
}

/* Plans the reconciliation of the closed hours that overlap "range", or days where hours expired.
 */
ReconcilePlan
plan_requested_reconcile(const StreamDefinition *definition, const StreamState *state,
						 TimeRange range)
{
	const pg_tz *zone = definition->time_zone;
	EpochSeconds closed_until = get_bucket_start(zone, LEVEL_HOUR, state->watermark);
	EpochSeconds start = Max(range.start, state->retention.start[LEVEL_DAY]);
	EpochSeconds end = Min(range.end, closed_until);

	if (start >= end)
		return (ReconcilePlan){};
	start = get_bucket_start(zone, get_retained_level(&state->retention, LEVEL_HOUR, start), start);
	end = round_up_to_bucket(zone, get_retained_level(&state->retention, LEVEL_HOUR, end - 1), end);
	if (end > state->watermark)
		end = get_bucket_start(zone, LEVEL_DAY, state->watermark);
	if (start >= end)
		return (ReconcilePlan){};

	/* A corrected row decides whether those in the following dedupe_for are duplicates. */
	range = (TimeRange){start, end};
	if (definition->expressions[EXPRESSION_ID])
	{
		EpochSeconds last =
			Min(end + get_option_seconds(definition, OPTION_DEDUPE_FOR), closed_until);
		BucketLevel level = get_retained_level(&state->retention, LEVEL_HOUR, last - 1);

		end = Max(end, Min(round_up_to_bucket(zone, level, last),
						   get_bucket_start(zone, level, state->watermark)));
	}
	return (ReconcilePlan){.ranges = append_time_range(NIL, start, end), .requested_range = range};
}
