/*
 * view_filter.c
 *		Finding the conditions of a query that can narrow a view's scan.
 *
 * Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/guc.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "common/compat.h"
#include "common/security_context.h"
#include "common/string_compare.h"
#include "definition/stream_names.h"
#include "query/views/view_filter.h"

/* A test is its subject times TEST_KIND_COUNT, plus a btree strategy or one of these. */
enum
{
	TEST_ANY = BTMaxStrategyNumber + 1,
	TEST_NULL,
	TEST_NOT_NULL,
	TEST_USED,
	TEST_KIND_COUNT
};

/* A subject is a FilterColumn or one of these. */
enum
{
	SUBJECT_NONE = -1,
	SUBJECT_START = FILTER_COLUMN_COUNT,
	SUBJECT_END,
	SUBJECT_RANK,
	SUBJECT_ID,
	SUBJECT_QUEUE /* a column whose value takes a scan of the queue */
};

static const struct
{
	const char *column_name;
	int subject;
} subjects[] = {{"stream", FILTER_STREAM},
				{"dimension", FILTER_DIMENSION},
				{"value", FILTER_VALUE},
				{"window_name", FILTER_WINDOW_NAME},
				{"period", FILTER_PERIOD},
				{"item", FILTER_ITEM},
				{"window_start", SUBJECT_START},
				{"day", SUBJECT_START},
				{"window_end", SUBJECT_END},
				{"rank", SUBJECT_RANK},
				{"id", SUBJECT_ID},
				{"backlog", SUBJECT_QUEUE},
				{"events_future", SUBJECT_QUEUE},
				{"bytes", SUBJECT_QUEUE},
				{"request", FILTER_REQUEST},
				{"measure", FILTER_MEASURE}};

static int
get_column_subject(Oid table_id, AttrNumber column)
{
	const char *name = column > 0 ? get_attname(table_id, column, false) : "";

	for (size_t i = 0; i < lengthof(subjects); i++)
		if (strcmp(subjects[i].column_name, name) == 0)
			return subjects[i].subject;
	return SUBJECT_NONE;
}

static int
get_expression_subject(const ViewRelation *view, const Node *expression)
{
	const Var *column = (const Var *) expression;

	return IsA(expression, Var) && (Index) column->varno == view->relation->relid ?
			   get_column_subject(view->table_id, column->varattno) :
			   SUBJECT_NONE;
}

static void
add_condition(ViewConditions *conditions, int subject, int kind, Node *operand)
{
	conditions->tests = lappend_int(conditions->tests, subject * TEST_KIND_COUNT + kind);
	conditions->operands =
		lappend(conditions->operands, operand ? operand : makeBoolConst(true, false));
}

/* Adds "column operator operand", or with "is_array" "... ANY (operand)", if a filter can use it.
 */
static void
add_comparison(ViewConditions *conditions, const ViewRelation *view, Node *column, Oid operator_id,
			   Oid collation, Node *operand, bool is_array)
{
	int subject = get_expression_subject(view, column);

	if (subject == SUBJECT_NONE || subject == SUBJECT_QUEUE || !OidIsValid(operator_id) ||
		bms_is_member((int) view->relation->relid, pull_varnos(view->root, operand)) ||
		contain_volatile_functions(operand) || contain_subplans(operand))
		return;

	int strategy = get_op_opfamily_strategy(
		operator_id, lookup_type_cache(exprType(column), TYPECACHE_BTREE_OPFAMILY)->btree_opf);
	Oid type = is_array ? TEXTARRAYOID : subject == SUBJECT_RANK ? INT8OID : exprType(column);

	if (subject < FILTER_COLUMN_COUNT ?
			strategy != BTEqualStrategyNumber || !get_collation_isdeterministic(collation) :
			strategy == InvalidStrategy || is_array)
		return;
	operand = coerce_to_target_type(nullptr, operand, exprType(operand), type, -1,
									COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);
	if (operand)
		add_condition(conditions, subject, is_array ? TEST_ANY : strategy, operand);
}

