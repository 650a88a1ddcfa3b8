/*
 * expressions.c
 *		A stream's expression trees: reading them from its trigger, and deparsing them.
 *
 * While its trigger exists, the WHEN clause holds a stream's authoritative expressions:
 * the server follows renames in it, protects the objects that it uses, and dumps it.
 * The caller has locked the source.  Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "utils/fmgroids.h"
#include "catalog/pg_type.h"
#include "access/table.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_trigger.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "common/compat.h"
#include "common/security_context.h"
#include "common/type_descriptor.h"
#include "definition/expressions.h"
#include "definition/trigger_lookup.h"

/* The arguments of topk_internal.capture(). */
enum
{
	CAPTURE_ARGUMENT_TIME = 2,
	CAPTURE_ARGUMENT_ITEM,
	CAPTURE_ARGUMENT_LABELLED /* from here on, pairs of a label and a value */
};

static bool
contains_collate_clause(Node *node, void *context)
{
	return node && (IsA(node, CollateExpr) ||
					expression_tree_walker(node, contains_collate_clause, context));
}

/*
 * Deparses an item, id or dimension as a function argument.  The arguments of one call
 * must agree on any explicit collation, and capture uses none, so each is overridden
 * with the default.  The clause is doubled to distinguish it from a user's.
 */
static char *
deparse_argument(Oid source_id, Node *expression, const char *alias)
{
	char *sql = deparse_stream_expression(source_id, expression, alias);

	if (!type_is_collatable(exprType(expression)) || !contains_collate_clause(expression, nullptr))
		return sql;
	return psprintf("((%s) COLLATE pg_catalog.\"default\") COLLATE pg_catalog.\"default\"", sql);
}

/* Removes the clauses that deparse_argument() has added, if any. */
static Node *
strip_collation_override(Node *argument)
{
	Node *expression = argument;

	for (int i = 0; i < 2; i++)
	{
		if (!IsA(expression, CollateExpr) ||
			((CollateExpr *) expression)->collOid != DEFAULT_COLLATION_OID)
			return argument;
		expression = (Node *) ((CollateExpr *) expression)->arg;
	}
	return expression;
}

/*
 * Deparses a measure's value, which is NULL where its filter fails.  A user's CASE is wrapped even
 * without a filter, so that read_measure_argument() does not take it for one.
 */
static char *
deparse_measure_argument(Oid source_id, const MeasureExpression *measure, const char *alias)
{
	char *value = deparse_argument(source_id, measure->value, alias);

	if (measure->filter == nullptr && !IsA(measure->value, CaseExpr))
		return value;
	return psprintf("CASE WHEN %s THEN %s END",
					measure->filter ? deparse_stream_expression(source_id, measure->filter, alias) :
									  "true",
					value);
}

/* The inverse of deparse_measure_argument(). */
static MeasureExpression
read_measure_argument(Node *argument)
{
	if (!IsA(argument, CaseExpr))
		return (MeasureExpression){strip_collation_override(argument), nullptr};

	CaseWhen *branch = linitial(((CaseExpr *) argument)->args);

	return (MeasureExpression){
		strip_collation_override(strip_implicit_coercions((Node *) branch->result)),
		strip_true_filter((Node *) branch->expr)};
}

/* Returns the aggregate call of a measure.  Needs a restricted context. */
static char *
deparse_measure(Oid source_id, MeasureKind kind, const MeasureExpression *measure)
{
	char *value = deparse_stream_expression(source_id, measure->value, nullptr);
	char *call = kind == MEASURE_COUNT ?
					 pstrdup("count(*)") :
					 psprintf("%s%s)", kind == MEASURE_SUM ? "sum(" : "count(DISTINCT ", value);

	return measure->filter ?
			   psprintf("%s FILTER (WHERE %s)", call,
						deparse_stream_expression(source_id, measure->filter, nullptr)) :
			   call;
}

/* Returns the call of unnest() that the parser makes of "array", or null if that is no array. */
static Node *
make_unnest_call(Node *array)
{
	Oid element_type = get_base_element_type(exprType(array));
	FuncExpr *call = makeFuncExpr(F_UNNEST_ANYARRAY, element_type, list_make1(array),
								  exprCollation(array), exprCollation(array), COERCE_EXPLICIT_CALL);

	call->funcretset = true;
	return OidIsValid(element_type) ? (Node *) call : nullptr;
}

