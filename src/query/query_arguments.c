/*
 * query_arguments.c
 *		Checking the arguments of topk_query(), and turning them into a StreamQuery.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "aggregate/window_range.h"
#include "common/arguments.h"
#include "common/compat.h"
#include "definition/options.h"
#include "query/measure_results.h"
#include "query/query_arguments.h"

enum
{
	ARGUMENT_WINDOW_NAME = 1,
	ARGUMENT_K,
	ARGUMENT_MEASURE,
	ARGUMENT_FILTERS,
	ARGUMENT_SINCE,
	ARGUMENT_UNTIL,
	ARGUMENT_TIME_ZONE,
	ARGUMENT_STEP,
	ARGUMENT_HALF_LIFE,
	ARGUMENT_THRESHOLD,
	ARGUMENT_ITEMS,
	ARGUMENT_EXCLUDED_ITEMS,
	ARGUMENT_COMPARE_PREVIOUS
};

/* The longest rolling window and half-life. */
constexpr int64 MAX_INTERVAL_SECONDS = (int64) 100 * 366 * SECS_PER_DAY;

/* Returns the window that the argument names, which is "all" if it is NULL. */
static WindowSpec
parse_window_argument(const StreamDefinition *definition, FunctionCallInfo fcinfo)
{
	char *name = get_optional_text(fcinfo, ARGUMENT_WINDOW_NAME);

	if (name && (!PG_ARGISNULL(ARGUMENT_SINCE) || !PG_ARGISNULL(ARGUMENT_UNTIL)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("window_name cannot be combined with %s",
					   PG_ARGISNULL(ARGUMENT_SINCE) ? "until" : "since"),
				errhint("Pass either a window or a range."));

	int index = name ? find_window(definition, name) : -1;
	WindowSpec window = index >= 0 ? definition->windows[index] : parse_window(name ? name : "all");

	if (window.id == INVALID_WINDOW_ID ||
		(window.length > MAX_INTERVAL_SECONDS && window.length != UNBOUNDED_LENGTH))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("window_name \"%s\" is not a valid window", name),
				errdetail("A window is a whole number of seconds up to 100 years, or one of all, "
						  "today, yesterday, this_week, last_week, this_month, last_month and "
						  "this_year."),
				errhint("Pass since and until for any other range."));
	return window;
}

/* Returns [since, until), where a missing end, or one beyond all event times, is infinite. */
static TimestampRange
parse_range_arguments(FunctionCallInfo fcinfo)
{
	TimestampRange range = {
		PG_ARGISNULL(ARGUMENT_SINCE) ? TIME_NEG_INFINITY : PG_GETARG_TIMESTAMPTZ(ARGUMENT_SINCE),
		PG_ARGISNULL(ARGUMENT_UNTIL) ? TIME_POS_INFINITY : PG_GETARG_TIMESTAMPTZ(ARGUMENT_UNTIL)};

	if (range.start > range.end)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("since is later than until"),
				errhint("A range runs from since up to, but not including, until."));
	if (range.end <= MIN_EVENT_TIME)
		return (TimestampRange){MIN_EVENT_TIME, MIN_EVENT_TIME};
	return (TimestampRange){range.start < MIN_EVENT_TIME ? TIME_NEG_INFINITY : range.start,
							range.end};
}

static int64
parse_half_life_argument(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(ARGUMENT_HALF_LIFE))
		return 0;

	int64 half_life = get_interval_microseconds(PG_GETARG_INTERVAL_P(ARGUMENT_HALF_LIFE));

	if (half_life < USECS_PER_SEC || half_life > MAX_INTERVAL_SECONDS * USECS_PER_SEC)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("half_life must be between 1 second and 100 years"),
				errhint("Use a half_life such as '1 hour'."));
	return half_life;
}

