/*
 * range_plan.h
 *		Which buckets answer a range of time, and how much each of them counts.
 */
#ifndef TOPK_RANGE_PLAN_H
#define TOPK_RANGE_PLAN_H

#include "query/scaled_merge.h"
#include "query/stream_reader.h"

/* The half-open range [start, end), in microseconds.  Either end may be infinite. */
typedef struct TimestampRange
{
	TimestampTz start;
	TimestampTz end;
} TimestampRange;

/* An event at time t weighs 2^((t - origin) / half_life). */
typedef struct Decay
{
	int64 half_life; /* in microseconds; 0 for no decay */
	TimestampTz origin;
} Decay;

/* What to do about a bucket that the range cuts. */
typedef enum EdgePolicy
{
	EDGE_BOUND,	   /* widen the bounds, and raise an error if negative weights prevent that */
	EDGE_ESTIMATE, /* the same without the error, for a caller that reports no bounds */
	EDGE_INCLUDE   /* count it whole, with lower bounds that allow for none of it */
} EdgePolicy;

/* A bucket of which the range may contain only some events. */
typedef struct PartialBucket
{
	BucketRange bucket;
	TimestampRange extent; /* the times that its events may have */
	bool is_contained;	   /* the range contains all of them after all */
} PartialBucket;

typedef struct RangePlan
{
	TimestampRange range;
	EdgePolicy edge_policy;
	Decay decay;
	TimeRange inner_range; /* of the whole buckets */
	int whole_count;
	BucketRange whole_buckets[LEVEL_ALL * (2 * LEVEL_ALL + 1)];
	int partial_count;
	PartialBucket partial_buckets[4]; /* expired days in two levels, and one at each end */
	bool omits_decayed_events;		  /* their weights add up to less than 10^-6 */
} RangePlan;

extern void plan_range(RangePlan *plan, const StreamReader *reader, TimestampRange range,
					   EdgePolicy edge_policy, Decay decay);
extern WeightFactor get_partial_factor(const RangePlan *plan, const PartialBucket *partial);
extern WeightFactor get_whole_factor(const RangePlan *plan, const StreamReader *reader,
									 BucketKey bucket);

/* Returns "range" in microseconds. */
static inline TimestampRange
convert_to_timestamp_range(TimeRange range)
{
	return (TimestampRange) {convert_to_timestamp(range.start), convert_to_timestamp(range.end)};
}

/* Returns the whole seconds that cover "range". */
static inline TimeRange
convert_to_covering_seconds(TimestampRange range)
{
	return (TimeRange) {convert_to_epoch_seconds(range.start),
						is_finite_time(range.end) ? compute_end_time(range.end - 1) : range.end};
}

#endif
