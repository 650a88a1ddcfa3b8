/*
 * page_rows.h
 *		The visible rows of one heap page, deformed one attribute at a time.
 *
 * Private to heap_batch.c and batch_filter.c.
 */
#ifndef TOPK_PAGE_ROWS_H
#define TOPK_PAGE_ROWS_H

#include "access/heapam.h"
#include "nodes/execnodes.h"

#include "scan/row_batch.h"

static constexpr uint32 PREFETCH_STEP_BYTES = 16 * PREFETCH_LINE_BYTES;

typedef struct PageRows
{
	TupleDesc descriptor;
	BatchColumn **columns; /* by attribute number - 1; nullptr if no expression reads it */
	int last_attribute;	   /* the greatest attribute number that has a column */

	/* The rows that passed the quals so far, in ascending order.  Only these are deformed. */
	int row_count;
	int selected_count;
	uint16 selection[BATCH_MAX_ROWS];

	/* The next attribute of a row starts at cursors[row] + common_offset, before alignment. */
	int deformed_count;
	uint32 common_offset;
	bool cursors_are_aligned; /* every cursor is still at the start of its tuple's data */
	const char *cursors[BATCH_MAX_ROWS];
	const HeapTupleHeaderData *headers[BATCH_MAX_ROWS];

	/* An attribute is stored in every row if it is within the count and its bit is set. */
	int min_attribute_count;
	uint8 stored_bitmap[MaxHeapAttributeNumber / BITS_PER_BYTE + 1];

	/* The part of the next page that has not been prefetched */
	const char *prefetch_next;
	uint32 prefetch_bytes;

	/* For expressions that the server evaluates */
	PlanState *parent;
	ExprContext *expression_context;
	TupleTableSlot *slot;
} PageRows;

/* An expression that the server evaluates for one row at a time. */
typedef struct RowExpression
{
	ExprState *state;
	List *attributes; /* the attribute numbers that it reads */
	int last_attribute;
} RowExpression;

/* Prefetches a few lines of the next page.  Call it after each loop over the rows. */
static inline void
page_rows_prefetch(PageRows *rows)
{
	uint32 size = Min(rows->prefetch_bytes, PREFETCH_STEP_BYTES);

	if (size == 0)
		return;
	prefetch_range(rows->prefetch_next, 0, size);
	rows->prefetch_next += size;
	rows->prefetch_bytes -= size;
}

extern Var *get_column_reference(Expr *expression);
extern bool is_scan_constant(Expr *expression);
extern bool references_system_column(Node *node);

extern void page_rows_init(PageRows *rows, TupleDesc descriptor, ExprContext *expression_context,
						   PlanState *parent);
extern BatchColumn *page_rows_require_column(PageRows *rows, AttrNumber attribute);
extern RowExpression *page_rows_compile_expression(PageRows *rows, Expr *expression);
extern void page_rows_load(PageRows *rows, HeapScanDesc scan);
extern void page_rows_deform(PageRows *rows, int last_attribute);
extern Datum page_rows_evaluate(PageRows *rows, const RowExpression *expression, int row,
								bool *isnull);

#endif
