/*
 * lock_conflict.c
 *		Canceling background work that blocks a user's command.
 *
 * A refresh is short, but a maintenance job may read a source for hours.  A job can be
 * repeated, so it cancels itself for any command that waits for one of its locks.  It cannot
 * check during a sort, a user's function or a lock wait, so the launcher checks too.
 */
#include "postgres.h"

#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "common/extension.h"
#include "storage/lock_conflict.h"
#include "storage/locks.h"
#include "storage/registry.h"

constexpr int64 CHECK_INTERVAL_USEC = USECS_PER_SEC / 20;

bool am_topk_worker;
bool am_running_job;

/*
 * Returns whether "process" seems to wait for a lock for which a job is canceled, and sets
 * *tag to it.  It reads without a lock, so the caller must confirm that with the lock manager.
 */
static bool
get_awaited_lock(const volatile PGPROC *process, Oid database_id, LOCKTAG *tag)
{
	const LOCK *lock = process->waitLock;

	if (lock == nullptr || process->databaseId != database_id)
		return false;
	*tag = lock->tag;

	/* A process that waits for a transaction or a refresh needs its result. */
	return tag->locktag_type == LOCKTAG_RELATION || tag->locktag_type == LOCKTAG_OBJECT ||
		   is_stream_lock_tag(tag, LOCK_MAINTENANCE);
}

/*
 * Returns whether a process's job blocks a command.  It leaks into the current context.
 * LockHasWaiters() would crash on a relation lock that was acquired by the fast path.
 */
bool
is_job_blocking_command(const PGPROC *job)
{
	LOCKTAG tag;

	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const PGPROC *waiter = &ProcGlobal->allProcs[i];

		if (waiter == job || !get_awaited_lock(waiter, job->databaseId, &tag))
			continue;

		ArrayType *pids =
			DatumGetArrayTypeP(DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(waiter->pid)));

		for (int j = ArrayGetNItems(ARR_NDIM(pids), ARR_DIMS(pids)); j-- > 0;)
			if (((int32 *) ARR_DATA_PTR(pids))[j] == job->pid)
				return true;
	}
	return false;
}

/*
 * Returns whether a command is dropping, renaming or copying the database.  Each locks it,
 * and then waits five seconds for its connections to end.
 */
bool
is_database_locked(Oid database_id)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database_id, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

/*
 * In a worker, exits or cancels its job if a command is waiting for that.  It is rate-limited,
 * and cheap enough to call for each slice or bucket.
 */
void
check_worker_cancellation(void)
{
	static TimestampTz last_check;
	TimestampTz now = am_topk_worker ? GetCurrentTimestamp() : last_check;

	if (!has_elapsed(last_check, now, CHECK_INTERVAL_USEC))
		return;
	last_check = now;

	/* A launcher that is acting as the worker has the postmaster restart it. */
	if (is_database_locked(MyDatabaseId))
		proc_exit(MyBgworkerEntry->bgw_restart_time != BGW_NEVER_RESTART);
	if (am_running_job && is_job_blocking_command(MyProc))
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
				errmsg("canceling maintenance job because a command waits for its lock"));
	CHECK_FOR_INTERRUPTS();
}

/*
 * Locks the extension until the transaction ends, and returns whether it exists.  DROP
 * EXTENSION takes this lock before those on the private tables, so taking it first
 * rules out a deadlock.
 */
bool
lock_extension(void)
{
	Oid extension_id = get_extension_oid(EXTENSION_NAME, true);

	if (!OidIsValid(extension_id))
		return false;
	LockDatabaseObject(ExtensionRelationId, extension_id, 0, AccessShareLock);
	return get_extension_oid(EXTENSION_NAME, true) == extension_id;
}
