/*
 * idle_state.h
 *		Deriving the state of a stream whose refreshes are skipped because they change nothing.
 */
#ifndef TOPK_IDLE_STATE_H
#define TOPK_IDLE_STATE_H

#include "storage/stream_state.h"

typedef struct RefreshTiming
{
	int64 period_usec; /* 0 for a stream whose as_of does not follow the clock */
	int64 close_after_usec;
} RefreshTiming;

extern bool can_be_idle(const StreamState *state);
extern TimestampTz find_idle_end(const StreamState *state);
extern void set_idle_time(StreamState *state, RefreshTiming timing, TimestampTz time);
extern void advance_idle_state(StreamState *state, RefreshTiming timing);
extern void advance_reader_state(StreamState *state, RefreshTiming timing);

#endif
