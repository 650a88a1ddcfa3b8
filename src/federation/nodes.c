/*
 * nodes.c
 *		The rows of topk_internal.node: what a coordinator knows of each of its nodes.
 *
 * Nodes and lists of them are allocated in the current memory context.
 */
#include "postgres.h"

#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "aggregate/calendar.h"
#include "common/compat.h"
#include "federation/nodes.h"
#include "storage/locks.h"

enum
{
	NODE_COLUMN_ID = 1,
	NODE_COLUMN_CITUS_GROUP,
	NODE_COLUMN_PORT,
	NODE_COLUMN_IS_RETIRED,
	NODE_COLUMN_LEFT_AT,
	NODE_COLUMN_SYNCED_AT,
	NODE_COLUMN_LINEAGE,
	NODE_COLUMN_INCARNATION,
	NODE_COLUMN_REFRESH_NUMBER,
	NODE_COLUMN_MERGED,
	NODE_COLUMN_RECONCILED,
	NODE_COLUMN_BYTES_RECEIVED,
	NODE_COLUMN_HOST,
	NODE_COLUMN_DEFINITION,
	NODE_COLUMN_ORIGINS,
	NODE_COLUMN_COUNT
};

/* Returns a node with a new id and an empty replica.  The caller saves it. */
RemoteNode *
make_remote_node(int64 coordinator_id, const char *host, int port, int citus_group)
{
	RemoteNode *node = palloc_object(RemoteNode);

	*node = (RemoteNode){.replica = make_stream_state(generate_unique_id()),
						 .coordinator_id = coordinator_id,
						 .host = pstrdup(host),
						 .port = port,
						 .citus_group = citus_group,
						 .left_at = TIME_NEG_INFINITY,
						 .synced_at = TIME_NEG_INFINITY,
						 .reconciled_through = TIME_NEG_INFINITY,
						 .encoded_definition = EMPTY_BYTES,
						 .origins = EMPTY_BYTES};
	return node;
}

/* Loads the nodes whose ids are in [first_id, end_id), with the states of their replicas. */
static List *
load_nodes_in_range(int64 coordinator_id, int64 first_id, int64 end_id)
{
	List *nodes = NIL;
	RowScan scan;

	Assert(ActiveSnapshotSet());
	begin_range_scan(&scan, coordinator_id, TABLE_NODE, NO_KEYS, first_id, end_id);
	while (fetch_next_row(&scan))
	{
		RemoteNode *node = palloc_object(RemoteNode);
		Bytes host = get_bytea_column(&scan, NODE_COLUMN_HOST);
		bool has_origins = RelationGetNumberOfAttributes(scan.table) > NODE_COLUMN_ORIGINS &&
						   !scan.nulls[NODE_COLUMN_ORIGINS];

		*node = (RemoteNode){
			.replica = make_stream_state(get_int64_column(&scan, NODE_COLUMN_ID)),
			.coordinator_id = coordinator_id,
			.host = pnstrdup(host.data, host.length),
			.port = (int) get_int64_column(&scan, NODE_COLUMN_PORT),
			.citus_group = (int) get_int64_column(&scan, NODE_COLUMN_CITUS_GROUP),
			.is_retired = get_int64_column(&scan, NODE_COLUMN_IS_RETIRED),
			.left_at = get_int64_column(&scan, NODE_COLUMN_LEFT_AT),
			.synced_at = get_int64_column(&scan, NODE_COLUMN_SYNCED_AT),
			.lineage = get_int64_column(&scan, NODE_COLUMN_LINEAGE),
			.cursor.incarnation = get_int64_column(&scan, NODE_COLUMN_INCARNATION),
			.cursor.refresh_number = get_int64_column(&scan, NODE_COLUMN_REFRESH_NUMBER),
			.merged_refresh_number = get_int64_column(&scan, NODE_COLUMN_MERGED),
			.reconciled_through = get_int64_column(&scan, NODE_COLUMN_RECONCILED),
			.bytes_received = get_int64_column(&scan, NODE_COLUMN_BYTES_RECEIVED),
			.encoded_definition = copy_bytes(get_bytea_column(&scan, NODE_COLUMN_DEFINITION)),
			.origins = EMPTY_BYTES};

		if (has_origins)
		{
			bytea *origins = DatumGetByteaPCopy(scan.values[NODE_COLUMN_ORIGINS]);

			node->origins = (Bytes){VARDATA(origins), VARSIZE(origins) - VARHDRSZ};
		}

		/* While a restore has not loaded the replica's state, the initial state stands in. */
		(void) load_stream_state(&node->replica);
		nodes = lappend(nodes, node);
	}
	end_row_scan(&scan);
	return nodes;
}

