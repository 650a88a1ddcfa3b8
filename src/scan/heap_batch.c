/*
 * heap_batch.c
 *		Reads a heap table in batches of column values.
 *
 * The server's table scan steps through the pages, so it prunes them, tests
 * visibility and detects serialization conflicts.  The reader takes all visible
 * tuples of each page at once, and then moves the scan to the last of them.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "scan/batch_filter.h"
#include "scan/heap_batch.h"

/* With fewer rows in a page, most of its cache lines are not read. */
static constexpr int MIN_ROWS_FOR_PAGE_PREFETCH = 16;

/* Looking for a page that is not in a buffer costs a system call, so pause for this many pages. */
static constexpr int PREFETCH_PAUSE_PAGES = 64;

/* One requested expression. */
typedef struct OutputColumn
{
	const BatchColumn *source; /* if it is a column of the table */
	RowExpression *expression; /* otherwise */
	bool is_constant;
	bool constant_is_stored;
	int16 type_length;
	bool type_by_value;
	BatchColumn storage;
} OutputColumn;

struct HeapBatchReader
{
	Relation relation;
	TableScanDesc scan; /* nullptr outside a scan */
	MemoryContext context;
	MemoryContext constant_context; /* reset for each scan */
	MemoryContext batch_context;	/* reset for each batch */
	BatchFilter *filter;
	int64 rejected_count;
	int prefetch_pause;
	int next_selected; /* the index in rows.selection of the first row of the next batch */
	bool has_row_expressions;
	RowBatch batch;
	PageRows rows;
	int output_count;
	OutputColumn outputs[];
};

/* Returns whether "relation" stores its rows in heap pages. */
bool
heap_batch_supports_relation(Relation relation)
{
	return relation->rd_tableam == GetHeapamTableAmRoutine();
}

/* Returns whether a reader can evaluate an expression or a qual, or a list of them. */
bool
heap_batch_supports_expression(Node *expression)
{
	return !references_system_column(expression);
}

/* Returns the column whose datums are the values of "expression", or nullptr. */
static Var *
get_source_column(Expr *expression)
{
	/* An integer datum is sign-extended, so widening it changes no bit. */
	if (sizeof(Datum) == sizeof(int64) && IsA(expression, FuncExpr))
	{
		FuncExpr *cast = (FuncExpr *) expression;

		if (cast->funcid == F_INT8_INT4 || cast->funcid == F_INT8_INT2)
			expression = linitial(cast->args);
	}
	return get_column_reference(expression);
}

/* Returns whether a reader produces "expression" without evaluating it for each row. */
bool
is_batch_expression(Expr *expression)
{
	return get_source_column(expression) != nullptr || is_scan_constant(expression);
}

/*
 * Creates a reader that yields "expressions" for the rows that satisfy all of
 * "quals".  Both are planned expressions whose Vars, whatever their varno, are
 * columns of "relation".  A qual is evaluated only for the rows that satisfy
 * those before it.  Volatile functions are not called in row order.
 *
 * The caller keeps "relation" open and locked.  The reader lives in the current
 * memory context.  It resets the per-tuple memory of "expression_context", which
 * may be standalone.  "parent" is nullptr unless an expression has a subplan.
 */
HeapBatchReader *
heap_batch_create(Relation relation, List *expressions, List *quals,
				  ExprContext *expression_context, PlanState *parent)
{
	int output_count = list_length(expressions);
	HeapBatchReader *reader =
		palloc0(sizeof(HeapBatchReader) + output_count * sizeof(OutputColumn));

	if (!heap_batch_supports_relation(relation))
		elog(ERROR, "relation \"%s\" is not a heap table", RelationGetRelationName(relation));
	reader->relation = relation;
	reader->context = CurrentMemoryContext;
	reader->constant_context =
		AllocSetContextCreate(reader->context, "heap batch constants", ALLOCSET_SMALL_SIZES);
	reader->batch_context =
		AllocSetContextCreate(reader->context, "heap batch values", ALLOCSET_START_SMALL_SIZES);
	reader->batch.columns = palloc_array(const BatchColumn *, output_count);
	page_rows_init(&reader->rows, RelationGetDescr(relation), expression_context, parent);
	reader->filter = batch_filter_create(&reader->rows, quals);

	foreach_ptr(Expr, expression, expressions)
	{
		OutputColumn *output = &reader->outputs[reader->output_count++];
		Var *column = get_source_column(expression);

		if (column != nullptr)
		{
			output->source = page_rows_require_column(&reader->rows, column->varattno);
			continue;
		}
		output->expression = page_rows_compile_expression(&reader->rows, expression);
		output->is_constant = is_scan_constant(expression);
		reader->has_row_expressions |= !output->is_constant;
		get_typlenbyval(exprType((Node *) expression), &output->type_length,
						&output->type_by_value);
	}
	return reader;
}

