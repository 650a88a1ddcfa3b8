/*
 * registry.h
 *		The shared memory through which backends, the launcher and the workers coordinate.
 */
#ifndef TOPK_REGISTRY_H
#define TOPK_REGISTRY_H

#include "datatype/timestamp.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "utils/dsa.h"

/* The most databases with streams that the pool serves. */
constexpr int MAX_DATABASES = 4096;

constexpr int NO_WORKER = -1;

/* The fields of a stream that only the worker that has claimed it changes. */
typedef struct StreamSchedule
{
	TimestampTz start_time;		   /* of the last claim */
	TimestampTz due_time;		   /* of the next one, unless the stream is idle */
	TimestampTz idle_until;		   /* it has no work before this, unless a transaction adds some */
	TimestampTz full_refresh_time; /* of the last refresh that was not skipped */
	TimestampTz job_check_time;	   /* when to look for maintenance jobs again */
	int64 backoff_usec;			   /* nonzero after a failure */
	int64 state_version;		   /* of the StreamState that the last refresh left */
	int64 first_queued_xid;		   /* at that version, no queued chunk has a lower xid */
	int64 total_refresh_usec;
	int refresh_sqlstate; /* of the last failure, or 0 */
	bool has_failing_node;
} StreamSchedule;

/* A stream that is not paused. */
typedef struct StreamEntry
{
	int64 stream_id;
	int64 period_usec;
	StreamSchedule schedule;
	int worker_index;			  /* of the worker that claimed it last, and so has its cache */
	int job_sqlstate;			  /* of the last failed job, or 0 */
	TimestampTz job_request_time; /* since when it has waited for a maintenance worker, or 0 */
} StreamEntry;

/* A database that has, or may have, a stream that is not paused. */
typedef struct DatabaseEntry
{
	Oid database_id;			 /* invalid in a free entry */
	pg_atomic_uint32 has_writes; /* set without the lock, by a transaction that has committed */
	uint64 change_count;		 /* how often writes have ended its streams' idle periods */
	uint64 completion_count;	 /* of the server's transactions, when that last happened */
	TimestampTz poll_until;		 /* a prepared transaction may commit without setting has_writes */
	TimestampTz load_time;		 /* when a worker last began to list its streams */
	TimestampTz reload_time;	 /* when one must do so again */
	TimestampTz waiting_since;	 /* for a refresh worker, or 0 */
	TimestampTz failure_time;	 /* when a worker last ended with an error */
	dsa_pointer streams;		 /* StreamEntries, ordered by id */
	int stream_count;
	int next_stream_index; /* streams are claimed round-robin */
} DatabaseEntry;

typedef enum WorkerKind
{
	WORKER_REFRESH,	   /* refreshes and synchronizes any stream of its database */
	WORKER_MAINTENANCE /* runs the jobs of one stream, and exits */
} WorkerKind;

typedef struct WorkerEntry
{
	Oid database_id; /* invalid in a free entry */
	WorkerKind kind;
	int64 stream_id;	  /* that it is working on, or 0 */
	uint64 serial_number; /* distinguishes the workers that use this entry in turn */
	PGPROC *process;	  /* null before it has started and after it has exited */
	TimestampTz start_time;
	TimestampTz exit_request_time; /* nonzero if it is to exit before its next claim */
	bool is_idle;
	bool is_retrying_node; /* it is synchronizing a stream that has_failing_node */
	bool has_exited_cleanly;
} WorkerEntry;

/* "lock" protects all that is reachable from here, unless a field says otherwise. */
typedef struct Registry
{
	uint64 cookie; /* identifies the segment */
	LWLock lock;
	dsa_handle area_handle; /* valid if has_area */
	bool has_area;
	PGPROC *launcher;				   /* null if none runs */
	TimestampTz launcher_request_time; /* when a backend last asked the postmaster for one */
	bool has_listed_databases;
	bool has_single_slot; /* the launcher got no slot for a worker, and must do their work */
	bool has_waiters;	  /* a database or a job waits for a worker */
	uint64 last_serial_number;
	int database_count; /* entries from here on are free */
	DatabaseEntry databases[MAX_DATABASES];
	WorkerEntry workers[]; /* max_worker_processes of them */
} Registry;

/* Null until this process has attached. */
extern Registry *registry;

[[nodiscard]] extern bool attach_registry(void);
extern void create_registry(void);
extern void attach_stream_area(void);
extern void lock_registry(LWLockMode mode);
extern void unlock_registry(void);

extern DatabaseEntry *find_database(Oid database_id);
extern DatabaseEntry *add_database(Oid database_id);
extern void remove_database(DatabaseEntry *database);
extern StreamEntry *get_stream_entries(const DatabaseEntry *database);
extern StreamEntry *find_stream_entry(const DatabaseEntry *database, int64 stream_id);
extern void replace_stream_entries(DatabaseEntry *database, StreamEntry *entries, int count);
extern int count_workers(Oid database_id, WorkerKind kind, int64 stream_id);

/* Returns whether "usec" have passed from "start" to "now", or the clock has been set back. */
static inline bool
has_elapsed(TimestampTz start, TimestampTz now, int64 usec)
{
	return now - start >= usec || start - now >= Max(usec, USECS_PER_SEC);
}

#endif
