/*
 * worker_control.c
 *		How a backend starts the pool, tells it of work, and asks about its streams.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "common/extension.h"
#include "storage/locks.h"
#include "storage/registry.h"
#include "storage/worker_control.h"

/* How often a backend checks for the launcher, and how often any backend starts one. */
constexpr int64 CHECK_INTERVAL_USEC = USECS_PER_SEC;

/*
 * COMMIT PREPARED runs no callback, so a database is polled for this long after a PREPARE.
 * A later commit is noticed at the next read, or within another minute.
 */
constexpr int64 PREPARED_POLL_USEC = USECS_PER_MINUTE;

/* The key of the LOCK_WORKER_STARTUP that this backend holds, or 0. */
static int64 startup_lock_key;

static bool has_used_stream;		/* in this transaction */
static bool has_changed_definition; /* in this transaction */

/* Returns the registration of a process whose backend_type is "topk_window " and "type". */
BackgroundWorker
describe_process(const char *type, const char *function_name)
{
	BackgroundWorker worker = {.bgw_flags =
								   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_RecoveryFinished,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = EXTENSION_NAME};

	snprintf(worker.bgw_type, BGW_MAXLEN, EXTENSION_NAME " %s", type);
	strlcpy(worker.bgw_name, worker.bgw_type, BGW_MAXLEN);
	strlcpy(worker.bgw_function_name, function_name, BGW_MAXLEN);
	return worker;
}

/* Returns the launcher's registration.  Its argument is this backend's database, if it has one. */
BackgroundWorker
describe_launcher(void)
{
	BackgroundWorker launcher = describe_process("launcher", "topk_launcher_main");

	launcher.bgw_restart_time = 1;
	launcher.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
	return launcher;
}

/* Asks the postmaster for a launcher.  Returns false if no slot is free. */
bool
start_launcher(void)
{
	BackgroundWorker launcher = describe_launcher();

	return RegisterDynamicBackgroundWorker(&launcher, nullptr);
}

/* On a standby, the launcher would occupy its slot until promotion. */
static bool
can_start_workers(void)
{
	return IsUnderPostmaster && !IsBinaryUpgrade && !IsParallelWorker() && !RecoveryInProgress();
}

static void
release_startup_lock(void)
{
	if (startup_lock_key != 0)
		unlock_stream_for_session(startup_lock_key, LOCK_WORKER_STARTUP, ExclusiveLock);
	startup_lock_key = 0;
}

/*
 * Returns true for one backend of the database in each CHECK_INTERVAL_USEC.  The lock
 * outlives the transaction, which may end before the launcher has created the registry.  Its
 * key is the interval, so a backend that stays idle with it blocks no later start.
 */
static bool
acquire_startup_lock(void)
{
	int64 key = GetCurrentTimestamp() / CHECK_INTERVAL_USEC;

	if (key == startup_lock_key)
		return false;
	release_startup_lock();
	if (try_lock_stream_for_session(key, LOCK_WORKER_STARTUP, ExclusiveLock))
		startup_lock_key = key;
	return startup_lock_key != 0;
}

/* Enters this database in the registry.  Returns false if that is full, or no launcher can start.
 */
static bool
register_database(void)
{
	TimestampTz now = GetCurrentTimestamp();

	lock_registry(LW_EXCLUSIVE);

	DatabaseEntry *database = add_database(MyDatabaseId);
	bool succeeded = database != nullptr;

	if (database)
	{
		pg_atomic_write_u32(&database->has_writes, true);
		database->waiting_since = Min(database->waiting_since, now);
		if (has_changed_definition)
			database->reload_time = 0;
	}
	if (database && registry->launcher == nullptr &&
		has_elapsed(registry->launcher_request_time, now, CHECK_INTERVAL_USEC))
	{
		succeeded = start_launcher();
		registry->launcher_request_time = succeeded ? now : 0;
	}
	unlock_registry();
	return succeeded;
}

