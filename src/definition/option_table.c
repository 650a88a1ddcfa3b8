/*
 * option_table.c
 *		The options of a stream, by the names of their SQL arguments.
 *
 * topk_create(), topk_alter() and topk_get_definition() know options only through this table.
 * To add one, give it an entry here, and an argument of the same name in the SQL declarations.
 * Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "common/arguments.h"
#include "common/canonical_value.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/option_table.h"
#include "definition/options.h"

static char *
convert_to_string(NullableDatum value)
{
	return value.isnull ? nullptr : TextDatumGetCString(value.value);
}

static NullableDatum
convert_from_string(const char *string)
{
	return (NullableDatum){string ? CStringGetTextDatum(string) : (Datum) 0, string == nullptr};
}

static NullableDatum
convert_from_strings(const List *strings)
{
	Datum *elements = palloc_array(Datum, list_length(strings));

	for (int i = 0; i < list_length(strings); i++)
		elements[i] = CStringGetTextDatum(list_nth(strings, i));
	return (NullableDatum){
		.value = PointerGetDatum(construct_array_builtin(elements, list_length(strings), TEXTOID))};
}

static void
set_expression(DefinitionDraft *draft, const StreamOption *option, NullableDatum value)
{
	Node *expression = parse_stream_expression(draft->definition->source_id, option->index,
											   convert_to_string(value));

	draft->expressions.by_role[option->index] = expression;
	if (option->index == EXPRESSION_ITEM)
		draft->definition->item_type = get_summary_item_type(exprType(expression));
}

static NullableDatum
get_expression(const StreamDefinition *definition, const StreamOption *option)
{
	return convert_from_string(definition->expressions[option->index]);
}

static void
set_dimensions(DefinitionDraft *draft, const StreamOption *option, NullableDatum value)
{
	set_stream_dimensions(draft->definition, &draft->expressions,
						  convert_to_text_list(value, option->name));
}

static NullableDatum
get_dimensions(const StreamDefinition *definition, const StreamOption *option)
{
	List *texts = NIL;

	for (int i = 0; i < definition->dimension_count; i++)
	{
		const char *name = quote_identifier(definition->dimensions[i].name);
		char *text = definition->dimensions[i].expression;

		/* A column, or a list of them, names itself. */
		if (strncmp(text, "ROW(", 4) == 0 && strcmp(text + 3, definition->dimensions[i].name) == 0)
			texts = lappend(texts, definition->dimensions[i].name);
		else
			texts =
				lappend(texts, strcmp(name, text) == 0 ? text : psprintf("%s AS %s", text, name));
	}
	return convert_from_strings(texts);
}

static void
set_measures(DefinitionDraft *draft, const StreamOption *option, NullableDatum value)
{
	set_stream_measures(draft->definition, &draft->expressions,
						convert_to_text_list(value, option->name));
}

static NullableDatum
get_measures(const StreamDefinition *definition, const StreamOption *option)
{
	List *texts = NIL;

	for (int i = 0; i < definition->measure_count; i++)
		texts = lappend(texts, format_measure(&definition->measures[i]));
	return convert_from_strings(texts);
}

static void
set_k(DefinitionDraft *draft, const StreamOption *option, NullableDatum value)
{
	set_stream_k(draft->definition, DatumGetInt32(value.value));
}

static NullableDatum
get_k(const StreamDefinition *definition, const StreamOption *option)
{
	return (NullableDatum){.value = Int32GetDatum(definition->k)};
}

static void
set_max_slices(DefinitionDraft *draft, const StreamOption *option, NullableDatum value)
{
	draft->definition->max_slices = DatumGetInt32(value.value);
	if (draft->definition->max_slices < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_slices must be at least 1, not %d", draft->definition->max_slices),
				errhint("To have no slices, pass dimensions => '{}'."));
}

static NullableDatum
get_max_slices(const StreamDefinition *definition, const StreamOption *option)
{
	return (NullableDatum){.value = Int32GetDatum(definition->max_slices)};
}

static void
set_windows(DefinitionDraft *draft, const StreamOption *option, NullableDatum value)
{
	set_stream_windows(draft->definition, convert_to_text_list(value, option->name));
}

static NullableDatum
get_windows(const StreamDefinition *definition, const StreamOption *option)
{
	List *names = NIL;

	for (int i = 0; i < definition->window_count; i++)
		names = lappend(names, definition->windows[i].name);
	return convert_from_strings(names);
}

