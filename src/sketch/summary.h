/*
 * summary.h
 *		A mergeable top-k summary of a weighted stream, with deterministic error bounds.
 *
 * A summary tracks some items, each with a count and a lower and an upper bound, and has one pair
 * of bounds for all untracked items.  After any sequence of the calls below, the true count of
 * every item lies within its bounds.  summary/internal.h describes the algorithm.
 *
 * Additions are batched, and readers flush the batch first, so they take a non-const Summary and
 * may allocate.  Any function that flushes or computes bounds can raise SKETCH_OVERFLOW, after
 * which the summary may be partly updated and must only be freed.
 */
#ifndef TOPK_SUMMARY_H
#define TOPK_SUMMARY_H

#include "sketch/item.h"

#define TOPK_MAX_K 10000

/* As the "keep" of summary_encode(): lose nothing. */
constexpr uint32_t KEEP_ALL_ENTRIES = UINT32_MAX;

typedef struct Summary Summary;

/* "count" is the weight attributed to an item.  It and the true count are in [min, max]. */
typedef struct Bounds
{
	int64_t count;
	int64_t min;
	int64_t max;
} Bounds;

/* "item" points into the summary, and is valid until the summary is modified. */
typedef struct RankedItem
{
	const char *item;
	uint32_t length;
	bool certain; /* no lower-ranked or untracked item can have a greater count */
	Bounds bounds;
} RankedItem;

/* Construction and pins */
extern uint32_t summary_get_working_capacity(int k);
extern uint32_t summary_get_stored_capacity(int k);
extern Summary *summary_create(void *pool, ItemKind kind, int k, uint32_t capacity);
extern void summary_free(Summary *summary);
extern Summary *summary_copy(Summary *summary, void *pool);
extern void summary_limit_bytes(Summary *summary);
extern void summary_hide_zero_counts(Summary *summary);
extern void summary_set_pins(Summary *summary, const Summary *pins);
extern void summary_pin(Summary *summary, const char *item, uint32_t length);

/* Updates */
extern void summary_add(Summary *summary, const char *item, uint32_t length, int64_t weight);
extern void summary_add_items(Summary *summary, const ItemSpan *items, const int64_t *weights,
							  uint32_t count);
extern void summary_add_anonymous(Summary *summary, int64_t weight);
extern void summary_omit(Summary *summary, int64_t weight, int64_t lower_bound,
						 int64_t upper_bound);
extern bool summary_remove(Summary *summary, const char *item, uint32_t length);
extern void summary_merge(Summary *summary, Summary *other);
extern void summary_merge_encoded(Summary *summary, const char *bytes, size_t size);

/* Reads */
extern char *summary_encode(Summary *summary, uint32_t keep, void *pool, size_t prefix,
							size_t *size);
extern uint32_t summary_rank(Summary *summary, uint32_t n, RankedItem *rows);
extern Bounds summary_estimate(Summary *summary, const char *item, uint32_t length);
extern bool summary_is_tracked(Summary *summary, const char *item, uint32_t length);

/* Callback of summary_visit(). */
typedef void (*ItemVisitor)(void *context, const char *item, uint32_t length, Bounds bounds);
extern void summary_visit(Summary *summary, ItemVisitor visit, void *context);
extern Bounds summary_get_untracked_bounds(Summary *summary);
extern int64_t summary_get_unranked_max(Summary *summary);

/* Callback of summary_tighten_bounds(): returns an upper bound on the item's true count. */
typedef int64_t (*UpperBoundFunction)(const char *item, uint32_t length, void *context);
[[nodiscard]] extern bool summary_tighten_bounds(Summary *summary,
												 UpperBoundFunction get_upper_bound, void *context);
extern bool summary_is_lossy(Summary *summary);

/* Summaries by distinct members, whose bounds are probabilistic; see summary/distinct_view.c */
extern Summary *summary_create_distinct(void *pool, int k, uint32_t capacity);
extern bool summary_is_distinct(const Summary *summary);
extern bool summary_is_encoded_distinct(const char *bytes, size_t size);
extern void summary_finalize_distinct(Summary *summary, Summary *uncertain, double fraction);
extern uint32_t summary_get_encoded_capacity(const char *bytes, size_t size);
extern Summary *summary_decode(void *pool, int k, const char *bytes, size_t size);

/* Properties */
extern ItemKind summary_get_kind(const Summary *summary);
extern void summary_set_kind(Summary *summary, ItemKind kind);
extern int summary_get_k(const Summary *summary);
extern void summary_set_k(Summary *summary, int k);
extern int64_t summary_get_total(Summary *summary);
extern uint32_t summary_get_tracked_count(Summary *summary);

#endif
