/*
 * lock_conflict.h
 *		Canceling background work that blocks a user's command.
 */
#ifndef TOPK_LOCK_CONFLICT_H
#define TOPK_LOCK_CONFLICT_H

#include "storage/proc.h"

/* True in the extension's background workers, once they have connected. */
extern bool am_topk_worker;

/* True while this worker runs a maintenance job. */
extern bool am_running_job;

extern bool is_database_locked(Oid database_id);
extern bool is_job_blocking_command(const PGPROC *job);
extern void check_worker_cancellation(void);
extern bool lock_extension(void);

#endif
