/*
 * batch_aggregate.c
 *		Advances one aggregate over batches of rows, and yields its partial state.
 *
 * The server's Finalize Aggregate node turns partial states into results, so
 * result types, rounding and final functions are the server's own.  Every
 * supported aggregate ignores a row whose first argument is NULL.
 */
#include "postgres.h"

#include <stdckdint.h>

#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "common/compat.h"
#include "scan/batch_aggregate.h"
#include "scan/scaled_numeric.h"
#include "scan/sketch_aggregate.h"

/* Built-in aggregates with a small state and a combine function. */
static const char *const general_aggregate_names[] = {
	"avg", "bit_and", "bit_or",		"bit_xor",	   "bool_and", "bool_or", "every",	  "max",
	"min", "stddev",  "stddev_pop", "stddev_samp", "sum",	   "var_pop", "var_samp", "variance"};

/* Returns whether "function" is named as an aggregate with a small, combinable state. */
static bool
is_general_aggregate(Oid function)
{
	const char *name = get_func_name(function);

	for (size_t i = 0; i < lengthof(general_aggregate_names); i++)
		if (strcmp(name, general_aggregate_names[i]) == 0)
			return true;
	return false;
}

/* Whether another aggregate, such as avg, reads the row count in this one's transition state. */
static bool
shares_transition_state(const Aggref *aggref, List *all_aggrefs)
{
	foreach_node(Aggref, other, all_aggrefs)
		if (other->aggtransno == aggref->aggtransno && other->aggfnoid != aggref->aggfnoid)
			return true;
	return false;
}

/* Returns how a batch scan computes "aggref", which is one of its query's "all_aggrefs". */
AggregateKind
classify_aggregate(const Aggref *aggref, List *all_aggrefs)
{
	if (aggref->aggdistinct != NIL || aggref->aggorder != NIL || aggref->aggkind != AGGKIND_NORMAL)
		return AGGREGATE_UNSUPPORTED;
	if (aggref->aggfnoid >= FirstGenbkiObjectId)
		return classify_sketch_aggregate(aggref);
	switch (aggref->aggfnoid)
	{
		case F_COUNT_:
		case F_COUNT_ANY:
			return AGGREGATE_COUNT;
		case F_SUM_INT2:
		case F_SUM_INT4:
			return AGGREGATE_SUM_INTEGER;
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
			if (shares_transition_state(aggref, all_aggrefs))
				return AGGREGATE_GENERAL;
			return aggref->aggfnoid == F_SUM_INT8 ? AGGREGATE_SUM_BIGINT : AGGREGATE_SUM_NUMERIC;
		default:
			return is_general_aggregate(aggref->aggfnoid) ? AGGREGATE_GENERAL :
															AGGREGATE_UNSUPPORTED;
	}
}

/* Returns CASE WHEN filter THEN input END, which does not evaluate "input" for a rejected row. */
static Expr *
apply_filter(Expr *input, Expr *filter)
{
	CaseExpr *result = makeNode(CaseExpr);
	CaseWhen *branch = makeNode(CaseWhen);

	branch->expr = copyObject(filter);
	branch->result = input;
	branch->location = result->location = -1;
	result->casetype = exprType((Node *) input);
	result->casecollid = exprCollation((Node *) input);
	result->args = list_make1(branch);
	result->defresult =
		(Expr *) makeNullConst(result->casetype, exprTypmod((Node *) input), result->casecollid);
	return (Expr *) result;
}

/* Returns the expressions that a batch must have for "aggref", with any FILTER applied. */
List *
get_aggregate_inputs(const Aggref *aggref)
{
	List *inputs = NIL;

	foreach_node(TargetEntry, argument, aggref->args)
		inputs = lappend(inputs, argument->expr);
	if (aggref->aggfilter == nullptr)
		return inputs;
	if (inputs == NIL)
		inputs = list_make1(makeBoolConst(true, false));

	List *filtered = NIL;

	foreach_ptr(Expr, input, inputs)
		filtered = lappend(filtered, filtered != NIL && IsA(input, Const) ?
										 input :
										 apply_filter(input, aggref->aggfilter));
	return filtered;
}

static FunctionCallInfo
prepare_call(Oid function, List *arguments, Oid collation, AggState *caller)
{
	FunctionCallInfo call = palloc0(SizeForFunctionCallInfo(list_length(arguments)));
	FmgrInfo *info = palloc_object(FmgrInfo);

	fmgr_info(function, info);
	fmgr_info_set_expr((Node *) makeFuncExpr(function, get_func_rettype(function), arguments,
											 InvalidOid, collation, COERCE_EXPLICIT_CALL),
					   info);
	InitFunctionCallInfoData(*call, info, (short) list_length(arguments), collation,
							 (Node *) caller, nullptr);
	return call;
}

