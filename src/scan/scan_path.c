/*
 * scan_path.c
 *		Builds the path that reads a table, or its partitions, in batches.
 *
 * A BatchHeapScan is an ordinary scan of its range table entry.  So the server
 * checks privileges, and hands it the quals of row-level security policies, ordered
 * before the query's own.
 */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/spccache.h"

#include "common/compat.h"
#include "scan/batch_filter.h"
#include "scan/custom_scan.h"
#include "scan/heap_batch.h"
#include "scan/scan_path.h"

/* The cost of a row and of a batch qual, as fractions of their cost in a sequential scan. */
static constexpr double TUPLE_COST_FACTOR = 0.3;
static constexpr double QUAL_COST_FACTOR = 0.2;

/*
 * Whether another extension scans "relation" in its own way.  Its heap may then not
 * hold all of its rows, as in a compressed chunk of TimescaleDB.
 */
static bool
has_custom_path(const RelOptInfo *relation)
{
	foreach_ptr(Path, path, relation->pathlist)
	{
		const Path *scan = IsA(path, ProjectionPath) ? ((ProjectionPath *) path)->subpath : path;

		if (IsA(scan, CustomPath) || IsA(scan, ForeignPath))
			return true;
	}
	return false;
}

static bool
contains_placeholder(Node *node, void *context) /* NOLINT(misc-no-recursion) */
{
	return node != nullptr && (IsA(node, PlaceHolderVar) ||
							   expression_tree_walker(node, contains_placeholder, context));
}

static bool
is_supported_expression(Node *node)
{
	return heap_batch_supports_expression(node) && !contain_volatile_functions(node) &&
		   !contains_placeholder(node, nullptr);
}

static bool
add_leaf(RelOptInfo *leaf, const RangeTblEntry *entry, ScanSource *source)
{
	Relation table = table_open(entry->relid, NoLock);
	bool is_supported = heap_batch_supports_relation(table);

	table_close(table, NoLock);
	foreach_node(RestrictInfo, qual, leaf->baserestrictinfo)
	{
		is_supported = is_supported && is_supported_expression((Node *) qual->clause);
		source->has_row_expressions |= !qual->pseudoconstant && !is_batch_qual(qual->clause);
	}
	source->leaves = lappend(source->leaves, leaf);
	source->page_count += leaf->pages;
	return is_supported;
}

/* Adds "relation", or its descendants, to source->leaves.  Returns false if one is unsupported. */
static bool
add_leaves(PlannerInfo *root, RelOptInfo *relation,
		   ScanSource *source) /* NOLINT(misc-no-recursion) */
{
	const RangeTblEntry *entry = planner_rt_fetch(relation->relid, root);

	check_stack_depth();
	if (IS_DUMMY_REL(relation))
		return true;
	if (entry->rtekind != RTE_RELATION || entry->tablesample != nullptr ||
		has_custom_path(relation))
		return false;
	if (!entry->inh)
		return add_leaf(relation, entry, source);
	foreach_node(AppendRelInfo, child, root->append_rel_list)
		if (child->parent_relid == relation->relid &&
			!add_leaves(root, find_base_rel(root, (int) child->child_relid), source))
			return false;
	return true;
}

/*
 * Returns whether batch scans can produce the expressions "inputs" for the rows of
 * "relation".  If so, fills *source in the current memory context.
 */
bool
match_scan_source(PlannerInfo *root, RelOptInfo *relation, List *inputs, ScanSource *source)
{
	*source = (ScanSource){.relation = relation, .inputs = inputs};
	if (relation->reloptkind != RELOPT_BASEREL || !is_supported_expression((Node *) inputs))
		return false;
	foreach_ptr(Expr, input, inputs)
		source->has_row_expressions |= !is_batch_expression(input);
	return add_leaves(root, relation, source) && source->leaves != NIL;
}

/* Returns the number of workers for a parallel scan, which is 0 if there should be none. */
int
choose_worker_count(const ScanSource *source)
{
	int worker_count = 0;

	foreach_node(RelOptInfo, leaf, source->leaves)
	{
		if (!leaf->consider_parallel)
			return 0;

		/* The parent decides for a table's total size, and a leaf may set parallel_workers. */
		int leaf_count =
			compute_parallel_worker(leaf->rel_parallel_workers >= 0 ? leaf : source->relation,
									source->page_count, -1, max_parallel_workers_per_gather);

		worker_count = Max(worker_count, leaf_count);
	}
	return worker_count;
}

