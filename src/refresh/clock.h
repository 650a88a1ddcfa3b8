/*
 * clock.h
 *		Keeping a stream's history and windows right when the system clock steps.
 */
#ifndef TOPK_CLOCK_H
#define TOPK_CLOCK_H

#include "refresh/refresh_context.h"

extern bool try_rewind_stream(const StreamDefinition *definition, StreamState *state,
							  TimestampTz now);
extern bool hold_retention_after_gap(const StreamDefinition *definition, StreamState *state,
									 TimestampTz as_of);
extern void release_retention_if_time_passed(StreamState *state, const SliceBatch *overall);
extern EpochSeconds find_future_event(const SliceRefreshState *refresh);

#endif
