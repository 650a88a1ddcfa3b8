/*
 * slice_filters.c
 *		Resolving the argument "filters" to the slices that it selects.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "common/compat.h"
#include "definition/dimensions.h"
#include "definition/slice_filters.h"
#include "definition/value_types.h"
#include "storage/key_projection.h"
#include "storage/slice.h"

constexpr int MAX_FILTER_SLICES = 10000;

/* The keys of "filters", and for each the list of its values, as JsonbValues. */
typedef struct Filters
{
	List *names;
	List *value_lists;
} Filters;

static List *
list_alternatives(JsonbValue *value)
{
	List *alternatives = NIL;

	if (value->type != jbvBinary || !JsonContainerIsArray(value->val.binary.data))
		return list_make1(value);
	for (uint32 i = 0; i < JsonContainerSize(value->val.binary.data); i++)
		alternatives =
			lappend(alternatives, getIthJsonbValueFromContainer(value->val.binary.data, i));
	return alternatives;
}

static Filters
parse_filters(Jsonb *document)
{
	JsonbIterator *iterator = JsonbIteratorInit(&document->root);
	Filters filters = {};
	JsonbIteratorToken token;
	JsonbValue part;

	if (!JB_ROOT_IS_OBJECT(document))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("filters must be a JSON object"),
				errhint("Write it as '{\"site_id\": 1, \"country\": [\"US\", \"DE\"]}'."));
	while ((token = JsonbIteratorNext(&iterator, &part, true)) != WJB_DONE)
		if (token == WJB_KEY)
			filters.names =
				lappend(filters.names, pnstrdup(part.val.string.val, part.val.string.len));
		else if (token == WJB_VALUE)
			filters.value_lists =
				lappend(filters.value_lists,
						list_alternatives(memcpy(palloc_object(JsonbValue), &part, sizeof(part))));
	return filters;
}

/* Returns the text that topk_create() takes for "dimension". */
static const char *
format_dimension(const Dimension *dimension)
{
	const char *expression = dimension->expression;

	if (strcmp(quote_identifier(dimension->name), expression) == 0 ||
		(is_multi_column_dimension(dimension) &&
		 strcmp(expression + strlen("ROW"), dimension->name) == 0))
		return dimension->name;
	return psprintf("%s AS %s", expression, quote_identifier(dimension->name));
}

[[noreturn]] static void
report_missing_dimension(const StreamDefinition *definition, const List *names)
{
	StringInfoData added;
	StringInfoData dimensions;
	bool needs_name = false;

	initStringInfo(&added);
	foreach_ptr(char, name, names)
	{
		const Dimension *single = find_dimension(definition, name);

		needs_name |= single && strcmp(single->expression, quote_identifier(name)) != 0;
		appendStringInfo(&added, "%s%s", added.len > 0 ? ", " : "",
						 single ? single->expression : quote_identifier(name));
	}

	const char *text = list_length(names) == 1 ? added.data : psprintf("(%s)", added.data);

	if (needs_name)
		text = psprintf("%s AS dimension_%d", text, definition->dimension_count + 1);
	initStringInfo(&dimensions);
	for (int i = 0; i < definition->dimension_count; i++)
		appendStringInfo(&dimensions, "%s, ",
						 quote_literal_cstr(format_dimension(&definition->dimensions[i])));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("the keys of filters match no dimension of stream \"%s\"", definition->name),
			errhint("Add one with SELECT topk_alter(%s, dimensions => ARRAY[%s%s]).",
					quote_literal_cstr(definition->name), dimensions.data,
					quote_literal_cstr(text)));
}

/* Returns the dimension that has exactly the keys of "filters", and sorts the lists into its order.
 */
