/*
 * batch_filter.c
 *		Applies the quals of a scan to the rows of a page.
 *
 * Each qual is one step that shrinks the page's selection.  Steps run in the
 * given order, so a qual never sees a row that a row-level security policy
 * before it rejects.  An operand is evaluated when the first row reaches its
 * step, which is when the server would raise its errors.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "common/compat.h"
#include "scan/batch_filter.h"
#include "sketch/item.h"
#include "types/item_datum.h"

/* The server hashes a longer IN list, which is faster than comparing each element. */
static constexpr int MAX_LIST_LENGTH = 16;

typedef enum StepKind : uint8_t
{
	STEP_EXPRESSION, /* any qual, evaluated by the server */
	STEP_OPERATOR,	 /* a strict operator on the column and the operand, called directly */
	STEP_NULL_TEST,
	STEP_INTEGER_RANGE,
	STEP_INTEGER_LIST,
	STEP_TEXT_LIST,
} StepKind;

typedef struct FilterStep
{
	StepKind kind;
	bool negated;
	Var *column;
	Expr *operand; /* constant during a scan; nullptr for a null test */
	bool operand_is_array;
	int operand_position; /* 0 if the operand is the operator's left argument, else 1 */
	int strategy;		  /* of "column OPERATOR operand", for an integer range */
	Oid function;
	Oid collation;

	RowExpression *expression; /* the qual or the operand */
	FunctionCallInfo call;

	/* Set from the operand's value, once for each scan */
	bool is_prepared;
	bool rejects_all;
	int64 range_start;
	uint64 range_width;
	int list_length;
	Datum list[MAX_LIST_LENGTH];
} FilterStep;

struct BatchFilter
{
	PageRows *rows;
	MemoryContext operand_context;
	int step_count;
	FilterStep steps[];
};

static bool
is_integer_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Whether the default B-tree operators on these types compare their datums as int64. */
static bool
compares_as_integers(Oid left, Oid right)
{
	if (sizeof(Datum) != sizeof(int64))
		return false;
	return (is_integer_type(left) && is_integer_type(right)) ||
		   (left == right && (left == DATEOID || left == TIMEOID || left == TIMESTAMPOID ||
							  left == TIMESTAMPTZOID || left == BOOLOID));
}

/* Chooses the kind of a step that applies "operator" to step->column and step->operand. */
static void
classify_operator(FilterStep *step, Oid operator, Oid collation)
{
	Oid left;
	Oid right;

	op_input_types(operator, &left, &right);
	step->function = get_opcode(operator);
	step->collation = collation;
	step->kind =
		func_strict(step->function) && func_volatile(step->function) != PROVOLATILE_VOLATILE ?
			STEP_OPERATOR :
			STEP_EXPRESSION;

	if (step->function == F_TEXTEQ || step->function == F_TEXTNE)
	{
		if (OidIsValid(collation) && get_collation_isdeterministic(collation))
		{
			step->kind = STEP_TEXT_LIST;
			step->negated = step->function == F_TEXTNE;
		}
	}
	else if (compares_as_integers(left, right))
	{
		Oid family = lookup_type_cache(left, TYPECACHE_BTREE_OPFAMILY)->btree_opf;

		step->strategy = get_op_opfamily_strategy(operator, family);
		step->negated =
			step->strategy == InvalidStrategy && operator < FirstGenbkiObjectId &&
			get_op_opfamily_strategy(get_negator(operator), family) == BTEqualStrategyNumber;
		if (step->negated)
			step->strategy = BTEqualStrategyNumber;
		if (step->strategy != InvalidStrategy)
			step->kind = STEP_INTEGER_RANGE;
		if (step->operand_position == 0)
			step->strategy = BTMaxStrategyNumber + 1 - step->strategy;
	}
}

