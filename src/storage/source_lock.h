/*
 * source_lock.h
 *		Locking tables with all their partitions, without deadlocking with their writers.
 */
#ifndef TOPK_SOURCE_LOCK_H
#define TOPK_SOURCE_LOCK_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

extern void lock_table_trees(const List *table_ids, LOCKMODE mode);

#endif
