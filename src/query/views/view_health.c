/*
 * view_health.c
 *		The rows of topk_streams.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "aggregate/overflow.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/option_table.h"
#include "definition/privileges.h"
#include "definition/trigger_lookup.h"
#include "maintenance/reconcile_status.h"
#include "maintenance/source_scan.h"
#include "query/views/view_rows.h"
#include "storage/backfill_progress.h"
#include "storage/locks.h"
#include "storage/queue.h"
#include "storage/worker_control.h"

/* A stream is lagging once its as_of is this much older than two refresh periods. */
constexpr int64 LAG_TOLERANCE_USEC = 5 * USECS_PER_SEC;

typedef struct StreamHealth
{
	const StreamReader *reader;
	const StreamDefinition *definition;
	bool has_source;
	int64 lag_usec;
	RemoteHealth remote;
	const char *error;
	StringInfoData advice;
} StreamHealth;

static void
add_advice(StreamHealth *health, const char *advice)
{
	appendStringInfo(&health->advice, "%s%s", health->advice.len > 0 ? " " : "", advice);
}

/* Returns a sentence on why new rows are not counted, or null if they are. */
static const char *
get_capture_problem(const StreamHealth *health)
{
	if (!health->has_source && !get_stream_traits(health->definition)->has_no_source)
		return "Its source has been dropped. Its history stays until topk_drop().";
	if (health->remote.capture_advice)
		return health->remote.capture_advice;
	if (health->has_source &&
		!is_stream_capturing(health->definition, SESSION_REPLICATION_ROLE_ORIGIN))
		return "New rows are not counted: a trigger is dropped or disabled. "
			   "topk_alter() restores it, and the stream then counts what its source has kept.";
	return nullptr;
}

/* Adds advice if the stream waits for a worker of the pool. */
static void
add_worker_advice(StreamHealth *health)
{
	PoolStatus status = get_pool_status(health->definition->id);

	if (!RecoveryInProgress() &&
		(health->reader->state->is_backfilling ? !status.is_job_running :
												 !status.has_refresh_worker))
		add_advice(health, "No worker is running for it. If that lasts, raise "
						   "topk_window.max_workers and max_worker_processes.");
}

/* Returns the lag.  It is negative only if the clock is further behind than servers' clocks differ.
 */
static int64
compute_lag(const StreamState *state)
{
	int64 lag_usec = state->as_of == TIME_NEG_INFINITY ? 0 : GetCurrentTimestamp() - state->as_of;

	return lag_usec < -LAG_TOLERANCE_USEC ? lag_usec : Max(0, lag_usec);
}

/* Returns the column "state", and adds the advice that explains it. */
static const char *
classify_stream(StreamHealth *health)
{
	const StreamDefinition *definition = health->definition;
	const StreamState *state = health->reader->state;
	const char *capture_problem = health->error ? nullptr : get_capture_problem(health);

	if (capture_problem)
		add_advice(health, capture_problem);
	if (health->error || capture_problem)
		return health->error ? "failing" : "capture missing";
	if (health->has_source && !is_stream_capturing(definition, SESSION_REPLICATION_ROLE_REPLICA))
		add_advice(
			health,
			"Rows from a subscription are not counted until topk_alter() restores the trigger.");
	if (is_stream_paused(definition))
		return "paused";
	if (state->is_backfilling || state->as_of == TIME_NEG_INFINITY)
	{
		add_worker_advice(health);
		return "backfilling";
	}
	if (health->lag_usec < -LAG_TOLERANCE_USEC)
	{
		add_advice(health, "The clock is behind its as_of. It resumes when the clock gets there, "
						   "or after topk_reset().");
		return "lagging";
	}
	if (health->lag_usec <=
		LAG_TOLERANCE_USEC +
			2 * get_interval_microseconds(definition->intervals[OPTION_REFRESH_EVERY]))
		return "live";
	if (health->remote.slowest_node)
		add_advice(health, psprintf("Its slowest node is \"%s\". See topk_nodes.",
									health->remote.slowest_node));
	add_worker_advice(health);
	return "lagging";
}

/* Adds advice on the ranges whose bounds are wide.  Returns whether there is one. */
static bool
add_invalidation_advice(StreamHealth *health)
{
	const List *invalid_ranges = health->reader->invalid_ranges;

	if (invalid_ranges == NIL)
		return false;
	if (((Invalidation *) llast(invalid_ranges))->kind == INVALIDATION_MISMATCH)
		add_advice(health, "Some counts are not exact, because their rows changed and were then "
						   "purged. topk_reconcile() with trust_source counts what remains.");
	else if (!get_stream_traits(health->definition)->has_no_source &&
			 get_reconcile_obstacle(health->definition))
		add_advice(health, "Some counts are not exact, and cannot be repaired from the source.");
	else
		add_advice(health, "Some counts are not exact until they are repaired from the source.");
	return true;
}