static void
set_time_zone(DefinitionDraft *draft, const StreamOption *option, NullableDatum value)
{
	Node *event_time = draft->expressions.by_role[EXPRESSION_TIME];

	if (value.isnull && event_time && getBaseType(exprType(event_time)) != TIMESTAMPTZOID)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time_zone is required, because event_time has no zone"),
				errhint("Say which zone its values are in, as in time_zone => 'UTC'."));
	set_stream_time_zone(draft->definition, value.isnull ? "UTC" : convert_to_string(value));
}

static NullableDatum
get_time_zone(const StreamDefinition *definition, const StreamOption *option)
{
	return convert_from_string(definition->time_zone_name);
}

static void
set_exact(DefinitionDraft *draft, const StreamOption *option, NullableDatum value)
{
	draft->definition->is_exact = DatumGetBool(value.value);
}

/* A distributed stream keeps its exact counts in its node-local streams. */
static NullableDatum
get_exact(const StreamDefinition *definition, const StreamOption *option)
{
	if (get_capture_stream_id(definition) != definition->id)
		definition = load_latest_definition(get_capture_stream_id(definition));
	return (NullableDatum){.value = BoolGetDatum(definition && definition->is_exact)};
}

static void
set_interval(DefinitionDraft *draft, const StreamOption *option, NullableDatum value)
{
	set_interval_option(draft->definition, option->index,
						value.isnull ? nullptr : DatumGetIntervalP(value.value));
}

static NullableDatum
get_interval(const StreamDefinition *definition, const StreamOption *option)
{
	const Interval *value = definition->intervals[option->index];

	return (NullableDatum){PointerGetDatum(value), value == nullptr};
}

/* Returns whether "value" is the second of an option's two choices. */
static bool
parse_choice(const StreamOption *option, NullableDatum value, const char *second_choice)
{
	const char *text = convert_to_string(value);

	if (strcmp(text, option->default_text) != 0 && strcmp(text, second_choice) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not a valid value of %s", text, option->name),
				errhint("Use '%s' or '%s'.", option->default_text, second_choice));
	return strcmp(text, second_choice) == 0;
}

static void
set_on_update(DefinitionDraft *draft, const StreamOption *option, NullableDatum value)
{
	draft->definition->ignores_updates = parse_choice(option, value, "ignore");
}

static NullableDatum
get_on_update(const StreamDefinition *definition, const StreamOption *option)
{
	return convert_from_string(definition->ignores_updates ? "ignore" : option->default_text);
}

static void
set_on_delete(DefinitionDraft *draft, const StreamOption *option, NullableDatum value)
{
	draft->definition->subtracts_deletes = parse_choice(option, value, "subtract");
}

static NullableDatum
get_on_delete(const StreamDefinition *definition, const StreamOption *option)
{
	return convert_from_string(definition->subtracts_deletes ? "subtract" : option->default_text);
}

#define EXPRESSION_OPTION(name, role, flags)                                                       \
	{name, TEXTOID, nullptr, (flags) | OPTION_IN_WHEN_CLAUSE, set_expression, get_expression, role}
#define INTERVAL_OPTION(name, index, default_text, flags)                                          \
	{name, INTERVALOID, default_text, flags, set_interval, get_interval, index}

/* In the order of the arguments of topk_create(). */
static const StreamOption stream_options[] = {
	EXPRESSION_OPTION("item", EXPRESSION_ITEM,
					  OPTION_FIXED | OPTION_HAS_NO_DEFAULT | OPTION_NOT_NULL),
	EXPRESSION_OPTION("event_time", EXPRESSION_TIME, OPTION_FIXED | OPTION_HAS_NO_DEFAULT),
	EXPRESSION_OPTION("weight", EXPRESSION_WEIGHT, OPTION_FIXED),
	EXPRESSION_OPTION("filter", EXPRESSION_FILTER,
					  OPTION_RESETTABLE | OPTION_IN_TRIGGER | OPTION_REDEFINES),
	{"dimensions", TEXTARRAYOID, "{}", OPTION_IN_WHEN_CLAUSE | OPTION_IN_TRIGGER | OPTION_REDEFINES,
	 set_dimensions, get_dimensions, 0},
	{"k", INT4OID, "100", OPTION_NOT_NULL | OPTION_IN_RANKINGS, set_k, get_k, 0},
	{"windows", TEXTARRAYOID, "{5m,1h,1d,all}", OPTION_IN_RANKINGS, set_windows, get_windows, 0},
	{"time_zone", TEXTOID, nullptr, OPTION_FIXED, set_time_zone, get_time_zone, 0},
	INTERVAL_OPTION("refresh_every", OPTION_REFRESH_EVERY, "00:00:01", OPTION_RESETTABLE),
	INTERVAL_OPTION("close_after", OPTION_CLOSE_AFTER, "00:10:00", 0),
	INTERVAL_OPTION("keep_minutes", OPTION_KEEP_MINUTES, "2 days", OPTION_RESETTABLE),
	INTERVAL_OPTION("keep_hours", OPTION_KEEP_HOURS, "90 days", OPTION_RESETTABLE),
	INTERVAL_OPTION("keep_days", OPTION_KEEP_DAYS, nullptr, OPTION_RESETTABLE),
	EXPRESSION_OPTION("event_id", EXPRESSION_ID, OPTION_FIXED),
	INTERVAL_OPTION("dedupe_for", OPTION_DEDUPE_FOR, "01:00:00", 0),
	{"exact", BOOLOID, "f", OPTION_FIXED | OPTION_NOT_NULL, set_exact, get_exact, 0},
	INTERVAL_OPTION("reconcile_after", OPTION_RECONCILE_AFTER, "02:00:00", OPTION_RESETTABLE),
	{"measures", TEXTARRAYOID, "{}", OPTION_IN_WHEN_CLAUSE | OPTION_IN_TRIGGER | OPTION_REDEFINES,
	 set_measures, get_measures, 0},
	{"on_update", TEXTOID, "apply", OPTION_NOT_NULL | OPTION_IN_TRIGGER, set_on_update,
	 get_on_update, 0},
	{"on_delete", TEXTOID, "keep", OPTION_NOT_NULL | OPTION_IN_TRIGGER, set_on_delete,
	 get_on_delete, 0},
	{"max_slices", INT4OID, "1000000", OPTION_NOT_NULL, set_max_slices, get_max_slices, 0},
};