/*
 * Starts a scan, ending any that is in progress.  "snapshot" is an MVCC snapshot
 * that stays registered or active until the scan ends.  If "parallel_scan" is not
 * nullptr, the reader takes its pages and its snapshot from that instead.
 */
void
heap_batch_begin_scan(HeapBatchReader *reader, Snapshot snapshot,
					  ParallelTableScanDesc parallel_scan)
{
	MemoryContext oldcontext = MemoryContextSwitchTo(reader->context);

	heap_batch_end_scan(reader);
	reader->scan = parallel_scan ? table_beginscan_parallel(reader->relation, parallel_scan, 0) :
								   table_beginscan(reader->relation, snapshot, 0, nullptr, 0);
	MemoryContextSwitchTo(oldcontext);
	if (!(reader->scan->rs_flags & SO_ALLOW_PAGEMODE))
		elog(ERROR, "a batch scan of \"%s\" requires an MVCC snapshot",
			 RelationGetRelationName(reader->relation));

	batch_filter_reset(reader->filter);
	MemoryContextReset(reader->constant_context);
	for (int i = 0; i < reader->output_count; i++)
		reader->outputs[i].constant_is_stored = false;
	reader->next_selected = reader->rows.selected_count = 0;
}

/* Releases the buffer pin and the table scan, if a scan is in progress. */
void
heap_batch_end_scan(HeapBatchReader *reader)
{
	if (reader->scan != nullptr)
		table_endscan(reader->scan);
	reader->scan = nullptr;
}

/* Returns how many visible rows the quals rejected since the last call. */
int64
heap_batch_take_rejected_count(HeapBatchReader *reader)
{
	int64 count = reader->rejected_count;

	reader->rejected_count = 0;
	return count;
}

/* Returns where the page after the current one is in memory, or nullptr.  It is not pinned. */
static const char *
find_next_page(HeapBatchReader *reader, HeapScanDesc scan)
{
	if (reader->prefetch_pause > 0)
	{
		reader->prefetch_pause--;
		return nullptr;
	}
	if (scan->rs_cblock + 1 >= scan->rs_nblocks)
		return nullptr;

	Buffer buffer =
		PrefetchBuffer(reader->relation, MAIN_FORKNUM, scan->rs_cblock + 1).recent_buffer;

	if (buffer != InvalidBuffer)
		return BufferGetBlock(buffer);
	reader->prefetch_pause = PREFETCH_PAUSE_PAGES;
	return nullptr;
}

/* Loads and filters the next page that has a visible row.  Returns false after the last. */
static bool
read_page(HeapBatchReader *reader)
{
	HeapScanDesc scan = (HeapScanDesc) reader->scan;
	PageRows *rows = &reader->rows;

	CHECK_FOR_INTERRUPTS();

	MemoryContext oldcontext = MemoryContextSwitchTo(reader->context);
	HeapTuple first_tuple = heap_getnext(reader->scan, ForwardScanDirection);

	MemoryContextSwitchTo(oldcontext);
	if (first_tuple == nullptr)
		return false;
	Assert(scan->rs_cindex == 0);
	rows->prefetch_next = find_next_page(reader, scan);
	rows->prefetch_bytes = rows->prefetch_next == nullptr ? 0 :
						   (int) scan->rs_ntuples < MIN_ROWS_FOR_PAGE_PREFETCH ?
															2 * PREFETCH_LINE_BYTES :
															BLCKSZ;
	page_rows_prefetch(rows);
	page_rows_load(rows, scan);
	scan->rs_cindex = scan->rs_ntuples - 1;

	/* Despite its name, this adds to the counter that heap_getnext() increments. */
	pgstat_count_index_tuples(reader->relation, rows->row_count - 1);

	batch_filter_apply(reader->filter);
	reader->rejected_count += rows->row_count - rows->selected_count;
	reader->next_selected = 0;
	if (rows->selected_count > 0)
		page_rows_deform(rows, rows->last_attribute);
	return true;
}