/* Sets the column and the operand from two arguments.  Returns false if they are not such. */
static bool
match_arguments(FilterStep *step, List *arguments)
{
	if (list_length(arguments) != 2)
		return false;
	step->operand_position = get_column_reference(linitial(arguments)) != nullptr;
	step->operand = list_nth(arguments, step->operand_position);
	step->column = get_column_reference(list_nth(arguments, 1 - step->operand_position));
	return step->column != nullptr && is_scan_constant(step->operand);
}

/* Returns an upper bound of the number of elements of "array". */
static int
get_max_array_length(Expr *array)
{
	if (IsA(array, ArrayExpr) && !((ArrayExpr *) array)->multidims)
		return list_length(((ArrayExpr *) array)->elements);
	if (!IsA(array, Const) || ((Const *) array)->constisnull)
		return INT_MAX;

	ArrayType *value = DatumGetArrayTypeP(((Const *) array)->constvalue);

	return ArrayGetNItems(ARR_NDIM(value), ARR_DIMS(value));
}

/* Recognizes "column IN (...)" and "column NOT IN (...)". */
static void
classify_list(FilterStep *step, ScalarArrayOpExpr *qual)
{
	if (!match_arguments(step, qual->args) || step->operand_position != 1 ||
		get_max_array_length(step->operand) > MAX_LIST_LENGTH)
		return;
	classify_operator(step, qual->opno, qual->inputcollid);
	step->operand_is_array = true;
	if (step->kind == STEP_INTEGER_RANGE && step->strategy == BTEqualStrategyNumber)
		step->kind = STEP_INTEGER_LIST;
	if ((step->kind != STEP_INTEGER_LIST && step->kind != STEP_TEXT_LIST) ||
		step->negated == qual->useOr)
		step->kind = STEP_EXPRESSION;
}

static FilterStep
classify_qual(Expr *qual)
{
	FilterStep step = {.kind = STEP_EXPRESSION};

	if (IsA(qual, OpExpr))
	{
		if (match_arguments(&step, ((OpExpr *) qual)->args))
			classify_operator(&step, ((OpExpr *) qual)->opno, ((OpExpr *) qual)->inputcollid);
	}
	else if (IsA(qual, ScalarArrayOpExpr))
		classify_list(&step, (ScalarArrayOpExpr *) qual);
	else if (IsA(qual, NullTest))
	{
		NullTest *test = (NullTest *) qual;

		step.column = get_column_reference(test->arg);
		step.negated = test->nulltesttype == IS_NOT_NULL;
		if (step.column != nullptr && !test->argisrow)
			step.kind = STEP_NULL_TEST;
	}
	else
	{
		/* A boolean column, or its negation, is compared with false. */
		step.negated = !is_notclause(qual);
		step.column = get_column_reference(step.negated ? qual : get_notclausearg(qual));
		if (step.column != nullptr)
			step.kind = STEP_INTEGER_RANGE;
	}
	return step;
}

/* Returns whether a filter evaluates "qual" in a few nanoseconds for each row. */
bool
is_batch_qual(Expr *qual)
{
	FilterStep step = classify_qual(qual);

	/* Leakproof operators are the plain comparisons; pattern matching is not leakproof. */
	return step.kind == STEP_OPERATOR ? get_func_leakproof(step.function) :
										step.kind != STEP_EXPRESSION;
}

/*
 * Compiles the implicitly ANDed, planned "quals" for "rows", in the current
 * memory context.  Checks the privilege to execute their functions.
 */
