/*
 * expression_parser.c
 *		Parsing and validating the expressions that define a stream.
 *
 * A user's text goes only to the server's parser.  All SQL that the extension runs is
 * deparsed from the resulting tree.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/canonical_value.h"
#include "common/security_context.h"
#include "definition/dimensions.h"
#include "definition/expression_parser.h"
#include "definition/search_path.h"

/* An argument of topk_create() or topk_alter() that is being parsed. */
typedef struct ExpressionInput
{
	Relation source;
	const char *argument_name;
	const char *text;
	ErrorContextCallback callback;
} ExpressionInput;

static char *
format_column_list(Relation source)
{
	TupleDesc descriptor = RelationGetDescr(source);
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < descriptor->natts; i++)
		if (!TupleDescAttr(descriptor, i)->attisdropped)
			appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "",
							 quote_identifier(NameStr(TupleDescAttr(descriptor, i)->attname)));
	return list.data;
}

/* Removes the parser's error position, which is in the argument and not in the user's statement. */
static void
add_expression_context(void *argument)
{
	ExpressionInput *input = argument;

	errposition(0);
	errcontext("%s \"%s\"", input->argument_name, input->text);
	if (geterrcode() == ERRCODE_UNDEFINED_COLUMN)
		errhint("The columns of %s are %s.",
				quote_identifier(RelationGetRelationName(input->source)),
				format_column_list(input->source));
	else if (geterrcode() == ERRCODE_SYNTAX_ERROR)
		errhint("Give a column's name, or one SQL expression such as lower(tag).");
}

/* transformExpr() cannot take a bare *, which the server expands beforehand. */
static bool
is_bare_star(Node *value)
{
	return IsA(value, ColumnRef) && IsA(linitial(((ColumnRef *) value)->fields), A_Star);
}

/* Parses the text as one select-list entry.  The exact name of a column needs no quotes. */
static ResTarget *
parse_raw_target(const ExpressionInput *input, bool allow_alias)
{
	bool is_column = attnameAttNum(input->source, input->text, false) != InvalidAttrNumber;

	/* That grammar is a SELECT without its keyword, so other clauses must be ruled out. */
	List *statements =
		raw_parser(is_column ? quote_identifier(input->text) : input->text, RAW_PARSE_PLPGSQL_EXPR);
	SelectStmt *select = castNode(SelectStmt, linitial_node(RawStmt, statements)->stmt);
	SelectStmt without_clauses = {
		.type = T_SelectStmt, .targetList = select->targetList, .limitOption = select->limitOption};
	ResTarget *target =
		list_length(select->targetList) == 1 ? linitial(select->targetList) : nullptr;

	if (!target || !equal(select, &without_clauses) || is_bare_star(target->val) ||
		(target->name && !allow_alias))
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("%s must be exactly one expression", input->argument_name));
	return target;
}

/* Raises an error if the parser has found anything but a function of one row. */
static void
check_single_row(const ExpressionInput *input, const ParseState *state)
{
	const char *construct = state->p_hasSubLinks	? "a subquery" :
							state->p_hasAggs		? "an aggregate function" :
							state->p_hasWindowFuncs ? "a window function" :
							state->p_hasTargetSRFs	? "a set-returning function" :
													  nullptr;

	if (construct)
		ereport(ERROR,
				errcode(state->p_hasSubLinks	? ERRCODE_FEATURE_NOT_SUPPORTED :
						state->p_hasAggs		? ERRCODE_GROUPING_ERROR :
						state->p_hasWindowFuncs ? ERRCODE_WINDOWING_ERROR :
												  ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s cannot use %s", input->argument_name, construct),
				state->p_hasTargetSRFs && strcmp(input->argument_name, "item") == 0 ?
					errhint("Only unnest() of one array can be the item, with nothing around it.") :
					errhint("It must give one value from the columns of one row."));
}

static void
check_columns_and_volatility(const ExpressionInput *input, Node *expression)
{
	Bitmapset *columns = nullptr;

	pull_varattnos(expression, 1, &columns);
	if (columns && bms_next_member(columns, -1) <= -FirstLowInvalidHeapAttributeNumber)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s cannot use a system column or the whole row", input->argument_name),
				errhint("Name the columns, as in (a, b)."));

	/* A stored text is parsed in a restricted context, and stays usable whatever it calls. */
	if (!InSecurityRestrictedOperation())
		check_search_path_independence(expression, input->argument_name);

	/* Planning evaluates functions. */
	SavedSecurityContext saved = enter_restricted_context(input->source->rd_rel->relowner);
	ErrorContextCallback callback = {error_context_stack, add_search_path_hint, nullptr};

	error_context_stack = &callback;

	bool is_mutable = contain_mutable_functions((Node *) expression_planner((Expr *) expression));

	error_context_stack = callback.previous;
	leave_restricted_context(saved);
	if (is_mutable)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("%s must be immutable", input->argument_name),
				errdetail("A reconciliation must get the same value from the same row."),
				errhint("Call only IMMUTABLE functions, or store the value in a column. "
						"For the time of arrival, pass event_time => NULL."));
}

/* Checks that the value has a canonical text.  Each field of a ROW() has its own type and
 * collation. */
static Node *
coerce_to_item(ParseState *state, Node *expression)
{
	ListCell *cell;

	if (exprType(expression) == UNKNOWNOID)
		expression = coerce_to_specific_type(state, expression, TEXTOID, "item");
	if (IsA(expression, RowExpr))
		foreach(cell, ((RowExpr *) expression)->args)
			lfirst(cell) = coerce_to_item(state, lfirst(cell));
	else
		check_value_type(exprType(expression), exprCollation(expression));
	return expression;
}

