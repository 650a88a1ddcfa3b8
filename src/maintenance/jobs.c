/*
 * jobs.c
 *		The slow work on a stream, which must not delay its refreshes.
 *
 * A job does its work in one snapshot under LOCK_MAINTENANCE.  It takes LOCK_REFRESH only
 * at the end, to record the outcome and materialize it.  The run_ functions take their
 * own locks and snapshots, and leave any StreamState of their caller outdated.
 */
#include "postgres.h"

#include "storage/lmgr.h"

#include "aggregate/calendar.h"
#include "capture/transaction_buffer.h"
#include "maintenance/compaction.h"
#include "maintenance/jobs.h"
#include "maintenance/ledger.h"
#include "maintenance/reconcile_apply.h"
#include "maintenance/reconcile_open.h"
#include "maintenance/reconcile_scan.h"
#include "maintenance/reconcile_status.h"
#include "maintenance/repair.h"
#include "maintenance/source_scan.h"
#include "refresh/refresh.h"
#include "storage/invalidation_log.h"
#include "storage/locks.h"
#include "capture/purge_log.h"
#include "storage/slice.h"

/* A reconciliation, between its work and the recording of its outcome. */
typedef struct ReconcileJob
{
	StreamState state;
	ReconcilePlan plan;
	ReconcileContext *context; /* null if the source was not read */
	List *reconciliations;
	List *invalidations; /* that its snapshot saw */
} ReconcileJob;

/* Returns whether any job has work in the active snapshot.  It never waits for the source. */
bool
has_pending_jobs(const StreamDefinition *definition, const StreamState *state)
{
	if (state->is_backfilling || needs_segment_compaction(definition, state))
		return true;

	bool is_repairable = has_repairable_ranges(definition);

	if (!(is_repairable || has_unreconciled_buckets(definition, state)) ||
		(OidIsValid(definition->source_id) &&
		 !ConditionalLockRelationOid(definition->source_id, AccessShareLock)))
		return false;

	ReconcilePlan plan = plan_automatic_reconcile(definition, state);

	return plan.without_scan != NIL || plan.ranges != NIL ||
		   (is_repairable && list_due_repairs(definition, state) != NIL);
}

static bool
lock_for_job(int64 stream_id, bool wait)
{
	if (wait)
		lock_stream(stream_id, LOCK_MAINTENANCE, ExclusiveLock);
	else if (!try_lock_stream(stream_id, LOCK_MAINTENANCE, ExclusiveLock))
		return false;
	flush_transaction_buffers();
	return true;
}

/* As reload_stream(), but also returns null before the stream's first refresh. */
static const StreamDefinition *
reload_refreshed_stream(StreamState *state)
{
	const StreamDefinition *definition = reload_stream(state);

	return state->as_of == TIME_NEG_INFINITY ? nullptr : definition;
}

/* Compacts an exact stream's count segments.  Without "wait", it skips a stream with a running job.
 */
void
run_compaction_job(const StreamDefinition *definition, bool wait)
{
	StreamState state = make_stream_state(definition->id);

	if (!definition->is_exact || !lock_for_job(definition->id, wait))
		return;
	push_latest_snapshot();
	definition = reload_refreshed_stream(&state);

	bool is_needed = definition && needs_segment_compaction(definition, &state);

	if (is_needed)
		compact_segments(definition, &state);
	pop_latest_snapshot();
	if (!is_needed)
		return;

	(void) lock_stream_state(definition, &state);
	push_latest_snapshot();
	state.job_error = nullptr;
	save_stream_state(&state);
	pop_latest_snapshot();
}

/*
 * Finalizes each day that is reconciled now, and each finalized day that has a reconciled hour.
 * A finalized day whose rows have since been purged keeps its counts, late events included.
 */
static void
update_ledger(const StreamDefinition *definition, StreamState *state, const List *reconciliations)
{
	EpochSeconds last_day = TIME_NEG_INFINITY;

	foreach_ptr(Reconciliation, bucket, reconciliations)
	{
		EpochSeconds day = get_bucket_start(definition->time_zone, LEVEL_DAY, bucket->start);

		if (day == last_day ||
			(bucket->outcome == OUTCOME_MISMATCH &&
			 !was_ever_reconciled(definition->id, (BucketRange){LEVEL_DAY, day, day + 1})))
			continue;
		if (bucket->level == LEVEL_DAY ||
			(get_bucket_end(definition->time_zone, LEVEL_DAY, day) <= state->watermark &&
			 !is_unreconciled(definition->id, LEVEL_DAY, day)))
		{
			finalize_ledger_day(definition, state, day);
			last_day = day;
		}
	}
}

