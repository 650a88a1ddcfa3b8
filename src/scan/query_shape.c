/*
 * query_shape.c
 *		Recognizes the queries that the batch scan answers.
 *
 * There are two: topk_from or cms_agg without GROUP BY, and GROUP BY with
 * ORDER BY a count or a sum DESC and a LIMIT.  Either may have other aggregates.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/typcache.h"

#include "common/compat.h"
#include "scan/group_key.h"
#include "scan/page_rows.h"
#include "scan/query_shape.h"

/* For costing, if LIMIT or OFFSET is not known when the query is planned. */
static constexpr int DEFAULT_LIMIT_ESTIMATE = 100;

/* Collects the aggregates in "node".  Returns true if it reads a column that is not a key. */
static bool
collect_aggregates(Node *node, QueryShape *shape) /* NOLINT(misc-no-recursion) */
{
	if (node == nullptr || list_member(shape->keys, node))
		return false;
	if (IsA(node, Var) || IsA(node, PlaceHolderVar))
		return true;
	if (!IsA(node, Aggref))
		return expression_tree_walker(node, collect_aggregates, shape);
	shape->aggrefs = list_append_unique(shape->aggrefs, node);
	return false;
}

/* Whether each row of the grouping reaches ORDER BY once, and no other row does. */
static bool
sorts_input_rows(const Query *query)
{
	return !query->hasWindowFuncs && !query->hasTargetSRFs && query->distinctClause == NIL &&
		   query->rowMarks == NIL && query->setOperations == nullptr;
}

/*
 * If the query of "root" is the only relation of its parent, which sorts and limits its
 * rows without filtering them, returns that parent.  This is how a view is queried.
 */
static PlannerInfo *
find_limiting_parent(PlannerInfo *root)
{
	PlannerInfo *parent = root->parent_root;
	int index;

	/* A parent has no base relations yet while it plans its sublinks and CTEs. */
	if (parent == nullptr || !bms_get_singleton_member(parent->all_baserels, &index))
		return nullptr;

	const Query *query = parent->parse;
	const RelOptInfo *relation = parent->simple_rel_array[index];

	if (relation->rtekind != RTE_SUBQUERY || relation->subroot != nullptr ||
		planner_rt_fetch(index, parent)->inh || relation->baserestrictinfo != NIL)
		return nullptr;
	if (query->commandType != CMD_SELECT || !sorts_input_rows(query) || query->hasAggs ||
		query->groupClause != NIL || query->groupingSets != NIL || parent->hasHavingQual ||
		contain_volatile_functions((Node *) query->targetList))
		return nullptr;
	return parent;
}

/* Whether "node" is a constant or a parameter of the statement, possibly cast. */
static bool
is_statement_constant(Node *node)
{
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcformat != COERCE_EXPLICIT_CALL &&
		list_length(((FuncExpr *) node)->args) == 1)
		node = linitial(((FuncExpr *) node)->args);
	return IsA(node, Const) || (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN);
}

/* Sets the limit expressions from the query of "limiting", and estimates their sum. */
static bool
match_limit(PlannerInfo *root, PlannerInfo *limiting, QueryShape *shape)
{
	const Query *query = limiting->parse;
	double estimate = 0;

	if (query->limitCount == nullptr)
		return false;
	shape->limit_expressions = query->limitOffset ?
								   list_make2(query->limitCount, query->limitOffset) :
								   list_make1(query->limitCount);
	foreach_ptr(Node, expression, shape->limit_expressions)
	{
		/* The scan evaluates its own copy, at the level of "root". */
		if (!is_scan_constant((Expr *) expression) ||
			(limiting != root && !is_statement_constant(expression)))
			return false;

		Const *value = (Const *) estimate_expression_value(limiting, expression);

		if (!IsA(value, Const))
			estimate += DEFAULT_LIMIT_ESTIMATE;
		else if (!value->constisnull)
			estimate += (double) DatumGetInt64(value->constvalue);
		else if (expression == query->limitCount)
			return false;
	}
	shape->ranking.limit = estimate > MAX_RANK_LIMIT ? 0 : (int) Max(estimate, 1);
	return true;
}

