/*
 * alerts.c
 *		topk_create_alert() and topk_drop_alert().
 *
 * An alert is in the schema of its stream, and its name is unique there.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "commands/command.h"
#include "common/arguments.h"
#include "common/compat.h"
#include "common/string_compare.h"
#include "definition/alert_rules.h"
#include "definition/measures.h"
#include "definition/privileges.h"
#include "definition/stream_arguments.h"
#include "definition/stream_names.h"
#include "definition/trigger_arguments.h"
#include "refresh/refresh.h"
#include "storage/alert_log.h"
#include "storage/locks.h"
#include "storage/slice.h"

PG_FUNCTION_INFO_V1(topk_create_alert);
PG_FUNCTION_INFO_V1(topk_drop_alert);

enum
{
	ARGUMENT_ALERT,
	ARGUMENT_STREAM,
	ARGUMENT_WINDOW,
	ARGUMENT_THRESHOLD,
	ARGUMENT_MAX_RANK,
	ARGUMENT_MEASURE,
	ARGUMENT_DIMENSION,
	ARGUMENT_CHANNEL
};

/* Returns the streams, in the active snapshot, that have an alert "name". */
static List *
list_streams_with_alert(const char *name)
{
	List *found = NIL;

	foreach_ptr(StreamDefinition, definition, list_definitions())
		if (find_alert_rule(list_alert_rules(definition), name))
			found = lappend(found, definition);
	return found;
}

static char *
get_identifier_argument(FunctionCallInfo fcinfo, int index, const char *name,
						const char *default_text)
{
	char *text = default_text && PG_ARGISNULL(index) ? pstrdup(default_text) :
													   get_required_text(fcinfo, index, name);

	if (text[0] == '\0' || strlen(text) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("%s must have 1 to %d bytes", name, NAMEDATALEN - 1),
				errhint("Choose a name such as 'hot_pages'."));
	return text;
}

static char *
get_threshold_argument(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(ARGUMENT_THRESHOLD))
		return nullptr;

	Numeric threshold = PG_GETARG_NUMERIC(ARGUMENT_THRESHOLD);

	if (numeric_is_nan(threshold) || numeric_is_inf(threshold) ||
		!DatumGetBool(DirectFunctionCall2(numeric_gt, NumericGetDatum(threshold),
										  NumericGetDatum(int64_to_numeric(0)))))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("threshold must be a finite number above 0"),
				errhint("Every item without events has the value 0."));
	return numeric_normalize(threshold);
}

static AlertRule
read_rule_arguments(FunctionCallInfo fcinfo)
{
	int max_rank = PG_ARGISNULL(ARGUMENT_MAX_RANK) ? 0 : PG_GETARG_INT32(ARGUMENT_MAX_RANK);

	if (PG_ARGISNULL(ARGUMENT_THRESHOLD) && PG_ARGISNULL(ARGUMENT_MAX_RANK))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("an alert needs threshold or max_rank"),
				errhint("Pass threshold => 100, or max_rank => 10."));
	if (!PG_ARGISNULL(ARGUMENT_MAX_RANK) && max_rank < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_rank must be at least 1"),
				errhint("Leave it out to alert on threshold alone."));
	return (AlertRule){
		{[ALERT_NAME] = get_identifier_argument(fcinfo, ARGUMENT_ALERT, "alert", nullptr),
		 [ALERT_WINDOW] = get_required_text(fcinfo, ARGUMENT_WINDOW, "window_name"),
		 [ALERT_THRESHOLD] = get_threshold_argument(fcinfo),
		 [ALERT_MAX_RANK] = max_rank > 0 ? psprintf("%d", max_rank) : nullptr,
		 [ALERT_MEASURE] = get_identifier_argument(fcinfo, ARGUMENT_MEASURE, "measure", "count"),
		 [ALERT_DIMENSION] = get_optional_text(fcinfo, ARGUMENT_DIMENSION),
		 [ALERT_CHANNEL] =
			 get_identifier_argument(fcinfo, ARGUMENT_CHANNEL, "channel", "topk_alerts")}};
}

/* Locks the name, and raises an error if another stream in the same schema has such an alert. */
static void
check_name_is_free(const StreamDefinition *definition, const char *name)
{
	const char *schema_name = get_stream_schema(definition);

	lock_name_text(psprintf("alert %s", format_stream_name(schema_name, name)), ExclusiveLock);
	push_latest_snapshot();
	foreach_ptr(StreamDefinition, other, list_streams_with_alert(name))
		if (other->id != definition->id && are_texts_equal(get_stream_schema(other), schema_name))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("alert \"%s\" already exists on another stream", name),
					errhint("Choose another name, or remove it with topk_drop_alert()."));
	pop_latest_snapshot();
}

