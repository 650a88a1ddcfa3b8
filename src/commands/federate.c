/*
 * federate.c
 *		topk_federate() and topk_retire().
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/timestamp.h"

#include "commands/command.h"
#include "common/arguments.h"
#include "common/compat.h"
#include "definition/definition_codec.h"
#include "definition/owner_marker.h"
#include "definition/privileges.h"
#include "definition/stream_arguments.h"
#include "definition/stream_names.h"
#include "federation/coordinator.h"
#include "federation/origins.h"
#include "federation/replica.h"
#include "federation/sync.h"
#include "federation/transport.h"
#include "refresh/refresh.h"
#include "storage/lock_conflict.h"
#include "storage/locks.h"

PG_FUNCTION_INFO_V1(topk_federate);
PG_FUNCTION_INFO_V1(topk_retire);

static void
add_server_error_context(void *server_name)
{
	errcontext("server \"%s\"", (char *) server_name);
}

/* Returns the decoded definition of the node's stream, without fetching any bucket. */
static const StreamDefinition *
fetch_node_definition(const StreamDefinition *definition, const RemoteNode *node)
{
	ErrorContextCallback callback = {error_context_stack, add_server_error_context, node->host};
	SyncRequest request = {.after.refresh_number = ANY_REFRESH};

	error_context_stack = &callback;

	const SyncReply *reply = get_transport(definition)->fetch_reply(definition, node, &request);
	const StreamDefinition *node_definition = decode_node_definition(reply->definition);

	error_context_stack = callback.previous;
	return node_definition;
}

/* Returns null if the coordinator has no active node of that name. */
static RemoteNode *
find_active_node(int64 coordinator_id, const char *name)
{
	foreach_ptr(RemoteNode, node, list_active_nodes(coordinator_id))
		if (strcmp(get_node_name(node), name) == 0)
			return node;
	return nullptr;
}

/*
 * Links and synchronizes each server that is not linked yet.  If "is_new", the first one completes
 * "definition", and the stream is created with it.
 */
static void
add_servers(StreamDefinition *definition, const List *server_names, bool is_new)
{
	const Transport *transport = get_transport(definition);
	const StreamDefinition *model = definition;
	const char *model_label = "the coordinator";

	foreach_ptr(char, server_name, server_names)
	{
		RemoteNode *node = find_active_node(definition->id, server_name);

		if (node && transport->is_node_linked(node))
			continue;
		if (node == nullptr)
			node = make_remote_node(definition->id, server_name, 0, NO_CITUS_GROUP);
		transport->link_node(definition, node);

		const StreamDefinition *node_definition = fetch_node_definition(definition, node);
		char *label = psprintf("server \"%s\"", server_name);

		if (is_new && foreach_current_index(server_name) == 0)
		{
			apply_decoded_definition(definition, node_definition);
			create_stream(definition, false);
			model = node_definition;
			model_label = label;
		}

		/* An existing coordinator has its own k and windows. */
		char *difference = find_definition_difference(node_definition, label, model, model_label,
													  is_new ? MATCH_RANKINGS : MATCH_EXPRESSIONS);

		if (difference)
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("the definitions of stream \"%s\" disagree: %s", definition->name,
						   difference),
					errhint("Define the stream alike on all servers."));
		save_node(node);
		sync_node(definition, node, nullptr);
	}
}

/* Splits "text" at the first dot that follows the name of a schema, in which the user may create.
 */
static QualifiedName
parse_federated_name(char *text)
{
	foreach_ptr(QualifiedName, split, list_name_splits(text))
		if (OidIsValid(get_namespace_oid(split->schema_name, true)))
		{
			LookupCreationNamespace(split->schema_name);
			return *split;
		}
	return (QualifiedName){.name = text};
}

/* Locks a new id, stores the user as its owner, and returns a definition with only a name. */
static StreamDefinition *
begin_federated_stream(QualifiedName name)
{
	StreamDefinition *definition = palloc0_object(StreamDefinition);

	definition->id = generate_unique_id();
	definition->kind = STREAM_FEDERATED;
	definition->schema_name = name.schema_name;
	set_stream_name(definition, name.name);
	lock_stream_exclusively(definition->id);
	save_stream_owner(definition->id, GetUserId());
	create_owner_marker(definition, GetUserId());
	return definition;
}

