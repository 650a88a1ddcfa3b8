/*
 * alerts.c
 *		Evaluating alerts during a refresh, and notifying their listeners at commit.
 *
 * An item is triggered once its bounds show that the condition holds, and resolved once
 * they show that it does not.  While they allow both, its state stays as it is.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/async.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "aggregate/overflow.h"
#include "aggregate/slice_completeness.h"
#include "aggregate/window_range.h"
#include "common/compat.h"
#include "definition/alert_rules.h"
#include "definition/measures.h"
#include "refresh/alerts.h"
#include "refresh/window_state.h"
#include "storage/alert_log.h"
#include "storage/invalidation_log.h"
#include "storage/lock_conflict.h"

/* An AlertRule, parsed for one refresh. */
typedef struct Alert
{
	const char *name;
	const char *dimension;	/* null for the overall slice */
	const Measure *measure; /* null for the stream's own weight */
	int window_index;
	int64 threshold; /* 0 if there is none */
	uint32 max_rank; /* 0 if there is none */
} Alert;

/* One alert's view of a window. */
typedef struct AlertWindow
{
	const Alert *alert;
	Summary *summary;
	int64 error;		   /* from get_window_error(); it widens every bound */
	Ranking ranking;	   /* of all tracked items; empty if none can trigger */
	int64 max_outside_top; /* the greatest upper bound of an item outside the top max_rank */
	int64 min_inside_top;  /* the least lower bound in a full top max_rank; else PG_INT64_MIN */
	uint32 reaching_count; /* of tracked items whose upper bound reaches the threshold */
	bool has_uncertain_item;
} AlertWindow;

/* Returns the least count in units of 10^-scale that reaches a positive numeric, or the greatest.
 */
static int64
parse_threshold(const char *text, int scale)
{
	Datum value = DirectFunctionCall3(numeric_in, CStringGetDatum(text),
									  ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));

	value = DirectFunctionCall2(numeric_mul, value,
								NumericGetDatum(int64_div_fast_to_numeric(1, -scale)));
	value = DirectFunctionCall2(numeric_smaller, DirectFunctionCall1(numeric_ceil, value),
								NumericGetDatum(int64_to_numeric(PG_INT64_MAX)));
	return DatumGetInt64(DirectFunctionCall1(numeric_int8, value));
}

/* Returns the stream's alerts for a RefreshContext, in the current memory context. */
List *
prepare_alerts(const StreamDefinition *definition)
{
	List *alerts = NIL;

	foreach_ptr(AlertRule, rule, list_alert_rules(definition))
	{
		char *const *fields = rule->fields;
		const Measure *measure = find_measure(definition, fields[ALERT_MEASURE]);
		Alert *alert = palloc_object(Alert);

		/* The nodes of a federated stream may have dropped the measure. */
		if (measure == nullptr && strcmp(fields[ALERT_MEASURE], DEFAULT_MEASURE_NAME) != 0)
			continue;

		*alert = (Alert){
			.name = fields[ALERT_NAME],
			.dimension = fields[ALERT_DIMENSION],
			.measure = measure,
			.window_index = get_alert_window(definition, rule),
			.threshold = fields[ALERT_THRESHOLD] ?
							 parse_threshold(fields[ALERT_THRESHOLD], get_measure_scale(measure)) :
							 0,
			.max_rank = fields[ALERT_MAX_RANK] ? pg_strtoint32(fields[ALERT_MAX_RANK]) : 0};
		alerts = lappend(alerts, alert);
	}
	return alerts;
}

static void
count_reaching_item(void *argument, const char *item, uint32 length, Bounds bounds)
{
	AlertWindow *window = argument;

	if (bounds.max < window->alert->threshold)
		return;
	window->reaching_count++;
	window->has_uncertain_item |= bounds.min < window->alert->threshold;
}

