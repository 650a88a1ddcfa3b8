/*
 * topk_query.c
 *		topk_query(): running a query, for its steps and its previous period, and writing its rows.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/compat.h"
#include "query/measure_results.h"
#include "query/query_arguments.h"
#include "sketch/distinct.h"

PG_FUNCTION_INFO_V1(topk_query);

/* The columns from value to measure_bounds, which are NULL for an expired step. */
constexpr int VALUE_COLUMNS = 10;

/* The rows of one range.  An array of results is indexed like the rows. */
typedef struct ResultPage
{
	TimestampRange range;
	const QueryResult *ranked;			/* gives the items and their ranks */
	const QueryResult *values;			/* null if the range has expired */
	const QueryResult *previous_values; /* null if there are none */
	const int32 *previous_ranks;		/* null without compare_previous */
	bool has_list_ranks;				/* a rank is the position in the given items */
	const ItemSet *items;				/* of the rows; null if nothing needs them */
} ResultPage;

/* Appends the columns from value to confidence.  "total" is null if it is unknown. */
static void
append_value_columns(RowWriter *writer, const ResultPage *page, uint32 index, Numeric total,
					 double confidence)
{
	const QueryResult *result = page->values;
	Bounds bounds = result->ranking.rows[index].bounds;
	bool is_exact = bounds.min == bounds.max;
	Numeric value = convert_count_to_numeric(bounds.count, result->scale);
	Numeric min = is_exact ? value : convert_count_to_numeric(bounds.min, result->scale);
	Numeric max = is_exact ? value : convert_count_to_numeric(bounds.max, result->scale);
	bool has_share = total && result->ranking.total > 0;

	append_column(writer, NumericGetDatum(value), false);
	append_column(writer, NumericGetDatum(min), false);
	append_column(writer, NumericGetDatum(max), false);
	append_column(writer, BoolGetDatum(is_exact), false);
	append_column(writer, BoolGetDatum(page->ranked->ranking.rows[index].certain),
				  page->has_list_ranks);
	append_column(
		writer,
		Float8GetDatum(has_share ? (float8) bounds.count / (float8) result->ranking.total : 0),
		!has_share);
	append_column(writer, NumericGetDatum(total), total == nullptr);
	append_column(writer, Float8GetDatum(is_exact ? 1 : confidence), false);
}

static void
write_page(RowWriter *writer, const QueryArguments *arguments, const ResultPage *page)
{
	const StreamReader *reader = &arguments->reader;
	bool is_distinct = is_distinct_measure(reader->measure);
	StreamQuery query = arguments->query;
	MeasureResults measures;
	const QueryResult *previous = page->previous_values;

	/* The members of an excluded item cannot be subtracted, since other items may have them too. */
	Numeric total = page->values && !(is_distinct && query.excluded_items) ?
						convert_count_to_numeric(page->values->ranking.total, page->values->scale) :
						nullptr;

	query.range = page->range;
	if (page->values)
		load_measure_results(&measures, &arguments->base_reader, &query, page->items, page->values);
	writer->next_column = 0;
	append_timestamp_column(writer, page->range.start);
	append_timestamp_column(writer, page->range.end);
	append_timestamp_column(writer, reader->state->as_of);

	int shared_count = writer->next_column;

	for (uint32 i = 0; i < page->ranked->ranking.count; i++)
	{
		int32 rank = page->has_list_ranks ? (int32) i + 1 : get_result_rank(page->ranked, i);
		int32 previous_rank = page->previous_ranks ? page->previous_ranks[i] : 0;

		append_column(writer, Int32GetDatum(rank), rank == 0);
		append_bytes_column(writer, get_ranked_item(&page->ranked->ranking.rows[i]));
		if (page->values)
		{
			append_value_columns(writer, page, i, total, is_distinct ? DISTINCT_CONFIDENCE : 1);
			append_measure_columns(writer, &measures, i);
		}
		else
			append_null_columns(writer, VALUE_COLUMNS);
		append_column(writer,
					  previous ? NumericGetDatum(convert_count_to_numeric(
									 previous->ranking.rows[i].bounds.count, previous->scale)) :
								 (Datum) 0,
					  previous == nullptr);
		append_column(writer, Int32GetDatum(previous_rank), previous_rank == 0);
		finish_row(writer, shared_count);
	}
}