static Numeric
parse_threshold_argument(FunctionCallInfo fcinfo)
{
	Numeric threshold =
		PG_ARGISNULL(ARGUMENT_THRESHOLD) ? nullptr : PG_GETARG_NUMERIC(ARGUMENT_THRESHOLD);

	if (threshold && (numeric_is_nan(threshold) || numeric_is_inf(threshold)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("threshold must be a finite number"),
				errhint("Leave threshold out to get the top k items."));
	return threshold;
}

/* With a threshold or given items, k only limits the rows, so the stream's does not apply. */
static uint32
parse_k_argument(const StreamQuery *query, FunctionCallInfo fcinfo)
{
	if (query->threshold == nullptr && query->items == nullptr)
		return get_k_argument(query->reader, fcinfo, ARGUMENT_K);
	if (PG_ARGISNULL(ARGUMENT_K))
		return PG_UINT32_MAX;
	if (PG_GETARG_INT32(ARGUMENT_K) < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("k must be at least 1"),
				errhint("Leave k out to get all rows."));
	return PG_GETARG_INT32(ARGUMENT_K);
}

/* A rolling window starts on a bucket boundary, as a declared one does, unless that has expired. */
static TimestampRange
get_query_window_range(const StreamReader *reader, const WindowSpec *window, const pg_tz *zone)
{
	const StreamDefinition *definition = reader->definition;
	BucketRange required = get_required_buckets(zone, window, reader->end_time);
	TimeRange range = {required.start, required.end};

	if (window->unit == CALENDAR_NONE && required.start >= reader->retention.start[LEVEL_DAY])
	{
		range = compute_window_range(definition->time_zone, &reader->retention, window,
									 reader->end_time);
		for (int i = 0; i < definition->window_count; i++)
			if (definition->windows[i].id == window->id &&
				get_window_range(reader, i).start <= required.start)
				range = get_window_range(reader, i);
	}
	return convert_to_timestamp_range(range);
}

/*
 * Returns the period before "range", which is "requested" as far as it has elapsed.  The same part
 * of that period is taken.  A rolling window is compared with its nominal length.
 */
static TimestampRange
get_previous_range(const WindowSpec *window, const pg_tz *zone, TimestampRange requested,
				   TimestampRange range)
{
	EpochSeconds start = convert_to_epoch_seconds(range.start);
	int64 elapsed = range.end - range.start;

	if (window->unit != CALENDAR_NONE)
	{
		TimestampTz previous_start =
			convert_to_timestamp(get_period_start(zone, window->unit, start, -1));

		return (TimestampRange){previous_start, window->period_offset < 0 ?
													range.start :
													Min(previous_start + elapsed, range.start)};
	}
	if (window->length != UNBOUNDED_LENGTH)
		return (TimestampRange){range.start - window->length * USECS_PER_SEC, range.start};

	/* No event precedes MIN_EVENT_TIME, and stopping there avoids overflow. */
	int64 available = range.start - MIN_EVENT_TIME;
	int64 length = requested.end == TIME_POS_INFINITY	   ? elapsed :
				   requested.end - available > range.start ? available :
															 requested.end - range.start;
	TimestampTz previous_start = range.start - Min(length, available);

	return (TimestampRange){previous_start, Min(previous_start + elapsed, range.start)};
}

/* Opens the stream and fills "arguments", in the current memory context, or raises an error. */
void
parse_query_arguments(QueryArguments *arguments, FunctionCallInfo fcinfo)
{
	StreamReader *reader = &arguments->reader;
	StreamQuery *query = &arguments->query;

	open_filtered_reader(&arguments->base_reader, get_required_text(fcinfo, 0, "stream"),
						 PG_ARGISNULL(ARGUMENT_FILTERS) ? nullptr :
														  PG_GETARG_JSONB_P(ARGUMENT_FILTERS));
	*reader = select_measure(&arguments->base_reader,
							 require_measure(arguments->base_reader.definition,
											 get_optional_text(fcinfo, ARGUMENT_MEASURE)));

	WindowSpec window = parse_window_argument(reader->definition, fcinfo);
	TimestampRange requested = parse_range_arguments(fcinfo);
	char *zone_name = get_optional_text(fcinfo, ARGUMENT_TIME_ZONE);
	const pg_tz *zone = zone_name ? parse_time_zone(zone_name) : reader->definition->time_zone;

	*query = (StreamQuery){.reader = reader,
						   .decay.half_life = parse_half_life_argument(fcinfo),
						   .threshold = parse_threshold_argument(fcinfo),
						   .items = get_items_argument(reader, fcinfo, ARGUMENT_ITEMS, "items"),
						   .excluded_items = get_items_argument(
							   reader, fcinfo, ARGUMENT_EXCLUDED_ITEMS, "excluded_items")};
	if (query->excluded_items && query->excluded_items->count == 0)
		query->excluded_items = nullptr;
	if (query->decay.half_life > 0 && is_distinct_measure(reader->measure))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("half_life cannot be combined with measure \"%s\"", reader->measure->name),
				errdetail("A distinct count has no weights that could decay."),
				errhint("Leave half_life out, or rank by a count or a sum."));
	query->k = parse_k_argument(query, fcinfo);
	arguments->previous_range = (TimestampRange){};
	arguments->has_steps = !PG_ARGISNULL(ARGUMENT_STEP);
	arguments->compares_previous =
		!PG_ARGISNULL(ARGUMENT_COMPARE_PREVIOUS) && PG_GETARG_BOOL(ARGUMENT_COMPARE_PREVIOUS);
	if (arguments->compares_previous && window.length == UNBOUNDED_LENGTH &&
		requested.start == TIME_NEG_INFINITY)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("compare_previous cannot be combined with %s",
					   PG_ARGISNULL(ARGUMENT_SINCE) && PG_ARGISNULL(ARGUMENT_UNTIL) ?
						   "window_name \"all\"" :
						   "an unbounded since"),
				errdetail("No period precedes a range that has no start."),
				errhint("Pass another window_name, or a finite since."));

	if (is_finite_time(reader->end_time))
	{
		if (window.length != UNBOUNDED_LENGTH)
			requested = get_query_window_range(reader, &window, zone);
		query->range.end = Min(requested.end, convert_to_timestamp(reader->end_time));
		query->range.start = Min(requested.start, query->range.end);
		query->decay.origin = Min(query->range.end, reader->state->as_of);
		if (arguments->compares_previous)
			arguments->previous_range = get_previous_range(&window, zone, requested, query->range);
	}
	if (arguments->has_steps)
		arguments->steps =
			make_step_iterator(reader, zone, PG_GETARG_INTERVAL_P(ARGUMENT_STEP),
							   convert_to_epoch_seconds(query->range.start == TIME_NEG_INFINITY ?
															reader->state->first_event :
															query->range.start));
}