BatchFilter *
batch_filter_create(PageRows *rows, List *quals)
{
	BatchFilter *filter = palloc0(sizeof(BatchFilter) + list_length(quals) * sizeof(FilterStep));

	filter->rows = rows;
	filter->operand_context =
		AllocSetContextCreate(CurrentMemoryContext, "batch filter operands", ALLOCSET_SMALL_SIZES);
	foreach_ptr(Expr, qual, quals)
	{
		FilterStep *step = &filter->steps[filter->step_count++];

		*step = classify_qual(qual);

		/* Compiling the qual checks its privileges, even if the step does not evaluate it. */
		step->expression = page_rows_compile_expression(rows, qual);
		if (step->kind == STEP_EXPRESSION || step->operand == nullptr)
			continue;
		step->expression = page_rows_compile_expression(rows, step->operand);
		if (step->kind == STEP_OPERATOR)
		{
			FmgrInfo *function = palloc_object(FmgrInfo);

			fmgr_info(step->function, function);
			fmgr_info_set_expr((Node *) qual, function);
			step->call = palloc0(SizeForFunctionCallInfo(2));
			InitFunctionCallInfoData(*step->call, function, 2, step->collation, nullptr, nullptr);
		}
	}
	return filter;
}

/* Discards the values of the operands.  Call it before each scan, as parameters may differ. */
void
batch_filter_reset(BatchFilter *filter)
{
	MemoryContextReset(filter->operand_context);
	for (int i = 0; i < filter->step_count; i++)
		filter->steps[i].is_prepared = false;
}

static void
set_integer_range(FilterStep *step, int64 value)
{
	int strategy = step->strategy;

	/* A strict inequality is the negation of a non-strict one, so no bound overflows. */
	if (strategy == BTLessStrategyNumber || strategy == BTGreaterStrategyNumber)
		step->negated = true;

	bool has_start = strategy != BTLessEqualStrategyNumber && strategy != BTGreaterStrategyNumber;
	bool has_end = strategy != BTGreaterEqualStrategyNumber && strategy != BTLessStrategyNumber;

	step->range_start = has_start ? value : PG_INT64_MIN;
	step->range_width = (uint64) (has_end ? value : PG_INT64_MAX) - (uint64) step->range_start;
}

static void
set_list(FilterStep *step, ArrayType *array)
{
	Datum *elements;
	bool *nulls;
	int count;

	deconstruct_array_builtin(array, ARR_ELEMTYPE(array), &elements, &nulls, &count);
	Assert(count <= MAX_LIST_LENGTH);
	for (int i = 0; i < count; i++)
	{
		if (!nulls[i])
			step->list[step->list_length++] = elements[i];
		else if (step->negated)
			step->rejects_all = true;
	}
}

static void
prepare_operand(BatchFilter *filter, FilterStep *step)
{
	Datum value = page_rows_evaluate(filter->rows, step->expression, 0, &step->rejects_all);

	step->is_prepared = true;
	step->list_length = 0;
	if (step->rejects_all)
		return;

	MemoryContext oldcontext = MemoryContextSwitchTo(filter->operand_context);
	int16 length;
	bool by_value;

	get_typlenbyval(exprType((Node *) step->operand), &length, &by_value);
	value = length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value)) :
						   datumCopy(value, by_value, length);
	if (step->operand_is_array)
		set_list(step, DatumGetArrayTypeP(value));
	else if (step->kind == STEP_INTEGER_RANGE)
		set_integer_range(step, (int64) value);
	else
		step->list[step->list_length++] = value;
	MemoryContextSwitchTo(oldcontext);
}

static pg_attribute_always_inline bool
is_in_text_list(const FilterStep *step, Datum datum)
{
	text *value = detoast_packed(datum);
	uint32 length = VARSIZE_ANY_EXHDR(value);
	bool found = false;

	for (int i = 0; i < step->list_length; i++)
	{
		const text *element = (text *) DatumGetPointer(step->list[i]);

		found |= VARSIZE_ANY_EXHDR(element) == length &&
				 item_equal(VARDATA_ANY(element), VARDATA_ANY(value), length);
	}
	if (unlikely(PointerGetDatum(value) != datum))
		pfree(value);
	return found;
}

static pg_attribute_always_inline bool
is_in_integer_list(const FilterStep *step, Datum value)
{
	bool found = false;

	for (int i = 0; i < step->list_length; i++)
		found |= step->list[i] == value;
	return found;
}

