/*
 * job_worker.h
 *		The process that runs one stream's maintenance jobs.
 */
#ifndef TOPK_JOB_WORKER_H
#define TOPK_JOB_WORKER_H

extern void run_maintenance_jobs(int64 stream_id);

#endif
