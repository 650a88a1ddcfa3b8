/*
 * launcher.c
 *		The process that runs the pool of workers.
 *
 * It starts at boot if the library is preloaded, and otherwise when a stream is first used.  It
 * has every database checked once, and exits when none has a stream to refresh.
 *
 * If it has the only slot, it connects to a database and acts as the worker.  To serve another
 * database it exits with an error code, for which the postmaster restarts it a second later.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "bgworker/database_list.h"
#include "bgworker/dispatcher.h"
#include "bgworker/heartbeat.h"
#include "bgworker/job_worker.h"
#include "bgworker/launcher.h"
#include "bgworker/refresh_worker.h"
#include "bgworker/worker_connection.h"
#include "bgworker/worker_process.h"
#include "bgworker/worker_transaction.h"
#include "common/compat.h"
#include "common/settings.h"
#include "storage/lock_conflict.h"
#include "storage/worker_control.h"

constexpr long DISPATCH_INTERVAL_MSEC = 100;

/* The launcher acts as the worker once the server has refused it any slot for this long. */
constexpr int64 SLOT_TIMEOUT_USEC = 2 * USECS_PER_SEC;

/* How long it then stays in one database while another waits. */
constexpr int64 TIME_SLICE_USEC = USECS_PER_SEC;

/* A database that may have no stream waits this much longer than one that is in use. */
constexpr int64 PROBE_DELAY_USEC = 3 * USECS_PER_SEC;

extern PGDLLEXPORT void topk_launcher_main(Datum argument);

/* The entry that it has while it acts as the worker. */
static WorkerEntry *own_worker;

/* Registers the launcher if the library is being preloaded.  Called by _PG_init(). */
void
register_launcher(void)
{
	BackgroundWorker launcher = describe_launcher();

	if (process_shared_preload_libraries_in_progress && !IsBinaryUpgrade)
		RegisterBackgroundWorker(&launcher);
}

/* Needs the exclusive lock. */
static void
release_launcher_role(void)
{
	if (registry->launcher != MyProc)
		return;
	registry->launcher = nullptr;
	if (own_worker == nullptr)
		return;

	DatabaseEntry *database = find_database(own_worker->database_id);

	/* It could not connect, so the database is dropped or closed. */
	if (database && !am_topk_worker)
		remove_database(database);
	else if (database)
		database->reload_time =
			Min(database->reload_time, GetCurrentTimestamp() + USECS_PER_MINUTE);
	*own_worker = (WorkerEntry){};
}

static void
handle_launcher_exit(int code, Datum argument)
{
	LWLockReleaseAll();
	terminate_all_workers();
	lock_registry(LW_EXCLUSIVE);
	release_launcher_role();
	unlock_registry();
}

/* Exits if another launcher runs. */
static void
acquire_launcher_role(void)
{
	before_shmem_exit(handle_launcher_exit, (Datum) 0);
	lock_registry(LW_EXCLUSIVE);

	bool is_duplicate = registry->launcher != nullptr;

	if (!is_duplicate)
		registry->launcher = MyProc;
	registry->launcher_request_time = 0;
	unlock_registry();
	if (is_duplicate)
		proc_exit(0);
}

/* Returns the first database of the registry.  If there is none, the launcher exits for good. */
static Oid
get_first_database_or_exit(void)
{
	Oid database_id = InvalidOid;

	lock_registry(LW_EXCLUSIVE);
	for (int i = 0; i < registry->database_count && !OidIsValid(database_id); i++)
		database_id = registry->databases[i].database_id;
	if (!OidIsValid(database_id))
		release_launcher_role();
	unlock_registry();
	if (!OidIsValid(database_id))
		proc_exit(0);
	return database_id;
}

/* Adds the databases to the registry, and leaves room for those that backends add. */
static void
register_all_databases(Oid requesting_database_id)
{
	List *database_ids = list_open_databases(InvalidOid);
	TimestampTz probe_time = GetCurrentTimestamp() + PROBE_DELAY_USEC;

	lock_registry(LW_EXCLUSIVE);
	if (OidIsValid(requesting_database_id))
		(void) add_database(requesting_database_id);
	foreach_oid(database_id, database_ids)
		if (!find_database(database_id) && registry->database_count < MAX_DATABASES * 7 / 8)
			add_database(database_id)->waiting_since = probe_time;
	registry->has_listed_databases = true;
	unlock_registry();
}

static bool
has_running_workers(void)
{
	for (int i = 0; i < max_worker_processes; i++)
		if (OidIsValid(registry->workers[i].database_id))
			return true;
	return false;
}

