/*
 * functions.c
 *		The SQL functions that read one window or range of a stream.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "common/arguments.h"
#include "definition/value_types.h"
#include "query/row_writer.h"
#include "types/summary_type.h"

PG_FUNCTION_INFO_V1(topk);
PG_FUNCTION_INFO_V1(topk_between);
PG_FUNCTION_INFO_V1(topk_estimate_in_stream);
PG_FUNCTION_INFO_V1(topk_summary_of);

static Datum
return_ranking(FunctionCallInfo fcinfo, const StreamReader *reader, Ranking ranking,
			   TimeRange range)
{
	RowWriter writer;

	init_function_result(&writer, fcinfo);
	for (uint32 i = 0; i < ranking.count; i++)
	{
		append_ranked_columns(&writer, reader, &ranking, i, range);
		finish_row(&writer, 0);
	}
	report_empty_ranking(reader, range, &ranking);
	return (Datum) 0;
}

/* topk(stream, window_name, k, dimension, value): the ranking of a declared window. */
Datum
topk(PG_FUNCTION_ARGS)
{
	StreamReader reader;

	open_stream_reader(&reader, fcinfo);

	int window_index = get_window_argument(&reader, fcinfo, 1);
	Ranking ranking =
		read_window_ranking(&reader, window_index, get_k_argument(&reader, fcinfo, 2));

	return return_ranking(fcinfo, &reader, ranking, get_window_range(&reader, window_index));
}

/*
 * Returns the range for which the bounds of topk_between() hold besides "widened".  That is the
 * requested one if it was widened by more than a rolling window may be, and than whole minutes
 * need.
 */
static TimeRange
choose_bounded_range(TimeRange requested, TimeRange widened)
{
	TimeRange range = {requested.start == TIME_NEG_INFINITY ? widened.start :
															  Max(requested.start, widened.start),
					   Min(requested.end, widened.end)};
	int64 excess =
		range.start < range.end ? (range.start - widened.start) + (widened.end - range.end) : 0;

	return excess > Max(2 * SECS_PER_MINUTE,
						(widened.end - widened.start) / WINDOW_TOLERANCE_DIVISOR) ?
			   range :
			   widened;
}

/* topk_between(stream, since, until, k, dimension, value): the ranking of a widened range. */
Datum
topk_between(PG_FUNCTION_ARGS)
{
	TimeRange range = get_range_arguments(fcinfo, 1);
	StreamReader reader;

	open_stream_reader(&reader, fcinfo);

	int k = get_k_argument(&reader, fcinfo, 3);

	if (!reader.has_rows)
		return return_ranking(fcinfo, &reader, (Ranking){}, range);

	TimeRange widened = widen_to_buckets(&reader, range);
	StreamQuery query = {.reader = &reader,
						 .range = convert_to_timestamp_range(choose_bounded_range(range, widened)),
						 .edge_policy = EDGE_INCLUDE,
						 .k = k};

	return return_ranking(fcinfo, &reader, run_query(&query).ranking, widened);
}

/* topk_estimate(stream, item, window_name, dimension, value): the bounds of any one item. */
Datum
topk_estimate_in_stream(PG_FUNCTION_ARGS)
{
	StreamReader reader;
	RowWriter writer;

	open_stream_reader(&reader, fcinfo);

	Bytes item = resolve_item(&reader, create_item_parser(reader.definition),
							  get_required_text(fcinfo, 1, "item"));
	int window_index = get_window_argument(&reader, fcinfo, 2);

	init_function_result(&writer, fcinfo);
	if (!reader.has_rows)
		return (Datum) 0;

	TimeRange range = get_window_range(&reader, window_index);
	Ranking ranking = run_query(&(StreamQuery){.reader = &reader,
											   .range = convert_to_timestamp_range(range),
											   .k = 1,
											   .items = create_item_set(&item, 1),
											   .omits_ranks = true})
						  .ranking;

	append_bounds_columns(&writer, ranking.rows[0].bounds);
	append_int64_column(&writer, ranking.total);
	append_range_columns(&writer, &reader, range);
	finish_row(&writer, 0);
	return (Datum) 0;
}

/* topk_summary_of(stream, since, until, dimension, value): a widened range, or NULL if empty. */
Datum
topk_summary_of(PG_FUNCTION_ARGS)
{
	TimeRange range = get_range_arguments(fcinfo, 1);
	StreamReader reader;

	open_stream_reader(&reader, fcinfo);
	if (!reader.has_rows)
		PG_RETURN_NULL();

	Summary *summary =
		merge_range(&reader, widen_to_buckets(&reader, range), reader.definition->k).summary;
	Oid type = reader.definition->item_type;

	if (summary_get_tracked_count(summary) == 0 && summary_get_total(summary) == 0)
		PG_RETURN_NULL();
	return summary_to_datum_as(summary, type == INT8OID ? ITEM_BIGINT :
										type == UUIDOID ? ITEM_UUID :
										type == INETOID ? ITEM_INET :
														  ITEM_TEXT);
}
