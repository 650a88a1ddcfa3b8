/*
 * trigger_ddl.c
 *		Creating and dropping the triggers that tie a stream to its source.
 *
 * The commands run as the source's owner.  The caller has locked the source.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "capture/trigger_clauses.h"
#include "capture/trigger_ddl.h"
#include "capture/truncate_trigger.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/trigger_lookup.h"
#include "definition/trigger_arguments.h"

static void
execute_ddl(const StreamDefinition *definition, const char *sql, const TriggerOptions *options)
{
	SavedSecurityContext saved =
		enter_restricted_context(get_relation_owner(definition->source_id));

	if (options && options->wrap_command)
		sql = options->wrap_command(sql);
	SPI_connect();
	if (SPI_execute(sql, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not execute: %s", sql);
	SPI_finish();
	leave_restricted_context(saved);
}

/* Creates one trigger on the source, under a name that is not yet in use there. */
void
create_stream_trigger(const StreamDefinition *definition, const TriggerSpec *spec,
					  const TriggerOptions *options)
{
	const char *table = get_qualified_relation_name(definition->source_id);
	const char *name = makeObjectName("topk", definition->name, spec->name_suffix);
	StringInfo arguments = makeStringInfo();

	for (int i = 1; OidIsValid(get_trigger_oid(definition->source_id, name, true)); i++)
		name = makeObjectName("topk", definition->name, psprintf("%s%d", spec->name_suffix, i));
	name = quote_identifier(name);
	appendStringInfo(arguments, "'" INT64_FORMAT "'", get_trigger_key(definition));
	foreach_ptr(char, argument, spec->arguments)
		appendStringInfo(arguments, ", %s", quote_literal_cstr(argument));

	execute_ddl(definition,
				psprintf("CREATE TRIGGER %s AFTER %s ON %s FOR EACH ROW WHEN (%s) "
						 "EXECUTE FUNCTION " PRIVATE_SCHEMA "." TRIGGER_FUNCTION_NAME "(%s)",
						 name, spec->event, table, spec->when_clause, arguments->data),
				options);
	if (spec->enable_mode)
		execute_ddl(definition,
					psprintf("ALTER TABLE %s ENABLE %s TRIGGER %s", table, spec->enable_mode, name),
					options);
}

static void
check_subtraction(const StreamDefinition *definition)
{
	const char *obstacle =
		definition->ignores_updates ?
			"With on_update => 'ignore', a deleted row may have been counted with other values." :
		!does_stream_capture_changes(definition) ?
			"It counts by time of arrival, which its source does not store." :
		get_stream_traits(definition)->has_shards ?
			"Its source is distributed, and a row may have left the node that counted it." :
			nullptr;

	if (obstacle)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("stream \"%s\" cannot subtract deleted rows", definition->name),
				errdetail_internal("%s", obstacle), errhint("Use on_delete => 'keep'."));
}

/*
 * Refuses a stream that must tell an UPDATE's moves from inserts, if rows can move both within its
 * source and out of it.  In a WITH query, a row that leaves and another that is inserted would fire
 * the same triggers as one row that moves within.  Takes no lock.
 */
void
check_moves_detectable(const StreamDefinition *definition)
{
	if ((definition->ignores_updates || definition->expressions[EXPRESSION_TIME] == nullptr) &&
		get_rel_relkind(definition->source_id) == RELKIND_PARTITIONED_TABLE &&
		get_rel_relispartition(definition->source_id))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("stream \"%s\" cannot count only the inserts of \"%s\"", definition->name,
					   get_rel_name(definition->source_id)),
				errdetail("In a table that is both a partition and partitioned, an inserted row "
						  "cannot always be told from a moved one."),
				errhint("Count the topmost table with a filter, or use an event_time and "
						"on_update => 'apply'."));
}

