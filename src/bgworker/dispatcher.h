/*
 * dispatcher.h
 *		Deciding which databases and jobs get the pool's workers.
 */
#ifndef TOPK_DISPATCHER_H
#define TOPK_DISPATCHER_H

#include "nodes/pg_list.h"

#include "storage/registry.h"

/* A database or a job that needs a worker. */
typedef struct WorkerRequest
{
	Oid database_id;
	WorkerKind kind;
	int64 stream_id;	/* of a job */
	bool is_additional; /* the database has refresh workers, but they are all busy */
	TimestampTz waiting_since;
} WorkerRequest;

extern List *list_worker_requests(TimestampTz now);
[[nodiscard]] extern bool dispatch_workers(void);

#endif
