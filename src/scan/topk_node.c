/*
 * topk_node.c
 *		BatchTopK, the plan node that chooses the passes of a top-k query.
 *
 * It returns the partial states of a superset of the groups that LIMIT keeps.  The
 * first pass builds a summary.  If that has the candidates' exact totals, they are
 * the result.  Otherwise a second pass, in the same snapshot, aggregates either the
 * candidates or all groups.  No row is returned before the last pass.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "scan/custom_scan.h"

typedef enum Strategy : uint8_t
{
	STRATEGY_UNDECIDED,
	STRATEGY_SUMMARY,
	STRATEGY_RECOUNT,
	STRATEGY_FULL,
} Strategy;

static const char *const strategy_names[] = {
	[STRATEGY_SUMMARY] = "summary",
	[STRATEGY_RECOUNT] = "summary and recount",
	[STRATEGY_FULL] = "full aggregate",
};

typedef struct TopKNode
{
	CustomScanState base;
	PlanState *input; /* the BatchAggregate, or a Gather above it */
	AggregateNode *aggregate;
	List *limit_expressions;
	MemoryContext candidate_context;
	Strategy strategy;

	/* For EXPLAIN ANALYZE; the counts cover all executions. */
	Strategy last_strategy;
	int64 scan_count;
	int64 candidate_count;
} TopKNode;

static int
get_plan_option(const TopKNode *node, int index)
{
	return list_nth_int(((CustomScan *) node->base.ss.ps.plan)->custom_private, index);
}

static void
begin_topk(CustomScanState *state, EState *estate, int eflags)
{
	TopKNode *node = (TopKNode *) state;

	node->limit_expressions =
		ExecInitExprList(((CustomScan *) state->ss.ps.plan)->custom_exprs, &state->ss.ps);
	node->candidate_context =
		AllocSetContextCreate(CurrentMemoryContext, "batch scan candidates", ALLOCSET_SMALL_SIZES);
	node->input = initialize_input(state, estate, eflags);
	node->aggregate = find_aggregate_node(node->input);
}

/* Returns the sum of LIMIT and OFFSET, or 0 if the scan must return all groups. */
static int
evaluate_limit(TopKNode *node)
{
	int64 sum = 0;

	foreach_ptr(ExprState, expression, node->limit_expressions)
	{
		bool isnull;
		Datum value =
			ExecEvalExprSwitchContext(expression, node->base.ss.ps.ps_ExprContext, &isnull);

		/* A NULL LIMIT is no limit, and a NULL OFFSET is 0. */
		if (isnull && foreach_current_index(expression) > 0)
			continue;
		if (isnull || DatumGetInt64(value) < 0 || DatumGetInt64(value) > MAX_RANK_LIMIT - sum)
			return 0;
		sum += DatumGetInt64(value);
	}
	return (int) sum;
}

static void
start_pass(TopKNode *node, PassOptions options, const CandidateSet *candidates)
{
	aggregate_node_set_pass(node->aggregate, options, candidates);
	if (node->scan_count++ > 0)
		ExecReScan(node->input);
}

/* Runs the summary pass.  Returns nullptr if it found no candidate set. */
static CandidateSet *
find_candidates(TopKNode *node, Ranking ranking)
{
	start_pass(node, (PassOptions){.kind = PASS_SUMMARIZE, .ranking = ranking}, nullptr);

	TupleTableSlot *slot = ExecProcNode(node->input);

	if (!TupIsNull(slot))
		elog(ERROR, "the summary pass of a batch scan returned a row");

	Summary *summary = aggregate_node_take_summary(node->aggregate);

	if (summary == nullptr)
		return nullptr;
	MemoryContextReset(node->candidate_context);

	MemoryContext oldcontext = MemoryContextSwitchTo(node->candidate_context);
	CandidateSet *candidates = select_candidates(summary, ranking);

	MemoryContextSwitchTo(oldcontext);
	return candidates;
}

