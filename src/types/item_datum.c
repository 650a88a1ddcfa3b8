/*
 * item_datum.c
 *		Conversion between datums and items, and per-call-site checks and caches.
 */
#include "postgres.h"

#include "types/item_datum.h"

#include "access/detoast.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_operator.h"
#include "access/htup_details.h"
#include "funcapi.h"
#include "nodes/execnodes.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

/* The cache in fn_extra of a function that takes an item or returns a row. */
struct CallSite
{
	TupleDesc result;
	struct varatt_external pointer;
	struct varlena *fetched; /* the value behind "pointer", or null */
};

static const char *const kind_names[] = {
	[ITEM_TEXT] = "text", [ITEM_BIGINT] = "bigint", [ITEM_UUID] = "uuid", [ITEM_INET] = "inet"};

/* Return the item as its type's output function prints it, allocated in CurrentMemoryContext. */
text *
item_to_text(ItemKind kind, const char *item, uint32 length)
{
	char buffer[ITEM_TEXT_BYTES];

	if (kind != ITEM_TEXT)
	{
		length = item_format_text(kind, item, length, buffer);
		item = buffer;
	}
	return cstring_to_text_with_len(item, (int) length);
}

/* Raise an error, naming the SQL type "type", if the kinds differ and neither is ITEM_NONE. */
void
item_check_kind(const char *type, ItemKind stored_kind, ItemKind input_kind)
{
	if (stored_kind != input_kind && stored_kind != ITEM_NONE && input_kind != ITEM_NONE)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("%s holds %s items, not %s items", type, kind_names[stored_kind],
					   kind_names[input_kind]),
				errhint("Use one type for all of them, for example by casting to %s.",
						kind_names[stored_kind]));
}

static void
check_collation(Oid collation)
{
	if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("items cannot be counted under nondeterministic collation \"%s\"",
					   get_collation_name(collation)),
				errdetail("Items are equal only when their bytes are."),
				errhint("Normalize the item and give it a deterministic collation, as in "
						"lower(x) COLLATE \"C\"."));
}

/* Reject an implicit cast to text from a type, such as citext, whose equality is not bytewise. */
void
check_text_equality(const Expr *item)
{
	for (; IsA(item, RelabelType); item = ((const RelabelType *) item)->arg)
	{
		const RelabelType *cast = (const RelabelType *) item;
		Oid type = getBaseType(exprType((const Node *) cast->arg));

		if (cast->relabelformat != COERCE_IMPLICIT_CAST)
			return;
		if (lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr != TextEqualOperator)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("items of type %s cannot be counted", format_type_be(type)),
					errdetail("Items are equal only when their bytes are."),
					errhint("Use lower(x) to ignore case, or x::text to tell spellings apart."));
	}
}

/*
 * Return whether an expression of "plan" depends on a table column.  A constant or parameter that
 * is also a grouping or sort key appears as a Var, so a Var is traced to the input's target list.
 */
static bool
reads_column(Node *node, void *plan) /* NOLINT(misc-no-recursion) */
{
	const Var *var = (const Var *) node;
	Plan *input = outerPlan(plan);

	if (node == nullptr)
		return false;
	if (IsA(node, Aggref) || IsA(node, WindowFunc))
		return true;
	if (!IsA(node, Var))
		return expression_tree_walker(node, reads_column, plan);
	if (IsA(plan, Append))
		input = linitial(((Append *) plan)->appendplans);
	else if (IsA(plan, MergeAppend))
		input = linitial(((MergeAppend *) plan)->mergeplans);
	return (int) var->varno != OUTER_VAR || var->varnosyn != 0 || input == nullptr ||
		   reads_column(list_nth(input->targetlist, var->varattno - 1), input);
}

/*
 * Check the argument expressions of "aggregate", if the current function is its transition
 * function.
 */
static void
check_aggregate(FunctionCallInfo fcinfo, Oid aggregate, List *arguments, ItemKind kind, bool has_k)
{
	Oid transition_function =
		GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggtransfn, ObjectIdGetDatum(aggregate));
	List *expressions = NIL;
	ListCell *cell;

	/* Another window function, or a wrapper such as the one that Citus runs on shards. */
	if (transition_function != fcinfo->flinfo->fn_oid)
		return;
	foreach(cell, arguments)
	{
		Node *node = lfirst(cell);

		expressions = lappend(
			expressions, IsA(node, TargetEntry) ? (Node *) ((TargetEntry *) node)->expr : node);
	}
	if (kind == ITEM_TEXT)
		check_text_equality(linitial(expressions));
	if (has_k && reads_column(lsecond(expressions), ((PlanState *) fcinfo->context)->plan))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("k cannot be a column"),
				errdetail("The second argument of topk_from is the number of items to rank."),
				errhint("A weight goes third: topk_from(item, 100, weight)."));
}

