/*
 * compat.h
 *		Every difference between PostgreSQL 14 and 19 that concerns us.
 *
 * The rest of the source is written for the newest version.  Include this file
 * after the server's headers.
 */
#ifndef TOPK_COMPAT_H
#define TOPK_COMPAT_H

#if PG_VERSION_NUM < 140000
#error "topk_window needs PostgreSQL 14 or later"
#endif

/*
 * A function must be declared before a macro below replaces its name.  These
 * are included on every version, so that a file compiles on all or on none.
 */
#include "access/xact.h"
#include "access/tableam.h"
#include "common/jsonapi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "storage/lock.h"
#include "storage/lwlock.h"
#include "utils/acl.h"
#include "utils/arrayaccess.h"
#include "utils/backend_status.h"
#include "utils/datetime.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/rangetypes.h"
#include "utils/timestamp.h"
#include "utils/tuplesort.h"
#include "utils/tuplestore.h"

#if PG_VERSION_NUM >= 150000
#include "access/xlogrecovery.h"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* Before 16, postgres_fdw connects with a blocking libpq call, which no signal ends. */
constexpr bool FDW_CONNECT_IS_INTERRUPTIBLE = PG_VERSION_NUM >= 160000;

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/*
 * The server's construct_array_builtin() and deconstruct_array_builtin() each
 * accept a list of element types that differs between versions, and fail at
 * run time on any other, such as int8.  These accept every type.  They read
 * the catalog cache, so they need a transaction.
 */
static inline ArrayType *
compat_construct_array(Datum *elements, int count, Oid type)
{
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	return construct_array(elements, count, type, length, by_value, alignment);
}

static inline void
compat_deconstruct_array(ArrayType *array, Oid type, Datum **elements, bool **nulls, int *count)
{
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	deconstruct_array(array, type, length, by_value, alignment, elements, nulls, count);
}

#define construct_array_builtin compat_construct_array
#define deconstruct_array_builtin compat_deconstruct_array

/* Writes "interval" in an INTSTYLE_* style to "text", which has MAXDATELEN + 1 bytes. */
static inline void
compat_encode_interval(const Interval *interval, int style, char *text)
{
#if PG_VERSION_NUM >= 170000
	if (INTERVAL_NOT_FINITE(interval))
	{
		strlcpy(text, INTERVAL_IS_NOBEGIN(interval) ? EARLY : LATE, MAXDATELEN + 1);
		return;
	}
#endif
#if PG_VERSION_NUM >= 150000
	struct pg_itm fields;

	interval2itm(*interval, &fields);
	EncodeInterval(&fields, style, text);
#else
	struct pg_tm fields;
	fsec_t microseconds;

	if (interval2tm(*interval, &fields, &microseconds) != 0)
		elog(ERROR, "could not convert an interval to its fields");
	EncodeInterval(&fields, microseconds, style, text);
#endif
}

/* Parses a finite interval.  Returns false, and raises no error, if "text" is not one. */
[[nodiscard]] static inline bool
compat_parse_interval(const char *text, Interval *interval)
{
	char buffer[256];
	char *tokens[MAXDATEFIELDS];
	int token_types[MAXDATEFIELDS];
	int token_count;
	int type = DTK_DELTA;
	int status = ParseDateTime(text, buffer, sizeof(buffer), tokens, token_types, MAXDATEFIELDS,
							   &token_count);

#if PG_VERSION_NUM >= 150000
	struct pg_itm_in fields;

	if (status == 0)
		status =
			DecodeInterval(tokens, token_types, token_count, INTERVAL_FULL_RANGE, &type, &fields);
	if (status == DTERR_BAD_FORMAT)
		status = DecodeISO8601Interval(pstrdup(text), &type, &fields);
	return status == 0 && type == DTK_DELTA && itmin2interval(&fields, interval) == 0;
#else
	struct pg_tm fields;
	fsec_t microseconds;

	if (status == 0)
		status = DecodeInterval(tokens, token_types, token_count, INTERVAL_FULL_RANGE, &type,
								&fields, &microseconds);
	if (status == DTERR_BAD_FORMAT)
		status = DecodeISO8601Interval(pstrdup(text), &type, &fields, &microseconds);
	return status == 0 && type == DTK_DELTA && tm2interval(&fields, microseconds, interval) == 0;
#endif
}

