/*
 * register.c
 *		Registering the stream that a restored trigger defines.
 *
 * A stream that has no row gets one, and is backfilled from its source.  If the dump has history
 * too, which pg_restore -j may load later, that replaces the backfill: see history.c.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "capture/restored_rows.h"
#include "capture/sink_am.h"
#include "capture/transaction_buffer.h"
#include "capture/trigger_ddl.h"
#include "commands/command.h"
#include "commands/dump/register.h"
#include "common/compat.h"
#include "definition/option_table.h"
#include "definition/privileges.h"
#include "definition/restore_state.h"
#include "definition/stream_names.h"
#include "definition/trigger_arguments.h"
#include "definition/trigger_lookup.h"
#include "maintenance/backfill.h"
#include "refresh/refresh.h"
#include "storage/locks.h"

PG_FUNCTION_INFO_V1(topk_upgrade_triggers);

/*
 * Called before every CREATE TRIGGER.  Waits for a transaction that is loading history, so that one
 * of the two sees the other's stream.  That transaction locks sources, so this must come first.
 */
void
lock_stream_registration(const CreateTrigStmt *statement)
{
	if (strcmp(strVal(llast(statement->funcname)), TRIGGER_FUNCTION_NAME) == 0 &&
		!InSecurityRestrictedOperation())
		lock_stream(SCHEMA_RESTORE_ID, LOCK_REGISTRATION, ShareLock);
}

/* Ends the restore of a stream from a dump of version 1.0.0, unless more of it may follow. */
static void
complete_version_1_restore(const StreamDefinition *restored)
{
	StreamState state = make_stream_state(restored->id);

	if (is_restore_running(restored) &&
		get_rel_relkind(restored->source_id) == RELKIND_PARTITIONED_TABLE)
		return;
	restored = try_lock_stream_state(&state, true);
	push_latest_snapshot();
	if (restored && has_version_1_markers(restored->id))
	{
		StreamDefinition *definition = copy_definition(restored);

		definition->restore_id = 0;
		save_definition(definition);
		delete_version_1_markers(definition->id);
	}
	pop_latest_snapshot();
}

/* Connects a stream that has a row to its new trigger. */
static void
attach_trigger(const StreamDefinition *definition, const Trigger *trigger)
{
	/* A dump of version 1.0.0 has no triggers for updates and deletes. */
	if (get_trigger_stream_name(trigger) == nullptr)
		add_missing_change_triggers(definition);
	else
	{
		StreamDefinition *carried = copy_definition(definition);

		read_trigger_definition(trigger, carried);
		foreach_ptr(OptionValue, change,
					list_changed_options(copy_with_current_texts(definition), carried))
			if (change->option->flags & (OPTION_FIXED | OPTION_REDEFINES))
				ereport(
					ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("trigger \"%s\" and stream \"%s\" differ in %s", trigger->tgname,
						   definition->name, change->option->name),
					errhint("Restore the trigger with topk_alter(), or drop the stream first."));
	}
	update_trigger_arguments(definition);

	if (is_from_version_1_dump(definition))
		complete_version_1_restore(definition);
	else
		subtract_uncaptured_rows(definition, definition->source_id);
}

/*
 * If the user's stream of this name has lost its source, as with pg_restore --clean --table,
 * discards its counts and gives its id to "definition".  Its grants and tombstones stay.
 */
static void
replace_detached_stream(StreamDefinition *definition, const char *name)
{
	const StreamDefinition *detached = lock_stream_name(get_stream_schema(definition), name, 0);

	if (detached == nullptr || detached->kind != STREAM_PLAIN || OidIsValid(detached->source_id) ||
		!may_manage_stream(detached))
		return;
	lock_stream_exclusively(detached->id);
	flush_transaction_buffers();
	push_latest_snapshot();
	for (int table = 0; table < PRIVATE_TABLE_COUNT; table++)
		if (table != TABLE_PRIVILEGE && table != TABLE_TOMBSTONE)
			delete_rows(&(StreamStorage){.stream_id = detached->id}, table, NO_KEYS);
	pop_latest_snapshot();
	make_writes_visible();
	definition->id = detached->id;
	ereport(NOTICE, errmsg("stream \"%s\" is counted anew from table \"%s\"", name,
						   get_rel_name(definition->source_id)));
}

static void
create_trigger_stream(const Trigger *trigger, Oid table_id)
{
	StreamDefinition definition = {.id = generate_unique_id(),
								   .trigger_key = get_trigger_stream_id(trigger),
								   .source_id = table_id};

	read_trigger_definition(trigger, &definition);
	push_latest_snapshot();
	replace_detached_stream(&definition, get_trigger_stream_name(trigger));
	pop_latest_snapshot();
	push_latest_snapshot();
	set_stream_name(&definition, get_trigger_stream_name(trigger));
	pop_latest_snapshot();

	/* A worker runs the expressions later, because a restore grants privileges last. */
	bool has_rows = get_table_size(table_id) > 0;

	create_stream(&definition, has_rows);
	update_trigger_arguments(&definition);
	if (has_rows && has_sink_table(table_id))
		backfill_stream(&definition);
	begin_schema_restore();
	request_stream_worker(&definition);
}

/*
 * Called after the owner of "table_id" has created "trigger", one of ours, by other means than this
 * extension's functions.  It takes its own snapshots.
 */
void
register_trigger_stream(const Trigger *trigger, Oid table_id)
{
	if (!TRIGGER_FOR_INSERT(trigger->tgtype) || is_id_only_trigger(trigger))
		return;
	push_latest_snapshot();

	const StreamDefinition *definition =
		load_definition_by_trigger_key(get_trigger_stream_id(trigger), list_make1_oid(table_id));

	pop_latest_snapshot();
	if (definition && definition->kind == STREAM_PLAIN)
		attach_trigger(definition, trigger);
	else if (definition == nullptr && get_trigger_stream_name(trigger))
		create_trigger_stream(trigger, table_id);
	else if (definition == nullptr && trigger->tgnargs == 1)
		ereport(WARNING, errmsg("trigger \"%s\" belongs to no stream", trigger->tgname),
				errdetail("Version 1.0.0 dumped the definition of a stream as data, and none has "
						  "been loaded yet."),
				errhint("If the dump has only the schema, drop the trigger and call topk_create(), "
						"or dump again after ALTER EXTENSION topk_window UPDATE."));
}

/*
 * For the upgrade script: stores the definition of each stream in its trigger, adds its triggers
 * for updates and deletes, and deletes its marker rows.  The script has locked the private tables,
 * so no stream can change.
 */
Datum
topk_upgrade_triggers(PG_FUNCTION_ARGS)
{
	foreach_ptr(StreamDefinition, definition, list_latest_definitions())
	{
		if (OidIsValid(definition->source_id))
			LockRelationOid(definition->source_id, AccessShareLock);
		update_trigger_arguments(definition);
		add_missing_change_triggers(definition);
		push_latest_snapshot();
		delete_version_1_markers(definition->id);
		pop_latest_snapshot();
	}
	PG_RETURN_VOID();
}
