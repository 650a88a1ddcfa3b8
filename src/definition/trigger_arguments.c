/*
 * trigger_arguments.c
 *		A stream's definition, as its capture trigger carries it.
 *
 * Triggers are part of a table's schema, so the definition travels wherever the table does: in
 * any dump, and to the nodes of a Citus cluster.  The row of topk_internal.stream is a copy.
 *
 * The expressions are in the WHEN clause, where the server follows renames.  The rest is in the
 * arguments, as in ('123', 'version=2', 'stream=pages', 'k=50', 'refresh_every').  The first is
 * the trigger key.  An option with its default is omitted, and a name without a value is NULL.
 * A change of any default therefore needs a new version.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "catalog/pg_trigger.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "common/canonical_value.h"
#include "common/compat.h"
#include "definition/alert_rules.h"
#include "definition/option_table.h"
#include "definition/trigger_arguments.h"
#include "definition/trigger_lookup.h"

#define ARGUMENTS_VERSION "2"

/* Returns the arguments that follow the trigger key, in the current memory context. */
List *
format_trigger_arguments(const StreamDefinition *definition)
{
	List *arguments =
		list_make2(pstrdup("version=" ARGUMENTS_VERSION), psprintf("stream=%s", definition->name));

	foreach_ptr(StreamOption, option, list_stream_options())
	{
		if ((option->flags & OPTION_IN_WHEN_CLAUSE) ||
			has_option_text(definition, option, option->default_text))
			continue;

		const char *value = format_option(definition, option);

		arguments = lappend(arguments,
							value ? psprintf("%s=%s", option->name, value) : pstrdup(option->name));
	}
	if (definition->alert_rules)
		arguments = lappend(arguments, psprintf("alerts=%s", definition->alert_rules));
	return arguments;
}

/* Replaces the arguments in the trigger's catalog row by "arguments", unless they are equal. */
static void
store_trigger_arguments(Oid table_id, const Trigger *trigger, const List *arguments)
{
	bool is_equal = list_length(arguments) == trigger->tgnargs;
	StringInfo bytes = makeStringInfo();

	foreach_ptr(char, argument, arguments)
	{
		is_equal =
			is_equal && strcmp(argument, trigger->tgargs[foreach_current_index(argument)]) == 0;
		appendBinaryStringInfo(bytes, argument, (int) strlen(argument) + 1);
	}
	if (is_equal)
		return;

	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(trigger->tgoid));

	SysScanDesc scan = systable_beginscan(catalog, TriggerOidIndexId, true, nullptr, 1, &key);
	HeapTuple tuple = systable_getnext(scan);

	if (tuple == nullptr)
		elog(ERROR, "could not find tuple for trigger %u", trigger->tgoid);
	tuple = heap_modify_tuple_by_cols(
		tuple, RelationGetDescr(catalog), 2,
		(int[]){Anum_pg_trigger_tgnargs, Anum_pg_trigger_tgargs},
		(Datum[]){Int16GetDatum(list_length(arguments)), make_bytea_datum(get_buffer_bytes(bytes))},
		(bool[2]){});
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	systable_endscan(scan);
	table_close(catalog, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(table_id);
}

/*
 * Makes the capture trigger of a plain stream, if it has one, carry "definition".  Writers never
 * read these arguments, so the catalog is updated directly: CREATE OR REPLACE TRIGGER would block
 * them.  The caller has locked the source in any mode, and excludes other changes of the stream.
 */
void
update_trigger_arguments(const StreamDefinition *definition)
{
	if (definition->kind != STREAM_PLAIN || !OidIsValid(definition->source_id))
		return;

	Relation source = table_open(definition->source_id, NoLock);
	const Trigger *trigger = find_stream_trigger(source, definition, TRIGGER_TYPE_INSERT);

	table_close(source, NoLock);
	if (trigger)
		store_trigger_arguments(definition->source_id, trigger,
								lcons(trigger->tgargs[0], format_trigger_arguments(definition)));
}