/* Runs after the commit has become visible, or after the PREPARE, so it raises no error. */
static void
notify_pool(bool is_prepared)
{
	DatabaseEntry *database = find_database(MyDatabaseId);

	if (database && !pg_atomic_read_u32(&database->has_writes))
		pg_atomic_write_u32(&database->has_writes, true);
	if (!has_changed_definition && !(is_prepared && has_used_stream))
		return;

	lock_registry(LW_EXCLUSIVE);
	database = find_database(MyDatabaseId);
	if (database && has_changed_definition)
		database->reload_time = 0;
	if (database && is_prepared)
		database->poll_until = GetCurrentTimestamp() + PREPARED_POLL_USEC;
	unlock_registry();
}

static void
handle_transaction_event(XactEvent event, void *argument)
{
	bool has_written = TransactionIdIsValid(GetTopTransactionIdIfAny());

	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		if (has_written && has_used_stream && registry == nullptr && attach_registry())
			(void) register_database();
		return;
	}
	if (registry && has_written && (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE))
		notify_pool(event == XACT_EVENT_PREPARE);
	has_used_stream = has_changed_definition = false;
}

/* From here on, each transaction of this backend that writes notifies the pool. */
static void
track_stream_use(void)
{
	static bool has_callback;

	if (!has_callback)
		RegisterXactCallback(handle_transaction_event, nullptr);
	has_callback = has_used_stream = true;
}

/*
 * Makes sure that the pool serves this database, and learns of this transaction's commit.  For
 * readers and writers of a stream that is not paused: it is cheap, and never waits or fails.
 */
void
ensure_worker_running(void)
{
	static TimestampTz last_check;
	TimestampTz now =
		Max(GetCurrentTransactionStartTimestamp(), GetCurrentStatementStartTimestamp());

	track_stream_use();
	if (!has_elapsed(last_check, now, CHECK_INTERVAL_USEC) || !can_start_workers())
		return;
	if (attach_registry())
	{
		release_startup_lock();
		if (register_database())
			last_check = now;
	}
	else if (acquire_startup_lock() && start_launcher())
		last_check = now;
}

/*
 * For a command that changes a stream that is not paused: makes the pool serve this database
 * at least until the transaction has ended.  Warns if it cannot.
 */
void
request_worker(const char *stream_name)
{
	if (!can_start_workers())
		return;
	lock_stream(ALL_STREAMS_ID, LOCK_WORKER_REQUEST, ShareLock);
	create_registry();
	track_stream_use();
	has_changed_definition = true;
	if (register_database())
		return;
	ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("no background worker slot is free for stream \"%s\"", stream_name),
			errdetail("Its events are kept, and are counted once a slot is free."),
			find_database(MyDatabaseId) ?
				errhint("Raise max_worker_processes, or call topk_refresh().") :
				errhint("Workers serve at most %d databases. Call topk_refresh().", MAX_DATABASES));
}

/* Returns the current status of a stream of this database, whatever the snapshot. */
PoolStatus
get_pool_status(int64 stream_id)
{
	if (RecoveryInProgress() || !attach_registry() || !registry->has_area)
		return (PoolStatus){};
	attach_stream_area();
	lock_registry(LW_SHARED);

	const StreamEntry *entry = find_stream_entry(find_database(MyDatabaseId), stream_id);
	PoolStatus status = {};

	if (entry)
		status = (PoolStatus){.state_version = entry->schedule.state_version,
							  .first_queued_xid = entry->schedule.first_queued_xid,
							  .total_refresh_usec = entry->schedule.total_refresh_usec,
							  .refresh_sqlstate = entry->schedule.refresh_sqlstate,
							  .job_sqlstate = entry->job_sqlstate};
	status.has_refresh_worker = count_workers(MyDatabaseId, WORKER_REFRESH, 0) > 0;
	status.is_job_running = count_workers(MyDatabaseId, WORKER_MAINTENANCE, stream_id) > 0;
	unlock_registry();
	return status;
}
