/*
 * distribute.c
 *		Creating and altering the coordinator of a stream on a Citus table.
 *
 * Every node has a node-local stream, which counts the rows of its shards.  Citus copies a
 * table's triggers to each node, in the transaction that creates them or that adds the node.
 * The capture trigger therefore carries the definition as an argument, and node_local.c
 * applies it on each node.  No node ever has the trigger without the stream.
 */
#include "postgres.h"

#include "commands/distribute.h"
#include "definition/privileges.h"
#include "definition/stream_names.h"
#include "federation/citus.h"
#include "federation/citus_triggers.h"
#include "federation/sync.h"
#include "refresh/refresh.h"
#include "storage/alert_log.h"
#include "storage/locks.h"

/* Stores and returns a coordinator with the given id and otherwise the same definition. */
static const StreamDefinition *
create_coordinator(const StreamDefinition *definition, int64 stream_id)
{
	StreamDefinition *coordinator = copy_definition(definition);

	coordinator->id = stream_id;
	coordinator->kind = STREAM_DISTRIBUTED;
	coordinator->is_exact = false;
	coordinator->restore_id = 0;
	create_stream(coordinator, false);
	return coordinator;
}

/*
 * Creates the coordinator and the node-local streams for a validated, unsaved "definition", and
 * counts the existing rows.  Blocks writers on all nodes until the transaction ends.
 */
void
create_distributed_stream(const StreamDefinition *definition, const StreamExpressions *expressions)
{
	lock_distributed_source(definition->source_id, expressions);

	const StreamDefinition *coordinator = create_coordinator(definition, definition->id);

	create_distributed_triggers(coordinator, expressions, definition->is_exact, true);
	update_node_list(coordinator);
	if (definition->is_exact)
		ereport(NOTICE,
				errmsg("each node keeps its exact counts under the name \"%s\"",
					   get_node_local_name(definition->name)),
				errdetail("The coordinator receives only summaries."));
}

/*
 * For a plain stream whose source has since been distributed: makes it this server's node-local
 * stream, with its history, and creates a coordinator under its name.  Returns the coordinator,
 * locked and in the current memory context, and replaces *state by the coordinator's.  Needs
 * LOCK_REFRESH and an active snapshot.  The caller then replaces the triggers.
 */
const StreamDefinition *
convert_to_distributed(const StreamDefinition *definition, StreamState *state)
{
	StreamDefinition *node_local = copy_definition(definition);

	Assert(holds_stream_lock(definition->id, LOCK_REFRESH, ExclusiveLock));
	set_stream_name(node_local, get_node_local_name(definition->name));
	node_local->kind = STREAM_NODE_LOCAL;
	node_local->alert_rules = nullptr;
	save_definition(node_local);

	const StreamDefinition *coordinator =
		create_coordinator(definition, get_paired_stream_id(definition->id));

	move_alert_rows(definition->id, coordinator->id);
	move_privileges(definition->id, coordinator->id);
	update_node_list(coordinator);
	make_writes_visible();
	*state = make_stream_state(coordinator->id);
	return lock_stream_state(coordinator, state);
}

/*
 * Replaces the coordinator's triggers, which sends its definition to every node.  A node that
 * lacks the stream creates an empty one, because other nodes may have counted its rows.  Blocks
 * writers on all nodes until the transaction ends.
 */
void
replace_distributed_triggers(const StreamDefinition *definition,
							 const StreamExpressions *expressions)
{
	const StreamDefinition *node_local =
		load_latest_definition(get_paired_stream_id(definition->id));

	lock_distributed_source(definition->source_id, expressions);
	drop_stream_triggers(definition, &citus_trigger_options);
	create_distributed_triggers(definition, expressions, node_local && node_local->is_exact, false);
}