static Node *
coerce_for_role(ParseState *state, ExpressionRole role, Node *expression)
{
	Oid type = getBaseType(exprType(expression));

	if (role == EXPRESSION_FILTER)
		return coerce_to_boolean(state, expression, "filter");
	if (role == EXPRESSION_TIME && type != TIMESTAMPTZOID && type != TIMESTAMPOID &&
		type != DATEOID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("event_time must be timestamptz, timestamp or date, not %s",
					   format_type_be(type)),
				errhint("For seconds since 1970, use to_timestamp(x). "
						"For the time of arrival, pass event_time => NULL."));
	if (role == EXPRESSION_WEIGHT && type != INT2OID && type != INT4OID && type != INT8OID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("weight must be an integer, not %s", format_type_be(type)),
				errhint("Count in the smallest unit, as in round(price * 100)::bigint."));
	return role == EXPRESSION_ITEM || role == EXPRESSION_ID ? coerce_to_item(state, expression) :
															  expression;
}

/* Opens the locked source, and installs the error context until end_parsing(). */
static ParseState *
begin_parsing(ExpressionInput *input, Oid source_id, const char *argument_name, const char *text)
{
	ParseState *state = make_parsestate(nullptr);

	*input = (ExpressionInput){table_open(source_id, NoLock),
							   argument_name,
							   text,
							   {error_context_stack, add_expression_context, input}};
	error_context_stack = &input->callback;
	state->p_sourcetext = text;
	addNSItemToQuery(
		state,
		addRangeTableEntryForRelation(state, input->source, AccessShareLock, nullptr, false, true),
		false, true, true);
	return state;
}

static void
end_parsing(ExpressionInput *input, ParseState *state)
{
	error_context_stack = input->callback.previous;
	free_parsestate(state);
	table_close(input->source, NoLock);
}

/* Returns the argument of "item" if that is a call of unnest(anyarray), or null. */
Node *
get_unnested_array(Node *item)
{
	return IsA(item, FuncExpr) && ((FuncExpr *) item)->funcid == F_UNNEST_ANYARRAY ?
			   linitial(((FuncExpr *) item)->args) :
			   nullptr;
}

/* Analyzes and validates the raw tree "value".  The role EXPRESSION_COUNT accepts any type. */
static Node *
transform_value(const ExpressionInput *input, ParseState *state, ExpressionRole role, Node *value)
{
	Node *expression = transformExpr(state, value, EXPR_KIND_SELECT_TARGET);

	if (strcmp(input->argument_name, get_expression_name(EXPRESSION_ITEM)) == 0 &&
		get_unnested_array(expression))
		state->p_hasTargetSRFs = expression_returns_set(get_unnested_array(expression));
	check_single_row(input, state);
	assign_expr_collations(state, expression);
	expression = coerce_for_role(state, role, expression);
	check_columns_and_volatility(input, expression);
	return expression;
}

/* With a non-null "name" the text is a dimension, and may end in AS and a name. */
static Node *
parse_expression(Oid source_id, ExpressionRole role, const char *text, char **name)
{
	ExpressionInput input;
	ParseState *state =
		begin_parsing(&input, source_id, name ? "dimension" : get_expression_name(role), text);
	ResTarget *target = parse_raw_target(&input, name != nullptr);
	Node *expression = transform_value(&input, state, role, target->val);

	if (name)
		*name = target->name ? target->name : make_dimension_name(source_id, expression);
	if (name && *name == nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a dimension that is not a column or a list of columns needs a name"),
				errhint("Write it as \"expression AS name\"."));

	if (name && is_measure_key(get_string_bytes(*name)))
		ereport(ERROR, errcode(ERRCODE_RESERVED_NAME),
				errmsg("the name of a dimension cannot start with the character U+0001"),
				errhint("Give it another name, as in \"expression AS name\"."));

	end_parsing(&input, state);
	return expression;
}

/*
 * Returns "text" as an expression over the source, which the caller has locked, in the
 * current memory context; or null if "text" is.  It is an error if it is unfit for "role".
 */
Node *
parse_stream_expression(Oid source_id, ExpressionRole role, const char *text)
{
	return text ? parse_expression(source_id, role, text, nullptr) : nullptr;
}

/* The same for a dimension: a column, a list of them, or "expression AS name".  Sets *name. */
Node *
parse_dimension(Oid source_id, const char *text, char **name)
{
	return parse_expression(source_id, EXPRESSION_ITEM, text, name);
}

/* The same for a measure, whose trees it stores in *expression.  The result has no text yet. */
Measure
parse_measure(Oid source_id, const char *text, MeasureExpression *expression)
{
	ExpressionInput input;
	ParseState *state = begin_parsing(&input, source_id, "measure", text);
	ResTarget *target = parse_raw_target(&input, true);
	MeasureExpression raw;
	MeasureKind kind = split_measure_call(target, &raw);

	expression->value = transform_value(
		&input, state, kind == MEASURE_DISTINCT ? EXPRESSION_ITEM : EXPRESSION_COUNT, raw.value);
	expression->filter = strip_true_filter(
		raw.filter ? transform_value(&input, state, EXPRESSION_FILTER, raw.filter) : nullptr);

	Measure measure = make_measure(
		kind, kind == MEASURE_SUM ? choose_sum_scale(expression->value) : 0, target->name);

	end_parsing(&input, state);
	return measure;
}
