/*
 * planner_hook.c
 *		Offers the batch scan to the planner.
 *
 * The hook adds a serial and a parallel path for the grouping step of a query.  They
 * compete with the server's paths by cost.
 */
#include "postgres.h"

#include "catalog/pg_statistic.h"
#include "executor/nodeHash.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "common/settings.h"
#include "common/compat.h"
#include "scan/custom_scan.h"
#include "scan/planner_hook.h"
#include "scan/query_shape.h"
#include "scan/scan_path.h"

/* Planning and starting the nodes takes as long as scanning this many rows. */
static constexpr double STARTUP_TUPLES = 2000;

/* The cost of a key or an aggregate for one row, as a fraction of cpu_operator_cost. */
static constexpr double COLUMN_COST_FACTOR = 0.4;

/* What a full aggregate costs for each row beyond a summary, in units of cpu_tuple_cost. */
static constexpr double SPILL_COST_FACTOR = 0.5;

/* A summary is worth trying if a likely second scan costs less than this, in the same units. */
static constexpr double SUMMARY_GAIN_FACTOR = 2;

/* The probability of a second scan, if exact totals in the summary would avoid it. */
static constexpr double RECOUNT_PROBABILITY = 0.25;

/* A group table of this size is as fast as a summary, because it stays in the CPU's cache. */
static constexpr double SMALL_GROUP_COUNT = 8192;

/* Keys are expected to be skewed if their most common value has this share of the rows. */
static constexpr double SKEWED_FREQUENCY = 0.001;

/* With fewer rows than this for each group, partial aggregation gains little. */
static constexpr double MIN_ROWS_PER_PARTIAL_GROUP = 100;

/* A scan that returns all groups needs this many rows for each to outweigh returning them. */
static constexpr double MIN_ROWS_PER_UNRANKED_GROUP = 3;

typedef struct GroupingPlan
{
	QueryShape shape;
	ScanSource source;
	List *having;
	PathTarget *partial_target; /* the keys, then the partial aggregates */
	double group_count;
	double top_group_rows; /* of the largest group */
	bool groups_fit_in_memory;
	bool uses_summary;
	bool expects_candidates; /* the summary is expected to find them */
} GroupingPlan;

static create_upper_paths_hook_type previous_upper_paths_hook;

/* Builds a node that has one child and returns its custom_scan_tlist unchanged. */
static CustomScan *
create_upper_plan(List *target_list, List *children, const CustomScanMethods *methods)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.plan.targetlist = target_list;
	plan->custom_scan_tlist = copyObject(target_list);
	plan->custom_plans = children;
	plan->methods = methods;
	return plan;
}

static Plan *
plan_aggregate(PlannerInfo *root, RelOptInfo *relation, CustomPath *path, List *target_list,
			   List *clauses, List *children)
{
	CustomScan *plan = create_upper_plan(target_list, children, &aggregate_methods);

	plan->custom_private = path->custom_private;
	return &plan->scan.plan;
}

static Plan *
plan_topk(PlannerInfo *root, RelOptInfo *relation, CustomPath *path, List *target_list,
		  List *clauses, List *children)
{
	CustomScan *plan = create_upper_plan(target_list, children, &topk_methods);

	plan->custom_private = linitial(path->custom_private);
	plan->custom_exprs = copyObject((List *) lsecond(path->custom_private));
	return &plan->scan.plan;
}

static const CustomPathMethods aggregate_path_methods = {.CustomName = "BatchAggregate",
														 .PlanCustomPath = plan_aggregate};
static const CustomPathMethods topk_path_methods = {.CustomName = "BatchTopK",
													.PlanCustomPath = plan_topk};

static PathTarget *
create_partial_target(PlannerInfo *root, const QueryShape *shape)
{
	PathTarget *target = create_empty_pathtarget();

	foreach_node(SortGroupClause, clause, root->parse->groupClause)
		add_column_to_pathtarget(target, list_nth(shape->keys, foreach_current_index(clause)),
								 clause->tleSortGroupRef);
	foreach_node(Aggref, aggref, shape->aggrefs)
	{
		Aggref *partial = copyObject(aggref);

		mark_partial_aggref(partial, AGGSPLIT_INITIAL_SERIAL);
		add_column_to_pathtarget(target, (Expr *) partial, 0);
	}
	return set_pathtarget_cost_width(root, target);
}

