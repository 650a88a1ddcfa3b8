/*
 * options.c
 *		Validating and setting the parts of a definition that a user gives.
 *
 * Each function raises an error for an invalid value.  The definition keeps pointers to
 * the values, or to copies in the current memory context.
 */
#include "postgres.h"

#include "utils/datetime.h"

#include "common/compat.h"
#include "definition/options.h"
#include "sketch/summary.h"

constexpr int64 MIN_WINDOW_SECONDS = 10;
constexpr int64 MAX_OPTION_USEC = (int64) 100 * 366 * USECS_PER_DAY;

static const struct
{
	const char *name;
	int64 min_usec;
	const char *min_text;
	const char *null_meaning; /* null if the option cannot be NULL */
} interval_options[INTERVAL_OPTION_COUNT] = {
	[OPTION_REFRESH_EVERY] = {"refresh_every", USECS_PER_SEC / 10, "100ms",
							  "only topk_refresh() moves it"},
	[OPTION_CLOSE_AFTER] = {"close_after", 0, "0", nullptr},
	[OPTION_KEEP_MINUTES] = {"keep_minutes", 0, "0", "for ever"},
	[OPTION_KEEP_HOURS] = {"keep_hours", 0, "0", "for ever"},
	[OPTION_KEEP_DAYS] = {"keep_days", 0, "0", "for ever"},
	[OPTION_DEDUPE_FOR] = {"dedupe_for", USECS_PER_SEC, "1s", nullptr},
	[OPTION_RECONCILE_AFTER] = {"reconcile_after", 0, "0", "never"},
};

/* Sets the length of the longest ranking. */
void
set_stream_k(StreamDefinition *definition, int k)
{
	if (k < 1 || k > TOPK_MAX_K)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("k must be between 1 and %d", TOPK_MAX_K),
				errhint("To keep the count of every item, use exact => true."));
	definition->k = k;
}

/* Sets the windows from the strings "names". */
void
set_stream_windows(StreamDefinition *definition, const List *names)
{
	if (names == NIL || list_length(names) > MAX_WINDOWS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a stream must have 1 to %d windows", MAX_WINDOWS),
				errhint("topk_between() ranks any other range."));

	definition->window_count = 0;
	foreach_ptr(char, name, names)
	{
		WindowSpec window = parse_window(name);

		if (window.unit == CALENDAR_NONE && window.length != UNBOUNDED_LENGTH &&
			(window.length < MIN_WINDOW_SECONDS || window.length > MAX_DECLARED_WINDOW_SECONDS))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not a valid window", name),
				errdetail(
					"A window is a whole number of seconds from 10s to 366d, or one of all, today, yesterday, this_week, last_week, this_month, last_month and this_year."),
				errhint("Write windows as in '{30s,5m,1h,7d,all}'."));
		for (int i = 0; i < definition->window_count; i++)
			if (definition->windows[i].id == window.id)
				ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
						errmsg("windows \"%s\" and \"%s\" are the same",
							   definition->windows[i].name, name),
						errhint("Leave one of them out."));
		definition->windows[definition->window_count++] = window;
	}
}

/* Sets the dimensions' names, and their trees in "expressions".  The source must be locked. */
void
set_stream_dimensions(StreamDefinition *definition, StreamExpressions *expressions,
					  const List *texts)
{
	if (list_length(texts) > MAX_DIMENSIONS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a stream can have at most %d dimensions", MAX_DIMENSIONS),
				errhint("Define a second stream on the same source."));

	definition->dimension_count = 0;
	foreach_ptr(char, text, texts)
	{
		char *name;

		expressions->dimensions[definition->dimension_count] =
			parse_dimension(definition->source_id, text, &name);
		if (find_dimension(definition, name))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("dimension \"%s\" is given twice", name),
					errhint("Give each its own name, as in \"expression AS name\"."));
		definition->dimensions[definition->dimension_count++].name = name;
	}
}

/* Sets the measures, without their texts, and their trees.  The source must be locked. */
void
set_stream_measures(StreamDefinition *definition, StreamExpressions *expressions, const List *texts)
{
	if (list_length(texts) > MAX_MEASURES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a stream can have at most %d measures", MAX_MEASURES),
				errhint("Define a second stream on the same source."));

	definition->measure_count = 0;
	foreach_ptr(char, text, texts)
	{
		Measure measure = parse_measure(definition->source_id, text,
										&expressions->measures[definition->measure_count]);

		if (find_measure(definition, measure.name))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("measure \"%s\" is given twice", measure.name),
					errhint("Give each its own name."));
		definition->measures[definition->measure_count++] = measure;
	}
}

/* Returns the zone "name".  A bare offset counts east of Greenwich, as it does in a timestamp. */
pg_tz *
parse_time_zone(const char *name)
{
	pg_tz *zone;
	int offset;

	if (name[0] == '+' || name[0] == '-')
		zone = DecodeTimezone(pstrdup(name), &offset) == 0 ? pg_tzset_offset(offset) : nullptr;
	else
		zone = pg_tzset(name);
	if (zone == nullptr || !pg_tz_acceptable(zone))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("time zone \"%s\" is not recognized", name),
			errhint("Set time_zone to a name from pg_timezone_names, such as 'Europe/London'."));
	return zone;
}

/* Sets the time zone. */
void
set_stream_time_zone(StreamDefinition *definition, const char *name)
{
	definition->time_zone = parse_time_zone(name);
	definition->time_zone_name = pstrdup(pg_get_timezone_name(definition->time_zone));
}

/* Sets an interval option.  A null "value" is NULL. */
void
set_interval_option(StreamDefinition *definition, IntervalOption option, Interval *value)
{
	const char *null_meaning = interval_options[option].null_meaning;
	int64 length = value ? get_interval_microseconds(value) : 0;

	if (value ? length < interval_options[option].min_usec || length > MAX_OPTION_USEC :
				!null_meaning)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be between %s and 100 years", interval_options[option].name,
					   interval_options[option].min_text),
				null_meaning ? errhint("It may also be NULL: %s.", null_meaning) :
							   errhint("Leave it out to get the default."));
	definition->intervals[option] = value;
}