/* Returns whether "argument" is "name", with or without a value. */
static bool
is_argument_named(const char *argument, const char *name)
{
	return strcspn(argument, "=") == strlen(name) && strncmp(argument, name, strlen(name)) == 0;
}

/* Returns the value of the argument "name"; or if the trigger lacks it, "default_text". */
static const char *
get_argument_value(const Trigger *trigger, const char *name, const char *default_text)
{
	for (int i = 1; i < trigger->tgnargs; i++)
		if (is_argument_named(trigger->tgargs[i], name))
			return strchr(trigger->tgargs[i], '=') ? trigger->tgargs[i] + strlen(name) + 1 :
													 nullptr;
	return default_text;
}

/* Returns whether "trigger", one of ours, has the argument "name" without a value. */
bool
has_trigger_argument(const Trigger *trigger, const char *name)
{
	return get_argument_value(trigger, name, "") == nullptr;
}

/* Returns the name of the stream that "trigger", one of ours, defines; or null if it defines none.
 */
const char *
get_trigger_stream_name(const Trigger *trigger)
{
	return TRIGGER_FOR_INSERT(trigger->tgtype) ? get_argument_value(trigger, "stream", nullptr) :
												 nullptr;
}

static bool
is_known_argument(const char *argument)
{
	static const char *const names[] = {"version", "stream", "alerts", DISTRIBUTED_ARGUMENT,
										BACKFILL_ARGUMENT};

	for (size_t i = 0; i < lengthof(names); i++)
		if (is_argument_named(argument, names[i]))
			return true;
	foreach_ptr(StreamOption, option, list_stream_options())
		if (is_argument_named(argument, option->name))
			return !(option->flags & OPTION_IN_WHEN_CLAUSE);
	return false;
}

[[noreturn]] static void
report_invalid_trigger(const Trigger *trigger, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg("trigger \"%s\" does not define a valid stream", trigger->tgname),
			errdetail_internal("%s", detail),
			errhint("If a later version of topk_window wrote it, install that version. "
					"Otherwise define the stream with topk_create()."));
}

/*
 * Sets the expressions and options of "definition" from "trigger", a trigger on its locked source
 * for which get_trigger_stream_name() is not null.  They are validated as a user's arguments are,
 * and allocated in the current memory context.
 */
void
read_trigger_definition(const Trigger *trigger, StreamDefinition *definition)
{
	const char *version = get_argument_value(trigger, "version", nullptr);
	DefinitionDraft draft = {.definition = definition};
	List *values = NIL;

	Assert(get_trigger_stream_name(trigger) != nullptr);
	if (version == nullptr || strcmp(version, ARGUMENTS_VERSION) != 0)
		report_invalid_trigger(trigger, "It lacks the argument \"version=" ARGUMENTS_VERSION "\".");
	for (int i = 1; i < trigger->tgnargs; i++)
		if (!is_known_argument(trigger->tgargs[i]))
			report_invalid_trigger(trigger,
								   psprintf("Its argument \"%s\" is unknown.", trigger->tgargs[i]));
	if (!read_when_clause(trigger, definition, &draft.expressions))
		report_invalid_trigger(trigger, "Its WHEN clause is not a call that captures the row.");

	definition->encoding = pstrdup(GetDatabaseEncodingName());
	definition->item_type =
		get_summary_item_type(exprType(draft.expressions.by_role[EXPRESSION_ITEM]));
	set_expression_texts(definition, &draft.expressions);
	foreach_ptr(StreamOption, option, list_stream_options())
		if (!(option->flags & OPTION_IN_WHEN_CLAUSE))
		{
			const char *text = get_argument_value(trigger, option->name, option->default_text);

			values = lappend(values, make_option_value(option, parse_option_value(option, text)));
		}
	apply_option_values(&draft, values);

	const char *alert_rules = get_argument_value(trigger, "alerts", nullptr);

	definition->alert_rules = alert_rules ? pstrdup(alert_rules) : nullptr;
	check_alert_rules(definition);
}
