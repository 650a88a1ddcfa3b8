/*
 * reset.c
 *		topk_reset().
 */
#include "postgres.h"

#include "commands/command.h"
#include "common/compat.h"
#include "federation/citus.h"
#include "maintenance/backfill.h"
#include "refresh/refresh.h"
#include "storage/alert_log.h"

PG_FUNCTION_INFO_V1(topk_reset);

/* The tables that hold counts, or what is derived from them. */
static const PrivateIndex count_tables[] = {
	TABLE_QUEUE,	 TABLE_WAITING,		   TABLE_SLICE,		   TABLE_BUCKET,
	TABLE_RANKING,	 TABLE_SEEN_IDS,	   TABLE_RUN,		   TABLE_RUN_BLOCK,
	TABLE_UNSETTLED, TABLE_RECONCILIATION, TABLE_INVALIDATION, TABLE_AWAITED_ROWS};

static void
check_resettable(const StreamDefinition *definition)
{
	if (definition->kind == STREAM_FEDERATED)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("federated stream \"%s\" cannot be reset", definition->name),
				errhint("Reset the stream on each node, and the coordinator follows."));
	if (definition->kind != STREAM_PLAIN || is_citus_table(definition->source_id))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("distributed stream \"%s\" cannot be reset", definition->name),
				errhint("Drop it, and run the result of topk_get_definition()."));
	check_has_source(definition);
}

/*
 * Returns the state of a new stream that awaits its backfill.  The numbers by which workers and
 * coordinators validate their copies keep increasing.
 */
static StreamState
make_reset_state(const StreamState *old_state)
{
	StreamState state = make_stream_state(old_state->storage.stream_id);

	state.is_backfilling = true;
	state.version = old_state->version;
	state.resumed_at = old_state->resumed_at;
	state.size_bytes = old_state->size_bytes;
	state.storage = old_state->storage;

	/* An unfinished refresh has used the next number. */
	state.refresh_number = old_state->refresh_number + old_state->is_refresh_unfinished;
	state.rewrite_refresh_number = old_state->rewrite_refresh_number;
	state.previous_rewrite_refresh_number = old_state->previous_rewrite_refresh_number;
	record_rewrite(&state, TIME_NEG_INFINITY);
	return state;
}

/*
 * topk_reset(stream) discards the stream's counts, and backfills it as topk_create() does.  Holds
 * ShareRowExclusiveLock on the source until the transaction ends.
 */
Datum
topk_reset(PG_FUNCTION_ARGS)
{
	check_resettable(open_owned_stream(fcinfo, NoLock));

	const StreamDefinition *definition = open_owned_stream(fcinfo, ShareRowExclusiveLock);
	StreamState state = make_stream_state(definition->id);

	lock_stream_exclusively(definition->id);
	definition = lock_stream_state(definition, &state);
	check_resettable(definition);
	check_stream_usable(definition);

	push_latest_snapshot();
	for (size_t i = 0; i < lengthof(count_tables); i++)
		delete_rows(&state.storage, count_tables[i], NO_KEYS);
	resolve_triggered_items(&state.storage, nullptr, state.as_of);
	state = make_reset_state(&state);
	save_stream_state(&state);
	pop_latest_snapshot();

	if (is_backfill_immediate(definition))
		backfill_stream(definition);
	request_stream_worker(definition);
	PG_RETURN_VOID();
}
