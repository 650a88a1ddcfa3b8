/*
 * alert_rules.c
 *		The rules of a stream's alerts, which are part of its definition.
 *
 * They are stored as the literal of a two-dimensional text array, with a row for each rule.
 * Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "common/compat.h"
#include "definition/alert_rules.h"
#include "definition/dimensions.h"
#include "definition/measures.h"

/* Returns the AlertRules of the stream, in the order of their creation. */
List *
list_alert_rules(const StreamDefinition *definition)
{
	List *rules = NIL;
	Datum *elements;
	bool *nulls;
	int count;

	if (definition->alert_rules == nullptr)
		return NIL;

	ArrayType *array =
		DatumGetArrayTypeP(OidInputFunctionCall(F_ARRAY_IN, definition->alert_rules, TEXTOID, -1));

	if (ARR_NDIM(array) != 2 || ARR_DIMS(array)[1] != ALERT_FIELD_COUNT)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the alerts of stream \"%s\" are malformed", definition->name));
	deconstruct_array_builtin(array, TEXTOID, &elements, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		AlertField field = i % ALERT_FIELD_COUNT;
		bool is_optional =
			field == ALERT_THRESHOLD || field == ALERT_MAX_RANK || field == ALERT_DIMENSION;

		if (field == 0)
			rules = lappend(rules, palloc_object(AlertRule));
		((AlertRule *) llast(rules))->fields[field] = !nulls[i] ? TextDatumGetCString(elements[i]) :
													  is_optional ? nullptr :
																	"";
	}
	return rules;
}

/* Returns the rule "name" in a result of list_alert_rules(), or null. */
AlertRule *
find_alert_rule(const List *rules, const char *name)
{
	foreach_ptr(AlertRule, rule, rules)
		if (strcmp(rule->fields[ALERT_NAME], name) == 0)
			return rule;
	return nullptr;
}

/* Replaces the rules of "definition" by the AlertRules "rules". */
void
set_alert_rules(StreamDefinition *definition, const List *rules)
{
	int lengths[] = {list_length(rules), ALERT_FIELD_COUNT};
	Datum elements[MAX_ALERTS * ALERT_FIELD_COUNT];
	bool nulls[MAX_ALERTS * ALERT_FIELD_COUNT];
	int count = 0;

	if (list_length(rules) > MAX_ALERTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a stream can have at most %d alerts", MAX_ALERTS),
				errhint("One alert with a dimension watches every value of it."));
	foreach_ptr(AlertRule, rule, rules)
		for (int i = 0; i < ALERT_FIELD_COUNT; i++, count++)
		{
			nulls[count] = rule->fields[i] == nullptr;
			elements[count] = nulls[count] ? (Datum) 0 : CStringGetTextDatum(rule->fields[i]);
		}
	definition->alert_rules =
		rules == NIL ?
			nullptr :
			OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(construct_md_array(
												   elements, nulls, 2, lengths, (int[]){1, 1},
												   TEXTOID, -1, false, TYPALIGN_INT)));
}

/* Returns the index of the declared window that "rule" watches, or raises an error. */
int
get_alert_window(const StreamDefinition *definition, const AlertRule *rule)
{
	int64 id = parse_window(rule->fields[ALERT_WINDOW]).id;

	for (int i = 0; i < definition->window_count; i++)
		if (definition->windows[i].id == id)
			return i;
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("alert \"%s\" needs window \"%s\" of stream \"%s\"", rule->fields[ALERT_NAME],
				   rule->fields[ALERT_WINDOW], definition->name),
			errhint("An alert watches one of the stream's windows, which topk_alter() sets."));
}

/* Raises an error if the stream lacks a window, dimension or measure that an alert watches. */
void
check_alert_rules(const StreamDefinition *definition)
{
	foreach_ptr(AlertRule, rule, list_alert_rules(definition))
	{
		const char *dimension = rule->fields[ALERT_DIMENSION];

		get_alert_window(definition, rule);
		if (dimension && !find_dimension(definition, dimension))
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("alert \"%s\" needs dimension \"%s\" of stream \"%s\"",
					   rule->fields[ALERT_NAME], dimension, definition->name),
				errhint(
					"An alert watches one of the stream's dimensions, which topk_alter() sets."));
		if (strcmp(rule->fields[ALERT_MEASURE], DEFAULT_MEASURE_NAME) != 0 &&
			!find_measure(definition, rule->fields[ALERT_MEASURE]))
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("alert \"%s\" needs measure \"%s\" of stream \"%s\"",
					   rule->fields[ALERT_NAME], rule->fields[ALERT_MEASURE], definition->name),
				errhint(
					"An alert watches \"count\" or one of the stream's measures, which topk_alter() sets."));
	}
}
