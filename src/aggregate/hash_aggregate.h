/*
 * hash_aggregate.h
 *		The exact count of every item, in bounded memory.
 */
#ifndef TOPK_HASH_AGGREGATE_H
#define TOPK_HASH_AGGREGATE_H

#include "common/byte_buffer.h"

typedef struct CountHashTable CountHashTable;

/* Takes the count of one item, whose bytes are valid only during the call. */
typedef void (*CountReceiver)(void *argument, Bytes item, uint64 hash, int64 count);

extern CountHashTable *create_count_table(void);
extern void add_item_count(CountHashTable *table, Bytes item, uint64 hash, int64 weight);
extern void add_anonymous_count(CountHashTable *table, int64 weight);
extern void add_entry_counts(CountHashTable *table, Bytes entries, int sign);
extern int64 get_count_table_total(const CountHashTable *table);
extern void drain_count_table(CountHashTable *table, bool in_hash_order, CountReceiver receive,
							  void *argument);

#endif
