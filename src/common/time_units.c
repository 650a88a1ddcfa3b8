/*
 * time_units.c
 *		Times in whole seconds, ranges of them, and the lengths of intervals.
 */
#include "postgres.h"

#include <stdckdint.h>

#include "common/compat.h"
#include "common/time_units.h"

/* Returns the length of "interval", with months of 30 days as in comparisons.  It saturates. */
int64
get_interval_microseconds(const Interval *interval)
{
	int64 days = (int64) interval->month * DAYS_PER_MONTH + interval->day;
	int64 length;

	if (ckd_mul(&length, days, USECS_PER_DAY) || ckd_add(&length, length, interval->time))
		return days < 0 ? PG_INT64_MIN : PG_INT64_MAX;
	return length;
}

/*
 * Adds [start, end) to a list of ascending, disjoint TimeRanges.  It is merged with the
 * last one if it starts by the end of that; else it is allocated in the current memory context.
 */
List *
append_time_range(List *ranges, EpochSeconds start, EpochSeconds end)
{
	TimeRange *range = ranges ? llast(ranges) : nullptr;

	if (range && start <= range->end)
	{
		range->end = Max(range->end, end);
		return ranges;
	}
	range = palloc_object(TimeRange);
	*range = (TimeRange){start, end};
	return lappend(ranges, range);
}

/* Returns whether one range of a list from append_time_range() contains [start, end). */
bool
is_range_covered(const List *ranges, EpochSeconds start, EpochSeconds end)
{
	for (int low = 0, high = list_length(ranges); low < high;)
	{
		int middle = (low + high) / 2;
		const TimeRange *range = list_nth(ranges, middle);

		if (start >= range->end)
			low = middle + 1;
		else if (start < range->start)
			high = middle;
		else
			return end <= range->end;
	}
	return false;
}