/*
 * Executes job->plan in the active snapshot.  Returns false, having done nothing, if
 * a refresh must first consume queued events of its ranges.
 */
static bool
execute_reconcile_plan(const StreamDefinition *definition, ReconcileJob *job,
					   MissingRowsAction action)
{
	if (job->plan.ranges &&
		(job->state.is_refresh_unfinished || has_queued_events(definition->id, job->plan.ranges)))
		return false;

	job->reconciliations = job->plan.without_scan;
	if (job->plan.ranges)
	{
		job->context = create_reconcile_context(definition, &job->state, &job->plan, action);
		job->invalidations =
			list_concat(list_resolvable_invalidations(definition), list_purges(definition->id));
		scan_reconcile_ranges(job->context);
		apply_reconciled_counts(job->context);
		job->reconciliations = list_concat(job->reconciliations, list_closed_buckets(job->context));
	}
	if (definition->is_exact)
		update_ledger(definition, &job->state, job->reconciliations);
	return true;
}

/* Saves the slices that a reconciliation changed, as due, and adds its effects to "state". */
static void
adopt_reconciled_counts(const StreamDefinition *definition, StreamState *state,
						const ReconcileContext *context)
{
	const pg_tz *zone = definition->time_zone;
	EpochSeconds scan_end_time = context->state->end_time;
	EpochSeconds scan_day = get_bucket_start(zone, LEVEL_DAY, scan_end_time);

	/* A refresh has then rolled up the day from hours that are being replaced. */
	if (((TimeRange *) llast(context->plan->ranges))->end > scan_day &&
		get_bucket_start(zone, LEVEL_DAY, state->end_time) > scan_day)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the day of stream \"%s\" ended while its hours were being reconciled",
					   definition->name),
				errhint("Try again."));

	foreach_ptr(Slice, changed, context->changed_slices)
	{
		Slice slice;

		if (!find_slice(state, changed->key, &slice))
			slice.rolled_up_until = scan_end_time;
		if (slice.id != changed->id)
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("a new slice of stream \"%s\" took the id of a reconciled one",
						   definition->name),
					errhint("Try again."));
		slice.due_time = TIME_NEG_INFINITY;
		slice.rolled_up_until = Max(slice.rolled_up_until, scan_end_time);
		slice.last_event_time = Max(slice.last_event_time, changed->last_event_time);
		save_slice(&state->storage, &slice);
	}

	state->slices_refused_until = Max(state->slices_refused_until, context->slices_refused_until);
	state->first_event = Min(state->first_event, context->first_event);
	state->last_event = Max(state->last_event, context->last_event);
	if (context->first_change != TIME_POS_INFINITY)
		record_rewrite(state, context->first_change);
	mark_open_buckets(context, state);
	make_writes_visible();
}

/* Returns whether the job has read any part of a range that widens the bounds of reads. */
static bool
covers_invalid_range(const ReconcileJob *job)
{
	foreach_ptr(Invalidation, invalidation, job->invalidations)
		foreach_ptr(TimeRange, range, job->plan.ranges)
			if (invalidation->kind != INVALIDATION_RETRACTED &&
				do_ranges_overlap(*range, invalidation->range))
				return true;
	return false;
}

/* Records the outcome of an executed job under LOCK_REFRESH, and materializes its changes. */
static void
publish_reconcile_job(const StreamDefinition *definition, const ReconcileJob *job)
{
	StreamState state = job->state;

	definition = lock_stream_state(definition, &state);
	push_latest_snapshot();
	foreach_ptr(Reconciliation, reconciliation, job->reconciliations)
		record_reconciliation(&state, reconciliation);
	if (job->plan.is_full_scan)
		state.last_full_scan_time = job->state.end_time;
	state.job_error = nullptr;
	if (job->context)
	{
		adopt_reconciled_counts(definition, &state, job->context);

		/* Narrower bounds may decide an alert in a slice whose counts are unchanged. */
		if (definition->alert_rules && covers_invalid_range(job))
			mark_all_slices_due(&state.storage);
		resolve_invalidations(job->context, job->invalidations);
		refresh_after_change(definition, &state);
	}
	else
		save_stream_state(&state);
	pop_latest_snapshot();
}