/* Adds advice if some window overflows, or if fewer than half of its ranks are certain. */
static void
add_accuracy_advice(StreamHealth *health)
{
	const StreamDefinition *definition = health->definition;

	for (int window = 0; window < definition->window_count; window++)
	{
		Ranking ranking = load_ranking(definition->id, OVERALL_SLICE_ID,
									   definition->windows[window].id, definition->k);
		uint32 certain_count = 0;

		if (is_overflow_ranking(&ranking))
		{
			add_advice(health,
					   psprintf("The weights of window %s overflow. Correct the rows, then call "
								"topk_reconcile() for their hours, or topk_reset().",
								definition->windows[window].name));
			return;
		}
		for (uint32 i = 0; i < ranking.count; i++)
			certain_count += ranking.rows[i].certain;
		if (certain_count * 2 >= ranking.count)
			continue;
		add_advice(health,
				   psprintf("Traffic is too flat for k = %d: only %u ranks of window %s are "
							"certain. A larger k keeps more items, and an exact stream all.",
							definition->k, certain_count, definition->windows[window].name));
		return;
	}
}

static void
add_slice_limit_advice(StreamHealth *health)
{
	if (health->reader->state->slices_refused_until != TIME_NEG_INFINITY)
		add_advice(
			health,
			"It has reached max_slices, and counted events with new dimension values only overall. "
			"Raise max_slices with topk_alter(), and then call topk_reset().");
}

/* Adds advice on what keeps buckets from being reconciled.  It never waits for the source. */
static void
add_reconcile_advice(StreamHealth *health, EpochSeconds reconciled_through, bool is_mismatch)
{
	const StreamDefinition *definition = health->definition;
	const StreamState *state = health->reader->state;

	if (is_mismatch)
		add_advice(health, "The source has lost rows of a window that was never reconciled. "
						   "See topk_reconciliations.");
	if (!definition->intervals[OPTION_RECONCILE_AFTER] || !health->has_source ||
		get_reconcile_obstacle(definition))
		return;
	if (reconciled_through < state->redefined_at && state->redefined_at <= state->watermark)
		add_advice(health,
				   "Windows from before its filter or dimensions changed are reconciled only by "
				   "topk_reconcile().");
	if (!ConditionalLockRelationOid(definition->source_id, AccessShareLock))
		return;
	if (is_stream_capturing(definition, SESSION_REPLICATION_ROLE_ORIGIN) &&
		!is_event_time_indexed(definition))
		add_advice(
			health,
			definition->is_exact ?
				"No index or partitioning serves event_time, so it is reconciled once a day." :
				"No index or partitioning serves event_time, so closed windows are not reconciled.");
	UnlockRelationOid(definition->source_id, AccessShareLock);
}

/* Sets the column "measures", which the view of version 1.0.0 lacks. */
static void
set_measures_column(RowWriter *writer, const StreamDefinition *definition, bool reads_all)
{
	int column = SPI_fnumber(writer->descriptor, "measures") - 1;
	StringInfoData text;

	if (column < 0 || definition->measure_count == 0)
		return;
	initStringInfo(&text);
	for (int i = 0; i < definition->measure_count; i++)
		appendStringInfo(&text, "%s%s", i > 0 ? ", " : "",
						 reads_all ? format_measure(&definition->measures[i]) :
									 quote_identifier(definition->measures[i].name));
	writer->values[column] = CStringGetTextDatum(text.data);
	writer->nulls[column] = false;
}

/* Sets the columns after "measures", which the view of version 1.0.0 lacks.  They are options. */
static void
set_option_columns(RowWriter *writer, const StreamDefinition *definition)
{
	int measures_column = SPI_fnumber(writer->descriptor, "measures") - 1;
	List *options = measures_column < 0 ? NIL : list_stream_options();

	foreach_ptr(const StreamOption, option, options)
	{
		int column = SPI_fnumber(writer->descriptor, option->name) - 1;

		if (column <= measures_column)
			continue;

		NullableDatum value = option->get(definition, option);

		writer->values[column] = value.value;
		writer->nulls[column] = value.isnull;
	}
}

/* Appends the columns from source to reconcile_after.  Expressions are shown only if "reads_all".
 */
