/*
 * locks.h
 *		The advisory locks that serialize work on a stream.
 */
#ifndef TOPK_LOCKS_H
#define TOPK_LOCKS_H

#include "storage/lock.h"

/*
 * Locks are acquired in this order: the source table, LOCK_MAINTENANCE, LOCK_REFRESH,
 * LOCK_GRANTS.  Readers and writers of events acquire none of the three.
 */
typedef enum StreamLock
{
	LOCK_REFRESH, /* to change the definition, state, slices or rankings, or to consume the queue */
	LOCK_MAINTENANCE, /* exclusive to replace buckets and segments; shared to compact or expire */
	LOCK_GRANTS,	  /* to change stored privileges */
	LOCK_PARTITION_COUNTED, /* on a stream and a partition: this transaction has queued its rows */
	LOCK_WORKER_REQUEST,	/* shared: this transaction is creating work for the pool */
	LOCK_RESTORE,			/* on a restore id, until its session ends */
	LOCK_REGISTRATION,		/* exclusive to load history; shared to create a trigger from a dump */
	LOCK_WORKER_STARTUP,	/* keyed by a second: this backend has started a launcher during it */
	LOCK_ALERT_IDS, /* on the database: from assigning the ids of alert events until commit */
	LOCK_NAME		/* keyed by the hash of a name: to give it to a stream */
} StreamLock;

/* Stands in for a stream's id in a lock on the whole database. */
constexpr int64 ALL_STREAMS_ID = 0;

extern void lock_stream(int64 stream_id, StreamLock lock, LOCKMODE mode);
[[nodiscard]] extern bool try_lock_stream(int64 stream_id, StreamLock lock, LOCKMODE mode);
[[nodiscard]] extern bool lock_stream_once(int64 stream_id, StreamLock lock);
[[nodiscard]] extern bool try_lock_stream_for_session(int64 stream_id, StreamLock lock,
													  LOCKMODE mode);
extern void lock_stream_for_session(int64 stream_id, StreamLock lock, LOCKMODE mode);
extern void unlock_stream_for_session(int64 stream_id, StreamLock lock, LOCKMODE mode);
extern bool holds_stream_lock(int64 stream_id, StreamLock lock, LOCKMODE mode);
extern bool is_stream_lock_tag(const LOCKTAG *tag, StreamLock lock);

#endif