static const Dimension *
match_dimension(const StreamDefinition *definition, Filters *filters)
{
	int name_count = list_length(filters->names);

	if (name_count == 1 && find_dimension(definition, linitial(filters->names)))
		return find_dimension(definition, linitial(filters->names));
	for (int i = 0; i < definition->dimension_count; i++)
	{
		List *field_names = list_field_names(definition, &definition->dimensions[i]);
		List *sorted = NIL;

		if (list_length(field_names) != name_count)
			continue;
		for (int field = 0; field < name_count; field++)
		{
			const char *name = list_nth(field_names, field);
			int index = find_field_name(filters->names, name);

			if (index >= 0 && find_field_name(field_names, name) == field)
				sorted = lappend(sorted, list_nth(filters->value_lists, index));
		}
		if (list_length(sorted) == name_count)
		{
			filters->value_lists = sorted;
			return &definition->dimensions[i];
		}
	}
	report_missing_dimension(definition, filters->names);
}

static char *
format_json(JsonbValue *value)
{
	Jsonb *document = JsonbValueToJsonb(value);

	return JsonbToCString(nullptr, &document->root, (int) VARSIZE(document));
}

/* Returns a spelling of the dimension value that is combination "number" of the alternatives. */
static Bytes
format_combination(const List *value_lists, int number)
{
	StringInfoData array;

	if (list_length(value_lists) == 1)
	{
		JsonbValue *value = list_nth(linitial(value_lists), number);

		if (value->type == jbvNull)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("filters cannot select NULL in a dimension of one column"),
					errdetail("A row whose value is NULL counts overall only."),
					errhint("Define the dimension with coalesce()."));
		return value->type == jbvString ? (Bytes){value->val.string.val, value->val.string.len} :
										  get_string_bytes(format_json(value));
	}

	initStringInfo(&array);
	foreach_ptr(List, values, value_lists)
	{
		appendStringInfo(&array, "%s%s", array.len == 0 ? "[" : ", ",
						 format_json(list_nth(values, number % list_length(values))));
		number /= list_length(values);
	}
	appendStringInfoChar(&array, ']');
	return get_buffer_bytes(&array);
}

static int
compare_key_cells(const ListCell *a, const ListCell *b)
{
	return compare_bytes(*(Bytes *) lfirst(a), *(Bytes *) lfirst(b));
}

static void
add_filters_context(void *argument)
{
	errcontext("argument \"filters\"");
}

/*
 * Returns the distinct canonical keys of the slices whose union "filters" selects, as a list
 * of Bytes in the current memory context.  An empty object selects the overall slice, and an
 * empty list of values nothing.  It checks no privilege, and needs a transaction.
 */
List *
resolve_filter_slice_keys(const StreamDefinition *definition, Jsonb *document)
{
	Filters filters = parse_filters(document);
	int64 slice_count = 1;

	if (filters.names == NIL)
		return append_key(NIL, EMPTY_BYTES);

	const Dimension *dimension = match_dimension(definition, &filters);

	for (int i = 0; i < list_length(filters.value_lists); i++)
		slice_count =
			Min(slice_count * list_length(list_nth(filters.value_lists, i)), MAX_FILTER_SLICES + 1);
	if (slice_count > MAX_FILTER_SLICES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("filters selects more than %d combinations of values", MAX_FILTER_SLICES),
				errhint("Define a coarser dimension, such as a region in place of its cities."));

	TypeTree *parser = create_dimension_parser(definition, dimension->name);
	ErrorContextCallback callback = {error_context_stack, add_filters_context, nullptr};
	List *keys = NIL;
	List *distinct_keys = NIL;

	error_context_stack = &callback;
	for (int i = 0; i < slice_count; i++)
		keys = append_key(
			keys,
			make_slice_key(dimension->name,
						   canonicalize_input(parser, format_combination(filters.value_lists, i))));
	error_context_stack = callback.previous;

	list_sort(keys, compare_key_cells);
	foreach_ptr(Bytes, key, keys)
		if (distinct_keys == NIL || !are_bytes_equal(*key, *(Bytes *) llast(distinct_keys)))
			distinct_keys = lappend(distinct_keys, key);
	return distinct_keys;
}
