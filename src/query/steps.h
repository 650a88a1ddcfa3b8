/*
 * steps.h
 *		Dividing a range into the steps of a series, and reading some items in each.
 */
#ifndef TOPK_STEPS_H
#define TOPK_STEPS_H

#include "query/query_engine.h"

/* A step is a number of calendar months or, if that is 0, a number of buckets of one level. */
typedef struct StepIterator
{
	const pg_tz *zone;
	BucketLevel level;
	int64 bucket_count;
	int month_count;
	TimestampRange range;  /* the first and last steps are cut to it */
	EpochSeconds boundary; /* at which the next step starts, before it is cut */
	int64 local_time;	   /* at which it is due by the wall clock */
} StepIterator;

extern StepIterator make_step_iterator(const StreamReader *reader, const pg_tz *zone,
									   const Interval *step, EpochSeconds start);
extern TimeRange widen_to_steps(const StepIterator *steps, TimeRange range);
extern void begin_steps(StepIterator *steps, TimestampRange range);
[[nodiscard]] extern bool fetch_next_step(StepIterator *steps, TimestampRange *step);
[[nodiscard]] extern bool run_step_query(const StreamQuery *query, const ItemSet *items,
										 TimestampRange step, QueryResult *result);
extern void check_series_item_count(int item_count);

#endif
