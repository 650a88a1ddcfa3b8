/*
 * page_rows.c
 *		The visible rows of one heap page, deformed one attribute at a time.
 *
 * Finding an attribute depends on the lengths of those before it.  Advancing
 * all rows by one attribute makes those dependency chains overlap, and decides
 * the attribute's length and alignment once for the page.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"

#include "common/compat.h"
#include "scan/page_rows.h"

/* Returns the user column that "expression" is, ignoring binary-compatible casts, or nullptr. */
Var *
get_column_reference(Expr *expression)
{
	while (IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	return IsA(expression, Var) && ((Var *) expression)->varattno > 0 ? (Var *) expression :
																		nullptr;
}

/* Returns whether "expression" has one value for all rows of a scan. */
bool
is_scan_constant(Expr *expression)
{
	Node *node = (Node *) expression;

	return !contain_var_clause(node) && !contain_subplans(node) &&
		   !contain_volatile_functions(node);
}

static bool
collect_attributes(Node *node, List **attributes) /* NOLINT(misc-no-recursion) */
{
	if (node == nullptr)
		return false;
	if (IsA(node, Var))
		*attributes = list_append_unique_int(*attributes, ((Var *) node)->varattno);
	return expression_tree_walker(node, collect_attributes, (void *) attributes);
}

/* Returns whether "node" reads a system column, which a batch does not have. */
bool
references_system_column(Node *node)
{
	List *attributes = NIL;

	collect_attributes(node, &attributes);
	foreach_int(attribute, attributes)
		if (attribute < 0)
			return true;
	return false;
}

/* Initializes "rows", which is zeroed, and allocates in the current memory context. */
void
page_rows_init(PageRows *rows, TupleDesc descriptor, ExprContext *expression_context,
			   PlanState *parent)
{
	/* The copy is not reference-counted, so the slot needs no cleanup. */
	rows->descriptor = descriptor;
	rows->slot = MakeSingleTupleTableSlot(CreateTupleDescCopy(descriptor), &TTSOpsVirtual);
	rows->columns = palloc0_array(BatchColumn *, descriptor->natts);
	rows->parent = parent;
	rows->expression_context = expression_context;
	ExecStoreAllNullTuple(rows->slot);
}

/* Returns the column that page_rows_deform() fills for "attribute".  Call it before any load. */
BatchColumn *
page_rows_require_column(PageRows *rows, AttrNumber attribute)
{
	if (attribute < 1 || attribute > rows->descriptor->natts)
		elog(ERROR, "a batch scan cannot read attribute %d", attribute);
	if (rows->columns[attribute - 1] == nullptr)
		rows->columns[attribute - 1] = palloc0_object(BatchColumn);
	rows->last_attribute = Max(rows->last_attribute, attribute);
	return rows->columns[attribute - 1];
}

/* Compiles a planned expression in the current memory context, and requires its columns. */
RowExpression *
page_rows_compile_expression(PageRows *rows, Expr *expression)
{
	RowExpression *result = palloc0_object(RowExpression);

	collect_attributes((Node *) expression, &result->attributes);
	if (list_member_int(result->attributes, InvalidAttrNumber))
	{
		/* A whole-row reference */
		result->attributes = list_delete_int(result->attributes, InvalidAttrNumber);
		for (int i = 0; i < rows->descriptor->natts; i++)
			if (!TupleDescAttr(rows->descriptor, i)->attisdropped)
				result->attributes = list_append_unique_int(result->attributes, i + 1);
	}
	foreach_int(attribute, result->attributes)
	{
		page_rows_require_column(rows, (AttrNumber) attribute);
		result->last_attribute = Max(result->last_attribute, attribute);
	}
	result->state = ExecInitExpr(expression, rows->parent);
	return result;
}

/*
 * Selects all visible rows of the current page of "scan", which is in page
 * mode.  The scan's pin keeps the tuples in place; no buffer lock is needed.
 */
void
page_rows_load(PageRows *rows, HeapScanDesc scan)
{
	Page page = BufferGetPage(scan->rs_cbuf);
	int row_count = (int) scan->rs_ntuples;
	int min_attribute_count = rows->last_attribute;
	uint16 infomask = 0;

	Assert(scan->rs_base.rs_flags & SO_ALLOW_PAGEMODE);
	for (int row = 0; row < row_count; row++)
	{
		const char *tuple =
			(char *) PageGetItem(page, PageGetItemId(page, scan->rs_vistuples[row]));

		__builtin_prefetch(tuple + offsetof(HeapTupleHeaderData, t_hoff));
		rows->headers[row] = (const HeapTupleHeaderData *) tuple;
		rows->selection[row] = (uint16) row;
	}
	page_rows_prefetch(rows);
	for (int row = 0; row < row_count; row++)
	{
		const HeapTupleHeaderData *header = rows->headers[row];

		rows->cursors[row] = (const char *) header + header->t_hoff;
		infomask |= header->t_infomask;
		min_attribute_count = Min(min_attribute_count, header->t_infomask2 & HEAP_NATTS_MASK);
	}

	page_rows_prefetch(rows);

	int bitmap_bytes = BITMAPLEN(min_attribute_count);

	memset(rows->stored_bitmap, 0xFF, bitmap_bytes);
	for (int i = 0; (infomask & HEAP_HASNULL) && i < bitmap_bytes; i++)
	{
		uint8 stored = 0xFF;

		for (int row = 0; row < row_count; row++)
			if (rows->headers[row]->t_infomask & HEAP_HASNULL)
				stored &= rows->headers[row]->t_bits[i];
		rows->stored_bitmap[i] = stored;
	}

	rows->row_count = rows->selected_count = row_count;
	rows->min_attribute_count = min_attribute_count;
	rows->deformed_count = 0;
	rows->common_offset = 0;
	rows->cursors_are_aligned = true;
}

static uintptr_t
get_alignment(const FormData_pg_attribute *attribute)
{
	switch (attribute->attalign)
	{
		case TYPALIGN_CHAR:
			return 1;
		case TYPALIGN_SHORT:
			return ALIGNOF_SHORT;
		case TYPALIGN_INT:
			return ALIGNOF_INT;
		default:
			return ALIGNOF_DOUBLE;
	}
}

/* Tuple data starts at a MAXALIGN boundary, so aligning an address aligns its offset. */
static pg_attribute_always_inline const char *
align_pointer(const char *pointer, uintptr_t alignment)
{
	return pointer + (-(uintptr_t) pointer & (alignment - 1));
}

/* Advances *cursor past a stored attribute, and returns where that starts. */
static pg_attribute_always_inline const char *
advance_cursor(const char **cursor, uint32 offset, int length, uintptr_t alignment)
{
	const char *start = *cursor + offset;

	if (length == -1 && likely(VARATT_IS_1B(start)) && likely(!VARATT_IS_1B_E(start)))
		*cursor = start + VARSIZE_1B(start);
	else if (length == -1)
	{
		start = VARATT_NOT_PAD_BYTE(start) ? start : align_pointer(start, alignment);
		*cursor = start + VARSIZE_ANY(start);
	}
	else
	{
		start = align_pointer(start, alignment);
		*cursor = start + (length > 0 ? (size_t) length : strlen(start) + 1);
	}
	return start;
}

/* Deforms an attribute that some rows do not store: it is NULL there, or was added later. */
static void
deform_sparse_attribute(PageRows *rows, int index, BatchColumn *column)
{
	const FormData_pg_attribute *attribute = TupleDescAttr(rows->descriptor, index);
	uintptr_t alignment = get_alignment(attribute);
	bool missing_is_null;
	Datum missing_value = getmissingattr(rows->descriptor, index + 1, &missing_is_null);
	bool has_nulls = false;

	for (int i = 0; i < rows->selected_count; i++)
	{
		int row = rows->selection[i];
		const HeapTupleHeaderData *header = rows->headers[row];
		Datum value = missing_value;
		bool isnull = missing_is_null;

		rows->cursors[row] += rows->common_offset;
		if (index < (header->t_infomask2 & HEAP_NATTS_MASK))
		{
			isnull = (header->t_infomask & HEAP_HASNULL) && att_isnull(index, header->t_bits);
			if (!isnull)
				value =
					fetch_att(advance_cursor(&rows->cursors[row], 0, attribute->attlen, alignment),
							  attribute->attbyval, attribute->attlen);
		}
		if (column != nullptr)
		{
			column->values[row] = value;
			column->nulls[row] = isnull;
			has_nulls |= isnull;
		}
	}
	if (column != nullptr)
		column->has_nulls = has_nulls;
}

/* Deforms an attribute that every row stores.  Inlined for each common length. */
static pg_attribute_always_inline void
deform_dense_rows(PageRows *rows, BatchColumn *column, bool by_value, int length,
				  uintptr_t alignment)
{
	int count = rows->selected_count;
	uint32 offset = rows->common_offset;

	if (length > 0 && rows->cursors_are_aligned)
	{
		offset = TYPEALIGN(alignment, offset);
		for (int i = 0; column != nullptr && i < count; i++)
		{
			int row = rows->selection[i];

			column->values[row] = fetch_att(rows->cursors[row] + offset, by_value, length);
		}
		rows->common_offset = offset + length;
		return;
	}
	for (int i = 0; i < count; i++)
	{
		int row = rows->selection[i];
		const char *start = advance_cursor(&rows->cursors[row], offset, length, alignment);

		if (column != nullptr)
			column->values[row] = fetch_att(start, by_value, length);
	}
	rows->common_offset = 0;
	rows->cursors_are_aligned = false;
}

static void
deform_dense_attribute(PageRows *rows, int index, BatchColumn *column)
{
	const FormData_pg_attribute *attribute = TupleDescAttr(rows->descriptor, index);
	uintptr_t alignment = get_alignment(attribute);

	if (column != nullptr)
	{
		column->has_nulls = false;
		memset(column->nulls, false, rows->row_count);
	}
	if (attribute->attlen == -1)
		deform_dense_rows(rows, column, false, -1, alignment);
	else if (attribute->attbyval && attribute->attlen == sizeof(Datum))
		deform_dense_rows(rows, column, true, sizeof(Datum), alignment);
	else if (attribute->attbyval && attribute->attlen == sizeof(int32))
		deform_dense_rows(rows, column, true, sizeof(int32), alignment);
	else
		deform_dense_rows(rows, column, attribute->attbyval, attribute->attlen, alignment);
}

/* Fills the required columns up to attribute number "last_attribute", for the selected rows. */
void
page_rows_deform(PageRows *rows, int last_attribute)
{
	Assert(last_attribute <= rows->last_attribute);
	for (; rows->deformed_count < last_attribute; rows->deformed_count++)
	{
		int index = rows->deformed_count;

		if (index < rows->min_attribute_count && !att_isnull(index, rows->stored_bitmap))
			deform_dense_attribute(rows, index, rows->columns[index]);
		else
		{
			deform_sparse_attribute(rows, index, rows->columns[index]);
			rows->common_offset = 0;
			rows->cursors_are_aligned = false;
		}
		if (rows->columns[index] != nullptr || !rows->cursors_are_aligned)
			page_rows_prefetch(rows);
	}
}

/*
 * Evaluates "expression" for a selected row, whose attributes are deformed.
 * The result is valid until the next evaluation of any expression.
 */
Datum
page_rows_evaluate(PageRows *rows, const RowExpression *expression, int row, bool *isnull)
{
	Assert(rows->deformed_count >= expression->last_attribute);
	foreach_int(attribute, expression->attributes)
	{
		rows->slot->tts_values[attribute - 1] = rows->columns[attribute - 1]->values[row];
		rows->slot->tts_isnull[attribute - 1] = rows->columns[attribute - 1]->nulls[row];
	}
	ResetExprContext(rows->expression_context);
	rows->expression_context->ecxt_scantuple = rows->slot;
	return ExecEvalExprSwitchContext(expression->state, rows->expression_context, isnull);
}