/*
 * topk_federate(stream, servers) creates a coordinator over foreign servers, or adds servers to
 * one, and refreshes it.  Holds its LOCK_REFRESH until the transaction ends.
 */
Datum
topk_federate(PG_FUNCTION_ARGS)
{
	char *name = get_required_text(fcinfo, 0, "stream");
	List *server_names = get_text_list(fcinfo, 1, "servers");

	PreventCommandIfReadOnly(get_command_name(fcinfo));
	if (server_names == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("servers must name at least one foreign server"),
				errhint("Create each with CREATE SERVER ... FOREIGN DATA WRAPPER postgres_fdw."));

	lock_extension();
	push_latest_snapshot();

	const StreamDefinition *existing = find_stream(name);
	bool is_new = existing == nullptr || existing->kind != STREAM_FEDERATED;
	StreamDefinition *definition =
		is_new ? begin_federated_stream(parse_federated_name(name)) : nullptr;

	pop_latest_snapshot();
	if (!is_new)
	{
		existing = reopen_owned_stream(existing, NoLock);

		StreamState state = make_stream_state(existing->id);

		definition = copy_definition(lock_stream_state(existing, &state));
	}
	push_latest_snapshot();
	add_servers(definition, server_names, is_new);
	pop_latest_snapshot();

	refresh_coordinator(definition, GetCurrentTimestamp());
	request_stream_worker(definition);
	PG_RETURN_VOID();
}

/*
 * Returns the active node of that name or, with "allow_retired", a retired one that has history.
 * Otherwise raises an error that lists the active ones.
 */
static RemoteNode *
get_named_node(const StreamDefinition *definition, const char *name, bool allow_retired)
{
	RemoteNode *found = find_active_node(definition->id, name);
	List *names = NIL;

	foreach_ptr(RemoteNode, node, list_nodes(definition->id))
		if (!found && allow_retired && node->lineage != 0 && strcmp(get_node_name(node), name) == 0)
			found = node;
	if (found)
		return found;
	foreach_ptr(RemoteNode, node, list_active_nodes(definition->id))
		names = lappend(names, get_node_name(node));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("stream \"%s\" has no node \"%s\"", definition->name, name),
			names ? errdetail("Its nodes are %s.", format_name_list(names)) : 0,
			errhint("Look in topk_nodes."));
}

/*
 * topk_retire(stream, node, keep_history) stops synchronizing with a node, after a last attempt if
 * its history is kept.  Holds the coordinator's LOCK_REFRESH until the transaction ends.
 */
Datum
topk_retire(PG_FUNCTION_ARGS)
{
	const StreamDefinition *definition = open_owned_stream(fcinfo, NoLock);
	char *name = get_required_text(fcinfo, 1, "node");
	StreamState state = make_stream_state(definition->id);

	require_argument(fcinfo, 2, "keep_history");
	definition = lock_stream_state(definition, &state);
	push_latest_snapshot();

	bool keep_history = PG_GETARG_BOOL(2);
	RemoteNode *node = get_named_node(definition, name, !keep_history);
	bool was_retired = node->is_retired;
	const Transport *transport = get_transport(definition);

	if (!was_retired && transport->is_cluster_member && transport->is_cluster_member(node))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("node \"%s\" is still part of the Citus cluster", name),
				errdetail("The rows that go to it would not be counted."),
				errhint("Call citus_drain_node() and citus_remove_node() first."));
	if (keep_history && node->replica.refresh_error == nullptr)
	{
		sync_node_or_warn(definition, node);
		make_writes_visible();
		node = reload_node(node);
	}
	if (!keep_history)
		discard_replica(definition, node);
	else if (!node->is_retired)
		retire_replica(definition, node);
	if (transport->unlink_node && !was_retired)
		transport->unlink_node(node);
	pop_latest_snapshot();

	refresh_coordinator(definition, GetCurrentTimestamp());
	PG_RETURN_VOID();
}
