/*
 * transport_citus.c
 *		Reaching the nodes of a Citus cluster.
 *
 * A query for the Citus coordinator runs in the current transaction, and one for a worker
 * node in a transaction of its own.  transport.h has the contracts of the callbacks.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "common/security_context.h"
#include "federation/citus.h"
#include "federation/remote_query.h"
#include "federation/transport.h"

constexpr int COORDINATOR_GROUP = 0;

static RemoteNode *
find_node_in_group(const List *nodes, int citus_group)
{
	foreach_ptr(RemoteNode, node, nodes)
		if (node->citus_group == citus_group)
			return node;
	return nullptr;
}

/*
 * Adds the nodes that have joined, and updates changed addresses.  A removed node gets its
 * left_at, so that it is retired after one more synchronization.
 */
static void
update_nodes(const StreamDefinition *definition)
{
	List *removed_nodes = list_nodes(definition->id);
	List *rows = run_restricted_query(
		InvalidOid, "SELECT groupid, nodename, nodeport, isactive FROM pg_dist_node "
					"WHERE noderole = 'primary' AND groupid <> 0 "
					"UNION ALL SELECT 0, 'coordinator', 0, true");

	foreach_ptr(List, row, rows)
	{
		int group = pg_strtoint32(linitial(row));
		char *host = lsecond(row);
		int port = pg_strtoint32(lthird(row));
		bool is_active = strcmp(lfourth(row), "t") == 0;
		RemoteNode *node = find_node_in_group(removed_nodes, group);

		if (node == nullptr && OidIsValid(definition->source_id) && is_active)
			save_node(make_remote_node(definition->id, host, port, group));
		if (node && (node->port != port || strcmp(node->host, host) != 0))
		{
			node->host = host;
			node->port = port;
			save_node(node);
		}
		removed_nodes = list_delete_ptr(removed_nodes, node);
	}
	foreach_ptr(RemoteNode, node, removed_nodes)
		if (node->left_at == TIME_NEG_INFINITY)
		{
			node->left_at = GetCurrentTimestamp();
			save_node(node);
		}
}

static bool
is_cluster_member(const RemoteNode *node)
{
	return node->citus_group == COORDINATOR_GROUP ||
		   run_restricted_query(InvalidOid, psprintf("SELECT FROM pg_dist_node WHERE groupid = %d",
													 node->citus_group));
}

/* Appends to a VALUES list the row that runs "sql" on a worker node. */
static void
append_worker_command(StringInfo commands, const RemoteNode *node, const char *sql)
{
	appendStringInfo(commands, "%s(%s, %d, %s)", commands->len > 0 ? ", " : "",
					 quote_literal_cstr(node->host), node->port, quote_literal_cstr(sql));
}

/* Returns a query with a row (result or error message, success) for each of "commands". */
static char *
format_worker_query(StringInfo commands, bool is_parallel)
{
	return psprintf("SELECT result, success FROM (SELECT array_agg(h), array_agg(p), array_agg(q) "
					"FROM (VALUES %s) v (h, p, q)) a (h, p, q), master_run_on_worker(h, p, q, %s)",
					commands->data, is_parallel ? "true" : "false");
}

/* Returns a local query that runs "sql" on "node". */
static const char *
format_node_query(const RemoteNode *node, const char *sql)
{
	if (node->citus_group == COORDINATOR_GROUP)
		return sql;

	StringInfo commands = makeStringInfo();

	append_worker_command(commands, node, sql);
	return format_worker_query(commands, false);
}

/* Returns the error message in a row of a worker query, or null. */
static char *
get_worker_error(const List *row)
{
	return list_length(row) > 1 && strcmp(lsecond(row), "t") != 0 ? linitial(row) : nullptr;
}

static char *
run_command(const StreamDefinition *definition, const RemoteNode *node, const char *sql)
{
	List *rows = run_restricted_query(get_sync_role(definition), format_node_query(node, sql));

	return get_worker_error(linitial(rows));
}

/*
 * Runs a query that reaches nodes.  Citus must give up on a connection before the node timeout
 * cancels the query, because some of its versions end the process if canceled while they connect.
 * It waits for the "node_count" connections in turn, so they share the time.
 */
static List *
run_fetch_query(const StreamDefinition *definition, const char *sql, int node_count)
{
	int nest_level = NewGUCNestLevel();
	int timeout_ms = Max(10, CONNECT_TIMEOUT_SECONDS * 1000 / node_count);

	set_restricted_option("citus.node_connection_timeout", psprintf("%d", timeout_ms));

	List *rows = run_query_with_timeout(get_sync_role(definition), sql);

	AtEOXact_GUC(false, nest_level);
	return rows;
}

static SyncReply *
fetch_reply(const StreamDefinition *definition, const RemoteNode *node, const SyncRequest *request)
{
	char *stream_name = format_node_local_name(definition);
	char *sql = format_export_query("export", stream_name, request);
	List *rows = run_fetch_query(definition, format_node_query(node, sql), 1);
	List *row = rows ? linitial(rows) : NIL;

	if (get_worker_error(row))
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR), errmsg("%s", get_worker_error(row)));
	return decode_export_result(row ? linitial(row) : nullptr, stream_name);
}

/* A failing node is left out, because its timeout would discard the other nodes' replies. */
static bool
can_fetch_concurrently(const RemoteNode *node)
{
	return node->citus_group != COORDINATOR_GROUP && node->replica.refresh_error == nullptr;
}

/* Citus opens a connection for each command, so running them concurrently saves the most time. */
static List *
fetch_first_replies(const StreamDefinition *definition, const List *nodes)
{
	char *stream_name = format_node_local_name(definition);
	StringInfo commands = makeStringInfo();
	int command_count = 0;

	foreach_ptr(RemoteNode, node, nodes)
		if (can_fetch_concurrently(node))
		{
			SyncRequest request = {node->cursor, FIRST_PAGE};

			append_worker_command(commands, node,
								  format_export_query("export", stream_name, &request));
			command_count++;
		}
	if (command_count < 2)
		return NIL;

	List *rows = run_fetch_query(definition, format_worker_query(commands, true), command_count);
	List *replies = NIL;
	int row_index = 0;

	foreach_ptr(RemoteNode, node, nodes)
	{
		List *row = can_fetch_concurrently(node) ? list_nth(rows, row_index++) : NIL;
		char *result = row && !get_worker_error(row) ? linitial(row) : nullptr;

		/* Citus reports a query without rows as an empty result. */
		replies = lappend(replies, result && result[0] ? decode_sync_reply(result) : nullptr);
	}
	return replies;
}

const Transport citus_transport = {
	.duplicate_stream_hint =
		"Call topk_drop() for the node-local stream on the copy, and then topk_alter() on the coordinator.",
	.update_nodes = update_nodes,
	.fetch_reply = fetch_reply,
	.fetch_first_replies = fetch_first_replies,
	.run_command = run_command,
	.is_cluster_member = is_cluster_member,
};
