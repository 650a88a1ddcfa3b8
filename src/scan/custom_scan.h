/*
 * custom_scan.h
 *		The plan nodes of the batch scan.  README.md shows how they nest.
 */
#ifndef TOPK_CUSTOM_SCAN_H
#define TOPK_CUSTOM_SCAN_H

#include "nodes/extensible.h"

#include "scan/candidates.h"

/* heap_scan_node.c: BatchHeapScan reads one table. */
extern const CustomScanMethods heap_scan_methods;

extern void connect_heap_scans(PlanState *input, const RowBatch **destination);

/* aggregate_node.c: BatchAggregate makes one pass over its input in each process. */
extern const CustomScanMethods aggregate_methods;

/* The elements of its custom_private, which is a list of integers. */
enum
{
	AGGREGATE_PRIVATE_KEY_COUNT,
};

typedef enum PassKind : uint8_t
{
	PASS_AGGREGATE, /* returns all groups, or at least those that the ranking needs */
	PASS_SUMMARIZE, /* builds a summary, and returns no row */
	PASS_RECOUNT,	/* returns the candidates */
} PassKind;

typedef struct PassOptions
{
	PassKind kind;
	Ranking ranking;
	bool uses_one_process; /* so that its groups are complete and the ranking can filter them */
} PassOptions;

typedef struct AggregateNode AggregateNode;

extern AggregateNode *find_aggregate_node(PlanState *input);
extern void aggregate_node_set_pass(AggregateNode *node, PassOptions options,
									const CandidateSet *candidates);
extern Summary *aggregate_node_take_summary(AggregateNode *node);
extern bool aggregate_node_load_totals(AggregateNode *node, const CandidateSet *candidates);
extern TupleTableSlot *aggregate_node_next_group(AggregateNode *node);

/* topk_node.c: BatchTopK chooses the passes.  Its custom_exprs are LIMIT and OFFSET. */
extern const CustomScanMethods topk_methods;

enum
{
	TOPK_PRIVATE_AGGREGATE_INDEX,
	TOPK_PRIVATE_NULLS_FIRST,
	TOPK_PRIVATE_KEEPS_TIES,
	TOPK_PRIVATE_USES_SUMMARY,
	TOPK_PRIVATE_EXPECTS_MANY_GROUPS,
};

/* custom_scan.c: what the nodes share */
extern Node *create_custom_scan_state(Size size, const CustomExecMethods *methods);
extern PlanState *initialize_input(CustomScanState *node, EState *estate, int eflags);
extern void rescan_input(CustomScanState *node);
extern TupleTableSlot *project_scan_tuple(CustomScanState *node);

#endif
