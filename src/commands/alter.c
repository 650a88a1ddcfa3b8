/*
 * alter.c
 *		Changing a stream, for topk_alter() and for topk_create(or_replace => true).
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "utils/inval.h"
#include "utils/timestamp.h"

#include "capture/sink_am.h"
#include "capture/trigger_ddl.h"
#include "commands/alter.h"
#include "commands/command.h"
#include "commands/distribute.h"
#include "commands/source.h"
#include "commands/source_changes.h"
#include "common/arguments.h"
#include "common/compat.h"
#include "definition/alert_rules.h"
#include "definition/stream_arguments.h"
#include "definition/stream_names.h"
#include "definition/trigger_arguments.h"
#include "definition/trigger_lookup.h"
#include "federation/citus.h"
#include "maintenance/backfill.h"
#include "maintenance/redefinition.h"
#include "refresh/refresh.h"
#include "refresh/slice_sweep.h"
#include "storage/locks.h"

PG_FUNCTION_INFO_V1(topk_alter);

static bool
has_option_value(const List *values, const char *name)
{
	foreach_ptr(OptionValue, given, values)
		if (strcmp(given->option->name, name) == 0)
			return true;
	return false;
}

/*
 * Loads the expressions from the trigger, or else from their text.  In the text, those that
 * "values" replace are not parsed, because they may name a column that has been dropped.
 */
static void
load_expressions_to_alter(DefinitionDraft *draft, const List *values)
{
	StreamDefinition retained = *draft->definition;

	if (read_trigger_expressions(draft->definition, &draft->expressions))
		return;
	if (has_option_value(values, "filter"))
		retained.expressions[EXPRESSION_FILTER] = nullptr;
	if (has_option_value(values, "dimensions"))
		retained.dimension_count = 0;
	if (has_option_value(values, "measures"))
		retained.measure_count = 0;
	draft->expressions = (StreamExpressions){};
	load_stream_expressions(&retained, &draft->expressions);
}

static void
replace_triggers(const DefinitionDraft *draft)
{
	if (draft->definition->kind == STREAM_DISTRIBUTED)
		replace_distributed_triggers(draft->definition, &draft->expressions);
	else
	{
		drop_stream_triggers(draft->definition, nullptr);
		create_capture_triggers(draft->definition, &draft->expressions, nullptr);
	}
}

/* Returns whether the stream has a source whose triggers are missing or disabled.  Never waits. */
bool
needs_trigger_repair(const StreamDefinition *definition)
{
	return OidIsValid(definition->source_id) &&
		   !(is_stream_capturing(definition, SESSION_REPLICATION_ROLE_ORIGIN) &&
			 is_stream_capturing(definition, SESSION_REPLICATION_ROLE_REPLICA));
}

/* On a Citus table this is always so, because the triggers carry the whole definition. */
static bool
must_replace_triggers(const StreamDefinition *definition, const List *values)
{
	return is_citus_table(definition->source_id) ||
		   (get_option_flags(values) & OPTION_IN_TRIGGER) || needs_trigger_repair(definition);
}

/*
 * Takes the stream off its source, whose triggers it drops, and makes "source_id" its source.  The
 * expressions are then parsed from their text, so columns are matched by name.
 */
static void
switch_source(StreamDefinition *definition, Oid source_id)
{
	if (OidIsValid(definition->source_id))
	{
		drop_stream_triggers(definition, nullptr);
		CacheInvalidateRelcacheByRelid(definition->source_id);
	}
	definition->source_id = source_id;
	set_stream_name(definition, definition->name);
	save_definition(definition);
}

/*
 * Gives a stream that the user owns the OptionValues "values" and, if it is valid, the source
 * "source_id".  Keeps its history, restores missing or disabled triggers, and returns the new
 * definition.  Takes all its locks, and blocks writers only if the triggers must be replaced.
 */
