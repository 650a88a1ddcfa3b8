/*
 * worker_process.c
 *		How the launcher starts, supervises and ends worker processes.
 *
 * Only the launcher allocates and frees WorkerEntries, so it reads their database and kind
 * without the lock.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "bgworker/worker_process.h"
#include "storage/lock_conflict.h"
#include "storage/worker_control.h"

/*
 * A worker that blocks a command has this long to notice that itself.  It is well under the
 * default deadlock_timeout, after which the server might cancel the command instead.
 */
constexpr int64 TERMINATION_DELAY_USEC = 3 * USECS_PER_SEC / 10;

/* A worker that is asked to exit is terminated if it waits for a lock after this long. */
constexpr int64 EXIT_TIMEOUT_USEC = USECS_PER_SEC;

/* The launcher's private part of a WorkerEntry. */
typedef struct WorkerProcess
{
	BackgroundWorkerHandle *handle; /* null if an earlier launcher started the worker */
	TimestampTz blocking_since;		/* 0 unless it blocks a command */
} WorkerProcess;

static WorkerProcess *processes;

static WorkerProcess *
get_process(int index)
{
	if (processes == nullptr)
		processes =
			MemoryContextAllocZero(TopMemoryContext, max_worker_processes * sizeof(WorkerProcess));
	return &processes[index];
}

/* Starts a worker, and ends the wait of its database or job.  Returns false if no slot is free. */
bool
start_worker(Oid database_id, WorkerKind kind, int64 stream_id, TimestampTz now)
{
	BackgroundWorker worker =
		describe_process(kind == WORKER_REFRESH ? "worker" : "maintenance", "topk_worker_main");
	int index = 0;

	while (index < max_worker_processes && OidIsValid(registry->workers[index].database_id))
		index++;
	if (index == max_worker_processes)
		return false;

	WorkerProcess *process = get_process(index);
	MemoryContext oldcontext = MemoryContextSwitchTo(TopMemoryContext);

	lock_registry(LW_EXCLUSIVE);

	uint64 serial_number = ++registry->last_serial_number;

	snprintf(worker.bgw_name, BGW_MAXLEN, "%.32s for database %u", worker.bgw_type, database_id);
	memcpy(worker.bgw_extra, &serial_number, sizeof(serial_number));
	worker.bgw_main_arg = Int32GetDatum(index);
	worker.bgw_notify_pid = MyProcPid;

	bool has_started = RegisterDynamicBackgroundWorker(&worker, &process->handle);
	DatabaseEntry *database = find_database(database_id);
	StreamEntry *stream = find_stream_entry(database, stream_id);

	if (has_started)
		registry->workers[index] = (WorkerEntry){.database_id = database_id,
												 .kind = kind,
												 .stream_id = stream_id,
												 .serial_number = serial_number,
												 .start_time = now};
	if (has_started && stream)
		stream->job_request_time = 0;
	else if (has_started && database)
		database->waiting_since = 0;
	unlock_registry();
	MemoryContextSwitchTo(oldcontext);
	return has_started;
}

/* Asks a refresh worker to exit once its current transaction has ended.  Needs the exclusive lock.
 */
void
request_worker_exit(WorkerEntry *worker, TimestampTz now)
{
	Assert(LWLockHeldByMeInMode(&registry->lock, LW_EXCLUSIVE));
	worker->exit_request_time = now;
	if (worker->process)
		SetLatch(&worker->process->procLatch);
}

/* Terminates the maintenance worker that has done the least work.  One must be running. */
void
terminate_newest_job(TimestampTz now)
{
	int newest = NO_WORKER;

	lock_registry(LW_EXCLUSIVE);
	for (int i = 0; i < max_worker_processes; i++)
		if (get_process(i)->handle && registry->workers[i].kind == WORKER_MAINTENANCE &&
			(newest == NO_WORKER ||
			 registry->workers[i].serial_number > registry->workers[newest].serial_number))
			newest = i;
	if (newest != NO_WORKER)
	{
		registry->workers[newest].exit_request_time = now;
		TerminateBackgroundWorker(get_process(newest)->handle);
	}
	unlock_registry();
}

/* For a launcher that exits: the next one would have no handles by which to end them. */
void
terminate_all_workers(void)
{
	for (int i = 0; processes && i < max_worker_processes; i++)
		if (processes[i].handle)
			TerminateBackgroundWorker(processes[i].handle);
}

/* Frees the entry of a worker that has exited.  Returns whether it has.  Needs the exclusive lock.
 */
static bool
reap_worker(WorkerEntry *worker, WorkerProcess *process, TimestampTz now)
{
	pid_t pid;

	if (process->handle ? GetBackgroundWorkerPid(process->handle, &pid) != BGWH_STOPPED :
						  worker->process != nullptr)
		return false;

	DatabaseEntry *database = find_database(worker->database_id);

	/* It may have been listing the streams. */
	if (database && !worker->has_exited_cleanly && worker->kind == WORKER_REFRESH)
	{
		database->reload_time = 0;
		database->failure_time = process->handle ? now : 0;
	}
	if (process->handle)
		pfree(process->handle);
	*process = (WorkerProcess){};
	*worker = (WorkerEntry){};
	return true;
}

static void
terminate_if_blocking(const WorkerEntry *worker, WorkerProcess *process, TimestampTz now)
{
	if (process->handle == nullptr || worker->process == nullptr)
		return;

	bool is_blocking =
		is_database_locked(worker->database_id) ||
		(worker->kind == WORKER_MAINTENANCE && is_job_blocking_command(worker->process)) ||
		(worker->exit_request_time != 0 && worker->process->waitLock &&
		 has_elapsed(worker->exit_request_time, now, EXIT_TIMEOUT_USEC));

	if (!is_blocking)
		process->blocking_since = 0;
	else if (process->blocking_since == 0)
		process->blocking_since = now;
	else if (has_elapsed(process->blocking_since, now, TERMINATION_DELAY_USEC))
		TerminateBackgroundWorker(process->handle);
}

/*
 * Frees the entries of workers that have exited, and terminates those that keep blocking a
 * command.  Returns what remains.  It takes the lock, and leaks into the current context.
 */
PoolUsage
supervise_workers(TimestampTz now)
{
	PoolUsage usage = {};

	for (int i = 0; i < max_worker_processes; i++)
	{
		WorkerProcess *process = get_process(i);

		if (!OidIsValid(registry->workers[i].database_id))
			continue;
		lock_registry(LW_EXCLUSIVE);

		bool has_exited = reap_worker(&registry->workers[i], process, now);
		WorkerEntry worker = registry->workers[i];

		unlock_registry();
		if (has_exited)
			continue;
		terminate_if_blocking(&worker, process, now);
		usage.worker_count++;
		usage.job_count += worker.kind == WORKER_MAINTENANCE;
		usage.exiting_count += worker.exit_request_time != 0 || worker.has_exited_cleanly;
	}
	return usage;
}
