/*
 * window_spec.h
 *		What the name of a window denotes: a rolling interval, all time, or a calendar period.
 */
#ifndef TOPK_WINDOW_SPEC_H
#define TOPK_WINDOW_SPEC_H

#include "common/time_units.h"

constexpr int MAX_WINDOWS = 32;
constexpr int64 INVALID_WINDOW_ID = 0;
constexpr int64 MAX_DECLARED_WINDOW_SECONDS = (int64) 366 * SECS_PER_DAY;

typedef enum CalendarUnit : uint8
{
	CALENDAR_NONE, /* a rolling window, or "all" */
	CALENDAR_DAY,
	CALENDAR_WEEK,
	CALENDAR_MONTH,
	CALENDAR_YEAR
} CalendarUnit;

typedef struct WindowSpec
{
	char *name;
	int64 id; /* stored; equal for all names of one window, and negative for a calendar period */
	int64 length; /* in seconds; UNBOUNDED_LENGTH for "all", and 0 for a calendar period */
	CalendarUnit unit;
	int period_offset; /* 0 for the period that contains as_of, -1 for the one before */
} WindowSpec;

extern WindowSpec parse_window(const char *name);
extern void restore_windows(WindowSpec *windows, int count, const Datum *names, const Datum *ids);
extern char *format_window_id(int64 id);

#endif
