/*
 * refresh_worker.c
 *		The loop of a worker that refreshes the streams of one database.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "bgworker/refresh_task.h"
#include "bgworker/refresh_worker.h"
#include "bgworker/worker_connection.h"
#include "bgworker/worker_transaction.h"
#include "storage/lock_conflict.h"

/* Bounds how soon it notices new events of an idle stream. */
constexpr int64 MAX_SLEEP_USEC = USECS_PER_SEC / 10;

/* A worker that has had no work for this long exits, unless it is its database's only one. */
constexpr int64 SURPLUS_TIMEOUT_USEC = 10 * USECS_PER_SEC;

constexpr int64 PRUNE_INTERVAL_USEC = 10 * USECS_PER_SEC;

typedef enum WorkerAction
{
	ACTION_EXIT,
	ACTION_RELOAD,
	ACTION_PROCESS,
	ACTION_SLEEP
} WorkerAction;

static TimestampTz last_work_time;

/* Needs the exclusive lock.  Sets "claim" for ACTION_PROCESS, and *wake_time for ACTION_SLEEP. */
static WorkerAction
choose_action(int worker_index, TimestampTz now, StreamClaim *claim, TimestampTz *wake_time)
{
	static TimestampTz last_change_check;
	WorkerEntry *worker = &registry->workers[worker_index];
	DatabaseEntry *database = find_database(MyDatabaseId);

	if (database == nullptr || worker->exit_request_time != 0)
		return ACTION_EXIT;
	if (has_elapsed(last_change_check, now, MAX_SLEEP_USEC / 2))
	{
		last_change_check = now;
		end_idle_periods(database, now, true);
	}
	if (database->reload_time <= now)
	{
		database->reload_time = TIME_POS_INFINITY;
		database->load_time = now;
		return ACTION_RELOAD;
	}
	if (claim_stream(database, worker_index, now, claim, wake_time))
		return ACTION_PROCESS;
	if (!has_elapsed(Max(last_work_time, worker->start_time), now, SURPLUS_TIMEOUT_USEC) ||
		count_workers(MyDatabaseId, WORKER_REFRESH, 0) == 1)
		return ACTION_SLEEP;
	worker->exit_request_time = now;
	return ACTION_EXIT;
}

static void
sleep_until(TimestampTz wake_time, int worker_index)
{
	static TimestampTz last_prune_time;
	TimestampTz now = GetCurrentTimestamp();

	if (has_elapsed(last_prune_time, now, PRUNE_INTERVAL_USEC))
	{
		last_prune_time = now;
		prune_stream_caches(worker_index);
	}
	wait_on_latch(Min(TimestampDifferenceMilliseconds(now, wake_time), MAX_SLEEP_USEC / 1000),
				  "TopkWorkerMain");
}

/* Processes one stream, reloads the list of them, or sleeps.  Call it outside a transaction. */
WorkerProgress
advance_refresh_worker(int worker_index)
{
	WorkerEntry *worker = &registry->workers[worker_index];
	StreamClaim claim;

	check_worker_cancellation();
	handle_process_signals();

	TimestampTz now = GetCurrentTimestamp();
	TimestampTz wake_time = now + MAX_SLEEP_USEC;

	lock_registry(LW_EXCLUSIVE);

	WorkerAction action = choose_action(worker_index, now, &claim, &wake_time);

	/* The launcher may want this worker's slot for another database. */
	if (action == ACTION_SLEEP && !worker->is_idle && registry->has_waiters && registry->launcher)
		SetLatch(&registry->launcher->procLatch);
	worker->is_idle = action == ACTION_SLEEP;
	unlock_registry();

	if (action == ACTION_RELOAD)
	{
		reload_streams(now);
		follow_database_owner();
	}
	else if (action == ACTION_PROCESS)
	{
		if (process_claimed_stream(&claim))
			last_work_time = now;
		release_stream(worker_index, &claim);
	}
	else if (action == ACTION_SLEEP)
		sleep_until(wake_time, worker_index);
	return action == ACTION_EXIT ? WORKER_DONE : action == ACTION_SLEEP ? WORKER_IDLE : WORKER_BUSY;
}