/* Ranks the items of "summary" unless none can trigger, and finds the bounds at max_rank. */
static AlertWindow
inspect_window(const Alert *alert, Summary *summary, int64 error)
{
	AlertWindow window = {
		.alert = alert, .summary = summary, .error = error, .min_inside_top = PG_INT64_MIN};

	if (alert->threshold > 0)
	{
		summary_visit(summary, count_reaching_item, &window);
		window.has_uncertain_item |= summary_get_untracked_bounds(summary).max >= alert->threshold;
	}
	if (alert->max_rank == 0 && window.reaching_count == 0)
		return window;
	window.ranking = compute_ranking(summary, PG_UINT32_MAX);

	uint32 top_count = Min(window.ranking.count, alert->max_rank);

	window.max_outside_top =
		summary_is_lossy(summary) ? summary_get_unranked_max(summary) : PG_INT64_MIN;
	for (uint32 i = top_count; i < window.ranking.count; i++)
		window.max_outside_top = Max(window.max_outside_top, window.ranking.rows[i].bounds.max);
	for (uint32 i = 0; i < top_count; i++)
	{
		int64 min = window.ranking.rows[i].bounds.min;

		window.has_uncertain_item |= min < window.max_outside_top;
		if (top_count == alert->max_rank)
			window.min_inside_top = i == 0 ? min : Min(window.min_inside_top, min);
	}
	return window;
}

/* Returns whether the item at "index" of the ranking certainly meets the condition. */
static bool
is_condition_certain(const AlertWindow *window, uint32 index)
{
	const Alert *alert = window->alert;
	Bounds bounds = widen_bounds(window->ranking.rows[index].bounds, window->error);

	return (alert->threshold > 0 && bounds.min >= alert->threshold) ||
		   (index < alert->max_rank && window->error == 0 && bounds.min >= window->max_outside_top);
}

/* Returns whether a triggered item may still meet the condition.  One that ties at max_rank does.
 */
static bool
is_condition_possible(const AlertWindow *window, Bounds bounds)
{
	const Alert *alert = window->alert;
	bool may_have_rank = bounds.min != 0 || bounds.max != 0;

	return (alert->threshold > 0 && widen_bounds(bounds, window->error).max >= alert->threshold) ||
		   (alert->max_rank > 0 &&
			(window->error > 0 || (may_have_rank && bounds.max >= window->min_inside_top)));
}

static int
compare_event_items(const ListCell *a, const ListCell *b)
{
	return compare_bytes(((AlertEvent *) lfirst(a))->item, ((AlertEvent *) lfirst(b))->item);
}

static bool
contains_item(const List *sorted_states, Bytes item)
{
	ListCell key = {.ptr_value = &(AlertEvent){.item = item}};

	return sorted_states != NIL &&
		   bsearch(&key, sorted_states->elements, list_length(sorted_states), sizeof(ListCell),
				   (int (*)(const void *, const void *)) compare_event_items) != nullptr;
}

static void
record_change(SliceRefreshState *refresh, const Alert *alert, AlertEvent event, int64 count)
{
	Numeric value = int64_div_fast_to_numeric(count, get_measure_scale(alert->measure));

	event.slice_key = get_base_slice_key(refresh->slice->key);
	event.value = DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value)));
	event.as_of = refresh->context->as_of;
	record_alert_event(&refresh->context->state->storage, refresh->slice->id, &event);
}

/* Records the changes to "states", and returns whether any item is then triggered. */
static bool
record_changes(SliceRefreshState *refresh, const AlertWindow *window, List *states)
{
	int triggered_count = list_length(states);

	list_sort(states, compare_event_items);
	foreach_ptr(AlertEvent, state, states)
	{
		Bounds bounds = summary_estimate(window->summary, state->item.data, state->item.length);

		if (is_condition_possible(window, bounds))
			continue;
		record_change(refresh, window->alert, *state, bounds.count);
		triggered_count--;
	}
	for (uint32 i = 0; i < window->ranking.count; i++)
	{
		const RankedItem *row = &window->ranking.rows[i];

		if (!is_condition_certain(window, i) || contains_item(states, get_ranked_item(row)))
			continue;
		record_change(refresh, window->alert,
					  (AlertEvent){.alert_name = window->alert->name,
								   .item = get_ranked_item(row),
								   .is_triggered = true},
					  row->bounds.count);
		triggered_count++;
	}
	return triggered_count > 0;
}

/* Returns by how much invalid ranges and max_slices may have made the window's counts wrong. */
static int64
get_window_error(const SliceRefreshState *refresh, const Alert *alert)
{
	const RefreshContext *context = refresh->context;
	TimeRange range = context->window_ranges[alert->window_index];
	Bytes key = get_base_slice_key(refresh->slice->key);
	Slice base_slice = *refresh->slice;

	if (alert->measure)
		base_slice = (Slice){.key = key, .incomplete_until = TIME_NEG_INFINITY};
	if (alert->measure && key.length > 0 &&
		context->state->slices_refused_until != TIME_NEG_INFINITY)
		find_slice(context->state, key, &base_slice);
	if (range.start < get_incomplete_until(context->definition, context->state, &base_slice))
		return UNKNOWN_ERROR;
	return get_slice_error(
		alert->measure ? list_measure_invalid_ranges(context->invalid_ranges, alert->measure) :
						 context->invalid_ranges,
		range, key);
}