/* Evaluates "output" for "row" into element "index" of its storage.  Copies into "context". */
static void
evaluate_output(HeapBatchReader *reader, OutputColumn *output, int row, int index,
				MemoryContext context)
{
	BatchColumn *storage = &output->storage;
	Datum value =
		page_rows_evaluate(&reader->rows, output->expression, row, &storage->nulls[index]);

	if (!storage->nulls[index] && !output->type_by_value)
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(context);

		value = datumCopy(value, false, output->type_length);
		MemoryContextSwitchTo(oldcontext);
	}
	storage->values[index] = value;
	storage->has_nulls = storage->nulls[index] || (index > 0 && storage->has_nulls);
}

/* Evaluates the row expressions for up to "count" rows.  Returns for how many it did. */
static int
evaluate_row_expressions(HeapBatchReader *reader, const uint16 *selection, int count)
{
	MemoryContextReset(reader->batch_context);
	for (int index = 0; index < count; index++)
	{
		for (int i = 0; i < reader->output_count; i++)
		{
			OutputColumn *output = &reader->outputs[i];

			if (output->expression != nullptr && !output->is_constant)
				evaluate_output(reader, output, selection[index], index, reader->batch_context);
		}
		if (reader->batch_context->mem_allocated > BATCH_MAX_BYTES)
			return index + 1;
	}
	return count;
}

static void
store_constant(HeapBatchReader *reader, OutputColumn *output)
{
	evaluate_output(reader, output, 0, 0, reader->constant_context);
	for (int i = 1; i < BATCH_MAX_ROWS; i++)
	{
		output->storage.values[i] = output->storage.values[0];
		output->storage.nulls[i] = output->storage.nulls[0];
	}
	output->constant_is_stored = true;
}

static void
gather_column(BatchColumn *target, const BatchColumn *source, const uint16 *selection, int count)
{
	for (int i = 0; i < count; i++)
	{
		target->values[i] = source->values[selection[i]];
		target->nulls[i] = source->nulls[selection[i]];
	}
	target->has_nulls = source->has_nulls && memchr(target->nulls, true, count) != nullptr;
}

/*
 * Returns the next batch, which has at least one row, or nullptr once the scan
 * has ended.  The reader owns the batch and its values, which may point into a
 * pinned buffer.  They are valid until the next call.  Checks for interrupts.
 */
const RowBatch *
heap_batch_read(HeapBatchReader *reader)
{
	PageRows *rows = &reader->rows;

	if (reader->scan == nullptr)
		return nullptr;
	while (reader->next_selected == rows->selected_count)
	{
		if (!read_page(reader))
		{
			heap_batch_end_scan(reader);
			return nullptr;
		}
	}

	const uint16 *selection = rows->selection + reader->next_selected;
	int count = rows->selected_count - reader->next_selected;

	if (reader->has_row_expressions)
		count = evaluate_row_expressions(reader, selection, count);
	for (int i = 0; i < reader->output_count; i++)
	{
		OutputColumn *output = &reader->outputs[i];

		reader->batch.columns[i] = &output->storage;
		if (output->source != nullptr && count == rows->row_count)
			reader->batch.columns[i] = output->source;
		else if (output->source != nullptr)
			gather_column(&output->storage, output->source, selection, count);
		else if (output->is_constant && !output->constant_is_stored)
			store_constant(reader, output);
	}
	reader->next_selected += count;
	reader->batch.row_count = count;
	reader->batch.prefetch_start = rows->prefetch_next;
	reader->batch.prefetch_bytes_per_row = rows->prefetch_bytes / count;
	rows->prefetch_bytes = 0;
	return &reader->batch;
}
