/*
 * window_cache.c
 *		The top items of each window, cached so that a refresh costs only what changed.
 *
 * A full cache admits nothing more.  Refreshes cycle through all active slices,
 * which is the access pattern under which LRU eviction would never get a hit.
 * A null cache is valid: it is empty and has no space.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "refresh/window_cache.h"

/* For all streams of the process together. */
constexpr size_t MAX_CACHE_BYTES = (size_t) 128 * 1024 * 1024;

struct WindowCache
{
	MemoryContext context;
	HTAB *windows;
	size_t size_bytes;
};

static size_t total_cache_bytes;

/* Returns an empty cache, which lives until free_window_cache(). */
WindowCache *
create_window_cache(void)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "topk_window cache", ALLOCSET_START_SMALL_SIZES);
	WindowCache *cache = MemoryContextAllocZero(context, sizeof(WindowCache));
	HASHCTL options = {
		.keysize = sizeof(WindowKey), .entrysize = sizeof(CachedWindow), .hcxt = context};

	cache->context = context;
	cache->windows =
		hash_create("topk_window windows", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return cache;
}

/* Frees "cache" and its windows. */
void
free_window_cache(WindowCache *cache)
{
	if (cache == nullptr)
		return;
	total_cache_bytes -= cache->size_bytes;
	MemoryContextDelete(cache->context);
}

/* Returns whether "cache" admits another window. */
bool
has_cache_space(const WindowCache *cache)
{
	return cache != nullptr && total_cache_bytes < MAX_CACHE_BYTES;
}

/* Returns the cache's own entry for "key", or null. */
CachedWindow *
find_cached_window(WindowCache *cache, WindowKey key)
{
	return cache ? hash_search(cache->windows, &key, HASH_FIND, nullptr) : nullptr;
}

static size_t
get_window_size(const CachedWindow *window)
{
	return sizeof(CachedWindow) + GetMemoryChunkSpace(unconstify(char *, window->summary.data));
}

/* Removes the entry for "key", if there is one. */
void
remove_cached_window(WindowCache *cache, WindowKey key)
{
	CachedWindow *window = find_cached_window(cache, key);

	if (window == nullptr)
		return;
	cache->size_bytes -= get_window_size(window);
	total_cache_bytes -= get_window_size(window);
	pfree(unconstify(char *, window->summary.data));
	hash_search(cache->windows, &key, HASH_REMOVE, nullptr);
}

/* Copies "window" into a cache that has space and no entry for its key. */
void
insert_cached_window(WindowCache *cache, const CachedWindow *window)
{
	Assert(has_cache_space(cache) && find_cached_window(cache, window->key) == nullptr);

	MemoryContext oldcontext = MemoryContextSwitchTo(cache->context);
	Bytes summary = copy_bytes(window->summary);
	CachedWindow *entry = hash_search(cache->windows, &window->key, HASH_ENTER, nullptr);

	*entry = *window;
	entry->summary = summary;
	cache->size_bytes += get_window_size(entry);
	total_cache_bytes += get_window_size(entry);
	MemoryContextSwitchTo(oldcontext);
}
