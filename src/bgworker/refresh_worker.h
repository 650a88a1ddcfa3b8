/*
 * refresh_worker.h
 *		The loop of a worker that refreshes the streams of one database.
 */
#ifndef TOPK_REFRESH_WORKER_H
#define TOPK_REFRESH_WORKER_H

/* What one iteration of the loop found. */
typedef enum WorkerProgress
{
	WORKER_BUSY,
	WORKER_IDLE, /* no stream was due, and it has slept */
	WORKER_DONE	 /* it is to exit */
} WorkerProgress;

[[nodiscard]] extern WorkerProgress advance_refresh_worker(int worker_index);

#endif
