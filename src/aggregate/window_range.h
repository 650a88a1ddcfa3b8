/*
 * window_range.h
 *		The range of time that a window covers, and when that changes.
 */
#ifndef TOPK_WINDOW_RANGE_H
#define TOPK_WINDOW_RANGE_H

#include "aggregate/calendar.h"
#include "definition/window_spec.h"

extern TimeRange compute_window_range(const pg_tz *zone, const Retention *retention,
									  const WindowSpec *window, EpochSeconds end_time);
extern EpochSeconds get_window_exit_time(const pg_tz *zone, const WindowSpec *window,
										 EpochSeconds end_time, EpochSeconds time);
extern BucketRange get_required_buckets(const pg_tz *zone, const WindowSpec *window,
										EpochSeconds end_time);

#endif
