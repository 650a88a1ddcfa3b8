/*
 * trigger_lookup.c
 *		Finding the triggers that tie a stream to its source.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/compat.h"
#include "definition/trigger_lookup.h"

/* Returns the trigger key of "trigger" (see get_trigger_key()), or 0 if it is not one of ours. */
int64
get_trigger_stream_id(const Trigger *trigger)
{
	if (trigger->tgnargs < 1 || trigger->tgqual == nullptr ||
		strcmp(get_func_name(trigger->tgfoid), TRIGGER_FUNCTION_NAME) != 0 ||
		strcmp(get_namespace_name(get_func_namespace(trigger->tgfoid)), PRIVATE_SCHEMA) != 0)
		return 0;
	return strtoll(trigger->tgargs[0], nullptr, 10);
}

/* Returns whether "trigger", one of ours, captures only event ids. */
bool
is_id_only_trigger(const Trigger *trigger)
{
	return trigger->tgnargs == 2 && strcmp(trigger->tgargs[1], ID_ONLY_ARGUMENT) == 0;
}

/* Returns whether "trigger" is enabled under a value of session_replication_role. */
bool
will_trigger_fire(const Trigger *trigger, int replication_role)
{
	return trigger->tgenabled == TRIGGER_FIRES_ALWAYS ||
		   trigger->tgenabled == (replication_role == SESSION_REPLICATION_ROLE_REPLICA ?
									  TRIGGER_FIRES_ON_REPLICA :
									  TRIGGER_FIRES_ON_ORIGIN);
}

/*
 * Returns the stream's Triggers on "table".  They are copies in the current memory
 * context, because any catalog lookup may rebuild the relcache entry.
 */
List *
list_stream_triggers(Relation table, const StreamDefinition *definition)
{
	TriggerDesc *all = CopyTriggerDesc(table->trigdesc);
	List *triggers = NIL;

	for (int i = 0; all && i < all->numtriggers; i++)
	{
		int64 key = get_trigger_stream_id(&all->triggers[i]);

		/* A stream that is becoming distributed has triggers with its former key. */
		if (key != 0 &&
			(key == definition->trigger_key || key == get_capture_stream_id(definition)))
			triggers = lappend(triggers, &all->triggers[i]);
	}
	return triggers;
}

/* Returns a copy of the stream's trigger for "event", a TRIGGER_TYPE_ bit; or null. */
const Trigger *
find_stream_trigger(Relation table, const StreamDefinition *definition, int event)
{
	foreach_ptr(Trigger, trigger, list_stream_triggers(table, definition))
		if ((trigger->tgtype & event) && !is_id_only_trigger(trigger))
			return trigger;
	return nullptr;
}

/*
 * Returns whether the stream's triggers compute the events of old rows.  They cannot for a stream
 * by time of arrival, or before ALTER EXTENSION UPDATE.
 */
bool
does_stream_capture_changes(const StreamDefinition *definition)
{
	return definition->expressions[EXPRESSION_TIME] && has_private_table(TABLE_INVALIDATION);
}

/* Returns whether the stream has a row trigger for "event", a TRIGGER_TYPE_ bit. */
bool
needs_stream_trigger(const StreamDefinition *definition, int event)
{
	if (event == TRIGGER_TYPE_UPDATE)
		return does_stream_capture_changes(definition) && !definition->ignores_updates;
	return event == TRIGGER_TYPE_INSERT || does_stream_capture_changes(definition) ||
		   get_rel_relkind(definition->source_id) == RELKIND_PARTITIONED_TABLE;
}

static bool
has_enabled_trigger(Relation table, const StreamDefinition *definition, int event,
					int replication_role)
{
	if (!needs_stream_trigger(definition, event))
		return true;

	const Trigger *trigger = find_stream_trigger(table, definition, event);

	return trigger && (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ||
					   will_trigger_fire(trigger, replication_role));
}

/*
 * Returns whether rows written under "replication_role" are counted, in the source and
 * every partition.  It never waits: a table that DDL has locked is assumed to capture.
 */
bool
is_stream_capturing(const StreamDefinition *definition, int replication_role)
{
	Oid source_id = definition->source_id;
	bool is_partitioned = get_rel_relkind(source_id) == RELKIND_PARTITIONED_TABLE;
	bool is_capturing = true;

	foreach_oid(table_id, is_partitioned ? find_all_inheritors(source_id, NoLock, nullptr) :
										   list_make1_oid(source_id))
	{
		if (!ConditionalLockRelationOid(table_id, AccessShareLock))
			continue;

		Relation table = try_table_open(table_id, NoLock);

		if (table)
		{
			is_capturing &=
				has_enabled_trigger(table, definition, TRIGGER_TYPE_INSERT, replication_role) &&
				has_enabled_trigger(table, definition, TRIGGER_TYPE_UPDATE, replication_role) &&
				has_enabled_trigger(table, definition, TRIGGER_TYPE_DELETE, replication_role);
			table_close(table, NoLock);
		}
		UnlockRelationOid(table_id, AccessShareLock);
	}
	return is_capturing;
}

/* Returns whether "table_id" is the stream's source, or a partition of it at any depth. */
bool
is_part_of_source(Oid table_id, const StreamDefinition *definition)
{
	return definition->source_id == table_id ||
		   (get_rel_relispartition(table_id) &&
			list_member_oid(get_partition_ancestors(table_id), definition->source_id));
}
