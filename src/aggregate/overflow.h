/*
 * overflow.h
 *		Adding to a BucketState without raising an error for a sum that overflows.
 */
#ifndef TOPK_OVERFLOW_H
#define TOPK_OVERFLOW_H

#include "aggregate/bucket_sum.h"
#include "definition/stream_definition.h"
#include "storage/item_entry.h"
#include "storage/ranking.h"

/* The greatest sum of absolute weights.  The rest of bigint's range is for rounded bounds. */
constexpr uint64 MAX_MAGNITUDE = UINT64CONST(9000000000000000000);

extern void add_entry_to_sum(BucketState *sum, const ItemEntry *entry);
extern void add_entries_to_sum(BucketState *sum, Bytes entries);
extern void add_encoded_to_sum(BucketState *sum, Bytes encoded);
extern void add_state_to_sum(BucketState *sum, const BucketState *other);
extern bool has_overflowed(const BucketState *sum);
extern bool is_overflow_ranking(const Ranking *ranking);
extern void check_part_overflow(const StreamDefinition *definition, Bytes part);

/* Returns the absolute value of "weight". */
static inline uint64
get_magnitude(int64 weight)
{
	return weight < 0 ? 0 - (uint64) weight : (uint64) weight;
}

#endif
