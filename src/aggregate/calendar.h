/*
 * calendar.h
 *		Where buckets and calendar periods start and end in a time zone.
 */
#ifndef TOPK_CALENDAR_H
#define TOPK_CALENDAR_H

#include "pgtime.h"

#include "definition/window_spec.h"
#include "storage/bucket.h"

/* A rolling window may exceed its length by the length divided by this. */
constexpr int64 WINDOW_TOLERANCE_DIVISOR = 60;

/* The fewest whole buckets whose sum is a range of time. */
typedef struct RangeDecomposition
{
	int range_count;
	BucketRange ranges[2 * LEVEL_ALL + 1];
} RangeDecomposition;

extern int64 get_level_length(BucketLevel level);
extern int64 get_utc_offset(const pg_tz *zone, EpochSeconds time);
extern EpochSeconds get_bucket_start(const pg_tz *zone, BucketLevel level, EpochSeconds time);
extern EpochSeconds get_bucket_end(const pg_tz *zone, BucketLevel level, EpochSeconds time);
extern EpochSeconds round_up_to_bucket(const pg_tz *zone, BucketLevel level, EpochSeconds time);
extern EpochSeconds find_wall_clock_time(const pg_tz *zone, int64 local_time);
extern EpochSeconds get_period_start(const pg_tz *zone, CalendarUnit unit, EpochSeconds time,
									 int offset);
extern RangeDecomposition decompose_range(const pg_tz *zone, TimeRange range,
										  EpochSeconds end_time);
extern RangeDecomposition decompose_range_by_level(const pg_tz *zone, BucketRange range,
												   EpochSeconds end_time);

#endif