static void
set_single_slot(bool has_single_slot)
{
	lock_registry(LW_EXCLUSIVE);
	registry->has_single_slot = has_single_slot;
	unlock_registry();
}

/* Dispatches workers.  Returns only if the launcher must act as the worker itself. */
static void
run_pool(MemoryContext context)
{
	TimestampTz last_success_time = GetCurrentTimestamp();

	while (topk_max_workers > 1)
	{
		MemoryContextReset(context);
		MemoryContextSwitchTo(context);
		if (dispatch_workers())
			last_success_time = GetCurrentTimestamp();
		else if (has_elapsed(last_success_time, GetCurrentTimestamp(), SLOT_TIMEOUT_USEC))
		{
			ereport(LOG, errmsg("no background worker slot is free for topk_window"),
					errdetail("Its launcher refreshes the streams of one database at a time."),
					errhint("Raise max_worker_processes."));
			set_single_slot(true);
			return;
		}
		if (!has_running_workers())
			(void) get_first_database_or_exit();
		send_standby_heartbeat();
		wait_on_latch(DISPATCH_INTERVAL_MSEC, "TopkLauncherMain");
	}
}

/* Takes the first worker entry, and connects to the database that has waited longest. */
static void
become_worker(void)
{
	/* The workers of the last launcher are being terminated. */
	while (supervise_workers(GetCurrentTimestamp()).worker_count > 0)
		wait_on_latch(DISPATCH_INTERVAL_MSEC, "TopkLauncherMain");

	TimestampTz now = GetCurrentTimestamp();
	List *requests = list_worker_requests(now);
	Oid database_id = requests ? ((WorkerRequest *) linitial(requests))->database_id :
								 get_first_database_or_exit();

	lock_registry(LW_EXCLUSIVE);
	own_worker = &registry->workers[0];
	*own_worker = (WorkerEntry){
		.database_id = database_id, .kind = WORKER_REFRESH, .process = MyProc, .start_time = now};
	unlock_registry();
	connect_worker(database_id);
}

/* Runs this database's waiting jobs.  Returns whether another database waits. */
static bool
run_requested_jobs(MemoryContext context)
{
	bool has_waiters = false;

	MemoryContextReset(context);
	MemoryContextSwitchTo(context);

	List *requests = list_worker_requests(GetCurrentTimestamp());

	MemoryContextSwitchTo(TopMemoryContext);
	foreach_ptr(WorkerRequest, request, requests)
		if (request->database_id != MyDatabaseId)
			has_waiters = true;
		else if (request->kind == WORKER_MAINTENANCE)
			run_maintenance_jobs(request->stream_id);
	return has_waiters;
}

/* If a slot has become free, exits in favor of a new launcher that runs the pool. */
static void
try_restart_pool(void)
{
	lock_registry(LW_EXCLUSIVE);

	bool has_successor = topk_max_workers > 1 && start_launcher();

	if (has_successor)
	{
		registry->has_single_slot = false;
		registry->launcher_request_time = GetCurrentTimestamp();
		release_launcher_role();
	}
	unlock_registry();
	if (has_successor)
		proc_exit(0);
}

/* Acts as the worker of one database.  Returns when another database needs the slot. */
static void
run_single_worker(MemoryContext context)
{
	become_worker();

	TimestampTz last_check_time = GetCurrentTimestamp();
	WorkerProgress progress;

	while ((progress = advance_refresh_worker(0)) != WORKER_DONE)
	{
		if (progress == WORKER_BUSY &&
			!has_elapsed(last_check_time, GetCurrentTimestamp(), TIME_SLICE_USEC))
			continue;
		try_restart_pool();
		send_standby_heartbeat();
		if (run_requested_jobs(context))
			return;
		last_check_time = GetCurrentTimestamp();
	}
	(void) get_first_database_or_exit();
}

/* The launcher's entry point.  The argument is the database that asked for it, or InvalidOid. */
void
topk_launcher_main(Datum argument)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "topk_window launcher", ALLOCSET_DEFAULT_SIZES);

	install_signal_handlers();
	create_registry();
	attach_stream_area();
	acquire_launcher_role();
	if (registry->has_listed_databases && (registry->has_single_slot || topk_max_workers == 1))
		run_single_worker(context);
	else
	{
		BackgroundWorkerInitializeConnection(nullptr, nullptr, 0);
		pgstat_report_appname(MyBgworkerEntry->bgw_type);
		MemoryContextSwitchTo(context);
		if (!registry->has_listed_databases)
			register_all_databases(DatumGetObjectId(argument));
		run_pool(context);
	}
	proc_exit(1);
}
