/*
 * drop.c
 *		topk_drop().
 */
#include "postgres.h"

#include "capture/transaction_buffer.h"
#include "commands/command.h"
#include "common/arguments.h"
#include "common/compat.h"
#include "definition/owner_marker.h"
#include "definition/stream_names.h"
#include "federation/citus.h"
#include "federation/citus_triggers.h"
#include "federation/transport.h"
#include "storage/lock_conflict.h"

PG_FUNCTION_INFO_V1(topk_drop);

/*
 * Returns whether the stream in the first argument exists, once any transaction that is dropping it
 * with if_exists has ended.  Reports a notice if it does not.
 */
static bool
wait_for_stream(FunctionCallInfo fcinfo)
{
	char *name = get_required_text(fcinfo, 0, "stream");

	PreventCommandIfReadOnly(get_command_name(fcinfo));
	lock_extension();
	push_latest_snapshot();

	const StreamDefinition *definition = find_stream(name);

	pop_latest_snapshot();
	if (definition && lock_stream_name(get_stream_schema(definition), definition->name, 0))
		return true;
	ereport(NOTICE, errmsg("stream \"%s\" does not exist, skipping", name));
	return false;
}

/*
 * Drops a stream with its triggers, its stored rows and its node-local streams.  Holds
 * AccessExclusiveLock on the source until the transaction ends.
 */
Datum
topk_drop(PG_FUNCTION_ARGS)
{
	if (get_flag_argument(fcinfo, "if_exists") && !wait_for_stream(fcinfo))
		PG_RETURN_VOID();

	const StreamDefinition *definition = open_owned_stream(fcinfo, AccessExclusiveLock);
	bool has_shards = is_citus_table(definition->source_id);

	lock_stream_exclusively(definition->id);

	/* Without shards no trigger reaches the nodes, so each drops its stream in its own transaction.
	 */
	if (definition->kind == STREAM_DISTRIBUTED && has_shards)
		create_drop_trigger(definition);
	else
		repeat_command_on_nodes(fcinfo, definition, WARNING);
	if (OidIsValid(definition->source_id) && definition->kind != STREAM_NODE_LOCAL)
		drop_stream_triggers(definition, has_shards ? &citus_trigger_options : nullptr);

	flush_transaction_buffers();
	push_latest_snapshot();
	if (OidIsValid(definition->source_id) && definition->kind == STREAM_PLAIN && !has_shards)
		drop_orphan_triggers(definition);
	foreach_ptr(RemoteNode, node, list_nodes(definition->id))
	{
		if (get_transport(definition)->unlink_node)
			get_transport(definition)->unlink_node(node);
		delete_node(node);
	}
	drop_owner_marker(definition);
	drop_stream_storage(definition->id);
	pop_latest_snapshot();
	PG_RETURN_VOID();
}
