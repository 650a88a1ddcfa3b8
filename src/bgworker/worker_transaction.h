/*
 * worker_transaction.h
 *		Transactions, error handling and waiting in a background worker.
 */
#ifndef TOPK_WORKER_TRANSACTION_H
#define TOPK_WORKER_TRANSACTION_H

#include "definition/stream_definition.h"
#include "storage/locks.h"

/* Work on one stream.  "state" is as stored, and was loaded without a lock. */
typedef void (*StreamJob)(const StreamDefinition *definition, StreamState *state, void *argument);

extern void handle_process_signals(void);
extern void wait_on_latch(long timeout_ms, const char *wait_event);
extern void begin_worker_transaction(void);
extern void commit_worker_transaction(void);
extern int run_job_in_transaction(int64 stream_id, StreamJob job, void *argument,
								  const char *activity, bool is_refresh);

#endif
