/*
 * listener.c
 *		Commits events that each trigger an alert, and prints the time until a listening client has
 *		fetched each from topk_alert_events.
 *
 *		listener
 */
#include <poll.h>

#include "client.h"

static constexpr int MARKER_COUNT = 250;
static constexpr double MARKER_PERIOD = 0.047; /* in seconds; no divisor of the refresh period */
static constexpr double TIMEOUT_SECONDS = 30;

static double sent_times[MARKER_COUNT];
static double latencies[MARKER_COUNT];

/* Records the latency of each new event, and returns their number. */
static int
fetch_new_events(PGconn *listener)
{
	static int64_t last_id;
	char sql[128];

	snprintf(sql, sizeof(sql),
			 "SELECT id, substr(item, 7) FROM topk_alert_events WHERE id > %lld ORDER BY id",
			 (long long) last_id);

	PGresult *rows = check_result(listener, PQexec(listener, sql));
	int row_count = PQntuples(rows);

	for (int i = 0; i < row_count; i++)
	{
		int64_t marker = get_int64(rows, i, 1);

		if (marker < 0 || marker >= MARKER_COUNT || latencies[marker] > 0)
			errx(1, "marker %lld is unknown or repeated", (long long) marker);
		last_id = get_int64(rows, i, 0);
		latencies[marker] = get_time() - sent_times[marker];
	}
	PQclear(rows);
	return row_count;
}

int
main(void)
{
	PGconn *writer = connect_to_server();
	PGconn *listener = connect_to_server();
	double start = get_time();
	int sent_count = 0;
	int received_count = 0;

	check_and_clear(listener, PQexec(listener, "LISTEN topk_alerts"));
	while (received_count < MARKER_COUNT)
	{
		char sql[128];

		if (get_time() > start + TIMEOUT_SECONDS)
			errx(1, "timeout: received %d of %d alerts", received_count, MARKER_COUNT);
		if (sent_count < MARKER_COUNT && get_time() >= start + sent_count * MARKER_PERIOD)
		{
			snprintf(sql, sizeof(sql), "INSERT INTO events VALUES (now(), 'marker%d')", sent_count);
			sent_times[sent_count++] = get_time();
			check_and_clear(writer, PQexec(writer, sql));
		}
		poll(&(struct pollfd){.fd = PQsocket(listener), .events = POLLIN}, 1, 5);
		if (!PQconsumeInput(listener))
			errx(1, "%s", PQerrorMessage(listener));
		for (PGnotify *notification; (notification = PQnotifies(listener)) != nullptr;)
		{
			PQfreemem(notification);
			received_count += fetch_new_events(listener);
		}
	}
	report_metric("alert_p50_s", compute_percentile(latencies, MARKER_COUNT, 0.5));
	report_metric("alert_p99_s", compute_percentile(latencies, MARKER_COUNT, 0.99));
	return 0;
}
