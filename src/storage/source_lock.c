/*
 * source_lock.c
 *		Locking tables with all their partitions, without deadlocking with their writers.
 *
 * A writer may lock partitions in any order, so no order of locking is safe.  Instead, an attempt
 * waits without limit only for its first lock, and for the others only until half of
 * deadlock_timeout has passed since it began.  It then releases them all, before any writer that
 * it blocks checks for a deadlock.  The next attempt starts with the lock that it did not get.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "common/security_context.h"
#include "storage/source_lock.h"

typedef struct LockAttempt
{
	LOCKMODE mode;
	TimestampTz deadline;
	Oid awaited_id; /* the table that it waited for last */
} LockAttempt;

/* Locks a table and its partitions, or raises ERRCODE_LOCK_NOT_AVAILABLE at the deadline. */
static void
lock_tree_by_deadline(LockAttempt *attempt, Oid table_id)
{
	if (!ConditionalLockRelationOid(table_id, attempt->mode))
	{
		long timeout = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), attempt->deadline);
		int nest_level = NewGUCNestLevel();

		if (LockTimeout > 0)
			timeout = Min(timeout, LockTimeout);
		attempt->awaited_id = table_id;
		set_restricted_option("lock_timeout", psprintf("%ld", Max(timeout, 1)));
		LockRelationOid(table_id, attempt->mode);

		/* The timeout may have expired just as the lock was granted. */
		CHECK_FOR_INTERRUPTS();
		AtEOXact_GUC(false, nest_level);
	}
	if (get_rel_relkind(table_id) == RELKIND_PARTITIONED_TABLE)
		foreach_oid(partition_id, find_inheritance_children(table_id, NoLock))
			lock_tree_by_deadline(attempt, partition_id);
}

/* Takes all the locks, or none.  From "give_up_time" on, a lock timeout is an error. */
static bool
try_lock_table_trees(LockAttempt *attempt, const List *table_ids, TimestampTz give_up_time)
{
	MemoryContext oldcontext = CurrentMemoryContext;
	ResourceOwner old_owner = CurrentResourceOwner;
	ErrorData *volatile error = nullptr;

	attempt->deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), DeadlockTimeout / 2);
	BeginInternalSubTransaction(nullptr);
	PG_TRY();
	{
		LockRelationOid(attempt->awaited_id, attempt->mode);
		foreach_oid(table_id, table_ids)
			lock_tree_by_deadline(attempt, table_id);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(oldcontext);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(oldcontext);
	CurrentResourceOwner = old_owner;

	if (error &&
		(error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE || GetCurrentTimestamp() >= give_up_time))
		ReThrowError(error);
	return error == nullptr;
}

/*
 * Locks the tables "table_ids" and their partitions until the transaction ends.  The session's
 * lock_timeout limits the attempts.  A table may have been dropped by the time it is locked.
 */
void
lock_table_trees(const List *table_ids, LOCKMODE mode)
{
	LockAttempt attempt = {.mode = mode, .awaited_id = linitial_oid(table_ids)};
	TimestampTz give_up_time = LockTimeout > 0 ?
								   TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LockTimeout) :
								   DT_NOEND;

	while (!try_lock_table_trees(&attempt, table_ids, give_up_time))
		CHECK_FOR_INTERRUPTS();
}
