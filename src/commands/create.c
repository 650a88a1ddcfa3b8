/*
 * create.c
 *		topk_create().
 */
#include "postgres.h"

#include "catalog/pg_publication.h"
#include "mb/pg_wchar.h"
#include "storage/lmgr.h"

#include "capture/trigger_ddl.h"
#include "commands/alter.h"
#include "commands/command.h"
#include "commands/distribute.h"
#include "commands/source.h"
#include "common/arguments.h"
#include "common/compat.h"
#include "definition/stream_arguments.h"
#include "definition/stream_names.h"
#include "federation/citus.h"
#include "maintenance/backfill.h"
#include "storage/lock_conflict.h"
#include "storage/source_lock.h"

PG_FUNCTION_INFO_V1(topk_create);

/* Returns an OptionValue for every option.  An older SQL declaration lacks some arguments. */
static List *
read_create_options(FunctionCallInfo fcinfo)
{
	List *values = NIL;

	foreach_ptr(StreamOption, option, list_stream_options())
	{
		int index = find_argument(fcinfo, option->name);
		NullableDatum value =
			index < 0 ? parse_option_value(option, option->default_text) : fcinfo->args[index];

		values = lappend(values, make_option_value(option, value));
	}
	return values;
}

/* Returns the options that "requested" changes, and raises an error if history cannot be kept. */
static List *
list_allowed_changes(const StreamDefinition *existing, const StreamDefinition *requested)
{
	existing = copy_with_current_texts(existing);

	List *changes = list_changed_options(existing, requested);

	foreach_ptr(OptionValue, change, changes)
	{
		const char *old_text = format_option(existing, change->option);
		const char *new_text = format_option(requested, change->option);

		if (change->option->flags & OPTION_FIXED)
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("cannot change %s of stream \"%s\" and keep its history",
						   change->option->name, existing->name),
					errdetail("It is %s, and the call gives %s.", old_text ? old_text : "NULL",
							  new_text ? new_text : "NULL"),
					errhint("To discard the history, call topk_drop() first."));
	}
	return changes;
}

/*
 * Brings the stream "existing" to the definition "requested".  Releases the caller's
 * AccessShareLock on the requested source, because two transactions that each upgraded one would
 * deadlock.
 */
static void
replace_stream(const StreamDefinition *existing, const StreamDefinition *requested)
{
	existing = reopen_owned_stream(existing, NoLock);
	check_not_node_local(existing);

	bool is_intact = existing->source_id == requested->source_id && !needs_trigger_repair(existing);
	List *changes = is_intact ? list_allowed_changes(existing, requested) : NIL;

	UnlockRelationOid(requested->source_id, AccessShareLock);
	if (is_intact && changes == NIL)
		return;

	/* Expressions can be compared only once they are parsed for the table's current columns. */
	foreach_ptr(StreamOption, option, is_intact ? NIL : list_stream_options())
		if (!(option->flags & OPTION_FIXED))
			changes = lappend(changes, make_option_value(option, option->get(requested, option)));
	list_allowed_changes(alter_stream(existing, changes, requested->source_id), requested);
}

static void
warn_about_publications(void)
{
	List *publications = GetAllTablesPublications();

	if (publications != NIL)
		ereport(
			WARNING,
			errmsg("publication \"%s\" publishes all tables, which includes those of topk_window",
				   get_publication_name(linitial_oid(publications), false)),
			errdetail("A subscriber stops at the first change to a table that it lacks."),
			errhint("Have subscribers use a publication of named tables or schemas."));
}

/*
 * Defines a stream and creates its triggers.  A small source is backfilled at once, and a large
 * one by a worker.  Holds ShareRowExclusiveLock on the source until the transaction ends.  With
 * or_replace, alters the stream if it exists.
 */
Datum
topk_create(PG_FUNCTION_ARGS)
{
	StreamDefinition definition = {.id = generate_unique_id(),
								   .encoding = pstrdup(GetDatabaseEncodingName())};
	DefinitionDraft draft = {.definition = &definition};

	PreventCommandIfReadOnly(get_command_name(fcinfo));
	require_argument(fcinfo, 1, "source");
	definition.source_id = PG_GETARG_OID(1);

	char *name = get_required_text(fcinfo, 0, "stream");
	bool or_replace = get_flag_argument(fcinfo, "or_replace");

	lock_extension();
	check_new_source(definition.source_id);

	const StreamDefinition *existing = lock_stream_name(get_stream_schema(&definition), name, 0);

	/* With writers blocked, every row is seen by either the trigger or the backfill. */
	if (existing)
		LockRelationOid(definition.source_id, AccessShareLock);
	else
		lock_table_trees(list_make1_oid(definition.source_id), ShareRowExclusiveLock);
	check_new_source(definition.source_id);
	check_source_partitions(definition.source_id);
	apply_option_values(&draft, read_create_options(fcinfo));
	set_expression_texts(&definition, &draft.expressions);
	if (existing && or_replace)
	{
		replace_stream(existing, &definition);
		PG_RETURN_VOID();
	}
	set_stream_name(&definition, name);

	if (is_citus_table(definition.source_id))
		create_distributed_stream(&definition, &draft.expressions);
	else
	{
		definition.trigger_key = choose_trigger_key(definition.name);
		create_stream(&definition, true);
		create_capture_triggers(&definition, &draft.expressions, nullptr);
		if (is_backfill_immediate(&definition))
			backfill_stream(&definition);
	}
	warn_about_publications();
	request_stream_worker(&definition);
	PG_RETURN_VOID();
}
