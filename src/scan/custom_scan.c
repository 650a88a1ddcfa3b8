/*
 * custom_scan.c
 *		What the plan nodes of the batch scan share.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "common/compat.h"
#include "scan/custom_scan.h"

/* Returns a zeroed node of "size" bytes that starts with a CustomScanState. */
Node *
create_custom_scan_state(Size size, const CustomExecMethods *methods)
{
	CustomScanState *node = palloc0(size);

	NodeSetTag(node, T_CustomScanState);
	node->methods = methods;
	return (Node *) node;
}

/* Initializes the only child of "node", and returns it. */
PlanState *
initialize_input(CustomScanState *node, EState *estate, int eflags)
{
	Plan *plan = linitial(((CustomScan *) node->ss.ps.plan)->custom_plans);

	Assert(!(eflags & (EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)));
	node->custom_ps = list_make1(ExecInitNode(plan, estate, eflags));
	return linitial(node->custom_ps);
}

/* Rescans the only child of "node".  The executor passes no changed parameters to such a child. */
void
rescan_input(CustomScanState *node)
{
	PlanState *input = linitial(node->custom_ps);

	if (node->ss.ps.chgParam != nullptr)
		UpdateChangedParamSet(input, node->ss.ps.chgParam);
	ExecReScan(input);
}

/* Returns the result of "node" for the tuple in its scan slot. */
TupleTableSlot *
project_scan_tuple(CustomScanState *node)
{
	ExprContext *context = node->ss.ps.ps_ExprContext;

	if (node->ss.ps.ps_ProjInfo == nullptr)
		return node->ss.ss_ScanTupleSlot;
	ResetExprContext(context);
	context->ecxt_scantuple = node->ss.ss_ScanTupleSlot;
	return ExecProject(node->ss.ps.ps_ProjInfo);
}