/*
 * Returns those of "restrictions" that apply_condition() can use, and the view's expensive columns.
 * The operand of a join clause has the columns of other relations.
 */
ViewConditions
find_view_conditions(const ViewRelation *view, const List *restrictions)
{
	const RelOptInfo *relation = view->relation;
	ViewConditions conditions = {};
	Bitmapset *used_columns = nullptr;

	pull_varattnos((Node *) relation->reltarget->exprs, relation->relid, &used_columns);
	foreach_ptr(RestrictInfo, restriction, restrictions)
	{
		Node *clause = (Node *) restriction->clause;
		OpExpr *op = (OpExpr *) clause;
		ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) clause;
		NullTest *test = (NullTest *) clause;

		pull_varattnos(clause, relation->relid, &used_columns);
		if (IsA(clause, OpExpr) && list_length(op->args) == 2)
		{
			add_comparison(&conditions, view, linitial(op->args), op->opno, op->inputcollid,
						   lsecond(op->args), false);
			add_comparison(&conditions, view, lsecond(op->args), get_commutator(op->opno),
						   op->inputcollid, linitial(op->args), false);
		}
		else if (IsA(clause, ScalarArrayOpExpr) && any->useOr)
			add_comparison(&conditions, view, linitial(any->args), any->opno, any->inputcollid,
						   lsecond(any->args), true);
		else if (IsA(clause, NullTest) &&
				 get_expression_subject(view, (Node *) test->arg) == FILTER_DIMENSION)
			add_condition(&conditions, FILTER_DIMENSION,
						  test->nulltesttype == IS_NULL ? TEST_NULL : TEST_NOT_NULL, nullptr);
	}

	for (int member = -1; (member = bms_next_member(used_columns, member)) >= 0;)
	{
		AttrNumber column = (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);

		if (column == InvalidAttrNumber ||
			get_column_subject(view->table_id, column) == SUBJECT_QUEUE)
			add_condition(&conditions, SUBJECT_QUEUE, TEST_USED, nullptr);
	}
	return conditions;
}

/* Returns whether "test" compares a text column with its operand. */
bool
is_text_comparison(int test)
{
	return test / TEST_KIND_COUNT < FILTER_COLUMN_COUNT && test % TEST_KIND_COUNT <= TEST_ANY;
}

/* Returns whether "expression" is the view's column stream, dimension or value. */
bool
is_slice_column(const ViewRelation *view, const Node *expression)
{
	int subject = get_expression_subject(view, expression);

	return subject >= FILTER_STREAM && subject <= FILTER_VALUE;
}

/* Returns whether "test" compares one of those columns with its operand. */
bool
is_slice_comparison(int test)
{
	return is_text_comparison(test) && test / TEST_KIND_COUNT <= FILTER_VALUE;
}

/* Returns whether "operand" uses a subquery's result or an outer query's column. */
bool
has_executor_parameter(Node *operand, void *context)
{
	if (operand && IsA(operand, Param))
		return castNode(Param, operand)->paramkind == PARAM_EXEC;
	return expression_tree_walker(operand, has_executor_parameter, context);
}

/* Returns a filter that accepts every row. */
ViewFilter
make_view_filter(void)
{
	return (ViewFilter){.includes_overall = true,
						.includes_slices = true,
						.start_range = {TIME_NEG_INFINITY, TIME_POS_INFINITY},
						.max_rank = TOPK_MAX_K,
						.min_id = PG_INT64_MIN};
}

/* Returns the distinct strings of a text[], sorted. */
static List *
list_distinct_strings(Datum array)
{
	ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(array), 0, nullptr);
	List *strings = NIL;
	List *distinct = NIL;
	Datum element;
	bool isnull;

	while (array_iterate(elements, &element, &isnull))
		if (!isnull)
			strings = lappend(strings, TextDatumGetCString(element));
	list_sort(strings, compare_strings);
	foreach_ptr(char, string, strings)
		if (distinct == NIL || strcmp(llast(distinct), string) != 0)
			distinct = lappend(distinct, string);
	return distinct;
}