static bool
call_operator(PageRows *rows, const FilterStep *step, Datum value)
{
	FunctionCallInfo call = step->call;

	call->args[step->operand_position] = (NullableDatum){.value = step->list[0]};
	call->args[1 - step->operand_position] = (NullableDatum){.value = value};
	call->isnull = false;
	ResetExprContext(rows->expression_context);

	Datum result = FunctionCallInvoke(call);

	return !call->isnull && DatumGetBool(result);
}

static pg_attribute_always_inline bool
test_row(PageRows *rows, const FilterStep *step, StepKind kind, const BatchColumn *column, int row)
{
	if (kind == STEP_EXPRESSION)
	{
		bool isnull;
		Datum result = page_rows_evaluate(rows, step->expression, row, &isnull);

		return !isnull && DatumGetBool(result);
	}
	if (kind == STEP_NULL_TEST)
		return column->nulls[row] != step->negated;

	/* "x NOT IN" an empty array is true even for a NULL. */
	if (column->nulls[row])
		return kind != STEP_INTEGER_RANGE && step->negated && step->list_length == 0;

	Datum value = column->values[row];

	if (kind == STEP_INTEGER_RANGE)
		return ((uint64) value - (uint64) step->range_start <= step->range_width) != step->negated;
	if (kind == STEP_INTEGER_LIST)
		return is_in_integer_list(step, value) != step->negated;
	if (kind == STEP_TEXT_LIST)
		return is_in_text_list(step, value) != step->negated;
	return call_operator(rows, step, value);
}

/* Inlined for each kind.  The result of a test advances an index, so it is not a branch. */
static pg_attribute_always_inline void
select_rows(PageRows *rows, const FilterStep *step, StepKind kind)
{
	const BatchColumn *column =
		kind == STEP_EXPRESSION ? nullptr : rows->columns[step->column->varattno - 1];
	int input_count = rows->selected_count;
	int output_count = 0;

	/* The stores below cannot alias a local copy, so its fields stay in registers. */
	FilterStep local_step = *step;

	for (int i = 0; i < input_count; i++)
	{
		uint16 row = rows->selection[i];

		rows->selection[output_count] = row;
		output_count += test_row(rows, &local_step, kind, column, row);
	}
	rows->selected_count = output_count;
}

static void
apply_step(PageRows *rows, const FilterStep *step)
{
	page_rows_deform(rows, step->kind == STEP_EXPRESSION ? step->expression->last_attribute :
														   step->column->varattno);
	switch (step->kind)
	{
		case STEP_EXPRESSION:
			select_rows(rows, step, STEP_EXPRESSION);
			break;
		case STEP_OPERATOR:
			select_rows(rows, step, STEP_OPERATOR);
			break;
		case STEP_NULL_TEST:
			select_rows(rows, step, STEP_NULL_TEST);
			break;
		case STEP_INTEGER_RANGE:
			select_rows(rows, step, STEP_INTEGER_RANGE);
			break;
		case STEP_INTEGER_LIST:
			select_rows(rows, step, STEP_INTEGER_LIST);
			break;
		case STEP_TEXT_LIST:
			select_rows(rows, step, STEP_TEXT_LIST);
			break;
	}
}

/* Removes the rows that fail a qual from the selection of the loaded page. */
void
batch_filter_apply(BatchFilter *filter)
{
	PageRows *rows = filter->rows;
	MemoryContext oldcontext =
		MemoryContextSwitchTo(rows->expression_context->ecxt_per_tuple_memory);

	for (int i = 0; i < filter->step_count && rows->selected_count > 0; i++)
	{
		FilterStep *step = &filter->steps[i];

		if (step->kind != STEP_EXPRESSION && step->operand != nullptr && !step->is_prepared)
			prepare_operand(filter, step);
		if (step->rejects_all)
			rows->selected_count = 0;
		else
			apply_step(rows, step);
		page_rows_prefetch(rows);
	}
	MemoryContextSwitchTo(oldcontext);
}
