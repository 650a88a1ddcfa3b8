/*
 * refresh_task.h
 *		What a worker does with a stream that it has claimed.
 */
#ifndef TOPK_REFRESH_TASK_H
#define TOPK_REFRESH_TASK_H

#include "bgworker/schedule.h"

extern bool process_claimed_stream(StreamClaim *claim);
extern void prune_stream_caches(int worker_index);

#endif
