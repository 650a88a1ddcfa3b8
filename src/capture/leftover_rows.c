/*
 * leftover_rows.c
 *		Recognizing the rows that FOR PORTION OF inserts.
 *
 * They fire INSERT triggers, but are no events for a stream that counts only inserts.  A WHEN
 * clause knows its statement only by the executor's memory context, so a hook lists the contexts of
 * such statements.  For the statement that loads the library, the active portal has the plan.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "lib/ilist.h"
#include "tcop/pquery.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "capture/leftover_rows.h"
#include "common/compat.h"

typedef struct PortionStatement
{
	dlist_node node;
	MemoryContext query_context;
	const PlannedStmt *plan;
	MemoryContextCallback on_reset;
} PortionStatement;

static dlist_head statements = DLIST_STATIC_INIT(statements);
static ExecutorStart_hook_type previous_hook;

static bool
is_modifying_node(const Plan *node, bool has_portion)
{
	return node && IsA(node, ModifyTable) &&
		   has_for_portion_of((const ModifyTable *) node) == has_portion &&
		   (has_portion || ((const ModifyTable *) node)->operation != CMD_DELETE);
}

/* Returns whether "plan" has FOR PORTION OF or, without "has_portion", inserts in another way. */
static bool
has_modifying_node(const PlannedStmt *plan, bool has_portion)
{
	foreach_ptr(Plan, node, plan->hasModifyingCTE ? plan->subplans : NIL)
		if (is_modifying_node(node, has_portion))
			return true;
	return is_modifying_node(plan->planTree, has_portion);
}

static void
remove_statement(void *statement)
{
	dlist_delete(&((PortionStatement *) statement)->node);
}

static void
start_executor(QueryDesc *query, int flags)
{
	previous_hook(query, flags);
	if (!has_modifying_node(query->plannedstmt, true))
		return;

	MemoryContext context = query->estate->es_query_cxt;
	PortionStatement *statement = MemoryContextAlloc(context, sizeof(PortionStatement));

	*statement = (PortionStatement){.query_context = context,
									.plan = query->plannedstmt,
									.on_reset = {.func = remove_statement, .arg = statement}};
	MemoryContextRegisterResetCallback(context, &statement->on_reset);
	dlist_push_head(&statements, &statement->node);
}

/* Installs the hook, where the server has FOR PORTION OF.  Called by _PG_init(). */
void
init_leftover_rows(void)
{
	if (!SUPPORTS_FOR_PORTION_OF)
		return;
	previous_hook = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}

static const PlannedStmt *
find_plan(MemoryContext query_context)
{
	dlist_iter iter;

	dlist_foreach(iter, &statements)
		if (dlist_container(PortionStatement, node, iter.cur)->query_context == query_context)
			return dlist_container(PortionStatement, node, iter.cur)->plan;
	return ActivePortal && list_length(ActivePortal->stmts) == 1 &&
				   MemoryContextGetParent(query_context) == ActivePortal->portalContext ?
			   linitial(ActivePortal->stmts) :
			   nullptr;
}

/*
 * Returns whether the stream must count no row that the running statement of "query_context"
 * inserts.  Raises an error if it would have to count some of them.
 */
bool
inserts_only_leftovers(const CaptureTarget *target, MemoryContext query_context)
{
	if (!SUPPORTS_FOR_PORTION_OF || (target->captures_changes && !target->ignores_updates))
		return false;

	const PlannedStmt *plan = find_plan(query_context);

	if (plan == nullptr || !has_modifying_node(plan, true))
		return false;
	if (has_modifying_node(plan, false) || (target->is_partition && !target->is_source_partitioned))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("stream \"%s\" cannot tell the new rows of \"%s\" from those that "
				   "FOR PORTION OF leaves over",
				   NameStr(target->stream_name), get_rel_name(target->table_id)),
			errdetail("The statement has another INSERT or UPDATE, or the source is a partition."),
			errhint("Use separate statements, or an event_time and on_update => 'apply'."));
	return true;
}
