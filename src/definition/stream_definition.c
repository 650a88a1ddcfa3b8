/*
 * stream_definition.c
 *		What a stream counts and how: its row of topk_internal.stream.
 *
 * Unless noted, functions read in the active snapshot and take no lock on the stream.
 * Definitions are allocated in the current memory context.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "definition/stream_definition.h"
#include "common/digest.h"

enum
{
	STREAM_COLUMN_NAME = 1,
	STREAM_COLUMN_SOURCE,
	STREAM_COLUMN_ENCODING,
	STREAM_COLUMN_ITEM_TYPE,
	STREAM_COLUMN_EXPRESSIONS, /* one for each ExpressionRole */
	STREAM_COLUMN_DIMENSION_NAMES = STREAM_COLUMN_EXPRESSIONS + EXPRESSION_COUNT,
	STREAM_COLUMN_DIMENSIONS,
	STREAM_COLUMN_K,
	STREAM_COLUMN_WINDOWS,
	STREAM_COLUMN_WINDOW_LENGTHS,
	STREAM_COLUMN_TIME_ZONE,
	STREAM_COLUMN_EXACT,
	STREAM_COLUMN_INTERVALS, /* one for each IntervalOption */
	STREAM_COLUMN_KIND = STREAM_COLUMN_INTERVALS + INTERVAL_OPTION_COUNT,

	/* The table lacks these until ALTER EXTENSION UPDATE from 1.0.0. */
	STREAM_COLUMN_ITEM_DESCRIPTOR,
	STREAM_COLUMN_DIMENSION_DESCRIPTORS,
	STREAM_COLUMN_TRIGGER_KEY,
	STREAM_COLUMN_RESTORE_ID,
	STREAM_COLUMN_SCHEMA_NAME,
	STREAM_COLUMN_MAX_SLICES,
	STREAM_COLUMN_IGNORES_UPDATES,
	STREAM_COLUMN_SUBTRACTS_DELETES,
	STREAM_COLUMN_ALERTS,
	STREAM_COLUMN_MEASURE_LABELS,
	STREAM_COLUMN_MEASURES,
	STREAM_COLUMN_COUNT
};

/* Returns the constant properties of the stream's kind. */
const StreamTraits *
get_stream_traits(const StreamDefinition *definition)
{
	static const char sharded[] =
		"Its source is distributed, and a row may have left the node that counted it.";
	static const StreamTraits traits[] = {
		[STREAM_FEDERATED] =
			{.is_coordinator = true,
			 .has_no_source = true,
			 .reconcile_obstacle =
				 "It is federated: each node reconciles its own stream, and the coordinator follows."},
		[STREAM_DISTRIBUTED] = {.is_coordinator = true,
								.has_shards = true,
								.reconcile_obstacle = sharded},
		[STREAM_NODE_LOCAL] = {
			.is_node_local = true, .has_shards = true, .reconcile_obstacle = sharded}};

	return &traits[definition->kind];
}

/* Maps the id of a distributed stream to that of its node-local streams, and back. */
int64
get_paired_stream_id(int64 stream_id)
{
	/* generate_unique_id() never sets this bit. */
	return stream_id ^ (INT64CONST(1) << 62);
}

/* Returns the id of the stream that counts what this one's triggers capture. */
int64
get_capture_stream_id(const StreamDefinition *definition)
{
	return definition->kind == STREAM_DISTRIBUTED ? get_paired_stream_id(definition->id) :
													definition->id;
}

/*
 * Returns the trigger key for a new plain stream.  It depends only on "name", so that a migration
 * gives the same triggers in every database.  It is 0 until ALTER EXTENSION UPDATE from 1.0.0.
 */
int64
choose_trigger_key(const char *name)
{
	Digest digest = compute_digest(0, get_string_bytes(name));
	int64 key = 0;

	for (int i = 0; i < 6; i++)
		key = key << 8 | (uint8) digest.bytes[i];
	return has_private_table(TABLE_AWAITED_ROWS) ? key + 1 : 0;
}

/* Returns the number by which the stream's triggers name it.  On one table it names one stream. */
int64
get_trigger_key(const StreamDefinition *definition)
{
	return definition->kind == STREAM_PLAIN && definition->trigger_key != 0 ?
			   definition->trigger_key :
			   get_capture_stream_id(definition);
}

/* Returns the name of the argument of topk_create() that gives the expression. */
const char *
get_expression_name(ExpressionRole role)
{
	static const char *const names[EXPRESSION_COUNT] = {"item", "event_time", "weight", "filter",
														"event_id"};

	return names[role];
}

