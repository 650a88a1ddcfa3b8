/*
 * schedule.h
 *		Which stream of a database is due, and which worker gets it.
 */
#ifndef TOPK_SCHEDULE_H
#define TOPK_SCHEDULE_H

#include "storage/registry.h"

/* A stream that is overdue by this much goes to any worker, and is a reason to start one. */
constexpr int64 AFFINITY_USEC = USECS_PER_SEC / 5;

/* A stream that one worker is processing. */
typedef struct StreamClaim
{
	int64 stream_id;
	int64 period_usec;
	StreamSchedule schedule; /* the worker's copy, which release_stream() stores */
	uint64 change_count;	 /* the database's, at the time of the claim */
	bool has_job;			 /* a maintenance worker is requested or running */
	bool needs_job;			 /* set by the worker, to request one */
} StreamClaim;

extern void end_idle_periods(DatabaseEntry *database, TimestampTz now, bool has_worker);
extern TimestampTz get_first_due_time(const DatabaseEntry *database, TimestampTz now);
[[nodiscard]] extern bool claim_stream(DatabaseEntry *database, int worker_index, TimestampTz now,
									   StreamClaim *claim, TimestampTz *wake_time);
extern void release_stream(int worker_index, const StreamClaim *claim);
extern void reload_streams(TimestampTz load_time);

#endif