const StreamDefinition *
alter_stream(const StreamDefinition *definition, const List *values, Oid source_id)
{
	check_not_node_local(definition);

	/* The lock mode is chosen first, because two calls that each upgraded it would deadlock. */
	bool is_moving = OidIsValid(source_id) && source_id != definition->source_id;
	bool replaces_triggers = is_moving || must_replace_triggers(definition, values);

	if (is_moving)
		lock_both_sources(definition, source_id);
	definition =
		reopen_owned_stream(definition, replaces_triggers ? AccessExclusiveLock : AccessShareLock);

	/* A call that changes nothing asks for a repair. */
	if (!is_moving &&
		(replaces_triggers || (values == NIL && !get_stream_traits(definition)->has_no_source)))
		check_has_source(definition);

	/* A later backfill would replace the queue by the rows of a sink, which has none. */
	if (is_moving && has_sink_table(source_id))
		backfill_stream(definition);

	bool becomes_distributed =
		definition->kind == STREAM_PLAIN && is_citus_table(definition->source_id);
	StreamState state = make_stream_state(definition->id);

	if (becomes_distributed)
		backfill_stream(definition);
	lock_stream(definition->id, LOCK_MAINTENANCE, ExclusiveLock);
	definition = lock_stream_state(definition, &state);
	push_latest_snapshot();

	/* Queued events and an unfinished refresh are counted under the old definition. */
	if (replaces_triggers || state.is_refresh_unfinished)
		refresh_after_change(definition, &state);
	if (becomes_distributed)
		definition = convert_to_distributed(definition, &state);
	definition = copy_with_current_texts(definition);

	StreamDefinition *altered = copy_definition(definition);
	DefinitionDraft draft = {.definition = altered};

	if (is_moving)
		switch_source(altered, source_id);
	if (replaces_triggers)
		load_expressions_to_alter(&draft, values);
	if (is_moving)
		check_item_type_kept(altered, &draft.expressions);
	apply_option_values(&draft, values);
	check_alert_rules(altered);
	if (replaces_triggers)
		set_expression_texts(altered, &draft.expressions);

	int change_flags = get_option_flags(list_changed_options(definition, altered));

	invalidate_redefined_counts(definition, altered, &state);
	if (replaces_triggers)
	{
		invalidate_altered_stream(definition, altered);
		replace_triggers(&draft);
	}
	make_writes_visible();
	save_definition(altered);
	update_trigger_arguments(altered);

	if (change_flags & (OPTION_REDEFINES | OPTION_IN_RANKINGS))
		start_slice_sweep(&state);
	if (change_flags & OPTION_IN_RANKINGS)
		invalidate_rankings(&state.storage);
	refresh_after_change(altered, &state);
	pop_latest_snapshot();

	if (OidIsValid(altered->source_id))
		CacheInvalidateRelcacheByRelid(altered->source_id);
	request_stream_worker(altered);
	return altered;
}

static bool
contains_name(const List *names, const char *name)
{
	foreach_ptr(char, member, names)
		if (strcmp(member, name) == 0)
			return true;
	return false;
}

/* Returns the OptionValues for the arguments that are not NULL, and for those named in "reset". */
static List *
read_alter_options(FunctionCallInfo fcinfo)
{
	List *reset_names = convert_to_text_list(get_named_argument(fcinfo, "reset"), "reset");
	List *resettable_names = NIL;
	List *values = NIL;

	foreach_ptr(StreamOption, option, list_stream_options())
	{
		NullableDatum value = get_named_argument(fcinfo, option->name);
		bool is_reset = contains_name(reset_names, option->name);

		if (is_reset && !value.isnull)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s is both given and reset", option->name),
					errhint("Leave one of them out."));
		if (is_reset || !value.isnull)
			values = lappend(values, make_option_value(option, value));
		if (option->flags & OPTION_RESETTABLE)
			resettable_names = lappend(resettable_names, (void *) option->name);
	}
	foreach_ptr(char, name, reset_names)
		if (!contains_name(resettable_names, name))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"%s\" cannot be reset", name),
					errhint("Only %s can be reset. To have no dimensions, pass '{}'.",
							format_name_list(resettable_names)));
	return values;
}

/* topk_alter(stream, ...): see alter_stream(). */
Datum
topk_alter(PG_FUNCTION_ARGS)
{
	const StreamDefinition *definition = open_owned_stream(fcinfo, NoLock);
	NullableDatum source = get_named_argument(fcinfo, "source");

	alter_stream(definition, read_alter_options(fcinfo),
				 source.isnull ? InvalidOid : DatumGetObjectId(source.value));
	PG_RETURN_VOID();
}