/* A condition on the end bounds the start too, since no period is two days long. */
static void
narrow_start_range(TimeRange *starts, int strategy, TimestampTz time, bool is_end)
{
	if (!is_valid_event_time(time))
		return;
	if (strategy >= BTEqualStrategyNumber)
		starts->start =
			Max(starts->start, convert_to_epoch_seconds(time) - (is_end ? 2 * SECS_PER_DAY : 0));
	if (strategy <= BTEqualStrategyNumber)
		starts->end = Min(starts->end, compute_end_time(time));
}

/* Narrows "filter" by a test of find_view_conditions() and the value of its operand. */
void
apply_condition(ViewFilter *filter, int test, Datum operand, bool isnull)
{
	int subject = test / TEST_KIND_COUNT;
	int kind = test % TEST_KIND_COUNT;

	if (isnull)
		filter->includes_overall = filter->includes_slices = false;
	else if (kind == TEST_NULL)
		filter->includes_slices = false;
	else if (kind == TEST_NOT_NULL)
		filter->includes_overall = false;
	else if (kind == TEST_USED)
		filter->needs_queue_size = true;
	else if (subject < FILTER_COLUMN_COUNT)
	{
		filter->is_limited[subject] = true;
		filter->allowed_values[subject] = kind == TEST_ANY ?
											  list_distinct_strings(operand) :
											  list_make1(TextDatumGetCString(operand));
	}
	else if (subject == SUBJECT_ID)
		filter->min_id = Max(filter->min_id,
							 kind >= BTEqualStrategyNumber ? DatumGetInt64(operand) : PG_INT64_MIN);
	else if (subject != SUBJECT_RANK)
		narrow_start_range(&filter->start_range, kind, DatumGetTimestampTz(operand),
						   subject == SUBJECT_END);
	else if (kind <= BTEqualStrategyNumber)
		filter->max_rank = Min(filter->max_rank, Max(0, DatumGetInt64(operand)));
}

/* For a row estimate: applies a test whose operand is unknown, as a single empty string. */
void
apply_unknown_condition(ViewFilter *filter, int test)
{
	int subject = test / TEST_KIND_COUNT;

	if (subject < FILTER_COLUMN_COUNT)
	{
		filter->is_limited[subject] = true;
		filter->allowed_values[subject] = list_make1("");
	}
}

/* Returns whether "filter" accepts the value "text" in "column". */
bool
is_value_allowed(const ViewFilter *filter, FilterColumn column, const char *text)
{
	foreach_ptr(char, value, filter->allowed_values[column])
		if (strcmp(value, text) == 0)
			return true;
	return !filter->is_limited[column];
}

/*
 * A coordinator names one stream, as a function's argument does.  postgres_fdw overrides
 * search_path, so the role's default applies.
 */
static List *
list_exported_streams(const char *name)
{
	int nest_level = NewGUCNestLevel();

	set_restricted_option("search_path", nullptr);

	const StreamDefinition *definition = find_stream(name);

	AtEOXact_GUC(false, nest_level);
	return definition ? list_make1(unconstify(StreamDefinition *, definition)) : NIL;
}

/* Returns the definitions, in the active snapshot, of the streams that "filter" accepts. */
List *
list_filtered_streams(const ViewFilter *filter)
{
	const List *names = filter->allowed_values[FILTER_STREAM];
	List *definitions = filter->is_limited[FILTER_STREAM] ? NIL : list_definitions();

	if (filter->is_limited[FILTER_REQUEST] && list_length(names) == 1)
		return list_exported_streams(linitial(names));
	foreach_ptr(char, name, names)
		definitions = list_concat(definitions, list_definitions_by_name(name));
	return definitions;
}
