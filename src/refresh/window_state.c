/*
 * window_state.c
 *		The windows of a slice during a refresh.
 *
 * A window is merged from its buckets, or taken from the cache, before the new
 * events are written.  It then gets each new part, and its ranking is materialized.
 */
#include "postgres.h"

#include "aggregate/overflow.h"
#include "aggregate/window_range.h"
#include "refresh/pinned_items.h"
#include "refresh/window_state.h"

/* A cached window is merged again within this many seconds, to admit items that rise slowly. */
constexpr int64 CACHE_LIFETIME = 300;

static WindowKey
get_window_key(const SliceRefreshState *refresh, int index)
{
	return (WindowKey){refresh->slice->id, refresh->context->definition->windows[index].id};
}

/* Sets window "index" to the sum of the slice's visible buckets and raw events. */
void
merge_window(SliceRefreshState *refresh, int index)
{
	const StreamDefinition *definition = refresh->context->definition;
	TimeRange range = refresh->context->window_ranges[index];
	RangeDecomposition buckets =
		decompose_range(definition->time_zone, range, refresh->slice->rolled_up_until);
	WindowState *window = &refresh->windows[index];

	*window = (WindowState){.sum = make_bucket_state(definition->k, refresh->slice->id),
							.has_changed = true,
							.merged_at = refresh->context->state->end_time};
	merge_decomposed_range(&window->sum, definition->id, refresh->slice->id, &buckets, ANY_REFRESH);
	merge_raw_events(&window->sum, definition->id, refresh->slice->id, range, ANY_REFRESH);
}

/* Loads each window as it is without the new events: from the cache if that is still valid. */
void
load_windows(SliceRefreshState *refresh)
{
	const RefreshContext *context = refresh->context;

	/* The lifetimes differ between slices, so that they do not all end in one refresh. */
	int64 lifetime = CACHE_LIFETIME / 2 + refresh->slice->id % (CACHE_LIFETIME / 2);

	for (int i = 0; i < context->definition->window_count; i++)
	{
		const CachedWindow *cached =
			find_cached_window(context->window_cache, get_window_key(refresh, i));
		WindowState *window = &refresh->windows[i];

		if (cached == nullptr || cached->first_start < context->window_ranges[i].start ||
			context->state->end_time - cached->merged_at > lifetime)
		{
			merge_window(refresh, i);
			continue;
		}
		*window =
			(WindowState){.sum = make_bucket_state(context->definition->k, refresh->slice->id),
						  .is_cached = true,
						  .merged_at = cached->merged_at,
						  .max_error = cached->max_error};
		window->sum.first_start = cached->first_start;
		add_encoded_to_sum(&window->sum, cached->summary);
	}
	refresh->has_windows = true;
}

/*
 * Adds a new part of "bucket" to the loaded windows that contain the bucket.  With
 * "has_parent", those that contain the next level's bucket get it from there instead.
 */
void
add_part_to_windows(SliceRefreshState *refresh, BucketKey bucket, bool has_parent,
					const BucketState *part)
{
	const StreamDefinition *definition = refresh->context->definition;
	EpochSeconds parent_start =
		get_bucket_start(definition->time_zone, bucket.level + 1, bucket.start);

	for (int i = 0; refresh->has_windows && i < definition->window_count; i++)
	{
		TimeRange range = refresh->context->window_ranges[i];
		WindowState *window = &refresh->windows[i];

		if (bucket.start < range.start || bucket.start >= range.end ||
			(has_parent && parent_start >= range.start))
			continue;
		add_state_to_sum(&window->sum, part);
		window->sum.first_start = Min(window->sum.first_start, bucket.start);
		window->has_changed = true;
	}
}

static uint64
get_max_error(const Ranking *ranking)
{
	uint64 max_error = 0;

	for (uint32 i = 0; i < ranking->count; i++)
		max_error =
			Max(max_error, (uint64) ranking->rows[i].bounds.max - ranking->rows[i].bounds.min);
	return max_error;
}

/*
 * The cache holds only the top items.  They suffice unless an uncached item may now
 * rank, or one has entered the ranking without its earlier events.  A distinct count
 * also caches a sample of the others, as its buckets store one.
 */
static bool
is_cached_ranking_sufficient(int k, WindowState *window, const Ranking *ranking)
{
	return summary_is_distinct(window->sum.summary) || !summary_is_lossy(window->sum.summary) ||
		   (ranking->count == (uint32) k && ranking->rows[ranking->count - 1].certain &&
			get_max_error(ranking) <= window->max_error);
}

static void
cache_window(SliceRefreshState *refresh, int index, const Ranking *ranking)
{
	int k = refresh->context->definition->k;
	WindowCache *cache = refresh->context->window_cache;
	WindowState *window = &refresh->windows[index];
	uint32 capacity = is_distinct_slice(refresh->slice->id) ? 8 * summary_get_stored_capacity(k) :
					  is_overall_slice(refresh->slice->id)	? 4 * summary_get_stored_capacity(k) :
															  get_pin_depth(k);
	CachedWindow cached = {.key = get_window_key(refresh, index),
						   .first_start = window->sum.first_start,
						   .merged_at = window->merged_at,
						   .max_error =
							   window->is_cached ? window->max_error : get_max_error(ranking)};
	size_t size;

	/* A window of few parts is as quick to merge as to decode. */
	remove_cached_window(cache, cached.key);
	if (!has_cache_space(cache) || has_overflowed(&window->sum) ||
		(!window->is_cached && window->sum.part_count < 4))
		return;
	cached.summary.data =
		summary_encode(window->sum.summary, capacity, CurrentMemoryContext, 0, &size);
	cached.summary.length = size;
	insert_cached_window(cache, &cached);
}

/*
 * Saves and caches the ranking of each loaded window that changed, and frees the
 * windows.  Returns the first end time at which one of them may lose events.
 */
EpochSeconds
materialize_windows(SliceRefreshState *refresh)
{
	const StreamDefinition *definition = refresh->context->definition;
	StreamState *state = refresh->context->state;
	EpochSeconds due_time = TIME_POS_INFINITY;

	Assert(refresh->has_windows);
	for (int i = 0; i < definition->window_count; i++)
	{
		WindowState *window = &refresh->windows[i];
		const WindowSpec *spec = &definition->windows[i];

		if (window->has_changed)
		{
			Ranking ranking = compute_ranking(window->sum.summary, definition->k);

			if (window->is_cached && !is_cached_ranking_sufficient(definition->k, window, &ranking))
			{
				merge_window(refresh, i);
				ranking = compute_ranking(window->sum.summary, definition->k);
			}
			save_ranking(&state->storage, refresh->slice->id, spec->id, &ranking);
			cache_window(refresh, i, &ranking);
		}

		EpochSeconds exit_time = get_window_exit_time(definition->time_zone, spec, state->end_time,
													  window->sum.first_start);

		due_time = Min(due_time, exit_time);
		summary_free(window->sum.summary);
	}
	return due_time;
}

/* Removes the slice's windows from the cache, when its buckets change without them. */
void
remove_cached_windows(SliceRefreshState *refresh)
{
	for (int i = 0; i < refresh->context->definition->window_count; i++)
		remove_cached_window(refresh->context->window_cache, get_window_key(refresh, i));
}
