/*
 * range_plan.c
 *		Which buckets answer a range of time, and how much each of them counts.
 *
 * A range is the whole buckets inside it, and at each end at most one bucket that it cuts: the
 * finest that is retained there.  Expired days are one more bucket.  Nothing here reads a table.
 */
#include "postgres.h"

#include <math.h>

#include "query/range_plan.h"

/* At this age, weights that add up to 2^63 have decayed to less than 10^-6. */
constexpr int64 MAX_HALF_LIVES = 84;

/* Under decay a bucket is at most half_life / this long, divided by the weight at its age. */
constexpr double BUCKETS_PER_HALF_LIFE = 60;

/* Returns the part of "period" in which the stream has events.  It may be empty or reversed. */
static TimestampRange
get_event_extent(const StreamReader *reader, TimeRange period)
{
	const StreamState *state = reader->state;
	TimestampRange extent = convert_to_timestamp_range(period);

	extent.start = Max(extent.start, state->first_event);

	/* A coordinator caps last_event at as_of, though it counts the rest of that second. */
	if (state->last_event < state->as_of)
		extent.end = Min(extent.end, state->last_event + 1);
	return extent;
}

static void
add_partial_bucket(RangePlan *plan, BucketRange bucket, TimestampRange extent)
{
	if (plan->edge_policy == EDGE_INCLUDE ||
		Max(extent.start, plan->range.start) < Min(extent.end, plan->range.end))
		plan->partial_buckets[plan->partial_count++] = (PartialBucket){
			bucket, extent, plan->range.start <= extent.start && extent.end <= plan->range.end};
}

/* Returns the finest retained bucket that contains "time". */
static BucketRange
find_retained_bucket(const StreamReader *reader, EpochSeconds time)
{
	const pg_tz *zone = reader->definition->time_zone;
	BucketLevel level = get_retained_level(&reader->retention, LEVEL_SECOND, time);

	Assert(level <= LEVEL_DAY);
	return (BucketRange){level, get_bucket_start(zone, level, time),
						 get_bucket_end(zone, level, time)};
}

/* Adds what is stored before the retained days, and returns the rest of "range". */
static TimestampRange
add_expired_buckets(RangePlan *plan, const StreamReader *reader, TimestampRange range)
{
	const StreamDefinition *definition = reader->definition;
	EpochSeconds first_day = reader->retention.start[LEVEL_DAY];
	TimestampRange extent = get_event_extent(reader, (TimeRange){TIME_NEG_INFINITY, first_day});
	TimestampRange sum_extent = extent;

	/* The rows that a stream by time of arrival found in its source have the time -infinity. */
	if (definition->expressions[EXPRESSION_TIME] == nullptr && plan->decay.half_life == 0)
		sum_extent = (TimestampRange){TIME_NEG_INFINITY, Max(extent.end, TIME_NEG_INFINITY + 1)};
	else if (definition->expressions[EXPRESSION_TIME] == nullptr)
		sum_extent.start = extent.start < extent.end ? TIME_NEG_INFINITY : extent.start;
	add_partial_bucket(
		plan,
		(BucketRange){LEVEL_EXPIRED, TIME_NEG_INFINITY, Max(first_day, TIME_NEG_INFINITY + 1)},
		sum_extent);

	/* An expired day stays in its own level while a maintenance job runs. */
	add_partial_bucket(plan, (BucketRange){LEVEL_DAY, TIME_NEG_INFINITY, first_day}, extent);

	EpochSeconds first_event = convert_to_epoch_seconds(reader->state->first_event);

	first_day = Max(first_day, get_bucket_start(definition->time_zone, LEVEL_DAY, first_event));
	return (TimestampRange){Max(range.start, convert_to_timestamp(first_day)), range.end};
}

/* Adds the buckets that the ends of "range" cut, and returns the range between them. */
static TimeRange
add_edge_buckets(RangePlan *plan, const StreamReader *reader, TimestampRange range)
{
	TimeRange inner = convert_to_covering_seconds(range);

	if (range.start >= range.end)
		return (TimeRange){};
	if (range.start != TIME_NEG_INFINITY)
	{
		BucketRange first = find_retained_bucket(reader, inner.start);

		if (convert_to_timestamp(first.start) < range.start)
		{
			add_partial_bucket(plan, first,
							   get_event_extent(reader, (TimeRange){first.start, first.end}));
			inner.start = first.end;
		}
	}
	if (inner.start < inner.end)
	{
		BucketRange last = find_retained_bucket(reader, inner.end - 1);

		if (convert_to_timestamp(last.end) > range.end)
		{
			add_partial_bucket(plan, last,
							   get_event_extent(reader, (TimeRange){last.start, last.end}));
			inner.end = last.start;
		}
	}
	return inner.start < inner.end ? inner : (TimeRange){};
}

static void
add_whole_buckets(RangePlan *plan, RangeDecomposition buckets)
{
	for (int i = 0; i < buckets.range_count; i++)
		plan->whole_buckets[plan->whole_count++] = buckets.ranges[i];
}

