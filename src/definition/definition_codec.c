/*
 * definition_codec.c
 *		Encoding, decoding and comparing the definitions that servers exchange.
 *
 * The encoding is also stored, in trigger arguments and in topk_internal.node.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "common/compat.h"
#include "common/string_compare.h"
#include "definition/definition_codec.h"
#include "definition/measures.h"
#include "definition/options.h"

/* One compared part of a definition, as a message shows it. */
typedef struct Property
{
	const char *name;
	const char *value;
} Property;

/* Raises an error unless a condition on input from another server holds. */
void
check_well_formed(bool is_well_formed)
{
	if (!is_well_formed)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("a message between a coordinator and a node is malformed"),
				errhint("Install the same version of topk_window on all servers."));
}

/* Appends "string" with its length.  A null pointer is written as the empty string. */
static void
write_string(StringInfo buffer, const char *string)
{
	write_prefixed_bytes(buffer, string ? get_string_bytes(string) : EMPTY_BYTES);
}

/*
 * Encodes "definition" in the current memory context.  The id, kind, name and source are
 * omitted, because they differ between servers.
 */
Bytes
encode_definition(const StreamDefinition *definition)
{
	StringInfo buffer = makeStringInfo();

	write_unsigned(buffer, pg_char_to_encoding(definition->encoding));
	write_unsigned(buffer, definition->item_type);
	write_string(buffer, definition->time_zone_name);
	for (ExpressionRole role = 0; role < EXPRESSION_COUNT; role++)
		write_string(buffer, definition->expressions[role]);
	write_unsigned(buffer, definition->dimension_count);
	for (int i = 0; i < definition->dimension_count; i++)
	{
		write_string(buffer, definition->dimensions[i].name);
		write_string(buffer, definition->dimensions[i].expression);
	}
	write_unsigned(buffer, definition->window_count);
	for (int i = 0; i < definition->window_count; i++)
		write_string(buffer, definition->windows[i].name);
	write_unsigned(buffer, definition->k);
	write_unsigned(buffer, definition->is_exact);
	for (IntervalOption option = 0; option < INTERVAL_OPTION_COUNT; option++)
	{
		const Interval *value = definition->intervals[option];

		write_unsigned(buffer, value != nullptr);
		if (value == nullptr)
			continue;
		write_signed(buffer, value->time);
		write_signed(buffer, value->day);
		write_signed(buffer, value->month);
	}

	/* Optional: version 1.0.0 neither writes nor reads what follows. */
	if (definition->item_descriptor)
	{
		write_string(buffer, definition->item_descriptor);
		for (int i = 0; i < definition->dimension_count; i++)
			write_string(buffer, definition->dimensions[i].descriptor);
		write_unsigned(buffer, definition->max_slices);
		write_unsigned(buffer, definition->ignores_updates);
		write_unsigned(buffer, definition->subtracts_deletes);
		write_unsigned(buffer, definition->measure_count);
		for (int i = 0; i < definition->measure_count; i++)
		{
			write_string(buffer, get_measure_label(&definition->measures[i]));
			write_string(buffer, definition->measures[i].text);
		}
	}
	return get_buffer_bytes(buffer);
}

/* Reads a string that is valid in the database's encoding.  Returns null for the empty string. */
static char *
read_string(ByteReader *reader, bool is_required)
{
	Bytes bytes = read_prefixed_bytes(reader);

	check_well_formed(bytes.length > 0 || !is_required);
	pg_verifymbstr(bytes.data, (int) bytes.length, false);
	return bytes.length > 0 ? pnstrdup(bytes.data, bytes.length) : nullptr;
}

/* Reads an integer from 0 to "max_value". */
static int
read_bounded_int(ByteReader *reader, int max_value)
{
	uint64 value = read_unsigned(reader);

	check_well_formed(value <= (uint64) max_value);
	return (int) value;
}

/*
 * Decodes a definition into the current memory context.  Only its syntax and its encoding are
 * checked, and time_zone and the window lengths are unset: see apply_decoded_definition().
 */
StreamDefinition *
decode_definition(Bytes encoded)
{
	StreamDefinition *definition = palloc0_object(StreamDefinition);
	ByteReader reader = make_byte_reader(encoded);
	int encoding = read_bounded_int(&reader, PG_ENCODING_BE_LAST);

	if (encoding != GetDatabaseEncoding())
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("encoding is %s on the node, but %s here", pg_encoding_to_char(encoding),
					   GetDatabaseEncodingName()),
				errhint("Items are compared as bytes, so all databases need the same encoding."));
	definition->encoding = pstrdup(GetDatabaseEncodingName());
	definition->item_type = read_bounded_int(&reader, PG_INT32_MAX);
	check_well_formed(definition->item_type == TEXTOID || definition->item_type == INT8OID ||
					  definition->item_type == UUIDOID || definition->item_type == INETOID);
	definition->time_zone_name = read_string(&reader, true);
	for (ExpressionRole role = 0; role < EXPRESSION_COUNT; role++)
		definition->expressions[role] = read_string(&reader, role == EXPRESSION_ITEM);
	definition->dimension_count = read_bounded_int(&reader, MAX_DIMENSIONS);
	for (int i = 0; i < definition->dimension_count; i++)
	{
		definition->dimensions[i].name = read_string(&reader, true);
		definition->dimensions[i].expression = read_string(&reader, true);
	}
	definition->window_count = read_bounded_int(&reader, MAX_WINDOWS);
	for (int i = 0; i < definition->window_count; i++)
		definition->windows[i].name = read_string(&reader, true);
	definition->k = read_bounded_int(&reader, PG_INT32_MAX);
	definition->is_exact = read_bounded_int(&reader, 1);
	for (IntervalOption option = 0; option < INTERVAL_OPTION_COUNT; option++)
		if (read_bounded_int(&reader, 1))
		{
			Interval *value = definition->intervals[option] = palloc_object(Interval);

			value->time = read_signed(&reader);
			value->day = (int32) read_signed(&reader);
			value->month = (int32) read_signed(&reader);
		}
	definition->max_slices = DEFAULT_MAX_SLICES;
	if (has_remaining_bytes(&reader))
	{
		definition->item_descriptor = read_string(&reader, true);
		for (int i = 0; i < definition->dimension_count; i++)
			definition->dimensions[i].descriptor = read_string(&reader, true);
		definition->max_slices = read_bounded_int(&reader, PG_INT32_MAX);
		definition->ignores_updates = read_bounded_int(&reader, 1);
		definition->subtracts_deletes = read_bounded_int(&reader, 1);
		definition->measure_count = read_bounded_int(&reader, MAX_MEASURES);
		for (int i = 0; i < definition->measure_count; i++)
		{
			check_well_formed(
				parse_measure_label(read_string(&reader, true), &definition->measures[i]));
			definition->measures[i].text = read_string(&reader, true);
		}
	}
	return definition;
}