/* Returns all StreamOptions, in the order in which they must be set. */
List *
list_stream_options(void)
{
	List *options = NIL;

	for (size_t i = 0; i < lengthof(stream_options); i++)
		options = lappend(options, (void *) &stream_options[i]);
	return options;
}

/* Returns a new OptionValue, which shares the memory of "value". */
OptionValue *
make_option_value(const StreamOption *option, NullableDatum value)
{
	OptionValue *result = palloc_object(OptionValue);

	*result = (OptionValue){option, value};
	return result;
}

/* Converts a default or a result of format_option() to a value, whatever the session's settings. */
NullableDatum
parse_option_value(const StreamOption *option, const char *text)
{
	if (text == nullptr)
		return (NullableDatum){.isnull = true};

	SavedSecurityContext saved = enter_restricted_context(InvalidOid);
	Oid input_function;
	Oid io_parameter;

	getTypeInputInfo(option->type, &input_function, &io_parameter);

	Datum value = OidInputFunctionCall(input_function, pstrdup(text), io_parameter, -1);

	leave_restricted_context(saved);
	return (NullableDatum){.value = value};
}

/* Returns the option's value as text, whatever the session's settings; or null if it is NULL. */
char *
format_option(const StreamDefinition *definition, const StreamOption *option)
{
	NullableDatum value = option->get(definition, option);

	if (value.isnull)
		return nullptr;

	SavedSecurityContext saved = enter_restricted_context(InvalidOid);
	Oid output_function;
	bool is_varlena;

	getTypeOutputInfo(option->type, &output_function, &is_varlena);

	char *text = OidOutputFunctionCall(output_function, value.value);

	leave_restricted_context(saved);
	return text;
}

/* Returns whether format_option() gives "text", which may be null. */
bool
has_option_text(const StreamDefinition *definition, const StreamOption *option, const char *text)
{
	const char *current = format_option(definition, option);

	return current && text ? strcmp(current, text) == 0 : current == text;
}

/*
 * Validates and sets the OptionValues "values", which are in the table's order.  If one is an
 * expression, the source must be locked, and the caller then calls set_expression_texts().
 */
void
apply_option_values(DefinitionDraft *draft, const List *values)
{
	foreach_ptr(OptionValue, given, values)
	{
		if (given->value.isnull && (given->option->flags & OPTION_NOT_NULL))
			report_null_argument(given->option->name);
		given->option->set(draft, given->option, given->value);
	}
}

/* Returns the OptionValues of "after" that differ from those of "before". */
List *
list_changed_options(const StreamDefinition *before, const StreamDefinition *after)
{
	List *changes = NIL;

	foreach_ptr(StreamOption, option, list_stream_options())
		if (!has_option_text(before, option, format_option(after, option)))
			changes = lappend(changes, make_option_value(option, option->get(after, option)));
	return changes;
}

/* Returns the union of the OptionFlags of the OptionValues "values". */
int
get_option_flags(const List *values)
{
	int flags = 0;

	foreach_ptr(OptionValue, given, values)
		flags |= given->option->flags;
	return flags;
}