/* Returns the share of the rows that have the most common value of "key"; 1 if unknown. */
static double
estimate_top_frequency(PlannerInfo *root, Node *key)
{
	VariableStatData variable;
	AttStatsSlot slot;
	double frequency = 1;

	examine_variable(root, key, 0, &variable);
	if (HeapTupleIsValid(variable.statsTuple))
	{
		frequency = 0;
		if (get_attstatsslot(&slot, variable.statsTuple, STATISTIC_KIND_MCV, InvalidOid,
							 ATTSTATSSLOT_NUMBERS))
		{
			frequency = slot.numbers[0];
			free_attstatsslot(&slot);
		}
	}
	ReleaseVariableStats(variable);
	return frequency;
}

/* Estimates the groups, and decides whether to start with a summary.  Results depend on neither. */
static void
choose_passes(PlannerInfo *root, GroupingPlan *plan, Cost scan_cost)
{
	const QueryShape *shape = &plan->shape;
	double row_count = plan->source.relation->rows;
	Size group_bytes =
		estimate_group_bytes(plan->partial_target->width, list_length(shape->aggrefs));
	EstimationInfo estimation;

	plan->group_count = estimate_num_groups(root, shape->keys, row_count, nullptr, &estimation);

	double max_group_count =
		estimation.flags & SELFLAG_USED_DEFAULT ? row_count : plan->group_count;
	double memory_group_count = (double) get_hash_memory_limit() / (double) group_bytes;
	double recount_probability = list_length(shape->aggrefs) == 1 ? RECOUNT_PROBABILITY : 1;

	plan->groups_fit_in_memory = plan->group_count <= memory_group_count;

	/* An expression of unknown cost is evaluated in one pass only. */
	plan->uses_summary =
		!plan->source.has_row_expressions &&
		get_candidate_summary_capacity(shape->ranking.limit) > 0 &&
		row_count > memory_group_count &&
		max_group_count > Min(SMALL_GROUP_COUNT, memory_group_count) &&
		recount_probability * scan_cost < SUMMARY_GAIN_FACTOR * cpu_tuple_cost * row_count;

	double min_frequency = 1;

	plan->top_group_rows = row_count;
	foreach_ptr(Node, key, shape->keys)
	{
		double frequency = estimate_top_frequency(root, key);

		min_frequency = Min(min_frequency, frequency);
		plan->top_group_rows *= frequency;
	}
	plan->expects_candidates = plan->uses_summary && min_frequency >= SKEWED_FREQUENCY;
}

/*
 * Whether the scan is expected to return a group for most rows.  The server's plan is then
 * faster, because it does not pass partial states between nodes.
 */
static bool
returns_most_rows(const GroupingPlan *plan)
{
	Ranking ranking = plan->shape.ranking;
	double rows_per_group = plan->source.relation->rows / plan->group_count;

	if (ranking.limit == 0)
		return rows_per_group < MIN_ROWS_PER_UNRANKED_GROUP;

	/* Under Zipf's law the k-th group has 1/k of the first one's rows.  With one, all groups tie.
	 */
	return ranking.keeps_ties && rows_per_group < 2 && plan->top_group_rows < 2.0 * ranking.limit &&
		   plan->group_count > 2.0 * ranking.limit;
}

/* Returns how many groups a process returns; "is_complete" if it reads all rows. */
static double
estimate_returned_groups(const GroupingPlan *plan, bool is_complete)
{
	int limit = plan->shape.ranking.limit;

	if (plan->expects_candidates || (limit > 0 && is_complete))
		return Min(plan->group_count, 2.0 * limit);
	return plan->group_count;
}

static Path *
create_aggregate_path(RelOptInfo *output, const GroupingPlan *plan, Path *input)
{
	CustomPath *custom = create_custom_path(output, plan->partial_target, &aggregate_path_methods,
											input->parallel_workers);
	Path *path = &custom->path;
	int key_count = list_length(plan->shape.keys);
	Cost row_cost =
		COLUMN_COST_FACTOR * cpu_operator_cost * (key_count + list_length(plan->shape.aggrefs));

	if (!plan->expects_candidates && !plan->groups_fit_in_memory)
		row_cost += SPILL_COST_FACTOR * cpu_tuple_cost;
	custom->custom_paths = list_make1(input);
	custom->custom_private = list_make1_int(key_count);
	path->parallel_safe &= input->parallel_safe;
	path->rows = Min(input->rows, estimate_returned_groups(plan, input->parallel_workers == 0));
	path->startup_cost =
		input->total_cost + STARTUP_TUPLES * cpu_tuple_cost + row_cost * input->rows;
	path->total_cost = path->startup_cost + cpu_tuple_cost * path->rows;
	return path;
}