/* Reconciles the hours and days that are due.  Without "wait", it skips a stream with a running
 * job. */
void
run_reconcile_job(const StreamDefinition *definition, bool wait)
{
	ReconcileJob job = {.state = make_stream_state(definition->id)};

	push_latest_snapshot();

	bool has_work =
		load_stream_state(&job.state) && has_unreconciled_buckets(definition, &job.state);

	pop_latest_snapshot();
	if (!has_work)
		return;

	Oid locked_id = definition->source_id;

	lock_source(definition);
	if (!lock_for_job(definition->id, wait))
		return;

	push_latest_snapshot();
	definition = reload_refreshed_stream(&job.state);
	if (definition && has_stream_moved(definition, locked_id))
		definition = nullptr;
	if (definition && !job.state.is_refresh_unfinished)
		job.plan = plan_automatic_reconcile(definition, &job.state);
	has_work = definition && (job.plan.without_scan || job.plan.ranges) &&
			   execute_reconcile_plan(definition, &job, MISSING_ROWS_MISMATCH);
	pop_latest_snapshot();
	if (has_work)
		publish_reconcile_job(definition, &job);
}

/*
 * Repairs the invalid ranges that are due.  Without "wait", it skips a stream with a running job.
 *
 * With "blocks_refresh" it holds LOCK_REFRESH throughout.  Without, it repairs only what it can
 * while refreshes go on: the hours that have ended, if the queue has no event for them.
 */
void
run_repair_job(const StreamDefinition *definition, bool wait, bool blocks_refresh)
{
	ReconcileJob job = {.state = make_stream_state(definition->id)};

	push_latest_snapshot();

	bool has_work = has_repairable_ranges(definition);

	pop_latest_snapshot();
	if (!has_work)
		return;

	Oid locked_id = definition->source_id;

	lock_source(definition);
	if (!lock_for_job(definition->id, wait))
		return;

	push_latest_snapshot();
	definition = reload_refreshed_stream(&job.state);
	has_work =
		definition && !has_stream_moved(definition, locked_id) &&
		list_due_repairs(definition, &job.state) != NIL &&
		(blocks_refresh || (!job.state.is_refresh_unfinished && is_event_time_indexed(definition)));
	if (has_work && !blocks_refresh)
	{
		job.plan =
			plan_repair(definition, &job.state,
						get_bucket_start(definition->time_zone, LEVEL_HOUR, job.state.end_time));
		execute_reconcile_plan(definition, &job, MISSING_ROWS_MISMATCH);
	}
	pop_latest_snapshot();
	if (has_work && blocks_refresh)
	{
		definition = lock_stream_state(definition, &job.state);
		push_latest_snapshot();
		refresh_stream(definition, &job.state, get_min_refresh_time(&job.state), nullptr);
		make_writes_visible();
		job.plan = plan_repair(definition, &job.state, TIME_POS_INFINITY);
		execute_reconcile_plan(definition, &job, MISSING_ROWS_MISMATCH);
		pop_latest_snapshot();
	}
	if (job.context)
		publish_reconcile_job(definition, &job);
}

/*
 * Reconciles the closed buckets that overlap "range", and returns their Reconciliations.
 * If the source has lost rows there, that is an error unless "trust_source" is set.
 */
List *
run_requested_reconcile(const StreamDefinition *definition, TimeRange range, bool trust_source)
{
	ReconcileJob job = {.state = make_stream_state(definition->id)};
	bool is_done = false;

	lock_source(definition);
	lock_for_job(definition->id, true);

	/* Draining the queue holds LOCK_REFRESH until commit, so the first attempt does without. */
	for (bool drains_queue = false; !is_done; drains_queue = true)
	{
		if (drains_queue)
			(void) lock_stream_state(definition, &job.state);
		push_latest_snapshot();
		definition = reload_refreshed_stream(&job.state);
		if (drains_queue && definition)
			refresh_after_change(definition, &job.state);
		if (definition)
			job.plan = plan_requested_reconcile(definition, &job.state, range);
		is_done = definition == nullptr || job.plan.ranges == NIL ||
				  execute_reconcile_plan(definition, &job,
										 trust_source ? MISSING_ROWS_ACCEPT : MISSING_ROWS_ERROR);
		pop_latest_snapshot();
	}
	if (job.context)
		publish_reconcile_job(definition, &job);
	return job.reconciliations;
}
