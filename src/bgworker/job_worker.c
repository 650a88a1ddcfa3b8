/*
 * job_worker.c
 *		The process that runs one stream's maintenance jobs.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "bgworker/job_worker.h"
#include "bgworker/worker_transaction.h"
#include "maintenance/backfill.h"
#include "maintenance/jobs.h"
#include "storage/lock_conflict.h"
#include "storage/registry.h"

static void
backfill_if_pending(const StreamDefinition *definition, StreamState *state, void *argument)
{
	if (state->is_backfilling)
		backfill_stream(definition);
}

static void
compact_if_pending(const StreamDefinition *definition, StreamState *state, void *argument)
{
	run_compaction_job(definition, true);
}

static void
repair_ended_hours(const StreamDefinition *definition, StreamState *state, void *argument)
{
	run_repair_job(definition, true, false);
}

static void
repair_if_pending(const StreamDefinition *definition, StreamState *state, void *argument)
{
	run_repair_job(definition, true, true);
}

static void
reconcile_if_pending(const StreamDefinition *definition, StreamState *state, void *argument)
{
	run_reconcile_job(definition, true);
}

static void
record_job_outcome(int64 stream_id, int sqlstate)
{
	lock_registry(LW_EXCLUSIVE);

	StreamEntry *entry = find_stream_entry(find_database(MyDatabaseId), stream_id);

	if (entry)
	{
		entry->job_request_time = 0;
		entry->job_sqlstate = sqlstate;

		/* What a backfill has queued does not wait for a long refresh_every. */
		if (sqlstate == 0 && entry->schedule.backoff_usec == 0)
			entry->schedule.due_time = entry->schedule.idle_until =
				Min(entry->schedule.due_time, GetCurrentTimestamp());
	}
	unlock_registry();
}

/*
 * Runs the stream's pending jobs, each in its own transaction, up to the first that fails.  Call
 * it outside a transaction.
 */
void
run_maintenance_jobs(int64 stream_id)
{
	static const struct
	{
		StreamJob run;
		const char *activity;
	} jobs[] = {{backfill_if_pending, "backfilling"},
				{compact_if_pending, "merging the exact counts of"},
				{repair_ended_hours, "repairing"},
				{repair_if_pending, "repairing"},
				{reconcile_if_pending, "reconciling"}};
	int sqlstate = 0;

	am_running_job = true;
	for (size_t i = 0; i < lengthof(jobs) && sqlstate == 0; i++)
		sqlstate = run_job_in_transaction(stream_id, jobs[i].run, nullptr, jobs[i].activity, false);
	am_running_job = false;
	record_job_outcome(stream_id, sqlstate);
}
