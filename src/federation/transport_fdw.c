/*
 * transport_fdw.c
 *		Reaching a node through postgres_fdw.
 *
 * Each node has a link: a foreign table in the private schema over the node's export view.
 * transport.h has the contracts of the callbacks.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_foreign_server.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"

#include "common/compat.h"
#include "definition/owner_marker.h"
#include "definition/privileges.h"
#include "definition/stream_names.h"
#include "federation/remote_query.h"
#include "federation/transport.h"
#include "storage/locks.h"

static char *
get_link_name(const RemoteNode *node)
{
	return psprintf("node_" INT64_FORMAT, get_node_id(node));
}

/* Returns InvalidOid if the link was dropped with its server. */
static Oid
get_link_id(const RemoteNode *node)
{
	return get_relname_relid(get_link_name(node), get_namespace_oid(PRIVATE_SCHEMA, false));
}

static bool
is_node_linked(const RemoteNode *node)
{
	return OidIsValid(get_link_id(node));
}

static void
check_server_usage(Oid server_id, Oid role_id)
{
	if (object_aclcheck_server(server_id, role_id, ACL_USAGE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_SERVER,
					   GetForeignServer(server_id)->servername);
}

static DefElem *
find_option(const List *options, const char *name)
{
	foreach_node(DefElem, option, options)
		if (strcmp(option->defname, name) == 0)
			return option;
	return nullptr;
}

static bool
has_connect_timeout(Oid server_id)
{
	return find_option(GetForeignServer(server_id)->options, "connect_timeout") != nullptr;
}

/* SCRAM passthrough uses the keys of the client's login, and a worker has no client. */
static void
check_worker_credentials(Oid server_id, Oid role_id)
{
	const ForeignServer *server = GetForeignServer(server_id);
	const List *mapping_options = GetUserMapping(role_id, server_id)->options;
	DefElem *option =
		find_option(list_concat_copy(mapping_options, server->options), "use_scram_passthrough");

	if (option && defGetBoolean(option) && !find_option(mapping_options, "password"))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("server \"%s\" uses use_scram_passthrough", server->servername),
			errdetail("A background worker has no client whose SCRAM keys it could pass on."),
			errhint("Add a password to the user mapping of role \"%s\", or turn the option off.",
					GetUserNameFromId(role_id, false)));
}

/*
 * Where postgres_fdw cannot be interrupted while it connects, only the server's connect_timeout
 * option ends the wait for a node that hangs.  Adds that option, unless the user has set it.
 */
static void
ensure_connect_timeout(Oid server_id)
{
	if (FDW_CONNECT_IS_INTERRUPTIBLE || has_connect_timeout(server_id))
		return;

	/* Several coordinators may share the server, and ALTER SERVER takes no lock on it. */
	LockDatabaseObject(ForeignServerRelationId, server_id, 0, ShareUpdateExclusiveLock);
	if (has_connect_timeout(server_id))
		return;

	char *name = GetForeignServer(server_id)->servername;

	run_restricted_query(BOOTSTRAP_SUPERUSERID,
						 psprintf("ALTER SERVER %s OPTIONS (ADD connect_timeout '%d')",
								  quote_identifier(name), CONNECT_TIMEOUT_SECONDS));
	ereport(LOG, errmsg("topk_window set connect_timeout of server \"%s\" to %d seconds", name,
						CONNECT_TIMEOUT_SECONDS));
}

static void
grant_link(const RemoteNode *node, Oid role_id)
{
	run_restricted_query(BOOTSTRAP_SUPERUSERID,
						 psprintf("GRANT SELECT ON " PRIVATE_SCHEMA ".%s TO %s",
								  get_link_name(node),
								  quote_identifier(GetUserNameFromId(role_id, false))));
}

/*
 * After REASSIGN OWNED, stores the new owner and lets it read the link.  A stream from version
 * 1.0.0 gets its marker here; but not one whose owner has lost the marker and link to DROP OWNED.
 */