/* Covers the inner range with fine buckets where weights are large, and coarser ones before. */
static void
add_decayed_buckets(RangePlan *plan, const StreamReader *reader)
{
	const pg_tz *zone = reader->definition->time_zone;
	double half_life = (double) plan->decay.half_life / USECS_PER_SEC;
	EpochSeconds origin = compute_end_time(plan->decay.origin);
	EpochSeconds end = plan->inner_range.end;

	for (BucketLevel level = LEVEL_SECOND; level <= LEVEL_DAY; level++)
	{
		EpochSeconds start = plan->inner_range.start;

		if (level < LEVEL_DAY)
		{
			double next_length = (double) get_level_length(level + 1);
			double age = half_life * log2(next_length * BUCKETS_PER_HALF_LIFE / half_life);
			EpochSeconds boundary = Min(end, origin - (int64) Max(0, age));

			start = Max(start, get_bucket_start(zone, level + 1, boundary));
			start = Max(start, reader->retention.start[level]);
		}
		if (start < end)
			add_whole_buckets(plan, decompose_range_by_level(zone, (BucketRange){level, start, end},
															 reader->end_time));
		end = Min(end, start);
	}
}

/* Leaves out the days whose events have decayed to nothing. */
static void
omit_decayed_days(RangePlan *plan, const StreamReader *reader)
{
	EpochSeconds horizon = convert_to_epoch_seconds(plan->decay.origin) -
						   MAX_HALF_LIVES * (plan->decay.half_life / USECS_PER_SEC + 1);

	if (horizon <= convert_to_epoch_seconds(Max(plan->range.start, reader->state->first_event)))
		return;

	TimestampTz start =
		convert_to_timestamp(get_bucket_start(reader->definition->time_zone, LEVEL_DAY, horizon));

	plan->omits_decayed_events = start > Max(plan->range.start, reader->state->first_event);
	plan->range.start = Max(plan->range.start, start);
}

/* Fills "plan" for "range", as far as the stream has been refreshed. */
void
plan_range(RangePlan *plan, const StreamReader *reader, TimestampRange range,
		   EdgePolicy edge_policy, Decay decay)
{
	const pg_tz *zone = reader->definition->time_zone;

	plan->range =
		(TimestampRange){range.start, Min(range.end, convert_to_timestamp(reader->end_time))};
	plan->edge_policy = edge_policy;
	plan->decay = decay;
	plan->whole_count = plan->partial_count = 0;
	plan->omits_decayed_events = false;
	if (decay.half_life > 0)
		omit_decayed_days(plan, reader);
	range = plan->range;

	/* LEVEL_ALL has all that precedes the current day. */
	bool uses_all_time =
		range.start == TIME_NEG_INFINITY && decay.half_life == 0 &&
		range.end >= convert_to_timestamp(get_bucket_start(zone, LEVEL_DAY, reader->end_time));
	EpochSeconds start = convert_to_epoch_seconds(range.start);

	if (!uses_all_time &&
		(start == TIME_NEG_INFINITY || start < reader->retention.start[LEVEL_DAY]))
		range = add_expired_buckets(plan, reader, range);
	plan->inner_range = add_edge_buckets(plan, reader, range);
	if (decay.half_life > 0)
		add_decayed_buckets(plan, reader);
	else
		add_whole_buckets(plan, decompose_range(zone, plan->inner_range, reader->end_time));
}

/* Returns the weights of the events in "extent", which is finite and not empty. */
static WeightFactor
get_decay_factor(Decay decay, TimestampRange extent)
{
	if (decay.half_life == 0)
		return UNIT_FACTOR;

	double half_life = (double) decay.half_life;
	double length = (double) (extent.end - extent.start) / half_life * M_LN2;
	double max = exp2((double) (extent.end - decay.origin) / half_life);

	/* The estimate is the mean over the extent.  The maximum must not underflow to 0. */
	return (WeightFactor){max * -expm1(-length) / length, max * exp(-length), Max(max, 0x1p-1000)};
}

/* Returns the factor of a partial bucket.  Its estimate takes the events to be evenly spread. */
WeightFactor
get_partial_factor(const RangePlan *plan, const PartialBucket *partial)
{
	TimestampRange extent = partial->extent;
	TimestampRange overlap = {Max(extent.start, plan->range.start),
							  Min(extent.end, plan->range.end)};

	if (partial->is_contained && plan->decay.half_life == 0)
		return UNIT_FACTOR;
	if (plan->edge_policy == EDGE_INCLUDE ||
		(overlap.start == TIME_NEG_INFINITY && plan->decay.half_life == 0))
		return (WeightFactor){.estimate = 1, .max = 1};
	overlap.start = Max(overlap.start, MIN_EVENT_TIME);

	WeightFactor factor = get_decay_factor(plan->decay, overlap);

	if (!partial->is_contained || extent.start == TIME_NEG_INFINITY)
	{
		factor.estimate *=
			(double) (overlap.end - overlap.start) / ((double) extent.end - (double) extent.start);
		factor.min = 0;
	}
	return factor;
}

/* Returns the factor of one of the whole buckets. */
WeightFactor
get_whole_factor(const RangePlan *plan, const StreamReader *reader, BucketKey bucket)
{
	if (plan->decay.half_life == 0)
		return UNIT_FACTOR;

	TimeRange period = {bucket.start,
						get_bucket_end(reader->definition->time_zone, bucket.level, bucket.start)};
	TimestampRange extent = get_event_extent(reader, period);

	return get_decay_factor(
		plan->decay, extent.start < extent.end ? extent : convert_to_timestamp_range(period));
}