/* Before 17, no subtransaction can begin in parallel mode. */
static inline bool
compat_can_begin_subtransaction(void)
{
	return PG_VERSION_NUM >= 170000 || !IsInParallelMode();
}

/* New in 19 */
#if PG_VERSION_NUM < 190000

/* A tranche's name is shared.  In older versions, each process registers it. */
#define LWLockNewTrancheId(name) LWLockNewTrancheId()
#define compat_register_tranche LWLockRegisterTranche

#define TupleDescFinalize(descriptor) ((void) (descriptor))

/* The type of the "options" argument of a table access method's insert callbacks. */
typedef int TableInsertOptions;

/* An array iterator stores the layout of its elements. */
typedef struct CompatArrayIterator
{
	array_iter position;
	int length;
	bool by_value;
	char alignment;
} CompatArrayIterator;

static inline void
compat_setup_array_iterator(CompatArrayIterator *iterator, AnyArrayType *array, int length,
							bool by_value, char alignment)
{
	*iterator =
		(CompatArrayIterator) {.length = length, .by_value = by_value, .alignment = alignment};
	array_iter_setup(&iterator->position, array);
}

static inline Datum
compat_read_array_element(CompatArrayIterator *iterator, bool *isnull, int index)
{
	return array_iter_next(&iterator->position, isnull, index, iterator->length, iterator->by_value,
						   iterator->alignment);
}

#define array_iter CompatArrayIterator
#define array_iter_setup compat_setup_array_iterator
#define array_iter_next compat_read_array_element

/* pushJsonbValue() sets "result" when the outermost container ends.  Initialize with {}. */
typedef struct JsonbInState
{
	JsonbValue *result;
	JsonbParseState *parseState;
} JsonbInState;

static inline void
compat_push_jsonb_value(JsonbInState *state, JsonbIteratorToken token, JsonbValue *value)
{
	JsonbValue *container = pushJsonbValue(&state->parseState, token, value);

	if (state->parseState == nullptr)
		state->result = container;
}

#define pushJsonbValue compat_push_jsonb_value

/* Table scans take flags.  We pass none. */
#define table_beginscan(relation, snapshot, key_count, keys, flags)                                \
	table_beginscan(relation, snapshot, key_count, keys)
#define table_beginscan_parallel(relation, scan, flags) table_beginscan_parallel(relation, scan)

/* An Append that is not parallel-aware, without sort order or parameters. */
#define create_unordered_append_path(root, rel, paths, partial_paths, worker_count)                \
	create_append_path(root, rel, paths, partial_paths, NIL, nullptr, worker_count, false, -1)

#else
#define create_unordered_append_path(root, rel, paths, partial_paths, worker_count)                \
	create_append_path(root, rel, (AppendPathInput) {paths, partial_paths, NIL}, NIL, nullptr,     \
					   worker_count, false, -1)

typedef uint32 TableInsertOptions;

#define compat_register_tranche(id, name) ((void) 0)
#endif

/* New in 18 */
#if PG_VERSION_NUM < 180000
#define LockAcquireExtended(tag, mode, session, dont_wait, report_memory_error, local,             \
							log_failure)                                                           \
	LockAcquireExtended(tag, mode, session, dont_wait, report_memory_error, local)

#define PG_MODULE_MAGIC_EXT(...) PG_MODULE_MAGIC

/* In older versions every generated column is stored. */
#define expand_generated_columns_in_expr(node, table, varno) (node)

#if PG_VERSION_NUM < 170000
#define makeJsonLexContextCstringLen(lexer, json, length, encoding, need_escapes)                  \
	makeJsonLexContextCstringLen(unconstify(char *, json), (int) (length), encoding, need_escapes)