/* Returns the query for "items" in the previous period, whose ages count from its own end. */
static StreamQuery
make_previous_query(const QueryArguments *arguments, const ItemSet *items)
{
	StreamQuery query = arguments->query;

	query.decay.origin = arguments->previous_range.end - (query.range.end - query.decay.origin);
	query.range = arguments->previous_range;
	query.edge_policy = EDGE_ESTIMATE;
	query.threshold = nullptr;
	query.items = items;
	query.k = items->count;
	return query;
}

/* Writes "page" once for each step.  Step n is compared with step n of the previous period. */
static void
write_steps(RowWriter *writer, const QueryArguments *arguments, ResultPage page)
{
	const ItemSet *items = page.items;
	const StreamReader *reader = &arguments->reader;
	StreamQuery previous_query = make_previous_query(arguments, items);
	StepIterator steps = arguments->steps;
	StepIterator previous_steps = arguments->steps;
	TimestampRange range = arguments->query.range;
	TimestampRange previous_step;

	check_series_item_count(items->count);
	if (range.start == TIME_NEG_INFINITY)
	{
		EpochSeconds first = convert_to_epoch_seconds(Min(reader->state->first_event, range.end));

		if (reader->state->first_event >= range.end)
			return;
		range.start = convert_to_timestamp(widen_to_steps(&steps, (TimeRange){first, first}).start);
	}
	begin_steps(&steps, range);
	begin_steps(&previous_steps, arguments->previous_range);

	MemoryContext step_context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window step", ALLOCSET_DEFAULT_SIZES);
	MemoryContext oldcontext = MemoryContextSwitchTo(step_context);

	while (fetch_next_step(&steps, &page.range))
	{
		QueryResult values;
		QueryResult previous;
		bool has_previous = fetch_next_step(&previous_steps, &previous_step) &&
							run_step_query(&previous_query, items, previous_step, &previous);

		page.values =
			run_step_query(&arguments->query, items, page.range, &values) ? &values : nullptr;
		page.previous_values = has_previous ? &previous : nullptr;
		write_page(writer, arguments, &page);
		MemoryContextReset(step_context);
	}
	MemoryContextSwitchTo(oldcontext);
	MemoryContextDelete(step_context);
}

/* topk_query(stream, window_name, k, measure, filters, since, until, ...): see the manual. */
Datum
topk_query(PG_FUNCTION_ARGS)
{
	QueryArguments arguments;
	RowWriter writer;

	parse_query_arguments(&arguments, fcinfo);
	init_function_result(&writer, fcinfo);

	StreamQuery query = arguments.query;

	query.omits_ranks = arguments.has_steps && query.items;

	QueryResult result = run_query(&query);
	ResultPage page = {.range = query.range,
					   .ranked = &result,
					   .values = &result,
					   .has_list_ranks = query.omits_ranks};

	if (result.ranking.count == 0)
		return (Datum) 0;

	const ItemSet *items = arguments.has_steps || arguments.compares_previous ||
								   arguments.reader.definition->measure_count > 0 ?
							   collect_result_items(&result) :
							   nullptr;
	QueryResult previous;

	page.items = items;

	/* An estimate from the sum of all expired days would say nothing about one period. */
	if (arguments.compares_previous && convert_to_epoch_seconds(arguments.previous_range.start) >=
										   arguments.reader.retention.start[LEVEL_DAY])
	{
		query = make_previous_query(&arguments, items);
		previous = run_query(&query);
		previous = sort_rows_in_given_order(&previous, items);
		page.previous_values = &previous;
		page.previous_ranks = previous.ranks;
	}
	if (arguments.has_steps)
		write_steps(&writer, &arguments, page);
	else
		write_page(&writer, &arguments, &page);
	return (Datum) 0;
}