/* Returns an interval option in seconds, rounded up; UNBOUNDED_LENGTH if it is NULL. */
int64
get_option_seconds(const StreamDefinition *definition, IntervalOption option)
{
	if (definition->intervals[option] == nullptr)
		return UNBOUNDED_LENGTH;

	int64 length = get_interval_microseconds(definition->intervals[option]);

	return length / USECS_PER_SEC + (length % USECS_PER_SEC > 0);
}

/* Returns the dimension "name", or null. */
const Dimension *
find_dimension(const StreamDefinition *definition, const char *name)
{
	for (int i = 0; i < definition->dimension_count; i++)
		if (strcmp(definition->dimensions[i].name, name) == 0)
			return &definition->dimensions[i];
	return nullptr;
}

/*
 * Returns the name of the source's schema, or else the schema that the stream last had.  It is null
 * for a stream that was federated under a bare name, or that lost its source under version 1.0.0.
 */
char *
get_stream_schema(const StreamDefinition *definition)
{
	char *name = get_namespace_name(get_rel_namespace(definition->source_id));

	return name ? name : definition->schema_name;
}

/* Returns whether only topk_refresh() refreshes the stream. */
bool
is_stream_paused(const StreamDefinition *definition)
{
	return definition->intervals[OPTION_REFRESH_EVERY] == nullptr;
}

/* Raises an error if the stream was restored into a database that would misread it. */
void
check_stream_usable(const StreamDefinition *definition)
{
	if (strcmp(definition->encoding, GetDatabaseEncodingName()) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("stream \"%s\" holds items in encoding %s, but this database uses %s",
					   definition->name, definition->encoding, GetDatabaseEncodingName()),
				errhint("Restore it into a database of its encoding, or drop and create it."));
	if (definition->time_zone == nullptr)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("time zone \"%s\" of stream \"%s\" is unknown to this server",
					   definition->time_zone_name, definition->name),
				errhint("Install the time zone data that has it."));
}

static Datum *
get_array_column(const RowScan *scan, int column, int *count)
{
	ArrayType *array = DatumGetArrayTypeP(scan->values[column]);
	bool is_text = ARR_ELEMTYPE(array) == TEXTOID;
	Datum *elements;

	deconstruct_array(array, ARR_ELEMTYPE(array), is_text ? -1 : (int) sizeof(int64),
					  !is_text && FLOAT8PASSBYVAL, is_text ? TYPALIGN_INT : TYPALIGN_DOUBLE,
					  &elements, nullptr, count);
	return elements;
}

static void
read_type_descriptors(const RowScan *scan, StreamDefinition *definition)
{
	int count;

	if (RelationGetNumberOfAttributes(scan->table) <= STREAM_COLUMN_DIMENSION_DESCRIPTORS)
		return;
	definition->has_null_type_columns = scan->nulls[STREAM_COLUMN_ITEM_DESCRIPTOR] ||
										scan->nulls[STREAM_COLUMN_DIMENSION_DESCRIPTORS];
	if (definition->has_null_type_columns)
		return;

	Datum *descriptors = get_array_column(scan, STREAM_COLUMN_DIMENSION_DESCRIPTORS, &count);

	definition->item_descriptor = get_text_column(scan, STREAM_COLUMN_ITEM_DESCRIPTOR);
	for (int i = 0; i < Min(count, definition->dimension_count); i++)
		definition->dimensions[i].descriptor = TextDatumGetCString(descriptors[i]);
}

static bool
get_added_flag(const RowScan *scan, int column)
{
	return column < RelationGetNumberOfAttributes(scan->table) && !scan->nulls[column] &&
		   DatumGetBool(scan->values[column]);
}

static void
read_measures(const RowScan *scan, StreamDefinition *definition)
{
	int text_count;

	if (!has_column(scan, STREAM_COLUMN_MEASURES) || scan->nulls[STREAM_COLUMN_MEASURE_LABELS] ||
		scan->nulls[STREAM_COLUMN_MEASURES])
		return;

	Datum *labels =
		get_array_column(scan, STREAM_COLUMN_MEASURE_LABELS, &definition->measure_count);
	Datum *texts = get_array_column(scan, STREAM_COLUMN_MEASURES, &text_count);

	for (int i = 0; i < definition->measure_count; i++)
	{
		if (i >= Min(text_count, MAX_MEASURES) ||
			!parse_measure_label(TextDatumGetCString(labels[i]), &definition->measures[i]))
			elog(ERROR, "stream \"%s\" has an invalid measure", definition->name);
		definition->measures[i].text = TextDatumGetCString(texts[i]);
	}
}

