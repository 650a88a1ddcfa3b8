/*
 * monitor.c
 *		Polls the top 100 during a rate-limited load, until every event is visible.
 *
 * A batch is visible once the ranking's total includes it.
 */
#include <math.h>

#include "load.h"

static constexpr double POLL_INTERVAL_SECONDS = 0.01;
static constexpr int TIMEOUT_SECONDS = 120; /* seconds without progress */

/* Returns the RssAnon of "pid", which excludes shared buffers, or 0 if /proc is unavailable. */
static double
get_private_megabytes(int pid)
{
	static const char label[] = "RssAnon:";
	char line[256];
	double kilobytes = 0;
	FILE *status;

	snprintf(line, sizeof(line), "/proc/%d/status", pid);
	status = fopen(line, "r");
	while (status && fgets(line, sizeof(line), status))
		if (strncmp(line, label, strlen(label)) == 0)
			kilobytes = strtod(line + strlen(label), nullptr);
	if (status)
		fclose(status);
	return kilobytes / 1024;
}

static int64_t
read_ranking_total(const Load *load, PGconn *server, double *seconds)
{
	double start = get_time();
	PGresult *top =
		check_result(server, PQexecPrepared(server, "top", 1, &load->stream, nullptr, nullptr, 0));
	int64_t total = PQntuples(top) > 0 ? get_int64(top, 0, PQfnumber(top, "total")) : 0;

	*seconds = get_time() - start;
	PQclear(top);
	return total;
}

void *
monitor_stream(void *argument)
{
	Load *load = argument;
	PGconn *server = connect_to_server();
	size_t max_reads = (size_t) (((double) load->events / (double) load->rate + TIMEOUT_SECONDS) /
								 POLL_INTERVAL_SECONDS);
	double *reads = allocate_zeroed(max_reads, sizeof(double));
	double *delays = allocate_zeroed(load->batches, sizeof(double));
	double backlog[2] = {0}; /* the greatest in each half of the run */
	double memory = 0;
	double last_progress_time = get_time();
	size_t nreads = 0;
	int64_t visible = 0;
	int worker = 0;

	check_and_clear(server, PQexec(server, "SET client_min_messages = warning"));
	check_and_clear(server, PQprepare(server, "top", "SELECT * FROM topk($1, 'all')", 0, nullptr));
	while (visible < load->batches)
	{
		int64_t ranking_total = read_ranking_total(load, server, &reads[nreads++ % max_reads]);
		int64_t committed = load->committed;
		double *worst = &backlog[committed > load->batches / 2];

		for (; visible < ranking_total / load->batch && load->committed_at[visible] > 0; visible++)
		{
			last_progress_time = get_time();
			delays[visible] = last_progress_time - load->committed_at[visible];
		}
		if (get_time() - last_progress_time > TIMEOUT_SECONDS)
			errx(1, "timeout: no progress for %d s at %lld events", TIMEOUT_SECONDS,
				 (long long) ranking_total);
		if (worker == 0)
			worker = (int) query_number(
				server,
				"SELECT pid FROM pg_stat_activity WHERE backend_type = 'topk_window worker'");
		*worst = fmax(*worst, (double) (committed * load->batch - ranking_total));
		memory = fmax(memory, get_private_megabytes(worker));
		sleep_until(get_time() + POLL_INTERVAL_SECONDS);
	}
	nreads = nreads < max_reads ? nreads : max_reads;
	report_metric("fresh_p50_s", compute_percentile(delays, load->batches, 0.5));
	report_metric("fresh_p99_s", compute_percentile(delays, load->batches, 0.99));
	report_metric("read_p50_ms", 1000 * compute_percentile(reads, nreads, 0.5));
	report_metric("read_p99_ms", 1000 * compute_percentile(reads, nreads, 0.99));
	report_metric("backlog_early", backlog[0]);
	report_metric("backlog_late", backlog[1]);
	report_metric("worker_mb", memory);
	PQfinish(server);
	return nullptr;
}
