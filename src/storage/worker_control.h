/*
 * worker_control.h
 *		How a backend starts the pool, tells it of work, and asks about its streams.
 */
#ifndef TOPK_WORKER_CONTROL_H
#define TOPK_WORKER_CONTROL_H

#include "postmaster/bgworker.h"

/* What the pool knows of a stream.  All is zero for one that it does not know. */
typedef struct PoolStatus
{
	bool has_refresh_worker; /* in the stream's database */
	bool is_job_running;
	int64 state_version; /* for these four, see StreamSchedule */
	int64 first_queued_xid;
	int64 total_refresh_usec;
	int refresh_sqlstate;
	int job_sqlstate;
} PoolStatus;

extern BackgroundWorker describe_process(const char *type, const char *function_name);
extern BackgroundWorker describe_launcher(void);
[[nodiscard]] extern bool start_launcher(void);
extern void ensure_worker_running(void);
extern void request_worker(const char *stream_name);
extern PoolStatus get_pool_status(int64 stream_id);

#endif
