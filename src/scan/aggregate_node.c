/*
 * aggregate_node.c
 *		BatchAggregate, the plan node that makes one pass over batches in each process.
 *
 * Its rows are group keys and partial aggregate states.  A BatchTopK above it sets
 * the options of each pass in the leader.  In a parallel plan, the options and the
 * candidates reach the workers in shared memory when Gather starts or restarts them,
 * and the workers' summaries come back the same way.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/instrument.h"
#include "executor/nodeHash.h"
#include "port/atomics.h"
#include "utils/dsa.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "scan/custom_scan.h"

typedef struct SharedSummary
{
	dsa_pointer next;
	Size size;
	char bytes[];
} SharedSummary;

typedef struct SharedPass
{
	PassOptions options;
	dsa_pointer candidates;
	dsa_pointer_atomic summaries; /* a list of SharedSummary */
	pg_atomic_uint32 started_count;
	pg_atomic_uint32 summary_is_abandoned;
	pg_atomic_uint64 spilled_bytes; /* by workers, in all passes */
} SharedPass;

struct AggregateNode
{
	CustomScanState base;
	PlanState *input;
	const RowBatch *batch; /* set by a BatchHeapScan when "input" returns a row */
	List *keys;
	int aggregate_count;
	GroupTable *table;
	MemoryContext pass_context;

	PassOptions options;
	const CandidateSet *candidates;
	bool input_is_consumed;
	RankFilter *rank_filter; /* nullptr if every group is returned */
	Summary *summary;		 /* this process's, after PASS_SUMMARIZE */

	SharedPass *shared; /* nullptr unless the node runs in parallel */
	dsa_area *area;
	bool is_worker;
	uint64 worker_spilled_bytes;
};

static void
begin_aggregate(CustomScanState *state, EState *estate, int eflags)
{
	AggregateNode *node = (AggregateNode *) state;
	CustomScan *plan = (CustomScan *) state->ss.ps.plan;
	int key_count = list_nth_int(plan->custom_private, AGGREGATE_PRIVATE_KEY_COUNT);
	List *aggrefs = NIL;

	foreach_node(TargetEntry, entry, plan->custom_scan_tlist)
	{
		if (entry->resno <= key_count)
			node->keys = lappend(node->keys, entry->expr);
		else
			aggrefs = lappend(aggrefs, entry->expr);
	}
	node->aggregate_count = list_length(aggrefs);
	node->table = group_table_create(node->keys, aggrefs);
	node->pass_context =
		AllocSetContextCreate(CurrentMemoryContext, "batch scan pass", ALLOCSET_START_SMALL_SIZES);
	node->input = initialize_input(state, estate, eflags);
	connect_heap_scans(node->input, &node->batch);
}

static const RowBatch *
read_batch(AggregateNode *node)
{
	TupleTableSlot *slot = ExecProcNode(node->input);

	if (TupIsNull(slot))
		return nullptr;

	/* EXPLAIN ANALYZE shows rows, not batches. */
	if (node->input->instrument != nullptr && !IsA(node->input, CustomScanState))
		InstrUpdateTupleCount(node->input->instrument, node->batch->row_count - 1);
	return node->batch;
}

static void
reset_pass(AggregateNode *node)
{
	group_table_reset(node->table);
	MemoryContextReset(node->pass_context);
	node->input_is_consumed = false;
	node->rank_filter = nullptr;
	node->summary = nullptr;
}

/* Passes a worker's summary to the leader.  Its lightest entries cannot affect the top k. */
static void
publish_summary(AggregateNode *node, Summary *summary)
{
	size_t size;
	char *bytes = summary_encode(summary, 2 * summary_get_stored_capacity(summary_get_k(summary)),
								 node->pass_context, 0, &size);
	dsa_pointer pointer =
		dsa_allocate_extended(node->area, sizeof(SharedSummary) + size, DSA_ALLOC_HUGE);
	SharedSummary *shared = dsa_get_address(node->area, pointer);

	shared->size = size;
	memcpy(shared->bytes, bytes, size);
	shared->next = dsa_pointer_atomic_read(&node->shared->summaries);
	while (!dsa_pointer_atomic_compare_exchange(&node->shared->summaries, &shared->next, pointer))
		continue;
}

static void
summarize_input(AggregateNode *node)
{
	Ranking ranking = node->options.ranking;
	MemoryContext oldcontext = MemoryContextSwitchTo(node->pass_context);
	SummaryBuilder *builder = summary_builder_create(
		node->keys, group_table_get_aggregate(node->table, ranking.aggregate_index), ranking,
		node->input->plan->plan_rows);

	MemoryContextSwitchTo(oldcontext);
	for (const RowBatch *batch; (batch = read_batch(node)) != nullptr;)
	{
		if (!summary_builder_add_batch(builder, batch) ||
			(node->shared != nullptr && pg_atomic_read_u32(&node->shared->summary_is_abandoned)))
		{
			if (node->shared != nullptr)
				pg_atomic_write_u32(&node->shared->summary_is_abandoned, true);
			return;
		}
	}
	if (node->is_worker)
		publish_summary(node, summary_builder_get_summary(builder));
	else
		node->summary = summary_builder_get_summary(builder);
}

