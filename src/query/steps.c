/*
 * steps.c
 *		Dividing a range into the steps of a series, and reading some items in each.
 *
 * Steps of several hours or of days end where the wall clock says so, and are longer or shorter
 * when the clock changes.  Steps of one hour are the hours of calendar.c, so a repeated hour has
 * a step of its own.
 */
#include "postgres.h"

#include "query/steps.h"

constexpr int MAX_STEPS = 100000;

/*
 * Returns an iterator for begin_steps().  It rounds "step" up to whole buckets of the coarsest
 * level that divides it and is retained at "start".
 */
StepIterator
make_step_iterator(const StreamReader *reader, const pg_tz *zone, const Interval *step,
				   EpochSeconds start)
{
	int64 microseconds = get_interval_microseconds(step);
	int64 length = microseconds / USECS_PER_SEC + (microseconds % USECS_PER_SEC > 0);
	BucketLevel finest =
		Min(LEVEL_DAY, get_retained_level(&reader->retention, LEVEL_SECOND, start));
	StepIterator steps = {.zone = zone,
						  .level = LEVEL_DAY,
						  .month_count = step->day == 0 && step->time == 0 ? step->month : 0};

	if (microseconds <= 0 || length > (int64) 100 * 366 * SECS_PER_DAY)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("step must be more than zero and at most 100 years"),
				errhint("Use a step such as '1 minute' or '1 day'."));

	/* Quarters are internal: a step of minutes that have expired rounds up to hours. */
	if (finest == LEVEL_QUARTER && length % get_level_length(LEVEL_QUARTER) != 0)
		finest = LEVEL_HOUR;
	while (steps.level > finest && length % get_level_length(steps.level) != 0)
		steps.level--;
	steps.bucket_count =
		(length + get_level_length(steps.level) - 1) / get_level_length(steps.level);
	return steps;
}

/* Returns "range", which is finite, from the start of its first step to the end of a bucket. */
TimeRange
widen_to_steps(const StepIterator *steps, TimeRange range)
{
	return (TimeRange){steps->month_count > 0 ?
						   get_period_start(steps->zone, CALENDAR_MONTH, range.start, 0) :
						   get_bucket_start(steps->zone, steps->level, range.start),
					   round_up_to_bucket(steps->zone, steps->level, range.end)};
}

/* Positions "steps" before the first step of "range", which is finite unless it is empty. */
void
begin_steps(StepIterator *steps, TimestampRange range)
{
	steps->range = range;
	if (range.start >= range.end)
		return;

	TimeRange seconds = widen_to_steps(steps, convert_to_covering_seconds(range));
	int64 length = get_level_length(steps->level);

	if ((seconds.end - seconds.start) / length / steps->bucket_count > MAX_STEPS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a series can have at most %d steps", MAX_STEPS),
				errhint("Use a longer step or a shorter range."));
	steps->boundary = seconds.start;
	steps->local_time =
		round_down(seconds.start + get_utc_offset(steps->zone, seconds.start), length);
}

static EpochSeconds
advance_boundary(StepIterator *steps)
{
	int64 length = steps->bucket_count * get_level_length(steps->level);
	EpochSeconds next;

	if (steps->month_count > 0)
		return get_period_start(steps->zone, CALENDAR_MONTH, steps->boundary, steps->month_count);
	if (steps->level < LEVEL_HOUR)
		return steps->boundary + length;
	if (steps->bucket_count == 1)
		return get_bucket_end(steps->zone, steps->level, steps->boundary);

	/* A clock change may skip a whole step. */
	do
	{
		steps->local_time += length;
		next = find_wall_clock_time(steps->zone, steps->local_time);
	} while (next <= steps->boundary);
	return next;
}

/* Sets *step to the next step, or returns false after the last. */
bool
fetch_next_step(StepIterator *steps, TimestampRange *step)
{
	if (steps->range.start >= steps->range.end)
		return false;
	steps->boundary = advance_boundary(steps);
	*step = (TimestampRange){steps->range.start,
							 Min(convert_to_timestamp(steps->boundary), steps->range.end)};
	steps->range.start = step->end;
	return true;
}

/*
 * Sets *result to a row for each of "items" in "step", in their given order, with the decay and
 * the exclusions of "query".  Returns false if the step starts in a day that has expired.
 */
bool
run_step_query(const StreamQuery *query, const ItemSet *items, TimestampRange step,
			   QueryResult *result)
{
	if (convert_to_epoch_seconds(step.start) < query->reader->retention.start[LEVEL_DAY])
		return false;
	*result = run_query(&(StreamQuery){.reader = query->reader,
									   .range = step,
									   .edge_policy = query->edge_policy,
									   .decay = query->decay,
									   .k = items->count,
									   .items = items,
									   .excluded_items = query->excluded_items,
									   .omits_ranks = true});
	Assert(result->ranking.count == (uint32) items->count);
	return true;
}

/* Raises an error if a series has too many items. */
void
check_series_item_count(int item_count)
{
	if (item_count > TOPK_MAX_K)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a series can have at most %d items", TOPK_MAX_K),
				errhint("Ask for them in several calls."));
}