static void
follow_owner(const StreamDefinition *definition, const RemoteNode *node)
{
	Oid stored_id = get_stored_owner(definition->id);
	Oid owner_id = get_marker_owner(definition);

	if (!OidIsValid(owner_id))
	{
		if (OidIsValid(stored_id) &&
			pg_class_aclcheck(get_link_id(node), stored_id, ACL_SELECT) == ACLCHECK_OK)
			create_owner_marker(definition, stored_id);
		return;
	}
	if (owner_id != stored_id)
	{
		lock_stream(definition->id, LOCK_GRANTS, ExclusiveLock);
		save_stream_owner(definition->id, owner_id);
		make_writes_visible();
	}
	if (pg_class_aclcheck(get_link_id(node), owner_id, ACL_SELECT) != ACLCHECK_OK)
		grant_link(node, owner_id);
}

/*
 * The set of nodes changes only by command.  The option is added here as well as in
 * fetch_reply(), so that a failed fetch does not roll it back in every round.
 */
static void
update_nodes(const StreamDefinition *definition)
{
	foreach_ptr(RemoteNode, node, list_active_nodes(definition->id))
		if (is_node_linked(node))
		{
			ensure_connect_timeout(GetForeignTable(get_link_id(node))->serverid);
			follow_owner(definition, node);
		}
}

/*
 * The coordinator's owner gets only SELECT on the link.  The link also prevents the server from
 * being dropped unnoticed.
 */
static void
link_node(const StreamDefinition *definition, const RemoteNode *node)
{
	ForeignServer *server = GetForeignServerByName(node->host, false);
	const char *handler = get_func_name(GetForeignDataWrapper(server->fdwid)->fdwhandler);
	Oid owner_id = get_stream_owner(definition);

	if (handler == nullptr || strcmp(handler, "postgres_fdw_handler") != 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("server \"%s\" does not use postgres_fdw", node->host),
				errhint("Create it with FOREIGN DATA WRAPPER postgres_fdw."));
	check_server_usage(server->serverid, owner_id);
	check_worker_credentials(server->serverid, owner_id);
	run_restricted_query(BOOTSTRAP_SUPERUSERID,
						 psprintf("CREATE FOREIGN TABLE " PRIVATE_SCHEMA ".%s "
								  "(stream text, request text, reply text) SERVER %s "
								  "OPTIONS (schema_name '" PRIVATE_SCHEMA "', table_name 'export', "
								  "use_remote_estimate 'false', updatable 'false')",
								  get_link_name(node), quote_identifier(node->host)));
	grant_link(node, owner_id);
}

static void
unlink_node(const RemoteNode *node)
{
	if (is_node_linked(node))
		run_restricted_query(
			BOOTSTRAP_SUPERUSERID,
			psprintf("DROP FOREIGN TABLE " PRIVATE_SCHEMA ".%s", get_link_name(node)));
}

static SyncReply *
fetch_reply(const StreamDefinition *definition, const RemoteNode *node, const SyncRequest *request)
{
	Oid role_id = get_sync_role(definition);

	if (!is_node_linked(node))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("its foreign server has been dropped"),
			errhint("Create the server and call topk_federate() again, or call topk_retire()."));

	Oid server_id = GetForeignTable(get_link_id(node))->serverid;

	check_server_usage(server_id, role_id);
	check_worker_credentials(server_id, role_id);
	ensure_connect_timeout(server_id);

	char *name = format_stream_name(get_stream_schema(definition), definition->name);
	List *rows =
		run_query_with_timeout(role_id, format_export_query(get_link_name(node), name, request));

	return decode_export_result(rows ? linitial(linitial(rows)) : nullptr, name);
}

const Transport fdw_transport = {
	.has_independent_nodes = true,
	.duplicate_stream_hint = "Federate only one of them, or recreate the stream on the copy.",
	.update_nodes = update_nodes,
	.fetch_reply = fetch_reply,
	.link_node = link_node,
	.is_node_linked = is_node_linked,
	.unlink_node = unlink_node,
};
