/*
 * view_scan.c
 *		The executor of the foreign-data wrapper under the views.
 *
 * A view over a function would compute all rows before applying any condition.  A foreign
 * scan sees the conditions, and checks privileges before it makes a row, so no function
 * in the query can see a row that the user may not read.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "definition/privileges.h"
#include "query/views/view_filter.h"
#include "query/views/view_plan.h"
#include "query/views/view_spelling.h"

PG_FUNCTION_INFO_V1(topk_view_handler);

typedef struct ViewScan
{
	const ViewDescriptor *view;
	List *tests;
	List *operands; /* ExprStates */
	MemoryContext scan_context;
	MemoryContext slice_context;
	RowWriter writer; /* holds the rows of one slice */
	TupleTableSlot *slot;
	List *all_aliases; /* of StreamAliases */
	List *window_spellings;
	AttrNumber item_column;
	AttrNumber value_column; /* set only if the producer, and not the scan, writes it */

	bool has_started;
	ViewFilter filter;
	List *allowed_items; /* the filter's, without the aliases of any stream */
	List *remaining_streams;

	/* For the current stream. */
	StreamReader reader;
	bool reads_all;
	StreamAliases aliases;
	List *remaining_keys; /* slices to read by key */
	bool scans_slices;	  /* after those, read the slices that follow last_slice_id */
	int64 last_slice_id;
} ViewScan;

/* Evaluates the conditions.  With "early", only those on text that are known before the plan runs.
 */
static ViewFilter
evaluate_conditions(ViewScan *scan, ForeignScanState *node, bool early)
{
	ViewFilter filter = make_view_filter();

	foreach_int(test, scan->tests)
	{
		ExprState *operand = list_nth(scan->operands, foreach_current_index(test));
		bool isnull;

		if (early &&
			(!is_text_comparison(test) || has_executor_parameter((Node *) operand->expr, nullptr)))
			continue;

		Datum value = ExecEvalExpr(operand, node->ss.ps.ps_ExprContext, &isnull);

		apply_condition(&filter, test, value, isnull);
	}
	return filter;
}

static void
begin_view_scan(ForeignScanState *node, int flags)
{
	ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	Relation table = node->ss.ss_currentRelation;
	ViewScan *scan = palloc0_object(ViewScan);

	scan->view = get_view_descriptor(RelationGetRelid(table));
	scan->tests = linitial(plan->fdw_private);
	scan->operands = ExecInitExprList(plan->fdw_exprs, &node->ss.ps);
	scan->scan_context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window view", ALLOCSET_DEFAULT_SIZES);
	scan->slice_context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window slice", ALLOCSET_DEFAULT_SIZES);
	scan->writer.descriptor = RelationGetDescr(table);
	scan->writer.store = tuplestore_begin_heap(false, false, work_mem);
	scan->slot =
		ExecInitExtraTupleSlot(node->ss.ps.state, scan->writer.descriptor, &TTSOpsMinimalTuple);
	node->fdw_state = scan;

	/* In a view with a row for each stream, which has no "dimension", "item" is the expression. */
	if ((flags & EXEC_FLAG_EXPLAIN_ONLY) ||
		(scan->view->scope == SCOPE_STREAM &&
		 get_attnum(RelationGetRelid(table), "dimension") == InvalidAttrNumber))
		return;

	/*
	 * Spellings are resolved now, because later the executor may be in parallel mode,
	 * where try_canonicalize_input() cannot recover from an invalid one.
	 */
	ViewFilter filter = evaluate_conditions(scan, node, true);

	PushActiveSnapshot(node->ss.ps.state->es_snapshot);
	scan->all_aliases = resolve_aliases(&filter);
	PopActiveSnapshot();
	scan->window_spellings = filter.allowed_values[FILTER_WINDOW_NAME];
	if (filter.is_limited[FILTER_ITEM])
		scan->item_column = get_attnum(RelationGetRelid(table), "item");
	if (filter.is_limited[FILTER_VALUE] && scan->view->scope == SCOPE_STREAM)
		scan->value_column = get_attnum(RelationGetRelid(table), "value");
}

static void
start_view_scan(ViewScan *scan, ForeignScanState *node)
{
	scan->filter = evaluate_conditions(scan, node, false);
	scan->filter.window_spellings = scan->window_spellings;
	scan->allowed_items = scan->filter.allowed_values[FILTER_ITEM];
	scan->remaining_streams = list_filtered_streams(&scan->filter);
	scan->remaining_keys = NIL;
	scan->scans_slices = false;
	scan->has_started = true;
}

