/*
 * series.c
 *		topk_series(): the counts of some items in each step of a range.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/arguments.h"
#include "query/row_writer.h"
#include "query/steps.h"

PG_FUNCTION_INFO_V1(topk_series);

enum
{
	ARGUMENT_SINCE = 1,
	ARGUMENT_STEP = 3,
	ARGUMENT_K,
	ARGUMENT_ITEMS
};

/* The columns from count to total, which are NULL for an expired step. */
constexpr int COUNT_COLUMNS = 5;

/* Returns the given items; or else the top "k" of "range". */
static const ItemSet *
choose_items(const StreamReader *reader, FunctionCallInfo fcinfo, TimeRange range, int k)
{
	const ItemSet *items = get_items_argument(reader, fcinfo, ARGUMENT_ITEMS, "items");

	if (items)
		return items;

	QueryResult result = run_query(
		&(StreamQuery){.reader = reader,
					   .range = convert_to_timestamp_range(widen_to_buckets(reader, range)),
					   .k = k});

	return collect_result_items(&result);
}

static void
write_step_rows(RowWriter *writer, const StreamReader *reader, const ItemSet *items,
				TimestampRange step)
{
	QueryResult result;
	bool is_retained = run_step_query(&(StreamQuery){.reader = reader}, items, step, &result);

	for (int i = 0; i < items->count; i++)
	{
		append_column(writer, Int32GetDatum(i + 1), false);
		append_bytes_column(writer, items->items[items->given_order[i]]);
		if (is_retained)
		{
			Bounds bounds = result.ranking.rows[i].bounds;

			append_bounds_columns(writer, bounds);
			append_column(writer, BoolGetDatum(bounds.min == bounds.max), false);
			append_int64_column(writer, result.ranking.total);
		}
		else
			append_null_columns(writer, COUNT_COLUMNS);
		append_range_columns(writer, reader, convert_to_covering_seconds(step));
		finish_row(writer, 0);
	}
}

/* topk_series(stream, since, until, step, k, items, dimension, value) */
Datum
topk_series(PG_FUNCTION_ARGS)
{
	TimeRange range = get_range_arguments(fcinfo, ARGUMENT_SINCE);
	StreamReader reader;
	RowWriter writer;

	open_stream_reader(&reader, fcinfo);
	require_argument(fcinfo, ARGUMENT_STEP, "step");
	if (range.start == TIME_NEG_INFINITY)
		range.start = convert_to_epoch_seconds(reader.state->first_event);
	range.end = Min(range.end, reader.end_time);

	int k = get_k_argument(&reader, fcinfo, ARGUMENT_K);
	StepIterator steps = make_step_iterator(&reader, reader.definition->time_zone,
											PG_GETARG_INTERVAL_P(ARGUMENT_STEP), range.start);

	init_function_result(&writer, fcinfo);
	if (!reader.has_rows || range.start >= range.end)
		return (Datum) 0;

	range = widen_to_steps(&steps, range);
	range.end = Min(range.end, reader.end_time);
	begin_steps(&steps, convert_to_timestamp_range(range));

	const ItemSet *items = choose_items(&reader, fcinfo, range, k);

	check_series_item_count(items->count);

	MemoryContext step_context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_series", ALLOCSET_DEFAULT_SIZES);
	MemoryContext oldcontext = MemoryContextSwitchTo(step_context);

	for (TimestampRange step; items->count > 0 && fetch_next_step(&steps, &step);)
	{
		write_step_rows(&writer, &reader, items, step);
		MemoryContextReset(step_context);
	}
	MemoryContextSwitchTo(oldcontext);
	MemoryContextDelete(step_context);
	return (Datum) 0;
}