/* Stores the value that follows "label" in a call of capture().  Returns false for a bad label. */
static bool
read_labelled_value(const Node *label, Node *value, StreamDefinition *definition,
					StreamExpressions *expressions)
{
	const Const *constant = (const Const *) label;

	if (!IsA(label, Const) || constant->consttype != TEXTOID || constant->constisnull)
		return false;

	char *name = TextDatumGetCString(constant->constvalue);

	if (strcmp(name, LABEL_WEIGHT) == 0)
		expressions->by_role[EXPRESSION_WEIGHT] = value;
	else if (strcmp(name, LABEL_UNNEST) == 0)
		expressions->by_role[EXPRESSION_ITEM] =
			make_unnest_call(expressions->by_role[EXPRESSION_ITEM]);
	else if (strcmp(name, LABEL_ID) == 0)
		expressions->by_role[EXPRESSION_ID] = strip_collation_override(value);
	else if (strncmp(name, LABEL_DIMENSION, strlen(LABEL_DIMENSION)) == 0 &&
			 definition->dimension_count < MAX_DIMENSIONS)
	{
		expressions->dimensions[definition->dimension_count] = strip_collation_override(value);
		definition->dimensions[definition->dimension_count++].name = name + strlen(LABEL_DIMENSION);
	}
	else if (definition->measure_count < MAX_MEASURES &&
			 parse_measure_label(name, &definition->measures[definition->measure_count]))
		expressions->measures[definition->measure_count++] = read_measure_argument(value);
	else
		return false;
	return expressions->by_role[EXPRESSION_ITEM] != nullptr;
}

/*
 * Fills "expressions", and the dimension names and measure labels of "definition", from the WHEN
 * clause of one of our INSERT triggers.  Returns false if the clause is not one that
 * create_capture_triggers() writes.
 */
bool
read_when_clause(const Trigger *trigger, StreamDefinition *definition,
				 StreamExpressions *expressions)
{
	Node *clause = stringToNode(trigger->tgqual);

	*expressions = (StreamExpressions){};
	ChangeVarNodes(clause, PRS2_NEW_VARNO, 1, 0);
	if (IsA(clause, CaseExpr))
	{
		CaseWhen *branch = linitial(((CaseExpr *) clause)->args);

		expressions->by_role[EXPRESSION_FILTER] = (Node *) branch->expr;
		clause = (Node *) branch->result;
	}

	List *arguments = IsA(clause, FuncExpr) ? ((FuncExpr *) clause)->args : NIL;
	int labelled_count = list_length(arguments) - CAPTURE_ARGUMENT_LABELLED;

	if (labelled_count < 0 || labelled_count % 2 != 0)
		return false;

	Node *time = list_nth(arguments, CAPTURE_ARGUMENT_TIME);

	if (!IsA(time, FuncExpr) || ((FuncExpr *) time)->funcid != F_CLOCK_TIMESTAMP)
		expressions->by_role[EXPRESSION_TIME] = time;
	expressions->by_role[EXPRESSION_ITEM] =
		strip_collation_override(list_nth(arguments, CAPTURE_ARGUMENT_ITEM));
	definition->dimension_count = definition->measure_count = 0;
	for (int i = CAPTURE_ARGUMENT_LABELLED; i < list_length(arguments); i += 2)
		if (!read_labelled_value(list_nth(arguments, i), list_nth(arguments, i + 1), definition,
								 expressions))
			return false;
	return true;
}

/* Fills "expressions" from the stream's trigger.  Returns false if it has no matching trigger. */
bool
read_trigger_expressions(const StreamDefinition *definition, StreamExpressions *expressions)
{
	Relation source = table_open(definition->source_id, NoLock);
	const Trigger *trigger = find_stream_trigger(source, definition, TRIGGER_TYPE_INSERT);
	StreamDefinition carried = {};

	table_close(source, NoLock);
	if (trigger == nullptr || !read_when_clause(trigger, &carried, expressions))
		return false;
	for (ExpressionRole role = 0; role < EXPRESSION_COUNT; role++)
		if (role != EXPRESSION_FILTER &&
			(definition->expressions[role] == nullptr) != (expressions->by_role[role] == nullptr))
			return false;
	return carried.dimension_count == definition->dimension_count &&
		   carried.measure_count == definition->measure_count;
}

/* Fills "expressions" from the stream's trigger or, if that is missing, from the definition's text.
 */
void
load_stream_expressions(const StreamDefinition *definition, StreamExpressions *expressions)
{
	if (read_trigger_expressions(definition, expressions))
		return;

	SavedSecurityContext saved =
		enter_restricted_context(get_relation_owner(definition->source_id));

	for (ExpressionRole role = 0; role < EXPRESSION_COUNT; role++)
		expressions->by_role[role] =
			parse_stream_expression(definition->source_id, role, definition->expressions[role]);
	for (int i = 0; i < definition->dimension_count; i++)
		expressions->dimensions[i] = parse_stream_expression(definition->source_id, EXPRESSION_ITEM,
															 definition->dimensions[i].expression);
	for (int i = 0; i < definition->measure_count; i++)
		parse_measure(definition->source_id, format_measure(&definition->measures[i]),
					  &expressions->measures[i]);
	leave_restricted_context(saved);
}

