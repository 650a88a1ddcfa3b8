/*
 * calendar.c
 *		Where buckets and calendar periods start and end in a time zone.
 *
 * Quarters and hours start where the wall clock says so, and at every change of
 * the UTC offset.  A day starts at the first instant that has its date.  In any
 * zone, each level's boundaries are therefore boundaries of all finer levels, and
 * no hour is longer than 3600 seconds.  Offsets are rounded to whole minutes.
 */
#include "postgres.h"

#include "utils/datetime.h"

#include "aggregate/calendar.h"

constexpr int64 UNIX_EPOCH_OFFSET =
	(int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY;

constexpr int DAYS_IN_WEEK = 7;

/* Returns the nominal length in seconds of a bucket of "level", which is at most LEVEL_DAY. */
int64
get_level_length(BucketLevel level)
{
	static const int64 lengths[] = {1, SECS_PER_MINUTE, SECS_PER_HOUR / 4, SECS_PER_HOUR,
									SECS_PER_DAY};

	Assert(level <= LEVEL_DAY);
	return lengths[level];
}

/* Returns the UTC offset at "time", and sets *next_change to when it may next change. */
static int64
find_utc_offset(const pg_tz *zone, EpochSeconds time, EpochSeconds *next_change)
{
	pg_time_t unix_time = round_down(time, SECS_PER_MINUTE) + UNIX_EPOCH_OFFSET;
	pg_time_t change;
	long before;
	long after;
	int is_dst;
	int found = pg_next_dst_boundary(&unix_time, &before, &is_dst, &change, &after, &is_dst, zone);

	if (found < 0)
		elog(ERROR, "could not determine the offset of time zone \"%s\"",
			 pg_get_timezone_name(unconstify(pg_tz *, zone)));
	*next_change =
		found ? -round_down(UNIX_EPOCH_OFFSET - change, SECS_PER_MINUTE) : TIME_POS_INFINITY;
	return round_down(before + SECS_PER_MINUTE / 2, SECS_PER_MINUTE);
}

/* Returns how many seconds "zone" is ahead of UTC at the finite "time". */
int64
get_utc_offset(const pg_tz *zone, EpochSeconds time)
{
	EpochSeconds next_change;

	return find_utc_offset(zone, time, &next_change);
}

/* Returns the first instant at which the wall clock shows "local_time" or later. */
EpochSeconds
find_wall_clock_time(const pg_tz *zone, int64 local_time)
{
	EpochSeconds next_change;

	for (EpochSeconds time = local_time - SECS_PER_DAY;; time = next_change)
	{
		int64 offset = find_utc_offset(zone, time, &next_change);
		EpochSeconds start = Max(time, local_time - offset);

		if (start < next_change)
			return start;
	}
}

/* Returns the wall-clock midnight of the day that contains "time". */
static int64
get_local_midnight(const pg_tz *zone, EpochSeconds time)
{
	int64 midnight = round_down(time + get_utc_offset(zone, time), SECS_PER_DAY);

	/* A clock that was set back may show the previous date again. */
	return find_wall_clock_time(zone, midnight + SECS_PER_DAY) <= time ? midnight + SECS_PER_DAY :
																		 midnight;
}

/*
 * Returns the start of the bucket of "level" that contains "time".  Infinities are
 * preserved, except that a bucket above LEVEL_DAY always starts at -infinity.
 */
EpochSeconds
get_bucket_start(const pg_tz *zone, BucketLevel level, EpochSeconds time)
{
	if (level >= LEVEL_ALL)
		return TIME_NEG_INFINITY;
	if (level == LEVEL_SECOND || !is_finite_time(time))
		return time;
	if (level == LEVEL_MINUTE)
		return round_down(time, SECS_PER_MINUTE);
	if (level == LEVEL_DAY)
		return find_wall_clock_time(zone, get_local_midnight(zone, time));

	int64 length = get_level_length(level);
	EpochSeconds last_change = time - length;
	EpochSeconds next_change;
	int64 offset = find_utc_offset(zone, last_change, &next_change);

	while (next_change <= time)
	{
		last_change = next_change;
		offset = find_utc_offset(zone, last_change, &next_change);
	}
	return Max(round_down(time + offset, length) - offset, last_change);
}

/*
 * Returns the exclusive end of the bucket of "level" that contains "time".  Infinities
 * are preserved, except that a bucket above LEVEL_DAY always ends at +infinity.
 */
EpochSeconds
get_bucket_end(const pg_tz *zone, BucketLevel level, EpochSeconds time)
{
	if (level >= LEVEL_ALL)
		return TIME_POS_INFINITY;
	if (!is_finite_time(time))
		return time;
	if (level == LEVEL_DAY)
		return find_wall_clock_time(zone, get_local_midnight(zone, time) + SECS_PER_DAY);

	int64 length = get_level_length(level);
	EpochSeconds next_change = TIME_POS_INFINITY;
	int64 offset = level <= LEVEL_MINUTE ? 0 : find_utc_offset(zone, time, &next_change);

	return Min(round_down(time + offset, length) + length - offset, next_change);
}

/* Returns the first boundary of "level" that is not before "time". */
EpochSeconds
round_up_to_bucket(const pg_tz *zone, BucketLevel level, EpochSeconds time)
{
	return get_bucket_start(zone, level, time) == time ? time : get_bucket_end(zone, level, time);
}

/*
 * Returns the start of the day, week, month or year that is "offset" of them after the one that
 * contains the finite "time".  Weeks start on Monday.
 */
EpochSeconds
get_period_start(const pg_tz *zone, CalendarUnit unit, EpochSeconds time, int offset)
{
	int date = (int) (get_local_midnight(zone, time) / SECS_PER_DAY) + POSTGRES_EPOCH_JDATE;

	Assert(unit != CALENDAR_NONE);
	if (unit == CALENDAR_DAY)
		date += offset;
	else if (unit == CALENDAR_WEEK)
		date += offset * DAYS_IN_WEEK - date % DAYS_IN_WEEK; /* Julian day 0 is a Monday */
	else
	{
		int year;
		int month;
		int day;

		j2date(date, &year, &month, &day);

		int months = unit == CALENDAR_YEAR ? offset * MONTHS_PER_YEAR : month - 1 + offset;
		int year_months = (int) round_down(months, MONTHS_PER_YEAR);

		date = date2j(year + year_months / MONTHS_PER_YEAR, months - year_months + 1, 1);
	}
	return find_wall_clock_time(zone, (int64) (date - POSTGRES_EPOCH_JDATE) * SECS_PER_DAY);
}

/* Adds the whole buckets of range.level in "range", and finer ones for the rest on either side. */
static void
add_bucket_ranges(RangeDecomposition *result, const pg_tz *zone, BucketRange range,
				  EpochSeconds end_time)
{
	BucketLevel level = range.level;

	if (range.start >= range.end)
		return;

	EpochSeconds first = round_up_to_bucket(zone, level, range.start);
	EpochSeconds last =
		level == LEVEL_SECOND ? range.end : get_bucket_start(zone, level, Min(range.end, end_time));

	if (first < last)
		result->ranges[result->range_count++] = (BucketRange){level, first, last};
	else
		first = last = range.end;
	if (level == LEVEL_SECOND)
		return;
	add_bucket_ranges(result, zone, (BucketRange){level - 1, range.start, first}, end_time);
	add_bucket_ranges(result, zone, (BucketRange){level - 1, last, range.end}, end_time);
}

/*
 * Returns the fewest buckets whose sum is "range", of those that have ended by
 * "end_time".  Both ends of the range must be boundaries of a level that is retained
 * there.  A range from -infinity must not end before the day of "end_time" starts.
 */
RangeDecomposition
decompose_range(const pg_tz *zone, TimeRange range, EpochSeconds end_time)
{
	RangeDecomposition result = {};

	if (range.start == TIME_NEG_INFINITY)
	{
		result.ranges[result.range_count++] =
			get_bucket_range((BucketKey){.level = LEVEL_ALL, .start = TIME_NEG_INFINITY});
		range.start = get_bucket_start(zone, LEVEL_DAY, end_time);
	}
	add_bucket_ranges(&result, zone, (BucketRange){LEVEL_DAY, range.start, range.end}, end_time);
	return result;
}

/* The same for a finite range, with no bucket coarser than range.level. */
RangeDecomposition
decompose_range_by_level(const pg_tz *zone, BucketRange range, EpochSeconds end_time)
{
	RangeDecomposition result = {};

	add_bucket_ranges(&result, zone, range, end_time);
	return result;
}
