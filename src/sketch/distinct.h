/*
 * distinct.h
 *		A mergeable sketch that ranks items by their number of distinct members.
 *
 * It holds only hashes of members.  Adding a pair or merging a sketch twice changes nothing.  A
 * count is exact if its bounds are equal; otherwise they hold with DISTINCT_CONFIDENCE.
 * hll/distinct.c describes the algorithm, and docs/format.md the encoding.
 */
#ifndef TOPK_DISTINCT_H
#define TOPK_DISTINCT_H

#include "sketch/summary.h"

#define DISTINCT_CONFIDENCE 0.99

/* The first byte of the encoding.  No summary starts with it. */
constexpr uint8_t DISTINCT_FORMAT_TAG = 0x81;

/* The encoded size for each unit of capacity. */
constexpr size_t ENCODED_BYTES_PER_CAPACITY = 64;

typedef struct DistinctSketch DistinctSketch;

extern DistinctSketch *distinct_create(void *pool, int k, uint32_t capacity);
extern void distinct_free(DistinctSketch *sketch);

extern void distinct_add(DistinctSketch *sketch, const char *item, uint32_t length,
						 uint64_t member_hash);
extern void distinct_add_anonymous(DistinctSketch *sketch, uint64_t member_hash);
extern bool distinct_remove(DistinctSketch *sketch, const char *item, uint32_t length);
extern void distinct_merge(DistinctSketch *sketch, const DistinctSketch *other);
extern void distinct_merge_encoded(DistinctSketch *sketch, const char *bytes, size_t size);
extern char *distinct_encode(const DistinctSketch *sketch, uint32_t capacity, void *pool,
							 size_t prefix, size_t *size);

extern Bounds distinct_estimate(const DistinctSketch *sketch, const char *item, uint32_t length);
extern Bounds distinct_get_untracked_bounds(const DistinctSketch *sketch);
extern Bounds distinct_get_total(const DistinctSketch *sketch);
extern uint32_t distinct_get_tracked_count(const DistinctSketch *sketch);
extern void distinct_visit(const DistinctSketch *sketch, ItemVisitor visit, void *context);

#endif
