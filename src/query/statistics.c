/*
 * statistics.c
 *		The rows of topk_stat_streams, which reveal no item, dimension value or error text.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "definition/privileges.h"
#include "query/views/view_rows.h"
#include "storage/queue.h"
#include "storage/worker_control.h"

PG_FUNCTION_INFO_V1(topk_get_stream_statistics);

/* Returns the SQLSTATE of the error that topk_streams shows, or null if the pool does not know. */
static const char *
get_error_code(const StreamState *state, const PoolStatus *status)
{
	int sqlstate =
		state->job_error && !state->refresh_error ? status->job_sqlstate : status->refresh_sqlstate;

	return sqlstate != 0 ? unpack_sql_state(sqlstate) : nullptr;
}

static void
append_statistics_row(RowWriter *writer, const StreamDefinition *definition)
{
	StreamReader reader;

	(void) init_stream_reader(&reader, definition);

	const StreamState *state = reader.state;
	HealthSummary health = summarize_stream_health(&reader);
	PoolStatus status = get_pool_status(definition->id);
	QueueSize backlog = measure_queue(definition->id, TABLE_QUEUE);

	set_schema_column(writer, definition);
	append_string_column(writer, definition->name);
	append_string_column(writer, health.state);
	append_column(writer, Float8GetDatum((double) health.lag_usec / USECS_PER_SEC),
				  state->as_of == TIME_NEG_INFINITY);
	append_int64_column(writer, backlog.event_count);
	append_timestamp_column(writer, state->last_event);
	append_int64_column(writer, state->events.counted);
	append_int64_column(writer, state->events.late);
	append_int64_column(writer, measure_queue(definition->id, TABLE_WAITING).event_count);
	append_int64_column(writer, state->events.skipped);
	append_int64_column(writer, state->events.duplicate);
	append_int64_column(writer, state->size_bytes + health.replica_bytes + backlog.size_bytes);
	append_int64_column(writer, state->slice_count == UNKNOWN_SLICE_COUNT ?
									count_slices(definition->id) :
									state->slice_count);
	append_int64_column(writer, state->refresh_number);
	append_column(writer, Float8GetDatum((double) status.total_refresh_usec / 1000), false);
	append_string_column(writer, health.has_error ? get_error_code(state, &status) : nullptr);
	finish_row(writer, 0);
}

/* Returns a row for each stream to members of pg_monitor, and otherwise for those it may read. */
Datum
topk_get_stream_statistics(PG_FUNCTION_ARGS)
{
	bool is_monitor = has_privs_of_role(GetUserId(), ROLE_PG_MONITOR);
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "topk_window statistics",
												  ALLOCSET_DEFAULT_SIZES);
	RowWriter writer;

	init_function_result(&writer, fcinfo);
	foreach_ptr(const StreamDefinition, definition, list_definitions())
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(context);

		CHECK_FOR_INTERRUPTS();
		if (is_monitor || may_read_stream(definition))
			append_statistics_row(&writer, definition);
		MemoryContextSwitchTo(oldcontext);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
	return (Datum) 0;
}
