/*
 * window_range.c
 *		The range of time that a window covers, and when that changes.
 *
 * A rolling window ends at the stream's end time, and starts on a bucket boundary.  A calendar
 * window is whole days, or ends at the end time while its period is unfinished.
 */
#include "postgres.h"

#include "aggregate/window_range.h"

constexpr int64 MAX_DAY_LENGTH = (int64) 25 * SECS_PER_HOUR;

/* Returns the coarsest level on whose boundaries a rolling window of "length" seconds may start. */
static BucketLevel
get_window_level(int64 length)
{
	int64 tolerance = length / WINDOW_TOLERANCE_DIVISOR;
	BucketLevel level = LEVEL_HOUR;

	if (tolerance >= MAX_DAY_LENGTH)
		return LEVEL_DAY;
	while (level > LEVEL_SECOND && get_level_length(level) > tolerance)
		level--;
	return level;
}

/* Returns the longest step for the start of a window of seconds, since each step rebuilds it. */
static int64
get_window_stride(int64 length)
{
	int64 stride = Max(1, length / WINDOW_TOLERANCE_DIVISOR);

	while (SECS_PER_MINUTE % stride != 0)
		stride--;
	return stride;
}

/* Returns the finest level that "window" needs at "end_time", and the time from which it does. */
BucketRange
get_required_buckets(const pg_tz *zone, const WindowSpec *window, EpochSeconds end_time)
{
	if (window->length == UNBOUNDED_LENGTH)
		return (BucketRange){LEVEL_DAY, end_time, end_time};
	if (window->unit == CALENDAR_NONE)
		return (BucketRange){get_window_level(window->length), end_time - 1 - window->length,
							 end_time};
	return (BucketRange){LEVEL_DAY,
						 get_period_start(zone, window->unit, end_time - 1, window->period_offset),
						 Min(end_time, get_period_start(zone, window->unit, end_time - 1,
														window->period_offset + 1))};
}

/*
 * Returns the range of "window" at "end_time".  If the level that it needs has expired at its
 * start, as it may have for a window that was added recently, it starts on a retained boundary.
 */
TimeRange
compute_window_range(const pg_tz *zone, const Retention *retention, const WindowSpec *window,
					 EpochSeconds end_time)
{
	if (window->length == UNBOUNDED_LENGTH)
		return (TimeRange){TIME_NEG_INFINITY, end_time};

	BucketRange required = get_required_buckets(zone, window, end_time);
	BucketLevel level = get_retained_level(retention, required.level, required.start);

	if (level == LEVEL_ALL)
		return (TimeRange){Min(retention->start[LEVEL_DAY], required.end), required.end};
	return (TimeRange){level == LEVEL_SECOND ?
						   round_down(required.start, get_window_stride(window->length)) :
						   get_bucket_start(zone, level, required.start),
					   required.end};
}

/* Returns the first end time after "end_time" at which "time" may have left the window. */
EpochSeconds
get_window_exit_time(const pg_tz *zone, const WindowSpec *window, EpochSeconds end_time,
					 EpochSeconds time)
{
	int64 length = window->length;

	if (length == UNBOUNDED_LENGTH || time == TIME_POS_INFINITY)
		return TIME_POS_INFINITY;
	if (window->unit != CALENDAR_NONE)
		return get_period_start(zone, window->unit, end_time - 1, 1) + 1;

	BucketLevel level = get_window_level(length);

	time = Max(time, end_time - 1 - length);
	if (level > LEVEL_SECOND)
		return get_bucket_end(zone, level, time) + length + 1;

	int64 stride = get_window_stride(length);

	return round_down(time, stride) + stride + length + 1;
}
