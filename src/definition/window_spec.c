/*
 * window_spec.c
 *		What the name of a window denotes: a rolling interval, all time, or a calendar period.
 *
 * A window's id keys its materialized rankings.  That of a rolling window is its length in
 * seconds.  Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "common/compat.h"
#include "definition/window_spec.h"

constexpr int64 DAYS_PER_ROLLING_YEAR = 365;

/* The year of an interval comparison, with which version 1.0.0 computed ids. */
constexpr int64 DAYS_PER_INTERVAL_YEAR = (int64) MONTHS_PER_YEAR * DAYS_PER_MONTH;

/* The window at index i has the id -1 - i, which is stored, so new ones go at the end. */
static const struct
{
	const char *name;
	CalendarUnit unit;
	int period_offset;
} calendar_windows[] = {{"today", CALENDAR_DAY, 0},		   {"yesterday", CALENDAR_DAY, -1},
						{"this_week", CALENDAR_WEEK, 0},   {"last_week", CALENDAR_WEEK, -1},
						{"this_month", CALENDAR_MONTH, 0}, {"last_month", CALENDAR_MONTH, -1},
						{"this_year", CALENDAR_YEAR, 0}};

static WindowSpec
make_window(char *name, int64 id)
{
	if (id >= 0)
		return (WindowSpec){.name = name, .id = id, .length = id};
	if (id < -(int64) lengthof(calendar_windows))
		elog(ERROR, "window \"%s\" has the unknown id %lld", name, (long long) id);
	return (WindowSpec){.name = name,
						.id = id,
						.unit = calendar_windows[-1 - id].unit,
						.period_offset = calendar_windows[-1 - id].period_offset};
}

static int64
parse_window_id(const char *name)
{
	Interval interval;

	if (pg_strcasecmp(name, "all") == 0)
		return UNBOUNDED_LENGTH;
	for (int i = 0; i < (int) lengthof(calendar_windows); i++)
		if (pg_strcasecmp(name, calendar_windows[i].name) == 0)
			return -1 - i;
	if (!compat_parse_interval(name, &interval))
		return INVALID_WINDOW_ID;

	/* A saturated length is not a whole number of seconds. */
	int64 microseconds = get_interval_microseconds(&interval);
	int64 extra_days =
		interval.month / MONTHS_PER_YEAR * (DAYS_PER_ROLLING_YEAR - DAYS_PER_INTERVAL_YEAR);
	int64 length = microseconds / USECS_PER_SEC + extra_days * SECS_PER_DAY;

	return microseconds % USECS_PER_SEC == 0 && length > 0 ? length : INVALID_WINDOW_ID;
}

/*
 * Returns the window that "name" denotes, which points to "name".  Its id is INVALID_WINDOW_ID
 * unless that is "all", a calendar name, or a positive whole number of seconds.
 */
WindowSpec
parse_window(const char *name)
{
	return make_window(unconstify(char *, name), parse_window_id(name));
}

/*
 * Fills "windows" from the stored arrays of text and bigint.  A year that was stored as 360 days
 * gets 365, unless the stream has that window too.  Until its ranking is materialized under the
 * new id, readers merge its buckets.
 */
void
restore_windows(WindowSpec *windows, int count, const Datum *names, const Datum *ids)
{
	for (int i = 0; i < count; i++)
	{
		char *name = TextDatumGetCString(names[i]);
		int64 id = DatumGetInt64(ids[i]);

		if (id >= DAYS_PER_INTERVAL_YEAR * SECS_PER_DAY && id != UNBOUNDED_LENGTH)
		{
			int64 parsed_id = parse_window_id(name);
			bool is_usable = parsed_id > id && parsed_id <= MAX_DECLARED_WINDOW_SECONDS;

			for (int other = 0; other < count; other++)
				is_usable &= DatumGetInt64(ids[other]) != parsed_id;
			id = is_usable ? parsed_id : id;
		}
		windows[i] = make_window(name, id);
	}
}

/* Returns the canonical name of a window: "all", a calendar name, or a number of seconds. */
char *
format_window_id(int64 id)
{
	if (id == UNBOUNDED_LENGTH)
		return pstrdup("all");
	return id < 0 ? pstrdup(calendar_windows[-1 - id].name) : psprintf(INT64_FORMAT "s", id);
}
