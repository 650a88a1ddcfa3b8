/*
 * sketch_aggregate.c
 *		Feeds batches of rows to the states of topk_from and cms_agg.
 *
 * The transition function takes the first row, so it validates the parameters
 * and creates the state.  The parameters are constant, and later rows go to the
 * sketch directly.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "common/compat.h"
#include "scan/page_rows.h"
#include "scan/sketch_aggregate.h"
#include "sketch/summary.h"
#include "types/cms_type.h"
#include "types/expanded.h"
#include "types/item_datum.h"

/*
 * The support function of the transition functions.  It answers no request.  The
 * planner calls it for their cost before it calls create_upper_paths_hook, which
 * loads this library in time for the first query of a connection.
 */
PG_FUNCTION_INFO_V1(sketch_step_support);
Datum
sketch_step_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}

/* Returns the position of the weight among "argument_count" arguments, or 0 if there is none. */
static int
get_weight_position(AggregateKind kind, int argument_count)
{
	/* topk_from(item, k, weight), cms_agg(item, weight), cms_agg(item, epsilon, delta, weight) */
	if (kind == AGGREGATE_TOPK_FROM)
		return argument_count == 3 ? 2 : 0;
	return argument_count == 2 ? 1 : argument_count >= 4 ? 3 : 0;
}

/* Returns whether the transition function of "aggregate" is one of this library's. */
static bool
has_sketch_transition(Oid aggregate)
{
	Oid transition =
		GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggtransfn, ObjectIdGetDatum(aggregate));
	Oid support = get_func_support(transition);
	FmgrInfo info;

	/* A user can build an aggregate of the same name on our transition function. */
	if (!OidIsValid(support))
		return false;
	fmgr_info(support, &info);
	return info.fn_addr == sketch_step_support &&
		   getExtensionOfObject(ProcedureRelationId, aggregate) ==
			   getExtensionOfObject(ProcedureRelationId, support);
}

/* Returns the kind of "aggref" if it is topk_from or cms_agg with constant parameters. */
AggregateKind
classify_sketch_aggregate(const Aggref *aggref)
{
	const char *name = get_func_name(aggref->aggfnoid);
	AggregateKind kind = strcmp(name, "topk_from") == 0 ? AGGREGATE_TOPK_FROM :
						 strcmp(name, "cms_agg") == 0	? AGGREGATE_CMS_AGG :
														  AGGREGATE_UNSUPPORTED;

	if (kind == AGGREGATE_UNSUPPORTED || !has_sketch_transition(aggref->aggfnoid))
		return AGGREGATE_UNSUPPORTED;

	int weight_position = get_weight_position(kind, list_length(aggref->args));

	for (int i = 1; i < list_length(aggref->args); i++)
		if (i != weight_position &&
			!is_scan_constant(list_nth_node(TargetEntry, aggref->args, i)->expr))
			return AGGREGATE_UNSUPPORTED;
	return kind;
}

/* Returns the kind of the items of a sketch aggregate. */
ItemKind
get_sketch_item_kind(const Aggref *aggref)
{
	Oid *types;
	int count;

	get_func_signature(aggref->aggfnoid, &types, &count);
	return types[0] == INT8OID ? ITEM_BIGINT :
		   types[0] == UUIDOID ? ITEM_UUID :
		   types[0] == INETOID ? ITEM_INET :
								 ITEM_TEXT;
}

/* The events of up to PREFETCH_STEP_ROWS rows. */
typedef struct EventChunk
{
	int count;
	ItemSpan items[PREFETCH_STEP_ROWS];
	int64 weights[PREFETCH_STEP_ROWS];
	ItemBytes buffers[PREFETCH_STEP_ROWS];
} EventChunk;

/*
 * Converts the rows from "row" to "end_row" - 1, and returns the row at which it stopped.
 * "weights" is nullptr if each row weighs 1.  Inlined for each kind of item.
 */
static pg_attribute_always_inline int
convert_rows(EventChunk *chunk, ItemKind kind, const BatchColumn *items, const BatchColumn *weights,
			 int row, int end_row)
{
	int count = 0;

	for (; row < end_row; row++)
	{
		if (unlikely(items->nulls[row] || (weights != nullptr && weights->nulls[row])))
			continue;

		ItemBytes *item = &chunk->buffers[count];

		if (unlikely(!item_is_short(kind, items->values[row])) && count > 0 &&
			CurrentMemoryContext->mem_allocated > BATCH_MAX_BYTES)
			break;
		item_from_datum(item, kind, items->values[row]);
		chunk->items[count] = (ItemSpan){item->bytes, item->length};
		chunk->weights[count++] = weights != nullptr ? DatumGetInt64(weights->values[row]) : 1;
	}
	chunk->count = count;
	return row;
}

static void
add_chunk(const BatchAggregate *aggregate, void *sketch, const EventChunk *chunk)
{
	uint64 hashes[PREFETCH_STEP_ROWS];

	if (aggregate->kind == AGGREGATE_TOPK_FROM)
	{
		summary_add_items(sketch, chunk->items, chunk->weights, chunk->count);
		return;
	}

	/* Only text in another encoding needs more than a hash of its bytes. */
	bool needs_conversion = aggregate->item_kind == ITEM_TEXT && GetDatabaseEncoding() != PG_UTF8;

	for (int i = 0; i < chunk->count; i++)
	{
		ItemSpan item = chunk->items[i];

		hashes[i] = unlikely(needs_conversion) ? cms_hash_item(ITEM_TEXT, item.bytes, item.length) :
												 hash_item(item.bytes, item.length);
	}
	for (int i = 0; i < chunk->count; i++)
		cms_add_hash(sketch, hashes[i], chunk->weights[i]);
}

/* Adds all rows of "batch" to "value".  May reset the current memory context. */
void
advance_sketch_aggregate(const BatchAggregate *aggregate, AggregateValue *value,
						 const RowBatch *batch)
{
	const BatchColumn **columns = batch->columns + aggregate->first_column;
	int weight_position = get_weight_position(aggregate->kind, aggregate->column_count);
	const BatchColumn *weights = weight_position > 0 ? columns[weight_position] : nullptr;
	int row = 0;

	for (; row < batch->row_count && (!value->state_is_initialized || value->state_is_null); row++)
		if (!columns[0]->nulls[row])
			batch_aggregate_call_transition(aggregate, value, batch, row);
	if (row == batch->row_count)
		return;

	void *sketch = ((AggregateState *) DatumGetEOHP(value->state))->sketch;

	while (row < batch->row_count)
	{
		int end_row = Min(row + PREFETCH_STEP_ROWS, batch->row_count);
		EventChunk chunk;

		row_batch_prefetch(batch, row, end_row);
		if (aggregate->item_kind == ITEM_TEXT)
			row = convert_rows(&chunk, ITEM_TEXT, columns[0], weights, row, end_row);
		else if (aggregate->item_kind == ITEM_BIGINT)
			row = convert_rows(&chunk, ITEM_BIGINT, columns[0], weights, row, end_row);
		else
			row = convert_rows(&chunk, aggregate->item_kind, columns[0], weights, row, end_row);
		add_chunk(aggregate, sketch, &chunk);
		if (CurrentMemoryContext->mem_allocated > BATCH_MAX_BYTES)
			MemoryContextReset(CurrentMemoryContext);
	}
}