/* Runs any pass that returns no rows, and starts the one that does. */
static Strategy
choose_strategy(TopKNode *node)
{
	PassOptions options = {
		.kind = PASS_AGGREGATE,
		.ranking = {.limit = evaluate_limit(node),
					.aggregate_index = get_plan_option(node, TOPK_PRIVATE_AGGREGATE_INDEX),
					.nulls_first = get_plan_option(node, TOPK_PRIVATE_NULLS_FIRST),
					.keeps_ties = get_plan_option(node, TOPK_PRIVATE_KEEPS_TIES)}};

	if (get_plan_option(node, TOPK_PRIVATE_USES_SUMMARY) &&
		get_candidate_summary_capacity(options.ranking.limit) > 0)
	{
		CandidateSet *candidates = find_candidates(node, options.ranking);

		if (candidates != nullptr)
		{
			node->candidate_count += candidates->count;
			if (aggregate_node_load_totals(node->aggregate, candidates))
				return STRATEGY_SUMMARY;
			options.kind = PASS_RECOUNT;
			start_pass(node, options, candidates);
			return STRATEGY_RECOUNT;
		}

		/* Merging many partial groups in the leader is slower than aggregating serially. */
		options.uses_one_process = get_plan_option(node, TOPK_PRIVATE_EXPECTS_MANY_GROUPS);
	}
	start_pass(node, options, nullptr);
	return STRATEGY_FULL;
}

static TupleTableSlot *
execute_topk(CustomScanState *state)
{
	TopKNode *node = (TopKNode *) state;

	if (node->strategy == STRATEGY_UNDECIDED)
		node->strategy = node->last_strategy = choose_strategy(node);

	TupleTableSlot *source = node->strategy == STRATEGY_SUMMARY ?
								 aggregate_node_next_group(node->aggregate) :
								 ExecProcNode(node->input);
	TupleTableSlot *slot = ExecClearTuple(state->ss.ss_ScanTupleSlot);

	if (TupIsNull(source))
		return nullptr;

	/* The parent expects a virtual slot, which Gather does not return. */
	slot_getallattrs(source);
	memcpy(slot->tts_values, source->tts_values, source->tts_nvalid * sizeof(Datum));
	memcpy(slot->tts_isnull, source->tts_isnull, source->tts_nvalid * sizeof(bool));
	ExecStoreVirtualTuple(slot);
	return project_scan_tuple(state);
}

/* The next pass rescans the input. */
static void
rescan_topk(CustomScanState *state)
{
	TopKNode *node = (TopKNode *) state;

	node->strategy = STRATEGY_UNDECIDED;
	if (state->ss.ps.chgParam != nullptr)
		UpdateChangedParamSet(node->input, state->ss.ps.chgParam);
}

static void
end_topk(CustomScanState *state)
{
	ExecEndNode(((TopKNode *) state)->input);
}

static void
explain_topk(CustomScanState *state, List *ancestors, ExplainState *explain)
{
	TopKNode *node = (TopKNode *) state;

	if (!explain->analyze || node->last_strategy == STRATEGY_UNDECIDED)
		return;
	ExplainPropertyText("Method", strategy_names[node->last_strategy], explain);
	ExplainPropertyInteger("Scans", nullptr, node->scan_count, explain);
	ExplainPropertyInteger("Candidates", nullptr, node->candidate_count, explain);
}

static const CustomExecMethods topk_exec_methods = {
	.CustomName = "BatchTopK",
	.BeginCustomScan = begin_topk,
	.ExecCustomScan = execute_topk,
	.EndCustomScan = end_topk,
	.ReScanCustomScan = rescan_topk,
	.ExplainCustomScan = explain_topk,
};

static Node *
create_topk_node(CustomScan *plan)
{
	return create_custom_scan_state(sizeof(TopKNode), &topk_exec_methods);
}

const CustomScanMethods topk_methods = {"BatchTopK", create_topk_node};
