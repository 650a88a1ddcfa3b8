/*
 * time_units.h
 *		Times in whole seconds, ranges of them, and the lengths of intervals.
 */
#ifndef TOPK_TIME_UNITS_H
#define TOPK_TIME_UNITS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* Whole seconds from 2000-01-01 UTC, the epoch of timestamptz. */
typedef int64 EpochSeconds;

/* Both serve as EpochSeconds and as TimestampTz.  An event without a time has the first. */
constexpr int64 TIME_NEG_INFINITY = PG_INT64_MIN;
constexpr int64 TIME_POS_INFINITY = PG_INT64_MAX;

/* The length of the window "all", and of an interval option that is NULL. */
constexpr int64 UNBOUNDED_LENGTH = PG_INT64_MAX;

/* Event times keep a week from the limits of timestamptz, so that their days are representable. */
constexpr TimestampTz MIN_EVENT_TIME = MIN_TIMESTAMP + 7 * USECS_PER_DAY;
constexpr TimestampTz END_EVENT_TIME = END_TIMESTAMP - 7 * USECS_PER_DAY;

/* The half-open range [start, end). */
typedef struct TimeRange
{
	EpochSeconds start;
	EpochSeconds end;
} TimeRange;

extern int64 get_interval_microseconds(const Interval *interval);
extern List *append_time_range(List *ranges, EpochSeconds start, EpochSeconds end);
extern bool is_range_covered(const List *ranges, EpochSeconds start, EpochSeconds end);

/* Returns the greatest multiple of "unit" that does not exceed "value". */
static inline int64
round_down(int64 value, int64 unit)
{
	int64 remainder = value % unit;

	return value - (remainder < 0 ? remainder + unit : remainder);
}

/* Returns whether "time" is neither infinity. */
static inline bool
is_finite_time(int64 time)
{
	return time != TIME_NEG_INFINITY && time != TIME_POS_INFINITY;
}

/* Rounds "time" down to a whole second.  Infinities are preserved. */
static inline EpochSeconds
convert_to_epoch_seconds(TimestampTz time)
{
	return is_finite_time(time) ? time / USECS_PER_SEC - (time % USECS_PER_SEC < 0) : time;
}

/* Returns the timestamp at which the second "time" starts.  Infinities are preserved. */
static inline TimestampTz
convert_to_timestamp(EpochSeconds time)
{
	return is_finite_time(time) ? time * USECS_PER_SEC : time;
}

/* Returns the exclusive end of the second that contains "as_of".  Infinities are preserved. */
static inline EpochSeconds
compute_end_time(TimestampTz as_of)
{
	return is_finite_time(as_of) ? convert_to_epoch_seconds(as_of) + 1 : as_of;
}

/* Returns whether an event may have this time. */
static inline bool
is_valid_event_time(Timestamp time)
{
	return time >= MIN_EVENT_TIME && time < END_EVENT_TIME;
}

#endif
