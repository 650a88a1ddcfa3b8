/*
 * heap_batch.h
 *		Reads a heap table in batches of column values.
 *
 * The reader needs no plan:
 *
 *		reader = heap_batch_create(relation, expressions, quals, econtext, nullptr);
 *		heap_batch_begin_scan(reader, snapshot, nullptr);
 *		while ((batch = heap_batch_read(reader)) != nullptr)
 *			... batch->columns[i]->values[row] is expression i ...
 *		heap_batch_end_scan(reader);
 *
 * It checks no privilege on the table and adds no row-level security policy.
 */
#ifndef TOPK_HEAP_BATCH_H
#define TOPK_HEAP_BATCH_H

#include "access/relscan.h"
#include "nodes/execnodes.h"

#include "scan/row_batch.h"

typedef struct HeapBatchReader HeapBatchReader;

extern bool heap_batch_supports_relation(Relation relation);
extern bool heap_batch_supports_expression(Node *expression);
extern bool is_batch_expression(Expr *expression);

extern HeapBatchReader *heap_batch_create(Relation relation, List *expressions, List *quals,
										  ExprContext *expression_context, PlanState *parent);
extern void heap_batch_begin_scan(HeapBatchReader *reader, Snapshot snapshot,
								  ParallelTableScanDesc parallel_scan);
extern const RowBatch *heap_batch_read(HeapBatchReader *reader);
extern void heap_batch_end_scan(HeapBatchReader *reader);
extern int64 heap_batch_take_rejected_count(HeapBatchReader *reader);

#endif
