/*
 * locks.c
 *		The advisory locks that serialize work on a stream.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/compat.h"
#include "storage/locks.h"

/* The last field of a tag is this plus the StreamLock.  The server's functions use 1 and 2. */
constexpr uint16 LOCK_TAG_BASE = 0x746b;

static LOCKTAG *
set_lock_tag(LOCKTAG *tag, int64 stream_id, StreamLock lock)
{
	SET_LOCKTAG_ADVISORY(*tag, MyDatabaseId, (uint32) (stream_id >> 32), (uint32) stream_id,
						 LOCK_TAG_BASE + lock);
	return tag;
}

#define LOCK_TAG(stream_id, lock) set_lock_tag(&(LOCKTAG){}, stream_id, lock)

/* Waits for the lock, and holds it until the transaction ends. */
void
lock_stream(int64 stream_id, StreamLock lock, LOCKMODE mode)
{
	LockAcquire(LOCK_TAG(stream_id, lock), mode, false, false);
}

/* The same, but returns false instead of waiting. */
bool
try_lock_stream(int64 stream_id, StreamLock lock, LOCKMODE mode)
{
	return LockAcquire(LOCK_TAG(stream_id, lock), mode, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* Takes the lock in ShareLock mode, and returns false if this transaction already held it. */
bool
lock_stream_once(int64 stream_id, StreamLock lock)
{
	return LockAcquire(LOCK_TAG(stream_id, lock), ShareLock, false, false) == LOCKACQUIRE_OK;
}

/* Waits for a lock that outlives the transaction. */
void
lock_stream_for_session(int64 stream_id, StreamLock lock, LOCKMODE mode)
{
	LockAcquire(LOCK_TAG(stream_id, lock), mode, true, false);
}

/* Takes a lock that outlives the transaction.  Returns false on a conflict or a full lock table. */
bool
try_lock_stream_for_session(int64 stream_id, StreamLock lock, LOCKMODE mode)
{
	return LockAcquireExtended(LOCK_TAG(stream_id, lock), mode, true, true, false, nullptr,
							   false) != LOCKACQUIRE_NOT_AVAIL;
}

/* Releases a session lock, unless DISCARD ALL or pg_advisory_unlock_all() already has. */
void
unlock_stream_for_session(int64 stream_id, StreamLock lock, LOCKMODE mode)
{
	if (LockHeldByMe(LOCK_TAG(stream_id, lock), mode, false))
		LockRelease(LOCK_TAG(stream_id, lock), mode, true);
}

/* Returns whether this process holds the lock in "mode" or a stronger mode. */
bool
holds_stream_lock(int64 stream_id, StreamLock lock, LOCKMODE mode)
{
	return LockHeldByMe(LOCK_TAG(stream_id, lock), mode, true);
}

/* Returns whether "tag" is a lock of this kind, on any stream of any database. */
bool
is_stream_lock_tag(const LOCKTAG *tag, StreamLock lock)
{
	return tag->locktag_type == LOCKTAG_ADVISORY && tag->locktag_field4 == LOCK_TAG_BASE + lock;
}
