/*
 * node_local.c
 *		Creating, altering and dropping a node-local stream as its trigger's argument says.
 *
 * This is the nodes' side of distribute.c.  It runs in an event trigger on each node.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_trigger.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "utils/inval.h"
#include "utils/timestamp.h"

#include "capture/transaction_buffer.h"
#include "commands/command.h"
#include "commands/node_local.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/definition_codec.h"
#include "definition/privileges.h"
#include "definition/stream_names.h"
#include "definition/trigger_arguments.h"
#include "definition/trigger_lookup.h"
#include "federation/citus.h"
#include "federation/citus_triggers.h"
#include "maintenance/backfill.h"
#include "maintenance/redefinition.h"
#include "refresh/refresh.h"
#include "refresh/slice_sweep.h"
#include "storage/locks.h"

/* Gives "definition" the source "table_id" and the definition in its trigger's "argument". */
static void
apply_capture_argument(StreamDefinition *definition, Oid table_id, const CaptureArgument *argument)
{
	StreamExpressions expressions;

	definition->source_id = table_id;
	if (argument->trigger)
	{
		read_trigger_definition(argument->trigger, definition);
		return;
	}
	apply_decoded_definition(definition, argument->definition);

	/* Columns may have been renamed since the argument was encoded. */
	if (read_trigger_expressions(definition, &expressions))
		set_expression_texts(definition, &expressions);
}

static void
create_node_local_stream(int64 stream_id, Oid table_id, const CaptureArgument *argument)
{
	StreamDefinition definition = {
		.id = stream_id, .kind = STREAM_NODE_LOCAL, .is_exact = argument->definition->is_exact};
	List *shard_oids = list_local_shards(table_id);

	apply_capture_argument(&definition, table_id, argument);
	push_latest_snapshot();
	set_stream_name(&definition, get_node_local_name(argument->coordinator_name));

	StreamState state = create_stream(&definition, argument->counts_existing_rows);

	/* This gives it another lineage than the stream of a node that is cloned from this one. */
	state.resumed_at = GetCurrentTimestamp();
	make_writes_visible();
	save_stream_state(&state);
	pop_latest_snapshot();

	/* The shards are read in this transaction, while writers are blocked and no shard can move. */
	if (argument->counts_existing_rows)
		backfill_from_tables(&definition, shard_oids);
	else
		foreach_oid(shard_oid, shard_oids)
			backfill_event_ids(&definition, shard_oid);
	request_stream_worker(&definition);
}

static void
alter_node_local_stream(const StreamDefinition *definition, Oid table_id,
						const CaptureArgument *argument)
{
	StreamState state = make_stream_state(definition->id);

	lock_stream(definition->id, LOCK_MAINTENANCE, ExclusiveLock);
	definition = lock_stream_state(definition, &state);
	push_latest_snapshot();

	/* Queued events are counted under the old definition. */
	refresh_after_change(definition, &state);
	check_well_formed(
		!find_definition_difference(definition, "", argument->definition, "", MATCH_BUCKETS));

	StreamDefinition *altered = copy_definition(definition);

	apply_capture_argument(altered, table_id, argument);
	altered->is_exact = definition->is_exact;
	invalidate_redefined_counts(definition, altered, &state);
	save_definition(altered);
	invalidate_rankings(&state.storage);
	start_slice_sweep(&state);
	refresh_after_change(altered, &state);
	pop_latest_snapshot();
	CacheInvalidateRelcacheByRelid(table_id);
	request_stream_worker(altered);
}

static void
drop_node_local_stream(int64 stream_id)
{
	lock_stream(stream_id, LOCK_MAINTENANCE, ExclusiveLock);
	lock_stream(stream_id, LOCK_REFRESH, ExclusiveLock);
	flush_transaction_buffers();
	push_latest_snapshot();
	drop_stream_storage(stream_id);
	pop_latest_snapshot();
}

/*
 * Makes "table_id" the source of a coordinator that has lost its own.  Citus changes a table's
 * distribution by creating a new table and dropping the old one.
 */