/* Returns the number of processes that share a scan.  The leader has no rows to gather meanwhile.
 */
double
get_process_count(int worker_count)
{
	return Max(worker_count + parallel_leader_participation, 1);
}

/* Returns a path without costs.  It is a partial path if "worker_count" is not 0. */
CustomPath *
create_custom_path(RelOptInfo *relation, PathTarget *target, const CustomPathMethods *methods,
				   int worker_count)
{
	CustomPath *path = makeNode(CustomPath);

	path->path.pathtype = T_CustomScan;
	path->path.parent = relation;
	path->path.pathtarget = target;
	path->path.parallel_safe = relation->consider_parallel;
	path->path.parallel_aware = worker_count > 0;
	path->path.parallel_workers = worker_count;
	path->methods = methods;
	return path;
}

static Plan *
plan_heap_scan(PlannerInfo *root, RelOptInfo *relation, CustomPath *path, List *target_list,
			   List *clauses, List *children)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.scanrelid = relation->relid;
	plan->scan.plan.targetlist = target_list;
	plan->scan.plan.qual = extract_actual_clauses(clauses, false);
	plan->methods = &heap_scan_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods heap_scan_path_methods = {.CustomName = "BatchHeapScan",
														 .PlanCustomPath = plan_heap_scan};

static PathTarget *
create_input_target(PlannerInfo *root, List *inputs)
{
	PathTarget *target = create_empty_pathtarget();

	target->exprs = inputs;
	return set_pathtarget_cost_width(root, target);
}

static Path *
create_leaf_path(PlannerInfo *root, RelOptInfo *leaf, List *inputs, int worker_count)
{
	PathTarget *target = create_input_target(root, inputs);
	Path *path = &create_custom_path(leaf, target, &heap_scan_path_methods, worker_count)->path;
	double process_count = get_process_count(worker_count);
	Cost tuple_cost = cpu_tuple_cost * TUPLE_COST_FACTOR;
	double page_cost;

	foreach_node(RestrictInfo, qual, leaf->baserestrictinfo)
	{
		QualCost cost;

		cost_qual_eval_node(&cost, (Node *) qual, root);
		tuple_cost += cost.per_tuple * (is_batch_qual(qual->clause) ? QUAL_COST_FACTOR : 1);
	}
	get_tablespace_page_costs(leaf->reltablespace, nullptr, &page_cost);
	path->rows = clamp_row_est(leaf->rows / process_count);
	path->startup_cost = leaf->baserestrictcost.startup + target->cost.startup;
	path->total_cost =
		path->startup_cost + page_cost * leaf->pages +
		(tuple_cost * leaf->tuples + target->cost.per_tuple * leaf->rows) / process_count;
	return path;
}

/* Rewrites expressions over "ancestor" as expressions over its descendant "relation". */
static List *
translate_inputs(PlannerInfo *root, List *inputs, Index ancestor, /* NOLINT(misc-no-recursion) */
				 Index relation)
{
	if (relation == ancestor)
		return inputs;

	AppendRelInfo *link = root->append_rel_array[relation];

	inputs = translate_inputs(root, inputs, ancestor, link->parent_relid);
	return (List *) adjust_appendrel_attrs(root, (Node *) inputs, 1, &link);
}

/* Returns a path that scans "source".  It is a partial path if "worker_count" is not 0. */
Path *
create_batch_scan_path(PlannerInfo *root, const ScanSource *source, int worker_count)
{
	RelOptInfo *relation = source->relation;
	List *paths = NIL;
	Cost total_cost = 0;

	foreach_node(RelOptInfo, leaf, source->leaves)
	{
		List *inputs = translate_inputs(root, source->inputs, relation->relid, leaf->relid);

		paths = lappend(paths, create_leaf_path(root, leaf, inputs, worker_count));
		total_cost += ((Path *) llast(paths))->total_cost;
	}
	if (linitial(source->leaves) == relation)
		return linitial(paths);

	/* Each process visits every child, and the children share out their own pages. */
	Path *append = &create_unordered_append_path(root, relation, worker_count > 0 ? NIL : paths,
												 worker_count > 0 ? paths : NIL, worker_count)
						->path;

	append->pathtarget = create_input_target(root, source->inputs);
	append->total_cost = total_cost; /* it handles batches, not rows */
	return append;
}
