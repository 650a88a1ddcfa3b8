/*
 * dispatcher.c
 *		Deciding which databases and jobs get the pool's workers.
 *
 * A process cannot change its database, so a worker is replaced to serve another.  While slots
 * are free, workers stay, and a database gets more of them when its streams are overdue.  When
 * none is free, the request that has waited longest takes the slot of an idle worker.  Jobs
 * may run for hours, so they leave one slot for refreshes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "bgworker/database_list.h"
#include "bgworker/dispatcher.h"
#include "bgworker/schedule.h"
#include "bgworker/worker_process.h"
#include "common/compat.h"
#include "common/settings.h"
#include "common/time_units.h"
#include "storage/lock_conflict.h"

/* A database gets no new worker for this long after one has ended with an error. */
constexpr int64 RESTART_DELAY_USEC = USECS_PER_SEC;

/* A busy worker yields its slot when it has run, and a request has waited, for this long. */
constexpr int64 TIME_SLICE_USEC = USECS_PER_SEC / 2;

/* For this long after the server refused a slot, the pool plans with those that it had. */
constexpr int64 SHORTAGE_USEC = 2 * USECS_PER_SEC;

static TimestampTz shortage_time;
static int shortage_worker_count;

/* Another worker would not help one that is idle, starting, or waiting for a lock. */
static bool
are_all_workers_busy(Oid database_id, TimestampTz now)
{
	for (int i = 0; i < max_worker_processes; i++)
	{
		const WorkerEntry *worker = &registry->workers[i];

		if (worker->database_id == database_id && worker->kind == WORKER_REFRESH &&
			(worker->is_idle || worker->process == nullptr || worker->process->waitLock ||
			 !has_elapsed(worker->start_time, now, AFFINITY_USEC)))
			return false;
	}
	return true;
}

static List *
append_request(List *requests, WorkerRequest request)
{
	return lappend(requests, memcpy(palloc_object(WorkerRequest), &request, sizeof(request)));
}

static List *
append_database_requests(List *requests, DatabaseEntry *database, TimestampTz now)
{
	const StreamEntry *entries = get_stream_entries(database);
	WorkerRequest request = {.database_id = database->database_id, .kind = WORKER_REFRESH};

	for (int i = 0; i < database->stream_count; i++)
		if (entries[i].job_request_time != 0)
			requests = append_request(
				requests, (WorkerRequest){.database_id = database->database_id,
										  .kind = WORKER_MAINTENANCE,
										  .stream_id = entries[i].stream_id,
										  .waiting_since = entries[i].job_request_time});

	request.is_additional = count_workers(database->database_id, WORKER_REFRESH, 0) > 0;
	if (request.is_additional)
	{
		database->waiting_since = 0;
		if (!are_all_workers_busy(database->database_id, now))
			return requests;
		request.waiting_since = get_first_due_time(database, now);
		return request.waiting_since < now - AFFINITY_USEC ? append_request(requests, request) :
															 requests;
	}

	end_idle_periods(database, now, false);
	if (Min(database->reload_time, get_first_due_time(database, now)) > now)
		return requests;
	if (database->waiting_since == 0 || database->waiting_since > now + USECS_PER_MINUTE)
		database->waiting_since = now;
	request.waiting_since = database->waiting_since;
	return append_request(requests, request);
}

static int
compare_requests(const ListCell *a_cell, const ListCell *b_cell)
{
	const WorkerRequest *a = lfirst(a_cell);
	const WorkerRequest *b = lfirst(b_cell);

	if (a->is_additional != b->is_additional)
		return a->is_additional ? 1 : -1;
	return (a->waiting_since > b->waiting_since) - (a->waiting_since < b->waiting_since);
}

/* Returns the WorkerRequests, most urgent first, in the current context.  Takes the lock. */
List *
list_worker_requests(TimestampTz now)
{
	List *requests = NIL;

	lock_registry(LW_EXCLUSIVE);
	for (int i = 0; i < registry->database_count; i++)
	{
		DatabaseEntry *database = &registry->databases[i];

		if (OidIsValid(database->database_id) &&
			has_elapsed(database->failure_time, now, RESTART_DELAY_USEC))
			requests = append_database_requests(requests, database, now);
	}
	unlock_registry();
	list_sort(requests, compare_requests);
	return requests;
}