/*
 * Find the call's argument expressions, in an aggregate, window or function call, and check them.
 */
static void
check_expressions(FunctionCallInfo fcinfo, ItemKind kind, bool has_k)
{
	Aggref *aggregate = AggGetAggref(fcinfo);
	Node *call = fcinfo->flinfo->fn_expr;
	ListCell *cell;

	if (aggregate)
		check_aggregate(fcinfo, aggregate->aggfnoid, aggregate->args, kind, has_k);
	else if (fcinfo->context && IsA(fcinfo->context, WindowAggState))
	{
		foreach(cell, ((WindowAggState *) fcinfo->context)->funcs)
		{
			WindowFunc *function = ((WindowFuncExprState *) lfirst(cell))->wfunc;

			check_aggregate(fcinfo, function->winfnoid, function->args, kind, has_k);
		}
	}
	else if (kind == ITEM_TEXT && call && IsA(call, FuncExpr))
		check_text_equality(lsecond(((FuncExpr *) call)->args));
}

static CallSite *
get_call_site(FmgrInfo *function)
{
	if (function->fn_extra == nullptr)
		function->fn_extra = MemoryContextAllocZero(function->fn_mcxt, sizeof(CallSite));
	return function->fn_extra;
}

/*
 * Check a call whose second argument is an item: item equality must be bytewise, and, if has_k, the
 * aggregate's k must not be a column.  Runs once per call site.  Returns the site's cache, which is
 * stored in fn_extra and owned by fn_mcxt.
 */
CallSite *
item_check_call(FunctionCallInfo fcinfo, ItemKind kind, bool has_k)
{
	Assert(fcinfo->flinfo != nullptr && PG_NARGS() >= 2);

	if (fcinfo->flinfo->fn_extra == nullptr)
	{
		if (kind == ITEM_TEXT)
			check_collation(PG_GET_COLLATION());
		check_expressions(fcinfo, kind, has_k);
	}
	return get_call_site(fcinfo->flinfo);
}

/* Return the blessed descriptor of the function's result row, allocated in CurrentMemoryContext. */
TupleDesc
get_result_descriptor(FunctionCallInfo fcinfo)
{
	TupleDesc descriptor;

	if (get_call_result_type(fcinfo, nullptr, &descriptor) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return BlessTupleDesc(descriptor);
}

/*
 * Return a result row of "values", none of them null, allocated in CurrentMemoryContext.  Caches
 * the descriptor in fn_extra.
 */
Datum
build_result_row(FunctionCallInfo fcinfo, Datum *values)
{
	Assert(fcinfo->flinfo != nullptr);

	CallSite *site = get_call_site(fcinfo->flinfo);

	if (site->result == nullptr)
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		site->result = get_result_descriptor(fcinfo);
		MemoryContextSwitchTo(oldcontext);
	}
	return HeapTupleGetDatum(heap_form_tuple(site->result, values, palloc0(site->result->natts)));
}

/*
 * Detoast "datum", caching the last out-of-line value, since one sketch is typically probed for
 * many items.  Fetching needs an active snapshot.  Do not free the result, and do not use it after
 * the next call or a reset of CurrentMemoryContext.
 */
struct varlena *
call_site_detoast(CallSite *site, Datum datum)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);
	struct varatt_external pointer;

	if (!VARATT_IS_EXTERNAL_ONDISK(value))
		return detoast_packed(datum);
	VARATT_EXTERNAL_GET_POINTER(pointer, value);
	if (site->fetched == nullptr || memcmp(&pointer, &site->pointer, sizeof(pointer)) != 0)
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(GetMemoryChunkContext(site));

		if (site->fetched)
			pfree(site->fetched);
		site->fetched = nullptr; /* in case fetching fails */
		site->fetched = detoast_attr(value);
		site->pointer = pointer;
		MemoryContextSwitchTo(oldcontext);
	}
	return site->fetched;
}
