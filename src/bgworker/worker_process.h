/*
 * worker_process.h
 *		How the launcher starts, supervises and ends worker processes.
 */
#ifndef TOPK_WORKER_PROCESS_H
#define TOPK_WORKER_PROCESS_H

#include "storage/registry.h"

typedef struct PoolUsage
{
	int worker_count;
	int job_count;	   /* of those, the maintenance workers */
	int exiting_count; /* of those, the ones that are about to exit */
} PoolUsage;

[[nodiscard]] extern bool start_worker(Oid database_id, WorkerKind kind, int64 stream_id,
									   TimestampTz now);
extern void request_worker_exit(WorkerEntry *worker, TimestampTz now);
extern void terminate_newest_job(TimestampTz now);
extern void terminate_all_workers(void);
extern PoolUsage supervise_workers(TimestampTz now);

#endif