static void
load_aggregate_functions(BatchAggregate *aggregate, const Aggref *aggref, AggState *caller)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggref->aggfnoid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggref->aggfnoid);

	Form_pg_aggregate form = (Form_pg_aggregate) GETSTRUCT(tuple);
	List *arguments = list_make1(makeNullConst(aggref->aggtranstype, -1, InvalidOid));

	if (OidIsValid(form->aggserialfn))
		aggregate->serialization =
			prepare_call(form->aggserialfn, list_copy(arguments), InvalidOid, caller);
	foreach_node(TargetEntry, argument, aggref->args)
		arguments = lappend(arguments, argument->expr);
	aggregate->transition = prepare_call(form->aggtransfn, arguments, aggref->inputcollid, caller);
	get_typlenbyval(aggref->aggtranstype, &aggregate->state_length, &aggregate->state_by_value);

	Datum initial_text = SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval,
										 &aggregate->initial_state.isnull);

	if (!aggregate->initial_state.isnull)
	{
		Oid input_function;
		Oid parameter;

		getTypeInputInfo(aggref->aggtranstype, &input_function, &parameter);
		aggregate->initial_state.value =
			OidInputFunctionCall(input_function, TextDatumGetCString(initial_text), parameter, -1);
	}
	ReleaseSysCache(tuple);
}

/*
 * Returns an array, in the current memory context, with an element for each of
 * "aggrefs".  Their inputs follow each other in a batch, from "first_column" on.
 * Transition states are allocated in "state_context".  The Finalize Aggregate
 * node checks the privilege to execute the aggregates.
 */
BatchAggregate *
batch_aggregates_create(List *aggrefs, int first_column, MemoryContext state_context)
{
	BatchAggregate *aggregates = palloc0_array(BatchAggregate, list_length(aggrefs));

	/* Transition functions find their memory context through AggCheckCallContext(). */
	AggState *caller = makeNode(AggState);

	caller->curaggcontext = makeNode(ExprContext);
	caller->curaggcontext->ecxt_per_tuple_memory = state_context;

	foreach_node(Aggref, aggref, aggrefs)
	{
		BatchAggregate *aggregate = &aggregates[foreach_current_index(aggref)];

		aggregate->kind = classify_aggregate(aggref, aggrefs);
		if (aggregate->kind == AGGREGATE_UNSUPPORTED)
			elog(ERROR, "a batch scan cannot compute aggregate %u", aggref->aggfnoid);
		aggregate->first_column = first_column;
		aggregate->column_count = list_length(get_aggregate_inputs(aggref));
		aggregate->state_context = state_context;
		first_column += aggregate->column_count;
		if (aggregate->kind == AGGREGATE_SUM_NUMERIC)
			aggregate->scale = choose_numeric_scale(
				exprTypmod((Node *) linitial_node(TargetEntry, aggref->args)->expr));
		if (is_sketch_aggregate(aggregate->kind))
			aggregate->item_kind = get_sketch_item_kind(aggref);
		load_aggregate_functions(aggregate, aggref, caller);
	}
	return aggregates;
}

/* Converts a non-NULL input of an additive aggregate.  Returns false if no int64 holds it. */
static pg_attribute_always_inline bool
get_addend(const BatchAggregate *aggregate, AggregateKind kind, Datum input, int64 *addend,
		   int *display_scale)
{
	if (kind == AGGREGATE_SUM_NUMERIC)
		return convert_numeric_to_scaled(input, aggregate->scale, addend, display_scale);

	/* A smallint datum is sign-extended. */
	*addend = kind == AGGREGATE_COUNT		? 1 :
			  kind == AGGREGATE_SUM_INTEGER ? DatumGetInt32(input) :
											  DatumGetInt64(input);
	return true;
}