/* Returns a new copy of "node" as the active snapshot sees it, or null if it is deleted. */
RemoteNode *
reload_node(const RemoteNode *node)
{
	List *nodes =
		load_nodes_in_range(node->coordinator_id, get_node_id(node), get_node_id(node) + 1);

	return nodes ? linitial(nodes) : nullptr;
}

/* Returns all nodes in the active snapshot.  A stream that is not a coordinator has none. */
List *
list_nodes(int64 coordinator_id)
{
	return load_nodes_in_range(coordinator_id, PG_INT64_MIN, PG_INT64_MAX);
}

/* As list_nodes(), but without the retired ones. */
List *
list_active_nodes(int64 coordinator_id)
{
	List *nodes = NIL;

	foreach_ptr(RemoteNode, node, list_nodes(coordinator_id))
		if (!node->is_retired)
			nodes = lappend(nodes, node);
	return nodes;
}

/* Stores "node" and its replica's state.  Needs the coordinator's LOCK_REFRESH and a snapshot. */
void
save_node(RemoteNode *node)
{
	StreamStorage storage = {.stream_id = node->coordinator_id};
	Datum values[NODE_COLUMN_COUNT] = {
		[NODE_COLUMN_ID] = Int64GetDatum(get_node_id(node)),
		[NODE_COLUMN_CITUS_GROUP] = Int64GetDatum(node->citus_group),
		[NODE_COLUMN_PORT] = Int64GetDatum(node->port),
		[NODE_COLUMN_IS_RETIRED] = Int64GetDatum(node->is_retired),
		[NODE_COLUMN_LEFT_AT] = TimestampTzGetDatum(node->left_at),
		[NODE_COLUMN_SYNCED_AT] = TimestampTzGetDatum(node->synced_at),
		[NODE_COLUMN_LINEAGE] = Int64GetDatum(node->lineage),
		[NODE_COLUMN_INCARNATION] = Int64GetDatum(node->cursor.incarnation),
		[NODE_COLUMN_REFRESH_NUMBER] = Int64GetDatum(node->cursor.refresh_number),
		[NODE_COLUMN_MERGED] = Int64GetDatum(node->merged_refresh_number),
		[NODE_COLUMN_RECONCILED] = Int64GetDatum(node->reconciled_through),
		[NODE_COLUMN_BYTES_RECEIVED] = Int64GetDatum(node->bytes_received),
		[NODE_COLUMN_HOST] = make_bytea_datum(get_string_bytes(node->host)),
		[NODE_COLUMN_DEFINITION] = make_bytea_datum(node->encoded_definition),
		[NODE_COLUMN_ORIGINS] = make_bytea_datum(node->origins)};

	Assert(holds_stream_lock(node->coordinator_id, LOCK_REFRESH, ExclusiveLock));
	upsert_row(&storage, TABLE_NODE, KEYS(get_node_id(node)), values, nullptr);
	save_stream_state(&node->replica);
}

/* Deletes "node" and its replica.  Needs the coordinator's LOCK_REFRESH and a snapshot. */
void
delete_node(const RemoteNode *node)
{
	StreamStorage storage = {.stream_id = node->coordinator_id};

	Assert(holds_stream_lock(node->coordinator_id, LOCK_REFRESH, ExclusiveLock));
	delete_rows(&storage, TABLE_NODE, KEYS(get_node_id(node)));
	drop_stream_storage(get_node_id(node));
	make_writes_visible();
}

/* Returns the name that users know: a foreign server's name, or host:port. */
char *
get_node_name(const RemoteNode *node)
{
	return node->port == 0 ? node->host : psprintf("%s:%d", node->host, node->port);
}

/* Returns the active node with the earliest as_of, or null if all "nodes" are retired. */
RemoteNode *
find_slowest_node(const List *nodes)
{
	RemoteNode *slowest = nullptr;

	foreach_ptr(RemoteNode, node, nodes)
		if (!node->is_retired && (!slowest || node->replica.as_of < slowest->replica.as_of))
			slowest = node;
	return slowest;
}

/*
 * The counterpart of get_reconciled_through() for a coordinator: returns the hour boundary up to
 * which every active node with events is reconciled, or -infinity.  Needs an active snapshot.
 */
EpochSeconds
get_nodes_reconciled_through(const StreamDefinition *definition, const StreamState *state)
{
	EpochSeconds end = state->watermark;

	foreach_ptr(RemoteNode, node, list_active_nodes(definition->id))
	{
		EpochSeconds first_event = convert_to_epoch_seconds(node->replica.first_event);

		end = Min(end, Max(node->reconciled_through, first_event));
	}
	end = get_bucket_start(definition->time_zone, LEVEL_HOUR, end);
	return end > convert_to_epoch_seconds(state->first_event) ? end : TIME_NEG_INFINITY;
}