static void
reattach_coordinator(const StreamDefinition *definition, Oid table_id)
{
	if (definition->kind != STREAM_DISTRIBUTED || OidIsValid(definition->source_id))
		return;

	StreamState state = make_stream_state(definition->id);
	StreamDefinition *altered = copy_definition(lock_stream_state(definition, &state));
	StreamExpressions expressions;

	push_latest_snapshot();
	if (may_manage_stream(altered))
	{
		altered->source_id = table_id;
		save_definition(altered);
		if (read_trigger_expressions(altered, &expressions))
			check_distributed_source(table_id, &expressions);
	}
	pop_latest_snapshot();
}

/*
 * To distribute the table again, Citus would copy its rows through this trigger into streams that
 * have counted them.  Citus refuses a table whose trigger depends on an extension.
 */
static void
prevent_redistribution(Oid table_id, const char *trigger_name)
{
	ObjectAddress trigger;
	ObjectAddress extension;

	ObjectAddressSet(trigger, TriggerRelationId, get_trigger_oid(table_id, trigger_name, false));
	ObjectAddressSet(extension, ExtensionRelationId, get_extension_oid(EXTENSION_NAME, false));
	recordDependencyOn(&trigger, &extension, DEPENDENCY_AUTO_EXTENSION);
}

/*
 * Stores the table's owner as that of its node-local streams, under their LOCK_GRANTS.  This is
 * done in advance, because Citus drops a worker's copy of a table without firing event triggers.
 */
void
save_node_local_owners(Oid table_id)
{
	if (!is_citus_installed())
		return;
	foreach_ptr(StreamDefinition, definition, list_latest_definitions())
		if (definition->kind == STREAM_NODE_LOCAL && definition->source_id == table_id)
		{
			lock_stream(definition->id, LOCK_GRANTS, ExclusiveLock);
			push_latest_snapshot();
			save_stream_owner(definition->id, get_relation_owner(table_id));
			pop_latest_snapshot();
		}
}

/*
 * Returns whether a trigger on "table_id" may create or change the stream "stream_id": either the
 * id is unused, or it is the user's node-local stream on this table or on a dropped one.
 */
static bool
may_define_stream(int64 stream_id, const StreamDefinition *existing, Oid table_id)
{
	StreamState state = make_stream_state(stream_id);

	/* A replica has a state but no definition. */
	if (existing == nullptr)
		return stream_id > 0 && !load_stream_state(&state);
	return existing->kind == STREAM_NODE_LOCAL && may_manage_stream(existing) &&
		   (existing->source_id == table_id ||
			!OidIsValid(get_relation_owner(existing->source_id)));
}

/*
 * Called after the owner of "table_id" has created "trigger", one of ours.  If it is the capture
 * trigger of a distributed stream, creates, alters or drops the node-local stream.  Any user may
 * have written the trigger's arguments.
 */
void
apply_trigger_argument(const Trigger *trigger, Oid table_id)
{
	if ((trigger->tgnargs != 2 && !has_trigger_argument(trigger, DISTRIBUTED_ARGUMENT)) ||
		!TRIGGER_FOR_INSERT(trigger->tgtype) || parse_shard_id(trigger->tgname) != 0 ||
		is_id_only_trigger(trigger) || !is_citus_installed())
		return;

	int64 stream_id = get_trigger_stream_id(trigger);
	bool is_drop = strcmp(trigger->tgargs[1], DROP_ARGUMENT) == 0;

	push_latest_snapshot();

	const StreamDefinition *existing = load_definition(stream_id);
	bool is_allowed = may_define_stream(stream_id, existing, table_id);

	pop_latest_snapshot();
	if (is_allowed && existing && is_drop)
		drop_node_local_stream(stream_id);
	if (!is_allowed || is_drop)
		return;

	CaptureArgument argument = read_capture_argument(trigger, table_id);

	if (existing == nullptr)
		create_node_local_stream(stream_id, table_id, &argument);
	else
	{
		const StreamDefinition *coordinator =
			load_latest_definition(get_paired_stream_id(stream_id));

		alter_node_local_stream(existing, table_id, &argument);
		if (coordinator)
			reattach_coordinator(coordinator, table_id);
		if (coordinator && !is_citus_table(table_id))
			prevent_redistribution(table_id, trigger->tgname);
	}
	save_node_local_owners(table_id);
}