/* Returns a bigint column that version 1.0.0 lacks, or 0 if it is missing or NULL. */
static int64
get_added_int64_column(const RowScan *scan, int column)
{
	return column < RelationGetNumberOfAttributes(scan->table) && !scan->nulls[column] ?
			   get_int64_column(scan, column) :
			   0;
}

/* Returns the definition in the current row of a scan of TABLE_STREAM. */
StreamDefinition *
read_definition(const RowScan *scan)
{
	StreamDefinition *definition = palloc0_object(StreamDefinition);
	Datum *dimension_names =
		get_array_column(scan, STREAM_COLUMN_DIMENSION_NAMES, &definition->dimension_count);
	Datum *dimensions =
		get_array_column(scan, STREAM_COLUMN_DIMENSIONS, &definition->dimension_count);
	Datum *windows = get_array_column(scan, STREAM_COLUMN_WINDOWS, &definition->window_count);
	Datum *lengths =
		get_array_column(scan, STREAM_COLUMN_WINDOW_LENGTHS, &definition->window_count);

	definition->id = get_int64_column(scan, STREAM_ID_COLUMN);
	definition->trigger_key = get_added_int64_column(scan, STREAM_COLUMN_TRIGGER_KEY);
	definition->restore_id = get_added_int64_column(scan, STREAM_COLUMN_RESTORE_ID);
	definition->kind = (StreamKind) DatumGetInt32(scan->values[STREAM_COLUMN_KIND]);
	definition->name = pstrdup(NameStr(*DatumGetName(scan->values[STREAM_COLUMN_NAME])));
	if (!scan->nulls[STREAM_COLUMN_SOURCE])
		definition->source_id = DatumGetObjectId(scan->values[STREAM_COLUMN_SOURCE]);
	definition->encoding = pstrdup(NameStr(*DatumGetName(scan->values[STREAM_COLUMN_ENCODING])));
	definition->item_type = DatumGetObjectId(scan->values[STREAM_COLUMN_ITEM_TYPE]);
	for (int i = 0; i < EXPRESSION_COUNT; i++)
		definition->expressions[i] = get_text_column(scan, STREAM_COLUMN_EXPRESSIONS + i);
	for (int i = 0; i < definition->dimension_count; i++)
		definition->dimensions[i] = (Dimension){.name = TextDatumGetCString(dimension_names[i]),
												.expression = TextDatumGetCString(dimensions[i])};
	read_type_descriptors(scan, definition);
	read_measures(scan, definition);
	if (has_column(scan, STREAM_COLUMN_ALERTS))
		definition->alert_rules = get_text_column(scan, STREAM_COLUMN_ALERTS);
	definition->max_slices =
		has_column(scan, STREAM_COLUMN_MAX_SLICES) && !scan->nulls[STREAM_COLUMN_MAX_SLICES] ?
			DatumGetInt32(scan->values[STREAM_COLUMN_MAX_SLICES]) :
			DEFAULT_MAX_SLICES;
	if (RelationGetNumberOfAttributes(scan->table) > STREAM_COLUMN_SCHEMA_NAME)
		definition->schema_name = get_text_column(scan, STREAM_COLUMN_SCHEMA_NAME);
	definition->k = DatumGetInt32(scan->values[STREAM_COLUMN_K]);
	restore_windows(definition->windows, definition->window_count, windows, lengths);
	definition->time_zone_name = get_text_column(scan, STREAM_COLUMN_TIME_ZONE);
	definition->time_zone = pg_tzset(definition->time_zone_name);
	definition->is_exact = DatumGetBool(scan->values[STREAM_COLUMN_EXACT]);
	definition->ignores_updates = get_added_flag(scan, STREAM_COLUMN_IGNORES_UPDATES);
	definition->subtracts_deletes = get_added_flag(scan, STREAM_COLUMN_SUBTRACTS_DELETES);
	for (int i = 0; i < INTERVAL_OPTION_COUNT; i++)
		if (!scan->nulls[STREAM_COLUMN_INTERVALS + i])
			definition->intervals[i] = DatumGetIntervalP(
				datumCopy(scan->values[STREAM_COLUMN_INTERVALS + i], false, sizeof(Interval)));
	return definition;
}

/* Returns the definitions that "scan" finds, and ends it. */
static List *
read_definitions(RowScan *scan)
{
	List *definitions = NIL;

	while (fetch_next_row(scan))
		definitions = lappend(definitions, read_definition(scan));
	end_row_scan(scan);
	return definitions;
}

/* Returns the definition of a stream, or null if there is none. */
const StreamDefinition *
load_definition(int64 stream_id)
{
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_STREAM, NO_KEYS);

	List *found = read_definitions(&scan);

	return found ? linitial(found) : nullptr;
}