#define create_foreignscan_path(root, rel, target, rows, disabled, startup, total, keys, outer,    \
								path, clauses, private)                                            \
	create_foreignscan_path(root, rel, target, rows, startup, total, keys, outer, path, private)
#else
#define create_foreignscan_path(root, rel, target, rows, disabled, ...)                            \
	create_foreignscan_path(root, rel, target, rows, __VA_ARGS__)
#endif

#endif

/* New in 17 */
#if PG_VERSION_NUM < 170000

#define TransamVariables ShmemVariableCache

/* In older versions, all extensions share the wait event "Extension". */
#define WaitEventExtensionNew(name) PG_WAIT_EXTENSION

/*
 * Loops that declare their own variable.  The outer loop runs once and only
 * declares the state, under the name that foreach_current_index() expects.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a declarator. */
#define compat_foreach(type, variable, list, accessor)                                             \
	for (ForEachState variable##__state = {(list), 0}, *variable##__pending = &variable##__state;  \
		 variable##__pending; variable##__pending = nullptr)                                       \
		for (typeof(type) variable = {};                                                           \
			 variable##__state.i < list_length(variable##__state.l) &&                             \
			 (variable = accessor(variable##__state.l, variable##__state.i), true);                \
			 variable##__state.i++)

#define foreach_ptr(type, variable, list) compat_foreach(type *, variable, list, list_nth)
#define foreach_int(variable, list) compat_foreach(int, variable, list, list_nth_int)
#define foreach_oid(variable, list) compat_foreach(Oid, variable, list, list_nth_oid)
#define foreach_node(type, variable, list) foreach_ptr(type, variable, list)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Deletes by index, because the loops above have no ListCell. */
#undef foreach_delete_current
#define foreach_delete_current(list, variable)                                                     \
	((List *) (variable##__state.l = list_delete_nth_cell(list, variable##__state.i--)))

static inline bool
compat_is_lock_held(const LOCKTAG *tag, LOCKMODE mode, bool or_stronger)
{
	LOCKMODE strongest = or_stronger ? AccessExclusiveLock : mode;

	for (LOCKMODE candidate = mode; candidate <= strongest; candidate++)
		if (LockHeldByMe(tag, candidate))
			return true;
	return false;
}

#define LockHeldByMe compat_is_lock_held

#endif

/* New in 16 */
#if PG_VERSION_NUM < 160000
#define pgstat_get_local_beentry_by_index pgstat_fetch_stat_local_beentry

/* Older versions declare a walker as bool (*)(), which in C23 takes no arguments. */
#define expression_tree_walker(node, walker, context)                                              \
	expression_tree_walker(node, (bool (*)())(void (*)(void))(walker), context)
#define query_tree_walker(query, walker, context, flags)                                           \
	query_tree_walker(query, (bool (*)())(pg_funcptr_t) (walker), context, flags)

/* In older versions every input error is a hard one. */
#define ereturn(context, dummy_value, ...) ereport(ERROR, __VA_ARGS__)

/* We call object_aclcheck() only for schemas, and always have tuplesort_getdatum() copy. */
#define object_aclcheck(class, id, role, mode) pg_namespace_aclcheck(id, role, mode)
#define object_aclcheck_server(id, role, mode) pg_foreign_server_aclcheck(id, role, mode)
#define tuplesort_getdatum(state, forward, copy, value, isnull, abbreviated)                       \
	tuplesort_getdatum(state, forward, value, isnull, abbreviated)
#define range_serialize(type, lower, upper, empty, context)                                        \
	range_serialize(type, lower, upper, empty)

#else
#define object_aclcheck_server(id, role, mode)                                                     \
	object_aclcheck(ForeignServerRelationId, id, role, mode)
#endif

/* New in 15 */
#if PG_VERSION_NUM < 150000
#define GetWALInsertionTimeLine() ThisTimeLineID
#endif

/* Added in minor releases of 14 and 15 */
#ifndef palloc_object
#define palloc_object(type) ((type *) palloc(sizeof(type)))
#define palloc0_object(type) ((type *) palloc0(sizeof(type)))
#define palloc_array(type, count) ((type *) palloc(sizeof(type) * (count)))
#define palloc0_array(type, count) ((type *) palloc0(sizeof(type) * (count)))
#define repalloc_array(pointer, type, count) ((type *) repalloc(pointer, sizeof(type) * (count)))
#endif

#ifndef MAT_SRF_USE_EXPECTED_DESC
#define MAT_SRF_USE_EXPECTED_DESC 0x01
#define MAT_SRF_BLESS 0x02

/*
 * Prepares a set-returning function to return its rows in a tuplestore.  Sets
 * setResult and setDesc of fcinfo->resultinfo, both in the per-query context.
 */
static inline void
InitMaterializedSRF(FunctionCallInfo fcinfo, uint32 flags)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	bool use_expected = flags & MAT_SRF_USE_EXPECTED_DESC;

	if (result == nullptr || !IsA(result, ReturnSetInfo) ||
		!(result->allowedModes & SFRM_Materialize) || (use_expected && !result->expectedDesc))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("set-valued function called in context that cannot accept a set"));

	MemoryContext oldcontext = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
	TupleDesc descriptor = result->expectedDesc;

	if (!use_expected && get_call_result_type(fcinfo, nullptr, &descriptor) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "function %u does not return a row type", fcinfo->flinfo->fn_oid);
	result->setDesc = CreateTupleDescCopy(descriptor);
	if (flags & MAT_SRF_BLESS)
		BlessTupleDesc(result->setDesc);
	result->setResult =
		tuplestore_begin_heap(result->allowedModes & SFRM_Materialize_Random, false, work_mem);
	result->returnMode = SFRM_Materialize;
	MemoryContextSwitchTo(oldcontext);
}
#endif

/* simple_heap_update() for a table without summarizing indexes.  It needs access/heapam.h. */
#if PG_VERSION_NUM >= 160000
#define compat_update_heap_tuple(table, old_tid, tuple)                                            \
	simple_heap_update(table, old_tid, tuple, &(TU_UpdateIndexes) {TU_None})
#else
#define compat_update_heap_tuple(table, old_tid, tuple) simple_heap_update(table, old_tid, tuple)
#endif

#if PG_VERSION_NUM < 170000
#define INTERVAL_NOT_FINITE(interval) false
#endif

/* Whether a ModifyTable plan has FOR PORTION OF. */
#if PG_VERSION_NUM >= 190000
#define has_for_portion_of(plan) ((plan)->forPortionOf != nullptr)
#define SUPPORTS_FOR_PORTION_OF true
#else
#define has_for_portion_of(plan) false
#define SUPPORTS_FOR_PORTION_OF false
#endif

/* The signatures of planner_hook and of ExecutorRun_hook. */
#if PG_VERSION_NUM >= 190000
#define PLANNER_HOOK_PARAMETERS                                                                    \
	Query *query, const char *text, int options, ParamListInfo parameters, ExplainState *explain
#define PLANNER_HOOK_ARGUMENTS query, text, options, parameters, explain
#else
#define PLANNER_HOOK_PARAMETERS                                                                    \
	Query *query, const char *text, int options, ParamListInfo parameters
#define PLANNER_HOOK_ARGUMENTS query, text, options, parameters
#endif
#if PG_VERSION_NUM >= 180000
#define EXECUTOR_RUN_PARAMETERS QueryDesc *descriptor, ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGUMENTS descriptor, direction, count
#else
#define EXECUTOR_RUN_PARAMETERS                                                                    \
	QueryDesc *descriptor, ScanDirection direction, uint64 count, bool execute_once
#define EXECUTOR_RUN_ARGUMENTS descriptor, direction, count, execute_once
#endif

#endif