static void
add_slice_key(ViewScan *scan, Bytes key)
{
	scan->remaining_keys =
		lappend(scan->remaining_keys, memcpy(palloc_object(Bytes), &key, sizeof(Bytes)));
}

/* Makes the filter accept the canonical text of each of the stream's item aliases. */
static void
select_aliases(ViewScan *scan, int64 stream_id)
{
	List *items = NIL;

	scan->aliases = get_stream_aliases(scan->all_aliases, stream_id);
	foreach_ptr(char, item, scan->allowed_items)
		if (!find_alias_spelling(scan->aliases.items, get_string_bytes(item)))
			items = lappend(items, item);
	foreach_ptr(ValueAlias, alias, scan->aliases.items)
		items = lappend(items, pnstrdup(alias->canonical.data, alias->canonical.length));
	scan->filter.allowed_values[FILTER_ITEM] = items;
}

/* Chooses the slices to read of a stream: none if the user may not see it. */
static void
begin_stream(ViewScan *scan, const StreamDefinition *definition)
{
	const ViewFilter *filter = &scan->filter;
	ViewScope scope = scan->view->scope;

	scan->reads_all = may_read_stream(definition);
	if (!scan->reads_all && !may_see_stream(definition))
		return;
	if (!init_stream_reader(&scan->reader, definition) && scope != SCOPE_STREAM)
	{
		report_unfinished_backfill(&scan->reader);
		return;
	}
	if (scope != SCOPE_STREAM)
		check_stream_usable(definition);

	set_schema_column(&scan->writer, definition);
	select_aliases(scan, definition->id);
	if (filter->includes_overall && (scan->reads_all || scope == SCOPE_STREAM))
		add_slice_key(scan, EMPTY_BYTES);
	if (scope != SCOPE_SLICE || !filter->includes_slices)
		return;
	scan->scans_slices = !filter->is_limited[FILTER_VALUE];
	scan->last_slice_id = OVERALL_SLICE_ID;
	for (int i = 0; i < definition->dimension_count; i++)
		foreach_ptr(char, value, filter->allowed_values[FILTER_VALUE])
		{
			Bytes key = make_slice_key(definition->dimensions[i].name, get_string_bytes(value));

			if (!find_alias_spelling(scan->aliases.slices, key))
				add_slice_key(scan, key);
		}
	foreach_ptr(ValueAlias, alias, scan->aliases.slices)
		add_slice_key(scan, alias->canonical);
}

static bool
is_slice_selected(const ViewScan *scan, Bytes key)
{
	return find_dimension(scan->reader.definition, key.data) &&
		   is_value_allowed(&scan->filter, FILTER_DIMENSION, key.data) &&
		   (scan->reads_all || may_read_slice(scan->reader.definition, key));
}

/* Moves the reader to the stream's next slice, and returns whether that is to be read. */
static bool
advance_to_next_slice(ViewScan *scan)
{
	StreamReader *reader = &scan->reader;

	if (scan->remaining_keys)
	{
		Bytes key = *(Bytes *) linitial(scan->remaining_keys);

		scan->remaining_keys = list_delete_first(scan->remaining_keys);
		reader->slice = (Slice){.key = key};
		if (key.length == 0 || !is_slice_selected(scan, key))
			return key.length == 0;
		if (find_slice(reader->state, key, &reader->slice))
			return true;

		/* A value without a dimension is also looked up in those that it was never meant for. */
		if (scan->filter.is_limited[FILTER_DIMENSION] || reader->definition->dimension_count == 1)
			check_missing_slice(reader, key);
		return false;
	}

	reader->slice.id = scan->last_slice_id;
	scan->scans_slices = load_next_slice(reader->definition->id, &reader->slice) &&
						 !is_measure_slice(reader->slice.id);
	scan->last_slice_id = reader->slice.id;
	return scan->scans_slices && is_slice_selected(scan, reader->slice.key);
}

static void
produce_slice_rows(ViewScan *scan)
{
	RowWriter *writer = &scan->writer;
	Bytes key = scan->reader.slice.key;

	scan->reader.has_rows = true;
	writer->next_column = 0;
	append_string_column(writer, scan->reader.definition->name);
	if (scan->view->scope == SCOPE_SLICE && key.length == 0)
		append_null_columns(writer, 2);
	else if (scan->view->scope == SCOPE_SLICE)
	{
		const char *spelling = find_alias_spelling(scan->aliases.slices, key);

		append_string_column(writer, key.data);
		append_bytes_column(writer, spelling ? get_string_bytes(spelling) : get_slice_value(key));
	}
	(*scan->view->producer)(writer, &scan->reader, &scan->filter);
}

