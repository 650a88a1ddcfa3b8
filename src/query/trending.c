/*
 * trending.c
 *		topk_trending(): the items that most exceed their own earlier rate.
 *
 * If an item's rate is steady, each of its n events in the window and the baseline falls
 * into the window with probability p, the window's share of their time.  The score is the
 * signed root of the likelihood-ratio statistic of that binomial test, and reads as a
 * number of standard deviations.  It uses the window's lower bound and the baseline's
 * upper bound, so an item does not score merely because the baseline did not track it.
 */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "common/arguments.h"
#include "query/row_writer.h"

PG_FUNCTION_INFO_V1(topk_trending);

enum
{
	ARGUMENT_WINDOW_NAME = 1,
	ARGUMENT_BASELINE,
	ARGUMENT_K
};

typedef struct Trend
{
	Bytes item;
	Bounds bounds;
	double expected_count;
	double score;
} Trend;

static double
compute_deviance(double observed, double expected)
{
	return observed > 0 ? observed * log(observed / expected) : 0;
}

static double
compute_trend_score(double window_count, double baseline_count, double p)
{
	double n = window_count + baseline_count;
	double statistic =
		2 * (compute_deviance(window_count, n * p) + compute_deviance(baseline_count, n * (1 - p)));

	return statistic > 0 ? copysign(sqrt(statistic), window_count - n * p) : 0;
}

static int
compare_trends(const void *left, const void *right)
{
	const Trend *a = left;
	const Trend *b = right;

	return a->score != b->score ? (a->score > b->score ? -1 : 1) : compare_bytes(a->item, b->item);
}

/* Returns the argument "baseline" as a range of retained buckets that ends where "window" starts.
 */
static TimeRange
get_baseline_range(const StreamReader *reader, FunctionCallInfo fcinfo, TimeRange window)
{
	require_argument(fcinfo, ARGUMENT_BASELINE, "baseline");

	int64 length =
		get_interval_microseconds(PG_GETARG_INTERVAL_P(ARGUMENT_BASELINE)) / USECS_PER_SEC;

	if (length < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("baseline must be at least one second"),
				errhint("Use a baseline several times as long as the window."));
	if (!reader->has_rows)
		return window;
	return widen_to_buckets(
		reader, (TimeRange){Max(window.start - length, convert_to_epoch_seconds(MIN_EVENT_TIME)),
							window.start});
}

/* Excludes the time before the stream's first event, which says nothing about any item's rate. */
static double
get_baseline_seconds(const StreamReader *reader, TimeRange baseline)
{
	EpochSeconds first = get_bucket_start(reader->definition->time_zone, LEVEL_MINUTE,
										  convert_to_epoch_seconds(reader->state->first_event));

	if (first > baseline.start && first < baseline.end)
		baseline.start = first;
	return (double) Max(1, baseline.end - baseline.start);
}

/* Returns a Trend for each item of "current", by descending score.  "ratio" is of their lengths. */
static Trend *
compute_trends(const Ranking *current, Summary *baseline, double ratio)
{
	Trend *trends = palloc(current->count * sizeof(Trend));

	for (uint32 i = 0; i < current->count; i++)
	{
		const RankedItem *row = &current->rows[i];
		double baseline_count =
			fmax(0, (double) summary_estimate(baseline, row->item, row->length).max);

		trends[i] = (Trend){get_ranked_item(row), row->bounds, baseline_count * ratio,
							compute_trend_score((double) Max(0, row->bounds.min), baseline_count,
												ratio / (1 + ratio))};
	}
	qsort(trends, current->count, sizeof(Trend), compare_trends);
	return trends;
}

/* topk_trending(stream, window_name, baseline, k, dimension, value) */
Datum
topk_trending(PG_FUNCTION_ARGS)
{
	StreamReader reader;
	RowWriter writer;

	open_stream_reader(&reader, fcinfo);

	const StreamDefinition *definition = reader.definition;
	int window_index = get_window_argument(&reader, fcinfo, ARGUMENT_WINDOW_NAME);

	if (definition->windows[window_index].length == UNBOUNDED_LENGTH)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("nothing comes before the window \"%s\"",
					   definition->windows[window_index].name),
				errhint("Use a rolling window, such as 5m."));

	TimeRange range = get_window_range(&reader, window_index);
	TimeRange baseline_range = get_baseline_range(&reader, fcinfo, range);
	uint32 k = get_k_argument(&reader, fcinfo, ARGUMENT_K);

	init_function_result(&writer, fcinfo);
	if (!reader.has_rows)
		return (Datum) 0;

	Ranking current = compute_ranking(merge_range(&reader, range, 0).summary, PG_UINT32_MAX);
	Summary *baseline = merge_range(&reader, baseline_range, 0).summary;
	Trend *trends = compute_trends(&current, baseline,
								   (double) (range.end - range.start) /
									   get_baseline_seconds(&reader, baseline_range));

	/* A summary serves as the map from an item to its rank in the baseline. */
	Ranking previous = compute_ranking(baseline, definition->k);
	Summary *ranks =
		summary_create(CurrentMemoryContext, ITEM_TEXT, definition->k, 2 * definition->k + 16);

	for (uint32 i = 0; i < previous.count; i++)
		summary_add(ranks, previous.rows[i].item, previous.rows[i].length, i + 1);
	for (uint32 i = 0; i < Min(current.count, k); i++)
	{
		int64 previous_rank =
			summary_estimate(ranks, trends[i].item.data, trends[i].item.length).count;

		append_column(&writer, Int32GetDatum((int32) i + 1), false);
		append_bytes_column(&writer, trends[i].item);
		append_int64_column(&writer, trends[i].bounds.count);
		append_column(&writer, Float8GetDatum(trends[i].expected_count), false);
		append_column(&writer, Float8GetDatum(trends[i].score), false);
		append_column(&writer, Int32GetDatum((int32) previous_rank), previous_rank == 0);
		append_int64_column(&writer, trends[i].bounds.min);
		append_int64_column(&writer, trends[i].bounds.max);
		append_range_columns(&writer, &reader, range);
		finish_row(&writer, 0);
	}
	report_empty_ranking(&reader, range, &current);
	return (Datum) 0;
}
