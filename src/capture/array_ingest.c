/*
 * array_ingest.c
 *		topk_ingest(): events from arrays, without the executor's work for each row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/arrayaccess.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/timestamp.h"

#include "capture/capture_target.h"
#include "capture/event_reader.h"
#include "capture/negative_weights.h"
#include "capture/sink_am.h"
#include "capture/transaction_buffer.h"
#include "common/arguments.h"
#include "common/canonical_value.h"
#include "common/compat.h"
#include "definition/stream_arguments.h"
#include "definition/value_types.h"
#include "storage/worker_control.h"

PG_FUNCTION_INFO_V1(topk_ingest);

enum
{
	ARGUMENT_STREAM,
	ARGUMENT_ITEMS,
	ARGUMENT_EVENT_TIMES,
	ARGUMENT_WEIGHTS
};

/* The garbage from converting items is freed after this many events. */
constexpr int RESET_INTERVAL_EVENTS = 4096;

typedef struct ArrayColumn
{
	bool is_given;
	Oid element_type;
	array_iter iterator;
} ArrayColumn;

/* Opens an array argument.  Its length must be *count, unless that is negative and is then set. */
static ArrayColumn
open_array_column(FunctionCallInfo fcinfo, int index, const char *name, int *count)
{
	ArrayColumn column = {.is_given = !PG_ARGISNULL(index)};
	int16 length;
	bool by_value;
	char alignment;

	if (!column.is_given)
		return column;

	AnyArrayType *array = PG_GETARG_ANY_ARRAY_P(index);
	int size = ArrayGetNItems(AARR_NDIM(array), AARR_DIMS(array));

	if (*count >= 0 && size != *count)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("%s has length %d, but items has length %d", name, size, *count),
				errhint("Give one for each item, or leave the array out."));
	*count = size;
	column.element_type = AARR_ELEMTYPE(array);
	get_typlenbyvalalign(column.element_type, &length, &by_value, &alignment);
	array_iter_setup(&column.iterator, array, length, by_value, alignment);
	return column;
}

/* Takes the lock of an INSERT, so that the stream cannot be altered or dropped meanwhile. */
static const StreamDefinition *
open_stream_for_ingest(const char *name, CaptureTarget *target)
{
	const StreamDefinition *definition = open_stream_with_lock(name, RowExclusiveLock, ACL_INSERT);

	if (get_stream_traits(definition)->is_coordinator || !has_sink_table(definition->source_id) ||
		definition->dimension_count > 0 || definition->measure_count > 0 ||
		definition->expressions[EXPRESSION_ID] ||
		!find_capture_target(definition->id, definition->source_id, target))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("stream \"%s\" cannot take arrays", name),
			errdetail(
				"Only the stream of a sink can, and only without dimensions, measures or event_id."),
			errhint("Use COPY or INSERT on its source."));
	if (check_enable_rls(definition->source_id, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row-level security applies to the sink of stream \"%s\"", name),
				errhint("Use INSERT, which checks its policies."));
	return definition;
}

/* Returns null if the canonical text of an "element_type" is already that of the item. */
static TypeTree *
create_ingest_parser(const StreamDefinition *definition, Oid element_type)
{
	if (definition->item_type != TEXTOID &&
		get_summary_item_type(element_type) == definition->item_type)
		return nullptr;

	const char *descriptor = get_item_descriptor(definition);

	return strcmp(descriptor, describe_type(element_type)) == 0 ? nullptr :
																  create_input_parser(descriptor);
}

/*
 * Buffers an event for each element of "items", and returns how many.  It is flattened,
 * because a function call for each element costs more than reading it.
 */
[[gnu::flatten]] Datum
topk_ingest(PG_FUNCTION_ARGS)
{
	int count = -1;
	ArrayColumn items = open_array_column(fcinfo, ARGUMENT_ITEMS, "items", &count);
	ArrayColumn times = open_array_column(fcinfo, ARGUMENT_EVENT_TIMES, "event_times", &count);
	ArrayColumn weights = open_array_column(fcinfo, ARGUMENT_WEIGHTS, "weights", &count);
	Event event = {.time = GetCurrentTimestamp(), .weight = 1, .id = EMPTY_BYTES};
	CaptureTarget target;
	StringInfoData scratch;

	PreventCommandIfReadOnly("topk_ingest()");

	const StreamDefinition *definition =
		open_stream_for_ingest(get_required_text(fcinfo, ARGUMENT_STREAM, "stream"), &target);

	require_argument(fcinfo, ARGUMENT_ITEMS, "items");
	check_value_type(items.element_type, PG_GET_COLLATION());
	initStringInfo(&scratch);

	ValueFormat *format = create_value_format(items.element_type);
	TypeTree *parser = create_ingest_parser(definition, items.element_type);
	BufferHandle buffer = {.stream_id = definition->id};
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_ingest", ALLOCSET_DEFAULT_SIZES);
	MemoryContext oldcontext = MemoryContextSwitchTo(context);

	for (int i = 0; i < count; i++)
	{
		bool is_item_null;
		bool is_time_null = false;
		bool is_weight_null = false;
		Datum item = array_iter_next(&items.iterator, &is_item_null, i);

		event.item = is_item_null ? EMPTY_BYTES : format_canonical_value(format, item, &scratch);
		if (unlikely(parser != nullptr) && !is_item_null && event.item.data != nullptr)
			event.item = canonicalize_input(parser, event.item);
		if (times.is_given)
			event.time = DatumGetTimestampTz(array_iter_next(&times.iterator, &is_time_null, i));
		if (weights.is_given)
			event.weight = DatumGetInt64(array_iter_next(&weights.iterator, &is_weight_null, i));
		if (unlikely(is_time_null))
			event.time = TIME_NEG_INFINITY;
		validate_event(&event, !is_item_null, !is_weight_null);
		if (unlikely(event.status == EVENT_SKIPPED))
			report_invalid_event(&target, &event);
		note_event_weight(definition->id, &event);
		buffer_event(&buffer, &event);

		if (i % RESET_INTERVAL_EVENTS == RESET_INTERVAL_EVENTS - 1)
		{
			CHECK_FOR_INTERRUPTS();
			MemoryContextReset(context);
		}
	}
	MemoryContextSwitchTo(oldcontext);
	MemoryContextDelete(context);

	if (target.has_worker)
		ensure_worker_running();
	PG_RETURN_INT64(count);
}
