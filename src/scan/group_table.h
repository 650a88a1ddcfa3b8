/*
 * group_table.h
 *		Exact hash aggregation of batches, within the memory limit for hash tables.
 */
#ifndef TOPK_GROUP_TABLE_H
#define TOPK_GROUP_TABLE_H

#include "scan/batch_aggregate.h"
#include "scan/group_key.h"

/* The bytes of the key follow the values. */
typedef struct GroupEntry
{
	GroupKey key;
	AggregateValue values[];
} GroupEntry;

typedef struct GroupTable GroupTable;

extern List *get_grouping_inputs(List *keys, List *aggrefs);
extern Size estimate_group_bytes(int key_width, int aggregate_count);

extern GroupTable *group_table_create(List *keys, List *aggrefs);
extern const BatchAggregate *group_table_get_aggregate(const GroupTable *table, int index);
extern void group_table_reset(GroupTable *table);
extern void group_table_restrict(GroupTable *table, int key_count);
extern GroupEntry *group_table_add_key(GroupTable *table, GroupKey key);
extern void group_table_add_batch(GroupTable *table, const RowBatch *batch);
extern GroupEntry *group_table_next(GroupTable *table);
extern void group_table_store_group(GroupTable *table, GroupEntry *group, TupleTableSlot *slot);
extern uint64 group_table_get_spilled_bytes(const GroupTable *table);

#endif
