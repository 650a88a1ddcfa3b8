/*
 * view_alerts.c
 *		The rows of topk_alerts and topk_alert_events.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "definition/alert_rules.h"
#include "definition/privileges.h"
#include "query/views/view_rows.h"
#include "query/views/view_spelling.h"
#include "storage/alert_log.h"

static void
append_numeric_text(RowWriter *writer, const char *text)
{
	append_column(writer,
				  text ? DirectFunctionCall3(numeric_in, CStringGetDatum(text),
											 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)) :
						 (Datum) 0,
				  text == nullptr);
}

/* Adds a row for each rule.  Like the stream's windows, they are visible to whoever sees it. */
void
produce_alert_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	int shared_column_count = writer->next_column;

	foreach_ptr(AlertRule, rule, list_alert_rules(reader->definition))
	{
		char *max_rank = rule->fields[ALERT_MAX_RANK];
		int window_index = find_window(reader->definition, rule->fields[ALERT_WINDOW]);

		append_string_column(writer, rule->fields[ALERT_NAME]);
		append_string_column(writer,
							 filter->window_spellings && window_index >= 0 ?
								 get_window_spelling(filter, reader->definition, window_index) :
								 rule->fields[ALERT_WINDOW]);
		append_numeric_text(writer, rule->fields[ALERT_THRESHOLD]);
		append_column(writer, Int32GetDatum(max_rank ? pg_strtoint32(max_rank) : 0),
					  max_rank == nullptr);
		for (AlertField field = ALERT_MEASURE; field <= ALERT_CHANNEL; field++)
			append_string_column(writer, rule->fields[field]);
		finish_row(writer, shared_column_count);
	}
}

/* Adds a row for each event of a slice that the user may read.  An uncommitted one has no id. */
void
produce_alert_event_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	const StreamDefinition *definition = reader->definition;
	int shared_column_count = writer->next_column;

	if (definition->alert_rules == nullptr)
		return;

	bool reads_all = may_read_stream(definition);
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "topk_window alert event", ALLOCSET_DEFAULT_SIZES);
	RowScan scan;

	begin_range_scan(&scan, definition->id, TABLE_ALERT_EVENT, NO_KEYS, filter->min_id,
					 PG_INT64_MAX);
	while (fetch_next_row(&scan))
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(row_context);
		AlertEvent event = read_alert_event(&scan);

		CHECK_FOR_INTERRUPTS();
		if (reads_all || may_read_slice(definition, event.slice_key))
		{
			append_column(writer, Int64GetDatum(event.id), event.id < 0);
			append_string_column(writer, event.alert_name);
			if (event.slice_key.length == 0)
				append_null_columns(writer, 2);
			else
			{
				append_string_column(writer, event.slice_key.data);
				append_bytes_column(writer, get_slice_value(event.slice_key));
			}
			append_bytes_column(writer, event.item);
			append_string_column(writer, event.is_triggered ? "triggered" : "resolved");
			append_numeric_text(writer, event.value);
			append_timestamp_column(writer, event.as_of);
			finish_row(writer, shared_column_count);
		}
		MemoryContextSwitchTo(oldcontext);
		MemoryContextReset(row_context);
	}
	end_row_scan(&scan);
}
