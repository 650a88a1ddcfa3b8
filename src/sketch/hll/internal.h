/*
 * internal.h
 *		The structure of a DistinctSketch.
 */
#ifndef TOPK_INTERNAL_H
#define TOPK_INTERNAL_H

#include "sketch/distinct.h"
#include "sketch/hll/member_set.h"

/* A level that leaves some ranks to sample. */
constexpr int MAX_SAMPLE_LEVEL = HLL_MAX_RANK - 1;

typedef struct DistinctEntry
{
	MemberSet known;   /* the members from parts that had all of the item's */
	MemberSet sampled; /* of the members from other parts, those whose rank exceeds "level" */
	uint64_t hash;
	uint32_t length;
	uint8_t level;	/* 0 if no part has sampled the item; at most the sketch's */
	bool is_merged; /* the merge in progress has this item */
	char item[];
} DistinctEntry;

struct DistinctSketch
{
	SetMemory memory;
	int k;
	uint32_t capacity;
	int level; /* an item without an entry has no member whose rank exceeds this */
	MemberSet all_members;
	DistinctEntry **slots; /* open addressing */
	uint32_t slot_count;
	uint32_t entry_count;
	size_t max_size_bytes; /* it is truncated when its memory exceeds this */
};

extern DistinctEntry *distinct_get_entry(DistinctSketch *sketch, const char *item, uint32_t length);
extern void distinct_finish_merge(DistinctSketch *sketch, int other_level);
extern DistinctSketch *distinct_truncate(const DistinctSketch *sketch, uint32_t capacity);

#endif