static void
aggregate_input(AggregateNode *node)
{
	if (node->shared != nullptr && node->options.uses_one_process &&
		pg_atomic_fetch_add_u32(&node->shared->started_count, 1) > 0)
		return;

	if (node->options.kind == PASS_RECOUNT)
		load_candidates(node->table, node->candidates, false);
	for (const RowBatch *batch; (batch = read_batch(node)) != nullptr;)
		group_table_add_batch(node->table, batch);

	/* Only a process that read all rows knows the ranks of its groups. */
	if (node->options.ranking.limit > 0 &&
		(node->shared == nullptr || node->options.uses_one_process))
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(node->pass_context);

		node->rank_filter = rank_filter_create(node->options.ranking);
		MemoryContextSwitchTo(oldcontext);
	}
}

/* Returns the next group in the scan slot of "node", or nullptr.  Reads no input. */
TupleTableSlot *
aggregate_node_next_group(AggregateNode *node)
{
	int index = node->options.ranking.aggregate_index;
	AggregateKind kind = group_table_get_aggregate(node->table, index)->kind;

	for (GroupEntry *group; (group = group_table_next(node->table)) != nullptr;)
	{
		CHECK_FOR_INTERRUPTS();
		if (node->rank_filter == nullptr ||
			rank_filter_add_group(node->rank_filter, kind, &group->values[index]))
		{
			group_table_store_group(node->table, group, node->base.ss.ss_ScanTupleSlot);
			return node->base.ss.ss_ScanTupleSlot;
		}
	}
	return nullptr;
}

static TupleTableSlot *
execute_aggregate(CustomScanState *state)
{
	AggregateNode *node = (AggregateNode *) state;

	if (!node->input_is_consumed)
	{
		if (node->options.kind == PASS_SUMMARIZE)
			summarize_input(node);
		else
			aggregate_input(node);
		node->input_is_consumed = true;
	}
	return aggregate_node_next_group(node) != nullptr ? project_scan_tuple(state) : nullptr;
}

static void
rescan_aggregate(CustomScanState *state)
{
	reset_pass((AggregateNode *) state);
	rescan_input(state);
}

static void
end_aggregate(CustomScanState *state)
{
	AggregateNode *node = (AggregateNode *) state;

	group_table_reset(node->table);
	ExecEndNode(node->input);
}

static Size
estimate_shared_pass(CustomScanState *state, ParallelContext *context)
{
	return sizeof(SharedPass);
}

/* Copies the leader's options and candidates to shared memory.  No worker is running. */
static void
publish_pass(CustomScanState *state, ParallelContext *context, void *coordinate)
{
	AggregateNode *node = (AggregateNode *) state;
	SharedPass *shared = node->shared;

	if (shared == nullptr)
		return;
	if (DsaPointerIsValid(shared->candidates))
		dsa_free(node->area, shared->candidates);
	shared->candidates = InvalidDsaPointer;
	if (node->options.kind == PASS_RECOUNT)
	{
		shared->candidates = dsa_allocate(node->area, node->candidates->size);
		memcpy(dsa_get_address(node->area, shared->candidates), node->candidates,
			   node->candidates->size);
	}
	shared->options = node->options;
	dsa_pointer_atomic_init(&shared->summaries, InvalidDsaPointer);
	pg_atomic_init_u32(&shared->started_count, 0);
	pg_atomic_init_u32(&shared->summary_is_abandoned, false);
}

static void
initialize_shared_pass(CustomScanState *state, ParallelContext *context, void *coordinate)
{
	AggregateNode *node = (AggregateNode *) state;

	/* There is no area, and no worker, if the server could not create a segment. */
	node->area = state->ss.ps.state->es_query_dsa;
	if (node->area == nullptr)
		return;
	node->shared = coordinate;
	node->shared->candidates = InvalidDsaPointer;
	pg_atomic_init_u64(&node->shared->spilled_bytes, 0);
	publish_pass(state, context, coordinate);
}

static void
attach_shared_pass(CustomScanState *state, shm_toc *toc, void *coordinate)
{
	AggregateNode *node = (AggregateNode *) state;

	node->is_worker = true;
	node->shared = coordinate;
	node->area = state->ss.ps.state->es_query_dsa;
	node->options = node->shared->options;
	node->candidates = dsa_get_address(node->area, node->shared->candidates);
}

