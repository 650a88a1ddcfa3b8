/*
 * refresh_context.h
 *		The working state of a refresh, and of its processing of one slice.
 *
 * Every function that takes one of these runs inside refresh_stream(): under
 * LOCK_REFRESH, in its snapshot, and in a memory context that is reset after the slice.
 */
#ifndef TOPK_REFRESH_CONTEXT_H
#define TOPK_REFRESH_CONTEXT_H

#include "aggregate/bucket_state.h"
#include "refresh/event_batch.h"
#include "refresh/window_cache.h"
#include "storage/slice.h"

typedef struct RefreshContext
{
	const StreamDefinition *definition;
	StreamState
		*state; /* has this refresh's end time and retention, and the last one's watermark */
	int64 refresh_number;
	TimestampTz as_of;
	EpochSeconds watermark;
	List *alerts;
	List *invalid_ranges;	   /* loaded only if there are alerts */
	bool can_compact;		   /* no maintenance job is replacing buckets */
	WindowCache *window_cache; /* may be null */
	bool is_queue_drained;
	int built_block_count;

	/* These are set for each step. */
	bool is_final_step; /* no event and no due slice is left, so readers will see this step */
	int64 materialize_threshold; /* a slice with fewer new events gets no materialized rankings */
	TimeRange window_ranges[MAX_WINDOWS];
} RefreshContext;

/* A window of the slice that is being refreshed. */
typedef struct WindowState
{
	BucketState sum;
	bool is_cached; /* "sum" began as the cache's top items, not as the merged buckets */
	bool has_changed;
	EpochSeconds merged_at; /* see CachedWindow */
	uint64 max_error;
} WindowState;

typedef struct SliceRefreshState
{
	RefreshContext *context;
	Slice *slice;
	const SliceBatch *batch; /* null if it has no new events */
	bool materializes;
	bool has_windows; /* "windows" is loaded */
	WindowState windows[MAX_WINDOWS];
	Summary *pins; /* computed on first use */
} SliceRefreshState;

#endif
