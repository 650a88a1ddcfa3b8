/*
 * heap_scan_node.c
 *		BatchHeapScan, the plan node that reads one table in batches.
 *
 * For each batch, it sets a pointer of the BatchAggregate above it and returns a
 * row of NULLs.  The server's Append and Result nodes pass that row on, so they
 * prune partitions and test one-time filters as in any plan.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/executor.h"
#include "executor/instrument.h"

#include "common/compat.h"
#include "scan/custom_scan.h"
#include "scan/heap_batch.h"

typedef struct HeapScanNode
{
	CustomScanState base;
	HeapBatchReader *reader;
	ParallelTableScanDesc parallel_scan; /* nullptr unless the scan runs in parallel */
	const RowBatch **destination;
	bool is_started;
} HeapScanNode;

static void
begin_heap_scan(CustomScanState *state, EState *estate, int eflags)
{
	HeapScanNode *node = (HeapScanNode *) state;
	PlanState *plan_state = &state->ss.ps;
	List *expressions = NIL;

	foreach_node(TargetEntry, entry, plan_state->plan->targetlist)
		expressions = lappend(expressions, entry->expr);

	/* The executor compiled the same expressions, and its subplan states will never run. */
	plan_state->subPlan = NIL;
	node->reader =
		heap_batch_create(state->ss.ss_currentRelation, expressions, plan_state->plan->qual,
						  plan_state->ps_ExprContext, plan_state);
	ExecStoreAllNullTuple(plan_state->ps_ResultTupleSlot);
}

static TupleTableSlot *
execute_heap_scan(CustomScanState *state)
{
	HeapScanNode *node = (HeapScanNode *) state;

	if (!node->is_started)
		heap_batch_begin_scan(node->reader, state->ss.ps.state->es_snapshot, node->parallel_scan);
	node->is_started = true;

	const RowBatch *batch = heap_batch_read(node->reader);

	InstrCountFiltered1(state, (double) heap_batch_take_rejected_count(node->reader));
	if (batch == nullptr)
		return nullptr;
	if (state->ss.ps.instrument != nullptr)
		InstrUpdateTupleCount(state->ss.ps.instrument, batch->row_count - 1);
	*node->destination = batch;
	return state->ss.ps.ps_ResultTupleSlot;
}

static void
end_heap_scan(CustomScanState *state)
{
	HeapScanNode *node = (HeapScanNode *) state;

	heap_batch_end_scan(node->reader);
	node->is_started = false;
}

static Size
estimate_shared_scan(CustomScanState *state, ParallelContext *context)
{
	return table_parallelscan_estimate(state->ss.ss_currentRelation,
									   state->ss.ps.state->es_snapshot);
}

static void
attach_shared_scan(CustomScanState *state, shm_toc *toc, void *shared)
{
	((HeapScanNode *) state)->parallel_scan = shared;
}

static void
initialize_shared_scan(CustomScanState *state, ParallelContext *context, void *shared)
{
	table_parallelscan_initialize(state->ss.ss_currentRelation, shared,
								  state->ss.ps.state->es_snapshot);
	attach_shared_scan(state, context->toc, shared);
}

static void
reinitialize_shared_scan(CustomScanState *state, ParallelContext *context, void *shared)
{
	table_parallelscan_reinitialize(state->ss.ss_currentRelation, shared);
}

/* The shared memory is about to be unmapped. */
static void
detach_shared_scan(CustomScanState *state)
{
	HeapScanNode *node = (HeapScanNode *) state;

	if (node->parallel_scan != nullptr)
		heap_batch_end_scan(node->reader);
	node->parallel_scan = nullptr;
}

static const CustomExecMethods heap_scan_exec_methods = {
	.CustomName = "BatchHeapScan",
	.BeginCustomScan = begin_heap_scan,
	.ExecCustomScan = execute_heap_scan,
	.EndCustomScan = end_heap_scan,
	.ReScanCustomScan = end_heap_scan,
	.EstimateDSMCustomScan = estimate_shared_scan,
	.InitializeDSMCustomScan = initialize_shared_scan,
	.ReInitializeDSMCustomScan = reinitialize_shared_scan,
	.InitializeWorkerCustomScan = attach_shared_scan,
	.ShutdownCustomScan = detach_shared_scan,
};

static Node *
create_heap_scan_state(CustomScan *plan)
{
	return create_custom_scan_state(sizeof(HeapScanNode), &heap_scan_exec_methods);
}

const CustomScanMethods heap_scan_methods = {"BatchHeapScan", create_heap_scan_state};

/* Makes each BatchHeapScan in the tree "input" store its batches in *destination. */
void
connect_heap_scans(PlanState *input, const RowBatch **destination) /* NOLINT(misc-no-recursion) */
{
	if (IsA(input, AppendState))
	{
		for (int i = 0; i < ((AppendState *) input)->as_nplans; i++)
			connect_heap_scans(((AppendState *) input)->appendplans[i], destination);
	}
	else if (IsA(input, ResultState) && outerPlanState(input) != nullptr)
		connect_heap_scans(outerPlanState(input), destination);
	else if (IsA(input, CustomScanState) &&
			 ((CustomScanState *) input)->methods == &heap_scan_exec_methods)
		((HeapScanNode *) input)->destination = destination;
	else
		elog(ERROR, "unexpected node of type %d below BatchAggregate", (int) nodeTag(input));
}