static void
append_definition_columns(RowWriter *writer, const StreamHealth *health, bool reads_all)
{
	const StreamDefinition *definition = health->definition;
	StringInfoData dimensions;
	StringInfoData windows;

	initStringInfo(&dimensions);
	for (int i = 0; i < definition->dimension_count; i++)
	{
		const char *name = quote_identifier(definition->dimensions[i].name);

		appendStringInfoString(&dimensions, i > 0 ? ", " : "");
		if (reads_all && strcmp(name, definition->dimensions[i].expression) != 0)
			appendStringInfo(&dimensions, "%s AS ", definition->dimensions[i].expression);
		appendStringInfoString(&dimensions, name);
	}
	initStringInfo(&windows);
	for (int i = 0; i < definition->window_count; i++)
		appendStringInfo(&windows, "%s%s", i > 0 ? ", " : "", definition->windows[i].name);

	append_string_column(writer, health->has_source ?
									 DatumGetCString(DirectFunctionCall1(
										 regclassout, ObjectIdGetDatum(definition->source_id))) :
									 nullptr);
	for (ExpressionRole role = 0; role < EXPRESSION_COUNT; role++)
		append_string_column(writer, reads_all ? definition->expressions[role] : nullptr);
	append_string_column(writer, definition->dimension_count > 0 ? dimensions.data : nullptr);
	append_column(writer, Int32GetDatum(definition->k), false);
	append_string_column(writer, windows.data);
	append_string_column(writer, definition->time_zone_name);
	append_column(writer, BoolGetDatum(definition->is_exact), false);
	for (IntervalOption option = 0; option < INTERVAL_OPTION_COUNT; option++)
		append_string_column(
			writer, definition->intervals[option] ?
						DatumGetCString(DirectFunctionCall1(
							interval_out, PointerGetDatum(definition->intervals[option]))) :
						nullptr);
}

/* Appends the columns from first_event to last_error. */
static void
append_counter_columns(RowWriter *writer, const StreamHealth *health, const ViewFilter *filter)
{
	const StreamState *state = health->reader->state;
	int64 stream_id = health->definition->id;
	QueueSize backlog =
		filter->needs_queue_size ? measure_queue(stream_id, TABLE_QUEUE) : (QueueSize){};

	append_timestamp_column(writer, state->first_event);
	append_timestamp_column(writer, state->last_event);
	append_int64_column(writer, backlog.event_count);
	append_int64_column(writer, state->events.counted);
	append_int64_column(writer, state->events.late);
	append_int64_column(
		writer, filter->needs_queue_size ? measure_queue(stream_id, TABLE_WAITING).event_count : 0);
	append_int64_column(writer, state->events.skipped);
	append_int64_column(writer, state->events.duplicate);
	append_int64_column(writer,
						state->size_bytes + health->remote.replica_bytes + backlog.size_bytes);
	append_column(writer,
				  Int64GetDatum(state->is_backfilling ? get_backfill_progress(stream_id) : 0),
				  !state->is_backfilling);
	append_string_column(writer, health->error);
}

static StreamHealth
load_stream_health(const StreamReader *reader)
{
	const StreamDefinition *definition = reader->definition;
	const StreamState *state = reader->state;
	StreamHealth health = {.reader = reader,
						   .definition = definition,
						   .has_source = OidIsValid(get_relation_owner(definition->source_id)),
						   .lag_usec = compute_lag(state),
						   .remote = federation_hooks.get_remote_health(reader)};

	health.error = state->refresh_error ? state->refresh_error :
				   state->job_error		? state->job_error :
										  health.remote.error;
	initStringInfo(&health.advice);
	return health;
}

/* Returns the part of a stream's row that reveals none of its data.  Checks no privilege. */
HealthSummary
summarize_stream_health(const StreamReader *reader)
{
	StreamHealth health = load_stream_health(reader);

	return (HealthSummary){.state = classify_stream(&health),
						   .lag_usec = health.lag_usec,
						   .replica_bytes = health.remote.replica_bytes,
						   .has_error = health.error != nullptr};
}

/* A ViewProducer for a stream that the user may see.  Counters need the right to read all of it. */
void
produce_health_row(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	const StreamDefinition *definition = reader->definition;
	const StreamState *state = reader->state;
	bool has_refreshed = state->as_of != TIME_NEG_INFINITY;
	bool reads_all = may_read_stream(definition);
	bool is_mismatch = false;
	StreamHealth health = load_stream_health(reader);
	EpochSeconds reconciled_through = TIME_NEG_INFINITY;

	if (definition->time_zone)
		reconciled_through =
			get_reconciled_through(definition, state, &reader->retention, &is_mismatch);
	if (definition->time_zone && get_stream_traits(definition)->is_coordinator)
		reconciled_through = health.remote.reconciled_through;

	append_definition_columns(writer, &health, reads_all);
	append_string_column(writer, classify_stream(&health));
	append_timestamp_column(writer, state->as_of);
	append_timestamp_column(writer, get_reader_watermark(reader));
	append_seconds_column(writer, reconciled_through);
	append_column(writer, Float8GetDatum((double) health.lag_usec / USECS_PER_SEC), !has_refreshed);
	if (reads_all)
	{
		append_counter_columns(writer, &health, filter);
		if (health.remote.advice)
			add_advice(&health, health.remote.advice);
		if (!add_invalidation_advice(&health))
			add_accuracy_advice(&health);
		add_slice_limit_advice(&health);
		add_reconcile_advice(&health, reconciled_through, is_mismatch);
		append_string_column(writer, health.advice.len > 0 ? health.advice.data : nullptr);
	}
	fill_row_with_nulls(writer);
	set_measures_column(writer, definition, reads_all);
	set_option_columns(writer, definition);
	finish_row(writer, 0);
}