/* A higher rank yields first: idle before busy, and then one whose database has another. */
static int
rank_for_eviction(const WorkerEntry *worker, const WorkerRequest *request, TimestampTz now)
{
	if (!OidIsValid(worker->database_id) || worker->kind != WORKER_REFRESH ||
		worker->exit_request_time != 0)
		return 0;
	if (!worker->is_idle &&
		(request->is_additional ||
		 !has_elapsed(Max(worker->start_time, request->waiting_since), now, TIME_SLICE_USEC)))
		return 0;
	return 1 + 2 * worker->is_idle + (count_workers(worker->database_id, WORKER_REFRESH, 0) > 1);
}

/* Asks a worker to exit.  Of equals it picks the newest, which has the least in its cache. */
static void
evict_worker(const WorkerRequest *request, TimestampTz now)
{
	WorkerEntry *victim = nullptr;
	int victim_rank = 0;

	lock_registry(LW_EXCLUSIVE);
	for (int i = 0; i < max_worker_processes; i++)
	{
		WorkerEntry *worker = &registry->workers[i];
		int rank = rank_for_eviction(worker, request, now);

		if (rank > victim_rank ||
			(victim && rank == victim_rank && worker->serial_number > victim->serial_number))
		{
			victim = worker;
			victim_rank = rank;
		}
	}
	if (victim)
		request_worker_exit(victim, now);
	unlock_registry();
}

/* Returns whether a worker can connect now.  Removes a database that is dropped or closed. */
static bool
is_database_available(Oid database_id)
{
	if (is_database_locked(database_id))
		return false;
	if (list_open_databases(database_id) != NIL)
		return true;
	lock_registry(LW_EXCLUSIVE);

	DatabaseEntry *database = find_database(database_id);

	if (database)
		remove_database(database);
	unlock_registry();
	return false;
}

/* Returns how many workers the pool can have.  The launcher is one of topk_window.max_workers. */
static int
get_pool_capacity(TimestampTz now)
{
	int limit = topk_max_workers - 1;

	return has_elapsed(shortage_time, now, SHORTAGE_USEC) ? limit :
															Min(limit, shortage_worker_count);
}

/* Starts a worker, unless the pool or the server is full. */
static bool
try_start_worker(const WorkerRequest *request, PoolUsage *usage, TimestampTz now)
{
	if (usage->worker_count >= topk_max_workers - 1)
		return false;
	if (!start_worker(request->database_id, request->kind, request->stream_id, now))
	{
		shortage_time = now;
		shortage_worker_count = usage->worker_count;
		return false;
	}
	usage->job_count += request->kind == WORKER_MAINTENANCE;
	if (++usage->worker_count > shortage_worker_count)
		shortage_time = 0;
	return true;
}

static bool
has_job_capacity(const PoolUsage *usage, TimestampTz now)
{
	return usage->job_count == 0 || usage->job_count + 1 < get_pool_capacity(now);
}

/*
 * Starts and evicts workers for the current requests.  Returns false if one waits while no
 * worker runs, because the server has no slot.  It leaks into the current context.
 */
bool
dispatch_workers(void)
{
	TimestampTz now = GetCurrentTimestamp();
	PoolUsage usage = supervise_workers(now);
	List *requests = list_worker_requests(now);
	bool is_full = false;
	int waiter_count = 0;

	/* The setting has been lowered. */
	if (usage.worker_count - usage.exiting_count > topk_max_workers - 1)
		evict_worker(&(WorkerRequest){}, now);

	foreach_ptr(WorkerRequest, request, requests)
	{
		bool is_job = request->kind == WORKER_MAINTENANCE;

		if ((is_job && !has_job_capacity(&usage, now)) ||
			!is_database_available(request->database_id))
			continue;
		is_full = is_full || !try_start_worker(request, &usage, now);
		if (!is_full || (is_job && !has_job_capacity(&usage, now)) ||
			(request->is_additional && !has_elapsed(request->waiting_since, now, TIME_SLICE_USEC)))
			continue;

		/* Jobs took the last slots before the shortage was known. */
		if (!is_job && waiter_count == 0 && usage.worker_count > 1 &&
			usage.job_count == usage.worker_count && usage.exiting_count == 0)
			terminate_newest_job(now);
		else if (waiter_count >= usage.exiting_count)
			evict_worker(request, now);
		if (++waiter_count >= usage.worker_count)
			break;
	}
	lock_registry(LW_EXCLUSIVE);
	registry->has_waiters = waiter_count > 0;
	unlock_registry();
	return waiter_count == 0 || usage.worker_count > 0;
}