/* Creates the triggers that the stream needs besides the one for inserts. */
static void
create_change_triggers(const StreamDefinition *definition, const StreamExpressions *expressions,
					   const char *enable_mode, const TriggerOptions *options)
{
	TriggerSpec spec = {.name_suffix = "delete", .event = "DELETE", .enable_mode = enable_mode};

	if (definition->subtracts_deletes)
	{
		check_subtraction(definition);
		create_truncate_triggers(definition, definition->source_id);
	}
	if (needs_stream_trigger(definition, TRIGGER_TYPE_DELETE))
	{
		spec.when_clause = build_delete_clause(definition, expressions);
		create_stream_trigger(definition, &spec, options);
	}
	if (needs_stream_trigger(definition, TRIGGER_TYPE_UPDATE))
	{
		spec.name_suffix = "update";
		spec.event = "UPDATE";
		spec.when_clause = build_update_clause(definition, expressions);
		create_stream_trigger(definition, &spec, options);
	}
}

/* Completes the triggers that version 1.0.0 gave a stream on a local table.  Locks that table. */
void
add_missing_change_triggers(const StreamDefinition *definition)
{
	StreamExpressions expressions;

	if (!OidIsValid(definition->source_id) || get_stream_traits(definition)->has_shards ||
		!needs_stream_trigger(definition, TRIGGER_TYPE_UPDATE))
		return;

	Relation source = table_open(definition->source_id, ShareRowExclusiveLock);
	bool is_missing = find_stream_trigger(source, definition, TRIGGER_TYPE_UPDATE) == nullptr;

	table_close(source, NoLock);
	if (is_missing && read_trigger_expressions(definition, &expressions))
		create_change_triggers(definition, &expressions, "ALWAYS", nullptr);
}

/*
 * Creates all of the stream's triggers.  They are enabled ALWAYS, since logical
 * replication fires no ordinary trigger.
 */
void
create_capture_triggers(const StreamDefinition *definition, const StreamExpressions *expressions,
						const TriggerOptions *options)
{
	const char *enable_mode = "ALWAYS";
	const char *clause = build_insert_clause(definition, expressions);

	check_moves_detectable(definition);
	create_stream_trigger(
		definition,
		&(TriggerSpec){"capture", "INSERT", clause,
					   options ? options->arguments : format_trigger_arguments(definition),
					   enable_mode},
		options);
	create_change_triggers(definition, expressions, enable_mode, options);
}

static void
drop_trigger(const StreamDefinition *definition, const Trigger *trigger,
			 const TriggerOptions *options)
{
	execute_ddl(definition,
				psprintf("DROP TRIGGER %s ON %s", quote_identifier(trigger->tgname),
						 get_qualified_relation_name(definition->source_id)),
				options);
}

/*
 * Drops the triggers on the stream's source that are named after it, but belong to no stream in the
 * active snapshot.  A schema dump of version 1.0.0 creates such triggers.
 */
void
drop_orphan_triggers(const StreamDefinition *definition)
{
	Relation source = table_open(definition->source_id, NoLock);
	TriggerDesc *all = CopyTriggerDesc(source->trigdesc);
	const char *prefix = makeObjectName("topk", definition->name, "capture");

	table_close(source, NoLock);
	for (int i = 0; all && i < all->numtriggers; i++)
	{
		const Trigger *trigger = &all->triggers[i];
		int64 key = get_trigger_stream_id(trigger);

		if (key != 0 && !trigger->tgisclone &&
			strncmp(trigger->tgname, prefix, strlen(prefix) - strlen("capture")) == 0 &&
			!load_definition_by_trigger_key(key, list_make1_oid(definition->source_id)))
			drop_trigger(definition, trigger, nullptr);
	}
}

/* Drops all of the stream's triggers on its source. */
void
drop_stream_triggers(const StreamDefinition *definition, const TriggerOptions *options)
{
	Relation source = table_open(definition->source_id, NoLock);
	List *triggers = list_stream_triggers(source, definition);

	table_close(source, NoLock);
	drop_truncate_triggers(definition, definition->source_id);
	foreach_ptr(Trigger, trigger, triggers)
		drop_trigger(definition, trigger, options);
}
