/*
 * window_cache.h
 *		The top items of each window, cached so that a refresh costs only what changed.
 */
#ifndef TOPK_WINDOW_CACHE_H
#define TOPK_WINDOW_CACHE_H

#include "common/byte_buffer.h"
#include "common/time_units.h"

typedef struct WindowKey
{
	int64 slice_id;
	int64 window_id;
} WindowKey;

typedef struct CachedWindow
{
	WindowKey key;
	EpochSeconds first_start; /* of its earliest bucket */
	EpochSeconds merged_at;	  /* the end time at which it was last merged from buckets */
	uint64 max_error;		  /* the widest bounds among its top k at that time */
	Bytes summary;
} CachedWindow;

typedef struct WindowCache WindowCache;

extern WindowCache *create_window_cache(void);
extern void free_window_cache(WindowCache *cache);
extern bool has_cache_space(const WindowCache *cache);
extern CachedWindow *find_cached_window(WindowCache *cache, WindowKey key);
extern void insert_cached_window(WindowCache *cache, const CachedWindow *window);
extern void remove_cached_window(WindowCache *cache, WindowKey key);

#endif
