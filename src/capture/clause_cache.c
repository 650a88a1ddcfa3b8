/*
 * clause_cache.c
 *		The WHEN clauses of the capture triggers, kept planned between statements.
 *
 * The server parses and plans a trigger's clause again for each statement, unless the
 * result relation already has it.  For an INSERT of one row that is nearly half of a
 * stream's cost, so a hook supplies it when the executor starts.  A relation that is
 * opened later, such as a partition that a row is routed to, does not get it.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/plancache.h"
#include "utils/rel.h"

#include "capture/capture_target.h"
#include "capture/clause_cache.h"
#include "common/compat.h"
#include "definition/trigger_lookup.h"

constexpr Oid CACHE_SLOTS = 509;

typedef struct CachedClause
{
	Oid trigger_id;
	Oid user_id; /* whose privileges determined which functions are inlined */
	uint64 generation;
	CachedExpression *planned; /* null if the trigger is not a stream's */
} CachedClause;

static CachedClause cache[CACHE_SLOTS];
static ExecutorStart_hook_type previous_hook;

static CachedExpression *
plan_clause(Relation table, const Trigger *trigger)
{
	Node *clause = stringToNode(trigger->tgqual);

	clause = expand_generated_columns_in_expr(clause, table, PRS2_OLD_VARNO);
	clause = expand_generated_columns_in_expr(clause, table, PRS2_NEW_VARNO);
	ChangeVarNodes(clause, PRS2_OLD_VARNO, INNER_VAR, 0);
	ChangeVarNodes(clause, PRS2_NEW_VARNO, OUTER_VAR, 0);
	return GetCachedExpression((Node *) make_ands_implicit((Expr *) clause));
}

static const CachedExpression *
get_cached_clause(Relation table, const Trigger *trigger)
{
	CachedClause *slot = &cache[trigger->tgoid % CACHE_SLOTS];
	CachedClause entry = {trigger->tgoid, GetUserId(), get_capture_generation(), nullptr};

	if (slot->trigger_id == entry.trigger_id && slot->user_id == entry.user_id &&
		slot->generation == entry.generation &&
		(slot->planned == nullptr || slot->planned->is_valid))
		return slot->planned;

	/* Planning may run functions that insert, so the slot is not changed until it is done. */
	if (get_trigger_stream_id(trigger) != 0)
		entry.planned = plan_clause(table, trigger);
	if (slot->planned)
		FreeCachedExpression(slot->planned);
	*slot = entry;
	return slot->planned;
}

static void
install_cached_clauses(ResultRelInfo *result, int event)
{
	for (int i = 0; result->ri_TrigDesc && i < result->ri_TrigDesc->numtriggers; i++)
	{
		const Trigger *trigger = &result->ri_TrigDesc->triggers[i];

		if (trigger->tgqual == nullptr || !(trigger->tgtype & event) ||
			!will_trigger_fire(trigger, SessionReplicationRole))
			continue;

		const CachedExpression *planned = get_cached_clause(result->ri_RelationDesc, trigger);

		if (planned)
			result->ri_TrigWhenExprs[i] = ExecInitQual(copyObjectImpl(planned->expr), nullptr);
	}
}

static void
start_executor(QueryDesc *query, int flags)
{
	int event = query->operation == CMD_INSERT ? TRIGGER_TYPE_INSERT :
				query->operation == CMD_UPDATE ? TRIGGER_TYPE_UPDATE :
				query->operation == CMD_DELETE ? TRIGGER_TYPE_DELETE :
												 0;

	previous_hook(query, flags);
	if (event == 0 || (flags & EXEC_FLAG_EXPLAIN_ONLY))
		return;

	MemoryContext oldcontext = MemoryContextSwitchTo(query->estate->es_query_cxt);

	/* A statement that may change many partitions may well change no row in most of them. */
	if (event == TRIGGER_TYPE_INSERT || list_length(query->estate->es_opened_result_relations) <= 2)
		foreach_ptr(ResultRelInfo, result, query->estate->es_opened_result_relations)
			if (result->ri_RelationDesc->rd_rel->relkind == RELKIND_RELATION)
				install_cached_clauses(result, event);
	MemoryContextSwitchTo(oldcontext);
}

/* Installs the hook, if it is not yet.  Only sessions that write to a stream pay for it. */
void
enable_clause_cache(void)
{
	if (previous_hook)
		return;
	previous_hook = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}