static pg_attribute_always_inline void
advance_rows(const BatchAggregate *aggregate, AggregateKind kind, int index, const RowBatch *batch,
			 const GroupedRows *grouped)
{
	const BatchColumn *column = batch->columns[aggregate->first_column];

	for (int i = 0; i < grouped->count; i++)
	{
		AggregateValue *value = &grouped->values[i][index];
		int row = grouped->rows[i];
		int display_scale = 0;
		int64 total;

		if (column->nulls[row])
			continue;
		if (kind != AGGREGATE_GENERAL &&
			likely(get_addend(aggregate, kind, column->values[row], &total, &display_scale)) &&
			/* The server's sum of integers wraps around, as ckd_add() does. */
			likely(!ckd_add(&total, total, value->total) || kind == AGGREGATE_SUM_INTEGER))
		{
			value->total = total;
			value->has_total = true;
			if (kind == AGGREGATE_SUM_NUMERIC)
				value->display_scale = (uint8) Max(value->display_scale, display_scale);
		}
		else
		{
			batch_aggregate_call_transition(aggregate, value, batch, row);
			if (unlikely(CurrentMemoryContext->mem_allocated > BATCH_MAX_BYTES))
				MemoryContextReset(CurrentMemoryContext);
		}
	}
}

/*
 * Adds rows of "batch" to element "index" of their groups' states.  May reset the
 * current memory context.  The rows of a sketch aggregate are all of one group.
 */
void
batch_aggregate_advance(const BatchAggregate *aggregate, int index, const RowBatch *batch,
						const GroupedRows *grouped)
{
	if (aggregate->column_count == 0)
	{
		for (int i = 0; i < grouped->count; i++)
			grouped->values[i][index].total++;
	}
	else if (aggregate->kind == AGGREGATE_COUNT)
		advance_rows(aggregate, AGGREGATE_COUNT, index, batch, grouped);
	else if (aggregate->kind == AGGREGATE_SUM_INTEGER)
		advance_rows(aggregate, AGGREGATE_SUM_INTEGER, index, batch, grouped);
	else if (aggregate->kind == AGGREGATE_SUM_BIGINT)
		advance_rows(aggregate, AGGREGATE_SUM_BIGINT, index, batch, grouped);
	else if (aggregate->kind == AGGREGATE_SUM_NUMERIC)
		advance_rows(aggregate, AGGREGATE_SUM_NUMERIC, index, batch, grouped);
	else if (aggregate->kind == AGGREGATE_GENERAL)
		advance_rows(aggregate, AGGREGATE_GENERAL, index, batch, grouped);
	else
	{
		Assert(grouped->count == batch->row_count);
		advance_sketch_aggregate(aggregate, &grouped->values[0][index], batch);
	}
}

/*
 * Stores what each row of "batch" adds to an additive aggregate; 0 for a NULL.
 * Returns false if some input does not fit an int64.
 */
bool
batch_aggregate_get_addends(const BatchAggregate *aggregate, const RowBatch *batch, int64 *addends)
{
	const BatchColumn *column = batch->columns[aggregate->first_column];
	int display_scale;

	Assert(is_additive_aggregate(aggregate->kind) && aggregate->column_count == 1);
	for (int row = 0; row < batch->row_count; row++)
	{
		addends[row] = 0;
		if (!column->nulls[row] && !get_addend(aggregate, aggregate->kind, column->values[row],
											   &addends[row], &display_scale))
			return false;
	}
	return true;
}

/*
 * Returns the partial state of "value", serialized if its type is internal, and
 * consumes "value".  The result is in the current memory context or state_context.
 */
Datum
batch_aggregate_finish(const BatchAggregate *aggregate, AggregateValue *value, bool *isnull)
{
	if (aggregate->kind == AGGREGATE_COUNT || aggregate->kind == AGGREGATE_SUM_INTEGER)
	{
		*isnull = aggregate->kind == AGGREGATE_SUM_INTEGER && !value->has_total;
		return Int64GetDatum(value->total);
	}

	/* A state that starts here is needed only until it is serialized. */
	ExprContext *call_context = ((AggState *) aggregate->transition->context)->curaggcontext;

	if (value->has_total)
	{
		aggregate->transition->args[1] =
			(NullableDatum){.value = aggregate->kind == AGGREGATE_SUM_BIGINT ?
										 Int64GetDatum(value->total) :
										 convert_scaled_to_numeric(value->total, aggregate->scale,
																   value->display_scale)};
		call_context->ecxt_per_tuple_memory = CurrentMemoryContext;
		batch_aggregate_invoke_transition(aggregate, value);
		call_context->ecxt_per_tuple_memory = aggregate->state_context;
	}
	if (!value->state_is_initialized)
		batch_aggregate_initialize(aggregate, value);

	*isnull = value->state_is_null;
	if (*isnull)
		return (Datum) 0;
	if (is_sketch_aggregate(aggregate->kind))
		return PointerGetDatum(PG_DETOAST_DATUM(value->state));
	if (aggregate->serialization == nullptr)
		return value->state;
	aggregate->serialization->args[0] = (NullableDatum){.value = value->state};
	return FunctionCallInvoke(aggregate->serialization);
}
