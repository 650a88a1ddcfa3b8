/*
 * refresh.h
 *		Advancing a stream to a new as_of.
 */
#ifndef TOPK_REFRESH_H
#define TOPK_REFRESH_H

#include "definition/stream_definition.h"
#include "storage/queue.h"

/* What a worker keeps from one refresh of a stream to the next.  It is only a cache. */
typedef struct RefreshCache
{
	int64 state_version; /* of the StreamState that it matches */
	QueueCursor cursor;
	struct WindowCache *windows; /* created on first use */
} RefreshCache;
[[nodiscard]] extern const StreamDefinition *try_lock_stream_state(StreamState *state, bool wait);
[[nodiscard]] extern const StreamDefinition *lock_stream_state(const StreamDefinition *definition,
															   StreamState *state);

extern TimestampTz get_min_refresh_time(const StreamState *state);
extern bool refresh_stream(const StreamDefinition *definition, StreamState *state,
						   TimestampTz as_of, RefreshCache *cache);
extern void refresh_after_change(const StreamDefinition *definition, StreamState *state);
extern void reset_refresh_cache(RefreshCache *cache);

#endif
