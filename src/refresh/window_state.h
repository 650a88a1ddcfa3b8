/*
 * window_state.h
 *		The windows of a slice during a refresh.
 */
#ifndef TOPK_WINDOW_STATE_H
#define TOPK_WINDOW_STATE_H

#include "refresh/refresh_context.h"

extern void merge_window(SliceRefreshState *refresh, int index);
extern void load_windows(SliceRefreshState *refresh);
extern void add_part_to_windows(SliceRefreshState *refresh, BucketKey bucket, bool has_parent,
								const BucketState *part);
extern EpochSeconds materialize_windows(SliceRefreshState *refresh);
extern void remove_cached_windows(SliceRefreshState *refresh);

#endif
