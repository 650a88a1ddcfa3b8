/*
 * query_shape.h
 *		Recognizes the queries that the batch scan answers.
 */
#ifndef TOPK_QUERY_SHAPE_H
#define TOPK_QUERY_SHAPE_H

#include "nodes/pathnodes.h"

#include "scan/rank_filter.h"

typedef struct QueryShape
{
	List *keys; /* the expressions of the query's groupClause; NIL for sketch aggregates */
	List *aggrefs;

	/* The rest is for a query with keys. */
	List *limit_expressions; /* LIMIT, then OFFSET if there is one */
	Ranking ranking;		 /* its limit is an estimate, and 0 if all groups are needed */
} QueryShape;

[[nodiscard]] extern bool match_query_shape(PlannerInfo *root, PathTarget *target, List *having,
											QueryShape *shape);

#endif
