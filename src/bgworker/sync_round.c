/*
 * sync_round.c
 *		One synchronization of a coordinator stream with its nodes, in a worker.
 *
 * Each node gets its own transaction, so that its failure does not roll back what the others
 * sent.  While a node hangs, the pool gives the database's other streams to another worker.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "bgworker/sync_round.h"
#include "bgworker/worker_transaction.h"
#include "federation/coordinator.h"
#include "federation/remote_query.h"
#include "federation/sync.h"
#include "federation/transport.h"
#include "refresh/refresh.h"
#include "storage/lock_conflict.h"

/* One synchronization with all nodes, and the refresh that follows. */
typedef struct SyncRound
{
	int64 stream_id;
	MemoryContext context; /* outlives the round's transactions */
	List *nodes;
	List *first_pages; /* the result of fetch_first_replies() */
	int node_index;	   /* of the node being synchronized */
	ErrorData *error;  /* of the last step */
	int sqlstate;	   /* of the first step that failed, or 0 */
} SyncRound;

typedef void (*SyncStep)(SyncRound *round, const StreamDefinition *definition);

/*
 * Runs "step" in a new transaction, unless the stream is dropped or paused.  Returns the error
 * that aborted the transaction, or null.
 */
static ErrorData *
run_step(SyncRound *round, SyncStep step)
{
	ErrorData *volatile error = nullptr;

	PG_TRY();
	{
		begin_worker_transaction();

		const StreamDefinition *definition =
			lock_extension() ? load_latest_definition(round->stream_id) : nullptr;

		if (definition && !is_stream_paused(definition))
			step(round, definition);
		MemoryContextSwitchTo(round->context);
		commit_with_timeout();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(round->context);
		error = CopyErrorData();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(round->context);
	return error;
}

static void
load_round_nodes(SyncRound *round, const StreamDefinition *definition)
{
	pgstat_report_activity(STATE_RUNNING, psprintf("synchronizing stream %s", definition->name));
	MemoryContextSwitchTo(round->context);
	round->nodes = update_node_list(definition);
}

static void
fetch_first_pages(SyncRound *round, const StreamDefinition *definition)
{
	const Transport *transport = get_transport(definition);

	MemoryContextSwitchTo(round->context);
	if (transport->fetch_first_replies)
		round->first_pages = transport->fetch_first_replies(definition, round->nodes);
}

static void
sync_current_node(SyncRound *round, const StreamDefinition *definition)
{
	sync_node(definition, list_nth(round->nodes, round->node_index),
			  round->first_pages ? list_nth(round->first_pages, round->node_index) : nullptr);
}

/* Stores round->error as the current node's, and logs it if it is new. */
static void
report_node_error(SyncRound *round, const StreamDefinition *definition)
{
	const RemoteNode *node = list_nth(round->nodes, round->node_index);

	if (record_node_error(definition, node, round->error))
		ereport(LOG, errcode(round->error->sqlerrcode),
				errmsg("stream \"%s\" waits for node \"%s\": %s", definition->name,
					   get_node_name(node), round->error->message));
}

static void
refresh_from_replicas(SyncRound *round, const StreamDefinition *definition)
{
	refresh_coordinator(definition, GetCurrentTimestamp());
}

/* Stores round->error as the coordinator's, and logs it if it is new. */
static void
report_coordinator_error(SyncRound *round, const StreamDefinition *definition)
{
	StreamState state = make_stream_state(definition->id);

	definition = lock_stream_state(definition, &state);
	if (state.refresh_error && strcmp(state.refresh_error, round->error->message) == 0)
		return;
	ereport(LOG, errcode(round->error->sqlerrcode),
			errmsg("could not refresh stream \"%s\": %s", definition->name, round->error->message));
	state.refresh_error = round->error->message;
	push_latest_snapshot();
	save_stream_state(&state);
	pop_latest_snapshot();
}

/*
 * Runs "step", and "report_error" if it fails.  A cancellation or a serialization failure is not
 * reported, because the next round retries the step.
 */
static void
try_step(SyncRound *round, SyncStep step, SyncStep report_error)
{
	round->error = run_step(round, step);
	if (round->error && round->error->sqlerrcode != ERRCODE_QUERY_CANCELED &&
		ERRCODE_TO_CATEGORY(round->error->sqlerrcode) != ERRCODE_TRANSACTION_ROLLBACK)
		run_step(round, report_error);
	if (round->error && round->sqlstate == 0)
		round->sqlstate = round->error->sqlerrcode;
}

/*
 * Runs one round, and returns 0 if every step succeeded, or else the SQLSTATE of the first that
 * failed.  Call it outside a transaction.  It leaves TopMemoryContext current.
 */
int
run_sync_round(int64 stream_id)
{
	SyncRound round = {.stream_id = stream_id,
					   .context = AllocSetContextCreate(TopMemoryContext, "topk_window round",
														ALLOCSET_DEFAULT_SIZES)};

	Assert(!IsTransactionState());
	try_step(&round, load_round_nodes, report_coordinator_error);

	/* An error here is ignored: fetching from each node separately shows which one fails. */
	if (round.sqlstate == 0)
		run_step(&round, fetch_first_pages);
	for (round.node_index = 0; round.node_index < list_length(round.nodes); round.node_index++)
		try_step(&round, sync_current_node, report_node_error);
	if (round.nodes != NIL || round.sqlstate == 0)
		try_step(&round, refresh_from_replicas, report_coordinator_error);

	pgstat_report_stat(false);
	pgstat_report_activity(STATE_IDLE, nullptr);
	MemoryContextSwitchTo(TopMemoryContext);
	MemoryContextDelete(round.context);
	return round.sqlstate;
}