/* Sorts "members" and formats them as {a, b}, so that their order does not affect a comparison. */
static char *
format_string_set(List *members)
{
	StringInfo text = makeStringInfo();

	list_sort(members, compare_strings);
	foreach_ptr(char, member, members)
		appendStringInfo(text, "%s%s", text->len > 0 ? ", " : "", member);
	return psprintf("{%s}", text->data);
}

static List *
append_property(List *properties, const char *name, const char *value)
{
	Property *property = palloc_object(Property);

	*property = (Property){name, value ? value : "NULL"};
	return lappend(properties, property);
}

/* Returns the Properties that "level" compares, in an order that depends only on "level". */
static List *
list_properties(const StreamDefinition *definition, MatchLevel level)
{
	List *properties = append_property(NIL, "time_zone", definition->time_zone_name);
	List *dimensions = NIL;
	List *measures = NIL;
	List *windows = NIL;

	properties =
		append_property(properties, "the type of item", format_type_be(definition->item_type));
	if (level == MATCH_BUCKETS)
		return properties;

	for (ExpressionRole role = 0; role < EXPRESSION_COUNT; role++)
		properties =
			append_property(properties, get_expression_name(role), definition->expressions[role]);
	for (int i = 0; i < definition->dimension_count; i++)
	{
		const char *name = quote_identifier(definition->dimensions[i].name);
		char *text = definition->dimensions[i].expression;

		dimensions =
			lappend(dimensions, strcmp(name, text) == 0 ? text : psprintf("%s AS %s", text, name));
	}
	properties = append_property(properties, "dimensions", format_string_set(dimensions));
	for (int i = 0; i < definition->measure_count; i++)
		measures =
			lappend(measures, psprintf("%s of scale %d", format_measure(&definition->measures[i]),
									   definition->measures[i].scale));
	properties = append_property(properties, "measures", format_string_set(measures));
	if (level == MATCH_EXPRESSIONS)
		return properties;

	for (int i = 0; i < definition->window_count; i++)
		windows = lappend(windows, format_window_id(parse_window(definition->windows[i].name).id));
	properties = append_property(properties, "k", psprintf("%d", definition->k));
	return append_property(properties, "windows", format_string_set(windows));
}

/*
 * Describes the first difference at "level" between two definitions, which the text calls
 * "left_name" and "right_name".  Returns null if they match.  Allocates in the current context.
 */
char *
find_definition_difference(const StreamDefinition *left, const char *left_name,
						   const StreamDefinition *right, const char *right_name, MatchLevel level)
{
	List *right_properties = list_properties(right, level);

	foreach_ptr(Property, property, list_properties(left, level))
	{
		const Property *other = list_nth(right_properties, foreach_current_index(property));

		if (strcmp(property->value, other->value) != 0)
			return psprintf("%s is %s on %s, but %s on %s", property->name, property->value,
							left_name, other->value, right_name);
	}
	return nullptr;
}

/* Gives "definition" the expressions, dimensions and value types of "model", sharing its strings.
 */
void
copy_expression_texts(StreamDefinition *definition, const StreamDefinition *model)
{
	for (int i = 0; i < EXPRESSION_COUNT; i++)
		definition->expressions[i] = model->expressions[i];
	memcpy(definition->dimensions, model->dimensions, sizeof(definition->dimensions));
	definition->dimension_count = model->dimension_count;
	memcpy(definition->measures, model->measures, sizeof(definition->measures));
	definition->measure_count = model->measure_count;
	definition->item_descriptor = model->item_descriptor;
	definition->has_current_types = false;
}

/*
 * Sets all that "decoded" holds except is_exact, with the validation that a user's arguments get.
 * "definition" then shares memory with "decoded".
 */
void
apply_decoded_definition(StreamDefinition *definition, const StreamDefinition *decoded)
{
	List *window_names = NIL;

	for (int i = 0; i < decoded->window_count; i++)
		window_names = lappend(window_names, decoded->windows[i].name);
	set_stream_windows(definition, window_names);
	set_stream_k(definition, decoded->k);
	set_stream_time_zone(definition, decoded->time_zone_name);
	for (IntervalOption option = 0; option < INTERVAL_OPTION_COUNT; option++)
		set_interval_option(definition, option, decoded->intervals[option]);
	copy_expression_texts(definition, decoded);
	definition->encoding = decoded->encoding;
	definition->item_type = decoded->item_type;
	definition->max_slices = decoded->max_slices;
	definition->ignores_updates = decoded->ignores_updates;
	definition->subtracts_deletes = decoded->subtracts_deletes;
}