/* The same, in a snapshot of its own that sees the latest committed version. */
const StreamDefinition *
load_latest_definition(int64 stream_id)
{
	push_latest_snapshot();

	const StreamDefinition *definition = load_definition(stream_id);

	pop_latest_snapshot();
	return definition;
}

/* Returns the definitions of the streams whose bare name is "name", in any schema. */
List *
list_definitions_by_name(const char *name)
{
	NameData key;
	RowScan scan;

	if (strlen(name) >= NAMEDATALEN)
		return NIL;
	namestrcpy(&key, name);
	begin_stream_name_scan(&scan, NameStr(key));
	return read_definitions(&scan);
}

/*
 * Returns the stream whose triggers have "key", or null.  If that is not its id, the stream's
 * source must be one of the OIDs "source_ids".
 */
const StreamDefinition *
load_definition_by_trigger_key(int64 key, const List *source_ids)
{
	const StreamDefinition *definition = load_definition(key);
	RowScan scan;

	if (definition && list_member_oid(source_ids, definition->source_id))
		return definition;
	begin_stream_name_scan(&scan, nullptr);
	for (bool is_found = false; !is_found && fetch_next_row(&scan);)
	{
		is_found = key != 0 && get_added_int64_column(&scan, STREAM_COLUMN_TRIGGER_KEY) == key &&
				   DatumGetInt32(scan.values[STREAM_COLUMN_KIND]) == STREAM_PLAIN &&
				   !scan.nulls[STREAM_COLUMN_SOURCE] &&
				   list_member_oid(source_ids, DatumGetObjectId(scan.values[STREAM_COLUMN_SOURCE]));
		if (is_found)
			definition = read_definition(&scan);
	}
	end_row_scan(&scan);
	return definition;
}

/* Returns all definitions, ordered by name. */
List *
list_definitions(void)
{
	RowScan scan;

	begin_stream_name_scan(&scan, nullptr);
	return read_definitions(&scan);
}

/* The same, in a snapshot of its own that sees the latest committed versions. */
List *
list_latest_definitions(void)
{
	push_latest_snapshot();

	List *definitions = list_definitions();

	pop_latest_snapshot();
	return definitions;
}

/* Returns how the stream's as_of follows the clock while it is idle. */
RefreshTiming
get_refresh_timing(const StreamDefinition *definition)
{
	if (is_stream_paused(definition) || get_stream_traits(definition)->is_coordinator)
		return (RefreshTiming){};
	return (RefreshTiming){get_interval_microseconds(definition->intervals[OPTION_REFRESH_EVERY]),
						   get_interval_microseconds(definition->intervals[OPTION_CLOSE_AFTER])};
}

/*
 * Loads "state", advanced as far as the stream has been idle, and returns its definition; or
 * null if either is missing.
 */
const StreamDefinition *
reload_stream(StreamState *state)
{
	const StreamDefinition *definition = load_definition(state->storage.stream_id);

	if (definition == nullptr || !load_stream_state(state))
		return nullptr;
	advance_idle_state(state, get_refresh_timing(definition));
	return definition;
}

/* Returns a copy to modify.  It shares the strings and intervals of the original. */
StreamDefinition *
copy_definition(const StreamDefinition *definition)
{
	return memcpy(palloc_object(StreamDefinition), definition, sizeof(StreamDefinition));
}

/* Returns a text[] of the string at "offset" in each of "count" structs of "size" bytes. */
static Datum
make_field_array(const void *structs, int count, size_t size, size_t offset)
{
	Datum *elements = palloc_array(Datum, count);

	for (int i = 0; i < count; i++)
		elements[i] =
			CStringGetTextDatum(*(char *const *) ((const char *) structs + i * size + offset));
	return PointerGetDatum(construct_array_builtin(elements, count, TEXTOID));
}

#define DIMENSION_ARRAY(field)                                                                     \
	make_field_array(definition->dimensions, definition->dimension_count, sizeof(Dimension),       \
					 offsetof(Dimension, field))

static void
set_measure_columns(const StreamDefinition *definition, Datum *values, bool *nulls)
{
	const char *labels[MAX_MEASURES];

	for (int i = 0; i < definition->measure_count; i++)
		labels[i] = get_measure_label(&definition->measures[i]);
	values[STREAM_COLUMN_MEASURE_LABELS] =
		make_field_array((const void *) labels, definition->measure_count, sizeof(char *), 0);
	values[STREAM_COLUMN_MEASURES] = make_field_array(
		definition->measures, definition->measure_count, sizeof(Measure), offsetof(Measure, text));
	nulls[STREAM_COLUMN_MEASURE_LABELS] = nulls[STREAM_COLUMN_MEASURES] =
		definition->measure_count == 0;
}

