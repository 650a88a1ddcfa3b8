/*
 * batch_query.c
 *		Runs a SELECT of one table, and passes its rows to a callback in batches.
 *
 * The server plans the query, so it applies row-level security, prunes partitions and
 * chooses indexes.  If the plan only scans heap tables sequentially, batch readers run
 * those scans.  The executor runs any other plan, and each row is then a batch.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "common/settings.h"
#include "scan/batch_query.h"
#include "scan/heap_batch.h"

typedef struct QueryReceiver
{
	DestReceiver dest;
	BatchReceiver receive;
	void *argument;
	RowBatch row_batch; /* holds one row of the executor */
	BatchColumn *row_columns;
} QueryReceiver;

static void
start_receiver(DestReceiver *dest, int operation, TupleDesc descriptor)
{
	QueryReceiver *receiver = (QueryReceiver *) dest;

	receiver->row_columns = palloc_array(BatchColumn, descriptor->natts);
	receiver->row_batch =
		(RowBatch){.row_count = 1, .columns = palloc_array(const BatchColumn *, descriptor->natts)};
	for (int i = 0; i < descriptor->natts; i++)
		receiver->row_batch.columns[i] = &receiver->row_columns[i];
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *dest)
{
	QueryReceiver *receiver = (QueryReceiver *) dest;

	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		BatchColumn *column = &receiver->row_columns[i];

		column->values[0] = slot->tts_values[i];
		column->has_nulls = column->nulls[0] = slot->tts_isnull[i];
	}
	receiver->receive(receiver->argument, slot->tts_tupleDescriptor, &receiver->row_batch);
	return true;
}

static void
stop_receiver(DestReceiver *dest)
{
}

/* The planner has locked the table. */
static Relation
open_scanned_table(const PlannedStmt *statement, const Plan *scan)
{
	return table_open(rt_fetch(((const Scan *) scan)->scanrelid, statement->rtable)->relid, NoLock);
}

/* Returns the scans of which "statement" consists, or NIL unless batch readers can run them all. */
static List *
list_batch_scans(const PlannedStmt *statement)
{
	Plan *top = statement->planTree;
	List *scans = IsA(top, Append) ? ((Append *) top)->appendplans : list_make1(top);

	if (!topk_enable_batch_scan || statement->subplans != NIL)
		return NIL;
	foreach_ptr(Plan, scan, scans)
	{
		Node *expressions = (Node *) list_make2(scan->targetlist, scan->qual);

		if (!IsA(scan, SeqScan) || !heap_batch_supports_expression(expressions) ||
			contain_volatile_functions(expressions))
			return NIL;

		Relation table = open_scanned_table(statement, scan);
		bool is_heap = heap_batch_supports_relation(table);

		table_close(table, NoLock);
		if (!is_heap)
			return NIL;
	}
	return scans;
}

static void
run_batch_scan(const QueryDesc *query, const Plan *scan, const QueryReceiver *receiver)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "batch query scan", ALLOCSET_DEFAULT_SIZES);
	MemoryContext oldcontext = MemoryContextSwitchTo(context);
	Relation table = open_scanned_table(query->plannedstmt, scan);
	ExprContext *expression_context = CreateStandaloneExprContext();
	HeapBatchReader *reader = heap_batch_create(table, get_tlist_exprs(scan->targetlist, true),
												scan->qual, expression_context, nullptr);

	heap_batch_begin_scan(reader, query->estate->es_snapshot, nullptr);
	for (const RowBatch *batch; (batch = heap_batch_read(reader)) != nullptr;)
		receiver->receive(receiver->argument, query->tupDesc, batch);
	FreeExprContext(expression_context, true);
	table_close(table, NoLock);
	MemoryContextSwitchTo(oldcontext);
	MemoryContextDelete(context);
}

/* The executor is started, which checks privileges, but it reads no row. */
static void
run_batch_scans(PlannedStmt *statement, const char *sql, const List *scans,
				const QueryReceiver *receiver)
{
	QueryDesc *query = CreateQueryDesc(statement, sql, GetActiveSnapshot(), InvalidSnapshot,
									   None_Receiver, nullptr, nullptr, 0);

	ExecutorStart(query, 0);
	foreach_ptr(Plan, scan, scans)
		run_batch_scan(query, scan, receiver);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}

/*
 * Runs "sql", a SELECT without parameters, as the current user and in the active snapshot.
 * "receive" is called in a temporary memory context.
 */
void
run_batch_query(const char *sql, BatchReceiver receive, void *argument)
{
	QueryReceiver receiver = {
		.dest = {receive_row, start_receiver, stop_receiver, stop_receiver, DestTuplestore},
		.receive = receive,
		.argument = argument};

	Assert(ActiveSnapshotSet());
	SPI_connect();

	SPIPlanPtr prepared = SPI_prepare(sql, 0, nullptr);
	CachedPlan *plan = prepared ? SPI_plan_get_cached_plan(prepared) : nullptr;

	if (plan == nullptr)
		elog(ERROR, "could not plan: %s", sql);

	PlannedStmt *statement = linitial_node(PlannedStmt, plan->stmt_list);
	List *scans = list_batch_scans(statement);

	if (scans != NIL)
		run_batch_scans(statement, sql, scans, &receiver);
	else if (SPI_execute_plan_extended(
				 prepared, &(SPIExecuteOptions){.read_only = true, .dest = &receiver.dest}) < 0)
		elog(ERROR, "could not execute: %s", sql);
	ReleaseCachedPlan(plan, nullptr);
	SPI_finish();
}