static Path *
create_topk_path(PlannerInfo *root, RelOptInfo *output, const GroupingPlan *plan, Path *input)
{
	CustomPath *custom = create_custom_path(output, plan->partial_target, &topk_path_methods, 0);
	Ranking ranking = plan->shape.ranking;
	bool expects_many_groups =
		plan->group_count * MIN_ROWS_PER_PARTIAL_GROUP > plan->source.relation->rows;
	List *options = list_make5_int(ranking.aggregate_index, ranking.nulls_first, ranking.keeps_ties,
								   plan->uses_summary, expects_many_groups);

	custom->custom_paths = list_make1(input);
	custom->custom_private = list_make2(options, plan->shape.limit_expressions);
	custom->path.parallel_safe =
		input->parallel_safe && is_parallel_safe(root, (Node *) plan->shape.limit_expressions);
	custom->path.rows = input->rows;
	custom->path.startup_cost = input->startup_cost;
	custom->path.total_cost = input->total_cost;
	return &custom->path;
}

/* Adds the path Finalize Aggregate, BatchTopK, Gather, BatchAggregate, "scan" to "output". */
static void
add_grouping_path(PlannerInfo *root, RelOptInfo *output, const GroupingPlan *plan, Path *scan)
{
	Path *path = create_aggregate_path(output, plan, scan);
	bool is_parallel = scan->parallel_workers > 0;
	double group_count = path->rows;
	AggClauseCosts costs = {};

	if (is_parallel)
	{
		double row_count = path->rows * get_process_count(scan->parallel_workers);

		path = &create_gather_path(root, output, path, path->pathtarget, nullptr, &row_count)->path;
	}
	if (plan->shape.ranking.limit > 0)
		path = create_topk_path(root, output, plan, path);

	/* One process returns each group once, so its rows are grouped without being sorted. */
	AggStrategy strategy = plan->shape.keys == NIL ? AGG_PLAIN :
						   is_parallel			   ? AGG_HASHED :
													 AGG_SORTED;

	get_agg_clause_costs(root, AGGSPLIT_FINAL_DESERIAL, &costs);
	add_path(output, &create_agg_path(root, output, path, output->reltarget, strategy,
									  AGGSPLIT_FINAL_DESERIAL, root->parse->groupClause,
									  plan->having, &costs, group_count)
						  ->path);
}

/* Whether the server already has a path that costs less than starting a batch scan. */
static bool
has_cheap_path(const RelOptInfo *output)
{
	foreach_ptr(Path, path, output->pathlist)
		if (path->total_cost < 2 * STARTUP_TUPLES * cpu_tuple_cost)
			return true;
	return false;
}

static void
add_batch_scan_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output, List *having)
{
	GroupingPlan plan = {.having = having, .group_count = 1, .groups_fit_in_memory = true};

	if (input->reloptkind != RELOPT_BASEREL || input->rtekind != RTE_RELATION || !enable_seqscan ||
		(root->parse->groupClause != NIL && !enable_hashagg) || has_cheap_path(output))
		return;
	if (!match_query_shape(root, output->reltarget, having, &plan.shape) ||
		!match_scan_source(root, input, get_grouping_inputs(plan.shape.keys, plan.shape.aggrefs),
						   &plan.source))
		return;
	plan.partial_target = create_partial_target(root, &plan.shape);

	Path *serial_scan = create_batch_scan_path(root, &plan.source, 0);

	if (plan.shape.keys != NIL)
	{
		choose_passes(root, &plan, serial_scan->total_cost);
		if (returns_most_rows(&plan))
			return;
	}
	add_grouping_path(root, output, &plan, serial_scan);

	int worker_count = output->consider_parallel ? choose_worker_count(&plan.source) : 0;

	if (worker_count > 0)
		add_grouping_path(root, output, &plan,
						  create_batch_scan_path(root, &plan.source, worker_count));
}

static void
create_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
				   RelOptInfo *output, void *extra)
{
	if (previous_upper_paths_hook != nullptr)
		previous_upper_paths_hook(root, stage, input, output, extra);
	if (stage == UPPERREL_GROUP_AGG && topk_enable_batch_scan && extra != nullptr)
		add_batch_scan_paths(root, input, output,
							 (List *) ((GroupPathExtraData *) extra)->havingQual);
}

/* Registers the plan nodes and installs the hook.  Called once, when the library is loaded. */
void
install_batch_scan(void)
{
	RegisterCustomScanMethods(&heap_scan_methods);
	RegisterCustomScanMethods(&aggregate_methods);
	RegisterCustomScanMethods(&topk_methods);
	previous_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = create_upper_paths;
}