/* Starts the scan, reads a slice or begins a stream.  Returns false if nothing remains. */
static bool
advance_view_scan(ViewScan *scan, ForeignScanState *node)
{
	MemoryContext oldcontext = MemoryContextSwitchTo(scan->scan_context);
	bool has_more = true;

	/* A cursor's rows may be fetched under another snapshot than it was opened with. */
	PushActiveSnapshot(node->ss.ps.state->es_snapshot);
	tuplestore_clear(scan->writer.store);
	if (!scan->has_started)
		start_view_scan(scan, node);
	else if (scan->remaining_keys || scan->scans_slices)
	{
		MemoryContextSwitchTo(scan->slice_context);
		if (advance_to_next_slice(scan))
			produce_slice_rows(scan);
		MemoryContextReset(scan->slice_context);
	}
	else if (scan->remaining_streams)
	{
		begin_stream(scan, linitial(scan->remaining_streams));
		scan->remaining_streams = list_delete_first(scan->remaining_streams);
	}
	else
		has_more = false;
	PopActiveSnapshot();
	MemoryContextSwitchTo(oldcontext);
	return has_more;
}

/* Replaces an item with the query's spelling of it, allocated in the current memory context. */
static Datum
apply_item_alias(const ViewScan *scan, Datum item)
{
	text *canonical = DatumGetTextPP(item);
	const char *spelling = find_alias_spelling(
		scan->aliases.items, (Bytes){VARDATA_ANY(canonical), VARSIZE_ANY_EXHDR(canonical)});

	return spelling ? CStringGetTextDatum(spelling) : item;
}

/* The same for the value of a slice. */
static Datum
apply_value_alias(const ViewScan *scan, Datum dimension, Datum value)
{
	const char *spelling = find_alias_spelling(
		scan->aliases.slices, make_slice_key(TextDatumGetCString(dimension),
											 get_string_bytes(TextDatumGetCString(value))));

	return spelling ? CStringGetTextDatum(spelling) : value;
}

static TupleTableSlot *
iterate_view_scan(ForeignScanState *node)
{
	ViewScan *scan = node->fdw_state;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	MemoryContext oldcontext = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);
	int column_count = scan->writer.descriptor->natts;
	bool found;

	while (!(found = tuplestore_gettupleslot(scan->writer.store, true, false, scan->slot)) &&
		   advance_view_scan(scan, node))
		CHECK_FOR_INTERRUPTS();
	MemoryContextSwitchTo(oldcontext);
	if (!found)
		return slot;

	slot_getallattrs(scan->slot);
	memcpy(slot->tts_values, scan->slot->tts_values, column_count * sizeof(Datum));
	memcpy(slot->tts_isnull, scan->slot->tts_isnull, column_count * sizeof(bool));
	if (scan->aliases.items != NIL && !slot->tts_isnull[scan->item_column - 1])
		slot->tts_values[scan->item_column - 1] =
			apply_item_alias(scan, slot->tts_values[scan->item_column - 1]);

	/* The column "dimension" precedes "value", and is NULL exactly when that is. */
	if (scan->value_column != InvalidAttrNumber && !slot->tts_isnull[scan->value_column - 1])
		slot->tts_values[scan->value_column - 1] =
			apply_value_alias(scan, slot->tts_values[scan->value_column - 2],
							  slot->tts_values[scan->value_column - 1]);
	return ExecStoreVirtualTuple(slot);
}

static void
restart_view_scan(ForeignScanState *node)
{
	ViewScan *scan = node->fdw_state;

	ExecClearTuple(scan->slot);
	tuplestore_clear(scan->writer.store);
	MemoryContextReset(scan->scan_context);
	scan->has_started = false;
}

static void
end_view_scan(ForeignScanState *node)
{
	ViewScan *scan = node->fdw_state;

	ExecClearTuple(scan->slot);
	tuplestore_end(scan->writer.store);
}

/* The handler of the foreign-data wrapper topk_window. */
Datum
topk_view_handler(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	set_view_planner_callbacks(routine);
	routine->BeginForeignScan = begin_view_scan;
	routine->IterateForeignScan = iterate_view_scan;
	routine->ReScanForeignScan = restart_view_scan;
	routine->EndForeignScan = end_view_scan;
	PG_RETURN_POINTER(routine);
}
