/*
 * check.c
 *		Compares every materialized ranking, overall and for one slice, with the generated events.
 *
 * A wrong total or a count outside its bounds is a fatal error.  The other
 * metrics are those of the worst window of the overall rankings.
 */
#include <math.h>

#include "load.h"

/* Rarer keys are not counted: their expected count is a millionth of the first's, or less. */
static constexpr uint32_t COUNTED_KEYS = 1 << 24;

static constexpr int32_t NO_SLICE = -1;

enum
{
	COLUMN_ITEM,
	COLUMN_COUNT,
	COLUMN_MIN,
	COLUMN_MAX,
	COLUMN_TOTAL,
	COLUMN_START,
	COLUMN_END,
	COLUMN_RANK
};

typedef struct ExpectedCounts
{
	int64_t from; /* events */
	int64_t to;
	int32_t slice;
	int64_t total;
	uint32_t *counts;
} ExpectedCounts;

typedef struct Accuracy
{
	double recall;
	double error;
	double exact;
} Accuracy;

static int64_t
count_events_before(const Load *load, int64_t time)
{
	int64_t low = 0;

	for (int64_t high = load->events; low < high;)
		if (get_event_time(load, (low + high) / 2) < time)
			low = (low + high) / 2 + 1;
		else
			high = (low + high) / 2;
	return low;
}

static void
count_events(const Load *load, ExpectedCounts *expected, int64_t from, int64_t to, int32_t slice)
{
	if (expected->from == from && expected->to == to && expected->slice == slice)
		return;
	free(expected->counts);
	*expected =
		(ExpectedCounts){from, to, slice, 0, allocate_zeroed(COUNTED_KEYS, sizeof(uint32_t))};
	for (int64_t event = from; event < to; event++)
		if (slice == NO_SLICE || get_event_slice(load, event) == slice)
		{
			uint32_t key = get_event_key(load, event);

			expected->total++;
			if (key < COUNTED_KEYS)
				expected->counts[key]++;
		}
}

/* Returns the true count at "rank".  Any item with at least this count is a correct top item. */
static uint32_t
find_count_at_rank(const ExpectedCounts *expected, int rank)
{
	uint32_t count = 0;

	for (uint32_t bit = 1u << 30; bit > 0; bit >>= 1)
	{
		int keys_at_or_above = 0;

		if (bit > expected->total)
			continue;
		for (uint32_t key = 0; key < COUNTED_KEYS; key++)
			keys_at_or_above += expected->counts[key] >= (count | bit);
		count |= keys_at_or_above >= rank ? bit : 0;
	}
	return count;
}

/* Checks the window that starts at row "first", and returns the first row of the next window. */
static int
check_window(const Load *load, const PGresult *rows, int first, int32_t slice, Accuracy *worst)
{
	static ExpectedCounts expected;
	int end = first + 1;
	int hits = 0;
	int exact = 0;
	uint32_t threshold;

	while (end < PQntuples(rows) && get_int64(rows, end, COLUMN_RANK) > 1)
		end++;
	count_events(load, &expected, count_events_before(load, get_int64(rows, first, COLUMN_START)),
				 count_events_before(load, get_int64(rows, first, COLUMN_END)), slice);
	if (get_int64(rows, first, COLUMN_TOTAL) != expected.total)
		errx(1, "a total is %s, not %lld", PQgetvalue(rows, first, COLUMN_TOTAL),
			 (long long) expected.total);
	threshold = find_count_at_rank(&expected, end - first);
	for (int row = first; row < end; row++)
	{
		uint32_t key = parse_item_key(PQgetvalue(rows, row, COLUMN_ITEM));
		int64_t count = key < COUNTED_KEYS ? (int64_t) expected.counts[key] : -1;

		if (count < get_int64(rows, row, COLUMN_MIN) || count > get_int64(rows, row, COLUMN_MAX))
			errx(1, "the count of key %u, %lld, is outside its bounds", key, (long long) count);
		hits += count >= threshold;
		exact += get_int64(rows, row, COLUMN_MIN) == get_int64(rows, row, COLUMN_MAX);
		worst->error =
			fmax(worst->error,
				 (double) llabs(get_int64(rows, row, COLUMN_COUNT) - count) / (double) count);
	}
	worst->recall = fmin(worst->recall, (double) hits / (end - first));
	worst->exact = fmin(worst->exact, (double) exact / (end - first));
	return end;
}

static Accuracy
check_slice(const Load *load, PGconn *server, int32_t slice)
{
	Accuracy worst = {1, 0, 1};
	char sql[1024];
	PGresult *rows;

	snprintf(sql, sizeof(sql),
			 "SELECT item, count, min_count, max_count, total,"
			 " (1e6 * extract(epoch FROM window_start - '2000-01-01Z'))::bigint,"
			 " (1e6 * extract(epoch FROM window_end - '2000-01-01Z'))::bigint, rank"
			 " FROM topk_rankings%s stream = $1 ORDER BY window_start, window_name, rank",
			 slice == NO_SLICE ? " WHERE" : "_by_slice WHERE value = '0' AND");
	rows = check_result(server,
						PQexecParams(server, sql, 1, nullptr, &load->stream, nullptr, nullptr, 0));
	if (PQntuples(rows) == 0 || !PQgetisnull(rows, PQntuples(rows) - 1, COLUMN_START))
		errx(1, "the window \"all\" has no ranking");
	for (int row = 0; row < PQntuples(rows);)
		row = check_window(load, rows, row, slice, &worst);
	PQclear(rows);
	return worst;
}

void
check_stream(const Load *load, PGconn *server)
{
	Accuracy overall = check_slice(load, server, NO_SLICE);

	if (load->slices > 0)
		check_slice(load, server, 0);
	report_metric("recall", overall.recall);
	report_metric("worst_error_pct", 100 * overall.error);
	report_metric("exact_pct", 100 * overall.exact);
}