/* Gives each sum the scale of its tree, which differs if a column has changed its type. */
static void
update_measure_scales(StreamDefinition *definition, const StreamExpressions *expressions)
{
	for (int i = 0; i < definition->measure_count; i++)
		if (definition->measures[i].kind == MEASURE_SUM)
			definition->measures[i] =
				make_measure(MEASURE_SUM, choose_sum_scale(expressions->measures[i].value),
							 definition->measures[i].name);
}

/* Returns "expression" as SQL, with columns qualified by "alias" if given.  Needs a restricted
 * context. */
char *
deparse_stream_expression(Oid source_id, Node *expression, const char *alias)
{
	return deparse_expression(
		expression, deparse_context_for(alias ? alias : get_rel_name(source_id), source_id),
		alias != nullptr, false);
}

/* Returns the SQL of the event time, or of the time of arrival.  Needs a restricted context. */
char *
deparse_event_time(const StreamDefinition *definition, const StreamExpressions *expressions,
				   const char *alias)
{
	Node *time = expressions->by_role[EXPRESSION_TIME];

	return time ? deparse_stream_expression(definition->source_id, time, alias) :
				  "pg_catalog.clock_timestamp()";
}

/* Appends a comma, any "label", and the SQL "value", which is evaluated only under any "condition".
 */
void
append_event_value(StringInfo sql, const char *label, const char *value, const char *condition)
{
	if (label)
		appendStringInfo(sql, ", %s::pg_catalog.text", quote_literal_cstr(label));
	if (condition)
		appendStringInfo(sql, ", CASE WHEN %s THEN %s END", condition, value);
	else
		appendStringInfo(sql, ", %s", value);
}

/* Appends the SQL of a row's values, in the order of read_event().  Needs a restricted context. */
void
append_event_values(StringInfo sql, const StreamDefinition *definition,
					const StreamExpressions *expressions, const char *alias, const char *condition)
{
	Node *const *by_role = expressions->by_role;
	Oid source_id = definition->source_id;
	Node *array = get_unnested_array(by_role[EXPRESSION_ITEM]);

	appendStringInfoString(sql, deparse_event_time(definition, expressions, alias));
	append_event_value(sql, nullptr,
					   deparse_argument(source_id, array ? array : by_role[EXPRESSION_ITEM], alias),
					   condition);
	if (array)
		append_event_value(sql, LABEL_UNNEST, "true", nullptr);
	if (by_role[EXPRESSION_WEIGHT])
		append_event_value(sql, LABEL_WEIGHT,
						   deparse_argument(source_id, by_role[EXPRESSION_WEIGHT], alias),
						   condition);
	if (by_role[EXPRESSION_ID])
		append_event_value(sql, LABEL_ID,
						   deparse_argument(source_id, by_role[EXPRESSION_ID], alias), condition);
	for (int i = 0; i < definition->dimension_count; i++)
		append_event_value(sql, psprintf(LABEL_DIMENSION "%s", definition->dimensions[i].name),
						   deparse_argument(source_id, expressions->dimensions[i], alias),
						   condition);
	for (int i = 0; i < definition->measure_count; i++)
		append_event_value(sql, get_measure_label(&definition->measures[i]),
						   deparse_measure_argument(source_id, &expressions->measures[i], alias),
						   condition);
}

/* Sets the type descriptors of "definition" from "expressions". */
void
set_value_types(StreamDefinition *definition, const StreamExpressions *expressions)
{
	definition->item_descriptor = describe_expression_type(expressions->by_role[EXPRESSION_ITEM]);
	for (int i = 0; i < definition->dimension_count; i++)
		definition->dimensions[i].descriptor = describe_expression_type(expressions->dimensions[i]);
	definition->has_current_types = true;
}

/* Sets the expression texts and type descriptors of "definition" from "expressions". */
void
set_expression_texts(StreamDefinition *definition, const StreamExpressions *expressions)
{
	SavedSecurityContext saved = enter_restricted_context(InvalidOid);

	for (int i = 0; i < EXPRESSION_COUNT; i++)
		definition->expressions[i] =
			expressions->by_role[i] ?
				deparse_stream_expression(definition->source_id, expressions->by_role[i], nullptr) :
				nullptr;
	for (int i = 0; i < definition->dimension_count; i++)
		definition->dimensions[i].expression =
			deparse_stream_expression(definition->source_id, expressions->dimensions[i], nullptr);
	update_measure_scales(definition, expressions);
	for (int i = 0; i < definition->measure_count; i++)
		definition->measures[i].text = deparse_measure(
			definition->source_id, definition->measures[i].kind, &expressions->measures[i]);
	leave_restricted_context(saved);
	set_value_types(definition, expressions);
}