/* Stores "rules" in the definition and in its trigger, and returns the new definition. */
static const StreamDefinition *
save_alert_rules(const StreamDefinition *definition, const List *rules)
{
	StreamDefinition *altered = copy_definition(definition);

	set_alert_rules(altered, rules);
	save_definition(altered);
	update_trigger_arguments(altered);
	return altered;
}

/* Makes the next refresh process the slices that "rule" watches. */
static void
mark_watched_slices_due(const StreamDefinition *definition, StreamStorage *storage,
						const AlertRule *rule)
{
	const Measure *measure = find_measure(definition, rule->fields[ALERT_MEASURE]);
	const char *dimension = rule->fields[ALERT_DIMENSION];

	for (Slice slice = {.id = measure ? MEASURE_SLICE_FLAG - 1 : -1};
		 load_next_slice(storage->stream_id, &slice) &&
		 (measure || dimension || slice.id == OVERALL_SLICE_ID);)
		if (is_slice_of_measure(slice.key, measure, dimension))
		{
			slice.due_time = TIME_NEG_INFINITY;
			save_slice(storage, &slice);
		}
}

/* Defines an alert, and evaluates it at once.  Holds LOCK_REFRESH until the transaction ends. */
Datum
topk_create_alert(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly(get_command_name(fcinfo));

	AlertRule rule = read_rule_arguments(fcinfo);
	const char *name = rule.fields[ALERT_NAME];
	const StreamDefinition *definition = open_stream_with_lock(
		get_required_text(fcinfo, ARGUMENT_STREAM, "stream"), AccessShareLock, REQUIRE_OWNERSHIP);
	StreamState state = make_stream_state(definition->id);

	check_not_node_local(definition);
	check_name_is_free(definition, name);
	definition = lock_stream_state(definition, &state);
	push_latest_snapshot();

	List *rules = list_alert_rules(definition);
	AlertRule *existing = find_alert_rule(rules, name);

	if (existing && !get_flag_argument(fcinfo, "or_replace"))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("alert \"%s\" already exists", name),
				errhint("Pass or_replace => true to change it."));

	/* No later refresh would evaluate the slices of the old dimension. */
	if (existing &&
		!are_texts_equal(existing->fields[ALERT_DIMENSION], rule.fields[ALERT_DIMENSION]))
		resolve_triggered_items(&state.storage, name, state.as_of);
	if (existing)
		*existing = rule;

	const StreamDefinition *altered =
		save_alert_rules(definition, existing ? rules : lappend(rules, &rule));

	check_alert_rules(altered);
	if (!are_texts_equal(altered->alert_rules, definition->alert_rules))
	{
		mark_watched_slices_due(definition, &state.storage, &rule);
		refresh_after_change(altered, &state);
	}
	pop_latest_snapshot();
	request_stream_worker(altered);
	PG_RETURN_VOID();
}

static bool
has_alert_name(const AlertEvent *row, const void *name)
{
	return strcmp(row->alert_name, name) == 0;
}

/* Drops an alert with its events.  Holds LOCK_REFRESH until the transaction ends. */
Datum
topk_drop_alert(PG_FUNCTION_ARGS)
{
	char *text = get_required_text(fcinfo, ARGUMENT_ALERT, "alert");
	const char *name;
	StreamState state;
	AlertRule *rule = nullptr;
	List *rules = NIL;

	PreventCommandIfReadOnly(get_command_name(fcinfo));
	push_latest_snapshot();

	const StreamDefinition *definition =
		resolve_name(text, "alert", list_streams_with_alert, &name);

	pop_latest_snapshot();
	if (definition)
	{
		definition = open_stream_with_lock(
			format_stream_name(get_stream_schema(definition), definition->name), AccessShareLock,
			REQUIRE_OWNERSHIP);
		state = make_stream_state(definition->id);
		definition = lock_stream_state(definition, &state);
		rules = list_alert_rules(definition);
		rule = find_alert_rule(rules, name);
	}
	if (rule == nullptr)
	{
		if (!get_flag_argument(fcinfo, "if_exists"))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("alert \"%s\" does not exist", text), errhint("Look in topk_alerts."));
		ereport(NOTICE, errmsg("alert \"%s\" does not exist, skipping", text));
		PG_RETURN_VOID();
	}

	push_latest_snapshot();
	save_alert_rules(definition, list_delete_ptr(rules, rule));
	delete_alert_rows(&state.storage, has_alert_name, name);
	save_stream_state(&state);
	pop_latest_snapshot();
	PG_RETURN_VOID();
}