/* Whether "qual" is "aggregate > constant" or >=, which keeps a prefix of the non-NULL ranks. */
static bool
is_lower_bound(Expr *qual, const Aggref *aggregate)
{
	if (!IsA(qual, OpExpr) || list_length(((OpExpr *) qual)->args) != 2)
		return false;

	const OpExpr *comparison = (OpExpr *) qual;
	Oid family = lookup_type_cache(aggregate->aggtype, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	int strategy = get_op_opfamily_strategy(comparison->opno, family);

	return (strategy == BTGreaterStrategyNumber || strategy == BTGreaterEqualStrategyNumber) &&
		   equal(linitial(comparison->args), aggregate) && IsA(lsecond(comparison->args), Const);
}

/* Sets shape->ranking from ORDER BY and LIMIT. */
static bool
match_ranking(PlannerInfo *root, List *having, QueryShape *shape)
{
	bool is_limited = root->parse->limitCount != nullptr || root->parse->limitOffset != nullptr;
	PlannerInfo *limiting = is_limited ? root : find_limiting_parent(root);

	if (limiting == nullptr || limiting->parse->sortClause == NIL ||
		!sorts_input_rows(root->parse) || !match_limit(root, limiting, shape))
		return false;

	const Query *query = limiting->parse;
	SortGroupClause *sort = linitial_node(SortGroupClause, query->sortClause);
	Node *sort_key = get_sortgroupclause_expr(sort, limiting->processed_tlist);

	if (limiting != root)
	{
		if (!IsA(sort_key, Var) || ((Var *) sort_key)->varattno <= 0)
			return false;
		sort_key =
			(Node *) get_tle_by_resno(root->processed_tlist, ((Var *) sort_key)->varattno)->expr;
	}
	if (!IsA(sort_key, Aggref) || !list_member(shape->aggrefs, sort_key))
		return false;

	const Aggref *aggregate = (Aggref *) sort_key;
	bool is_additive = is_additive_aggregate(classify_aggregate(aggregate, shape->aggrefs));

	if ((!is_additive && strcmp(get_func_name(aggregate->aggfnoid), "sum") != 0) ||
		sort->sortop != lookup_type_cache(aggregate->aggtype, TYPECACHE_GT_OPR)->gt_opr)
		return false;

	foreach_node(Aggref, aggref, shape->aggrefs)
		if (equal(aggref, aggregate))
			shape->ranking.aggregate_index = foreach_current_index(aggref);
	shape->ranking.nulls_first = sort->nulls_first;
	shape->ranking.keeps_ties =
		list_length(query->sortClause) > 1 || query->limitOption == LIMIT_OPTION_WITH_TIES;

	/* Otherwise, a group outside the top k of all groups may be in the result. */
	foreach_ptr(Expr, qual, having)
		is_additive = is_additive && is_lower_bound(qual, aggregate);
	if (!is_additive)
		shape->ranking.limit = 0;
	return true;
}

/*
 * Returns whether the batch scan can compute the grouping step of "root", whose output is
 * "target" filtered by "having".  If so, fills *shape in the current memory context.
 */
bool
match_query_shape(PlannerInfo *root, PathTarget *target, List *having, QueryShape *shape)
{
	const Query *query = root->parse;
	int sketch_count = 0;

	*shape = (QueryShape){};
	if (!query->hasAggs || query->groupingSets != NIL || root->hasNonPartialAggs ||
		root->hasNonSerialAggs)
		return false;

	/* The planner may drop a redundant key from its own list, but the target may still read it. */
	foreach_node(SortGroupClause, clause, query->groupClause)
	{
		Expr *key = (Expr *) get_sortgroupclause_expr(clause, root->processed_tlist);

		if (!clause->hashable || !has_bytewise_equality(key, clause->eqop))
			return false;
		shape->keys = lappend(shape->keys, key);
	}
	if (collect_aggregates((Node *) target->exprs, shape) ||
		collect_aggregates((Node *) having, shape))
		return false;
	if (shape->keys != NIL && !match_ranking(root, having, shape))
		return false;

	foreach_node(Aggref, aggref, shape->aggrefs)
	{
		AggregateKind kind = classify_aggregate(aggref, shape->aggrefs);

		if (kind == AGGREGATE_UNSUPPORTED)
			return false;
		sketch_count += is_sketch_aggregate(kind);
	}
	return (shape->keys == NIL) == (sketch_count > 0) &&
		   !contain_volatile_functions((Node *) root->processed_tlist) &&
		   !contain_volatile_functions((Node *) having);
}