/* The shared memory is about to be unmapped. */
static void
detach_shared_pass(CustomScanState *state)
{
	AggregateNode *node = (AggregateNode *) state;

	if (node->shared != nullptr && node->is_worker)
		pg_atomic_fetch_add_u64(&node->shared->spilled_bytes,
								(int64) group_table_get_spilled_bytes(node->table));
	else if (node->shared != nullptr)
		node->worker_spilled_bytes += pg_atomic_read_u64(&node->shared->spilled_bytes);
	node->shared = nullptr;
}

static void
explain_aggregate(CustomScanState *state, List *ancestors, ExplainState *explain)
{
	AggregateNode *node = (AggregateNode *) state;
	uint64 bytes = group_table_get_spilled_bytes(node->table) + node->worker_spilled_bytes;

	if (explain->analyze && (bytes > 0 || explain->format != EXPLAIN_FORMAT_TEXT))
		ExplainPropertyUInteger("Disk Written", "kB", (bytes + 1023) / 1024, explain);
}

static const CustomExecMethods aggregate_exec_methods = {
	.CustomName = "BatchAggregate",
	.BeginCustomScan = begin_aggregate,
	.ExecCustomScan = execute_aggregate,
	.EndCustomScan = end_aggregate,
	.ReScanCustomScan = rescan_aggregate,
	.EstimateDSMCustomScan = estimate_shared_pass,
	.InitializeDSMCustomScan = initialize_shared_pass,
	.ReInitializeDSMCustomScan = publish_pass,
	.InitializeWorkerCustomScan = attach_shared_pass,
	.ShutdownCustomScan = detach_shared_pass,
	.ExplainCustomScan = explain_aggregate,
};

static Node *
create_aggregate_node(CustomScan *plan)
{
	return create_custom_scan_state(sizeof(AggregateNode), &aggregate_exec_methods);
}

const CustomScanMethods aggregate_methods = {"BatchAggregate", create_aggregate_node};

/* Returns the BatchAggregate that "input" is, or that is the child of "input", a Gather. */
AggregateNode *
find_aggregate_node(PlanState *input)
{
	if (IsA(input, GatherState))
		input = outerPlanState(input);
	if (!IsA(input, CustomScanState) ||
		((CustomScanState *) input)->methods != &aggregate_exec_methods)
		elog(ERROR, "unexpected node of type %d below BatchTopK", (int) nodeTag(input));
	return (AggregateNode *) input;
}

/*
 * Sets the options of the next pass, which starts with the next execution or rescan.
 * "candidates" is for PASS_RECOUNT, and stays valid until the next call.
 */
void
aggregate_node_set_pass(AggregateNode *node, PassOptions options, const CandidateSet *candidates)
{
	Assert((options.kind == PASS_RECOUNT) == (candidates != nullptr));
	reset_pass(node);
	node->options = options;
	node->candidates = candidates;
}

/*
 * Returns the summary of all rows once every process has finished PASS_SUMMARIZE, or
 * nullptr if one abandoned it.  The node owns the summary until its next pass.
 */
Summary *
aggregate_node_take_summary(AggregateNode *node)
{
	Assert(node->options.kind == PASS_SUMMARIZE && !node->is_worker);
	if (node->shared == nullptr)
		return node->summary;

	int limit = node->options.ranking.limit;
	bool is_abandoned = pg_atomic_read_u32(&node->shared->summary_is_abandoned);

	/* The leader need not have taken part. */
	if (node->summary == nullptr)
		node->summary = summary_create(node->pass_context, ITEM_TEXT, limit,
									   get_candidate_summary_capacity(limit));

	for (dsa_pointer pointer = dsa_pointer_atomic_read(&node->shared->summaries);
		 DsaPointerIsValid(pointer);)
	{
		SharedSummary *shared = dsa_get_address(node->area, pointer);
		dsa_pointer next = shared->next;

		if (!is_abandoned)
			summary_merge_encoded(node->summary, shared->bytes, shared->size);
		dsa_free(node->area, pointer);
		pointer = next;
	}
	dsa_pointer_atomic_write(&node->shared->summaries, InvalidDsaPointer);
	return is_abandoned ? nullptr : node->summary;
}

/*
 * If the totals of "candidates" determine the results of all aggregates, makes them the
 * groups that aggregate_node_next_group() returns.  Returns whether it did.
 */
bool
aggregate_node_load_totals(AggregateNode *node, const CandidateSet *candidates)
{
	/* A total lacks the display scale of a numeric sum. */
	if (!candidates->totals_are_exact || node->aggregate_count != 1 ||
		group_table_get_aggregate(node->table, 0)->kind == AGGREGATE_SUM_NUMERIC)
		return false;
	reset_pass(node);
	load_candidates(node->table, candidates, true);
	return true;
}
