/*
 * view_filter.h
 *		Finding the conditions of a query that can narrow a view's scan.
 */
#ifndef TOPK_VIEW_FILTER_H
#define TOPK_VIEW_FILTER_H

#include "nodes/pathnodes.h"

#include "query/views/view.h"

/* A scan of a view's foreign table that is being planned. */
typedef struct ViewRelation
{
	PlannerInfo *root;
	RelOptInfo *relation;
	Oid table_id;
} ViewRelation;

/* The usable conditions, as two parallel lists that a plan can hold. */
typedef struct ViewConditions
{
	List *tests;	/* integers that encode a column and an operator */
	List *operands; /* expressions */
} ViewConditions;

extern ViewConditions find_view_conditions(const ViewRelation *view, const List *restrictions);
extern bool is_slice_column(const ViewRelation *view, const Node *expression);
extern bool is_slice_comparison(int test);
extern bool is_text_comparison(int test);
extern bool has_executor_parameter(Node *operand, void *context);

extern ViewFilter make_view_filter(void);
extern void apply_condition(ViewFilter *filter, int test, Datum operand, bool isnull);
extern void apply_unknown_condition(ViewFilter *filter, int test);
extern bool is_value_allowed(const ViewFilter *filter, FilterColumn column, const char *text);
extern List *list_filtered_streams(const ViewFilter *filter);

#endif
