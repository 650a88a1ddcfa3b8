/*
 * exact_topk.h
 *		Building a summary whose every entry is exact from the exact counts of all items.
 */
#ifndef TOPK_EXACT_TOPK_H
#define TOPK_EXACT_TOPK_H

#include "common/byte_buffer.h"
#include "sketch/summary.h"

typedef struct ExactTopK ExactTopK;

extern ExactTopK *create_exact_topk(int k, uint32 capacity, Summary *pins);
extern void add_exact_count(void *exact_topk, Bytes item, uint64 hash, int64 count);
extern Summary *finish_exact_topk(ExactTopK *exact_topk, int64 total);
extern void pin_tracked_items(Summary *summary, Summary *pins);

#endif