static EpochSeconds
evaluate_alert(SliceRefreshState *refresh, const Alert *alert)
{
	const RefreshContext *context = refresh->context;
	const StreamDefinition *definition = context->definition;
	const WindowSpec *spec = &definition->windows[alert->window_index];
	WindowState *state = &refresh->windows[alert->window_index];
	int64 error = get_window_error(refresh, alert);

	if (!refresh->has_windows)
		merge_window(refresh, alert->window_index);

	AlertWindow window = inspect_window(alert, state->sum.summary, error);

	/* The cache holds only the top items, so the buckets may decide what it cannot. */
	if (state->is_cached && window.has_uncertain_item)
	{
		merge_window(refresh, alert->window_index);
		window = inspect_window(alert, state->sum.summary, error);
	}

	/* A sum that has overflowed shows nothing. */
	bool has_triggered_item =
		has_overflowed(&state->sum) ||
		record_changes(refresh, &window,
					   list_triggered_items(definition->id, refresh->slice->id, alert->name));

	/* The next move of the window may leave the cause of the error behind. */
	if (error > 0 && (has_triggered_item || window.ranking.count > 0))
		return get_window_exit_time(definition->time_zone, spec, context->state->end_time,
									TIME_NEG_INFINITY);

	/* Otherwise the passage of time only lowers counts that are already below the threshold. */
	if (has_triggered_item || alert->max_rank > 0 || alert->measure ||
		definition->expressions[EXPRESSION_WEIGHT] || spec->period_offset != 0)
		return get_window_exit_time(definition->time_zone, spec, context->state->end_time,
									state->sum.first_start);
	return TIME_POS_INFINITY;
}

/* Returns whether any alert watches the slice. */
bool
has_alerts(const SliceRefreshState *refresh)
{
	foreach_ptr(Alert, alert, refresh->context->alerts)
		if (is_slice_of_measure(refresh->slice->key, alert->measure, alert->dimension))
			return true;
	return false;
}

/*
 * Records the changes to the alerts that watch the slice, once all its new events are written.
 * Returns the first end time at which the passage of time may cause another.
 */
EpochSeconds
evaluate_alerts(SliceRefreshState *refresh)
{
	EpochSeconds due_time = TIME_POS_INFINITY;

	foreach_ptr(Alert, alert, refresh->context->alerts)
		if (is_slice_of_measure(refresh->slice->key, alert->measure, alert->dimension))
		{
			EpochSeconds alert_time = evaluate_alert(refresh, alert);

			due_time = Min(due_time, alert_time);
			make_writes_visible();
		}
	return due_time;
}

/* Assigns the ids of this transaction's events, and sends each channel the newest of its own. */
static void
publish_alert_events(const List *stream_ids)
{
	List *notifications = NIL; /* the newest first */
	List *channels = NIL;

	push_latest_snapshot();
	foreach_ptr(int64, stream_id, stream_ids)
	{
		const StreamDefinition *definition = load_definition(*stream_id);
		List *rules = definition ? list_alert_rules(definition) : NIL;

		foreach_ptr(AlertEvent, event, assign_alert_event_ids(*stream_id))
		{
			AlertRule *rule = find_alert_rule(rules, event->alert_name);

			if (rule)
				notifications = lcons(list_make2(makeString(rule->fields[ALERT_CHANNEL]), event),
									  notifications);
		}
	}
	pop_latest_snapshot();

	foreach_ptr(List, pair, notifications)
		if (!list_member(channels, linitial(pair)))
		{
			channels = lappend(channels, linitial(pair));
			Async_Notify(strVal(linitial(pair)),
						 psprintf("%lld", (long long) ((AlertEvent *) lsecond(pair))->id));
		}
}

static void
handle_transaction_event(XactEvent event, void *argument)
{
	List *stream_ids = take_streams_with_new_events();

	if (stream_ids != NIL && (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) &&
		lock_extension())
		publish_alert_events(stream_ids);
}

/* Registers the transaction callback.  Called by _PG_init(). */
void
init_alerts(void)
{
	RegisterXactCallback(handle_transaction_event, nullptr);
}