/*
 * Inserts or updates the definition's row, and makes that visible.  The caller holds
 * LOCK_REFRESH, or this transaction has created the stream.
 */
void
save_definition(const StreamDefinition *definition)
{
	Datum lengths[MAX_WINDOWS];
	bool nulls[STREAM_COLUMN_COUNT] = {[STREAM_COLUMN_SOURCE] = !OidIsValid(definition->source_id),
									   [STREAM_COLUMN_DIMENSION_DESCRIPTORS] =
										   !definition->item_descriptor};
	Datum values[STREAM_COLUMN_COUNT] = {
		[STREAM_COLUMN_NAME] = DirectFunctionCall1(namein, CStringGetDatum(definition->name)),
		[STREAM_COLUMN_SOURCE] = ObjectIdGetDatum(definition->source_id),
		[STREAM_COLUMN_ENCODING] =
			DirectFunctionCall1(namein, CStringGetDatum(definition->encoding)),
		[STREAM_COLUMN_ITEM_TYPE] = ObjectIdGetDatum(definition->item_type),
		[STREAM_COLUMN_DIMENSION_NAMES] = DIMENSION_ARRAY(name),
		[STREAM_COLUMN_DIMENSIONS] = DIMENSION_ARRAY(expression),
		[STREAM_COLUMN_K] = Int32GetDatum(definition->k),
		[STREAM_COLUMN_WINDOWS] = make_field_array(definition->windows, definition->window_count,
												   sizeof(WindowSpec), offsetof(WindowSpec, name)),
		[STREAM_COLUMN_TIME_ZONE] = CStringGetTextDatum(definition->time_zone_name),
		[STREAM_COLUMN_EXACT] = BoolGetDatum(definition->is_exact),
		[STREAM_COLUMN_MAX_SLICES] = Int32GetDatum(definition->max_slices),
		[STREAM_COLUMN_IGNORES_UPDATES] = BoolGetDatum(definition->ignores_updates),
		[STREAM_COLUMN_SUBTRACTS_DELETES] = BoolGetDatum(definition->subtracts_deletes),
		[STREAM_COLUMN_KIND] = Int32GetDatum(definition->kind),
		[STREAM_COLUMN_DIMENSION_DESCRIPTORS] =
			definition->item_descriptor ? DIMENSION_ARRAY(descriptor) : (Datum) 0};

	values[STREAM_COLUMN_TRIGGER_KEY] = Int64GetDatum(definition->trigger_key);
	nulls[STREAM_COLUMN_TRIGGER_KEY] = definition->trigger_key == 0;
	values[STREAM_COLUMN_RESTORE_ID] = Int64GetDatum(definition->restore_id);
	nulls[STREAM_COLUMN_RESTORE_ID] = definition->restore_id == 0;
	set_measure_columns(definition, values, nulls);
	set_text_column(values, nulls, STREAM_COLUMN_SCHEMA_NAME, get_stream_schema(definition));
	set_text_column(values, nulls, STREAM_COLUMN_ALERTS, definition->alert_rules);
	set_text_column(values, nulls, STREAM_COLUMN_ITEM_DESCRIPTOR, definition->item_descriptor);
	for (int i = 0; i < EXPRESSION_COUNT; i++)
		set_text_column(values, nulls, STREAM_COLUMN_EXPRESSIONS + i, definition->expressions[i]);
	for (int i = 0; i < definition->window_count; i++)
		lengths[i] = Int64GetDatum(definition->windows[i].id);
	values[STREAM_COLUMN_WINDOW_LENGTHS] =
		PointerGetDatum(construct_array_builtin(lengths, definition->window_count, INT8OID));
	for (int i = 0; i < INTERVAL_OPTION_COUNT; i++)
	{
		values[STREAM_COLUMN_INTERVALS + i] = PointerGetDatum(definition->intervals[i]);
		nulls[STREAM_COLUMN_INTERVALS + i] = definition->intervals[i] == nullptr;
	}
	upsert_row(&(StreamStorage){.stream_id = definition->id}, TABLE_STREAM, NO_KEYS, values, nulls);
	make_writes_visible();
}

/* Stores a new stream, in a snapshot of its own, and returns its initial state. */
StreamState
create_stream(const StreamDefinition *definition, bool is_backfilling)
{
	StreamState state = make_stream_state(definition->id);

	state.is_backfilling = is_backfilling;
	push_latest_snapshot();
	save_definition(definition);
	save_stream_state(&state);
	pop_latest_snapshot();
	return state;
}
