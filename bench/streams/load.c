/*
 * load.c
 *		Sends seeded events into the table "events", and prints throughput, WAL and disk usage.
 *
 *		load [name=value]...
 *
 * load.h describes the options.  Without a rate, all batches are encoded before
 * the clock starts, and it stops once topk_refresh() has counted the last one.
 * With a rate, only the worker refreshes the stream.
 */
#include "load.h"

#include <pthread.h>

static constexpr int MAX_WRITERS = 64;
#define WAL_POSITION "SELECT pg_current_wal_insert_lsn() - '0/0'"
#define DISK_USED "SELECT pg_database_size(current_database())"

static Load load = {
	.events = 6000000, .batch = 10000, .keys = 10000000, .skew = 1.1, .bytes = 12, .writers = 1};

static Buffer *encoded;
static _Atomic int64_t next_batch;

static Protocol
parse_protocol(const char *name)
{
	static const char *const names[] = {"binary", "text", "insert", "ingest", "redis"};

	for (Protocol via = VIA_BINARY; via <= VIA_REDIS; via++)
		if (strcmp(name, names[via]) == 0)
			return via;
	errx(1, "invalid via \"%s\": expected binary, text, insert, ingest or redis", name);
}

static void
set_option(char *value)
{
	static const struct
	{
		const char *name;
		int64_t *integer;
		double *real;
		const char **text;
	} options[] = {{"events", .integer = &load.events}, {"batch", .integer = &load.batch},
				   {"rate", .integer = &load.rate},		{"span", .integer = &load.span},
				   {"keys", .integer = &load.keys},		{"bytes", .integer = &load.bytes},
				   {"slices", .integer = &load.slices}, {"writers", .integer = &load.writers},
				   {"skew", .real = &load.skew},		{"hot", .real = &load.hot},
				   {"ids", .text = &load.ids},			{"stream", .text = &load.stream},
				   {"rollup", .text = &load.rollup},	{"redis", .text = &load.redis}};
	const char *name = strsep(&value, "=");

	if (value && strcmp(name, "via") == 0)
	{
		load.via = parse_protocol(value);
		return;
	}
	for (size_t i = 0; value && i < sizeof(options) / sizeof(options[0]); i++)
	{
		if (strcmp(name, options[i].name) != 0)
			continue;
		if (options[i].integer)
			*options[i].integer = (int64_t) strtod(value, nullptr);
		else if (options[i].real)
			*options[i].real = strtod(value, nullptr);
		else
			*options[i].text = value;
		return;
	}
	errx(1, "unknown option \"%s\"", name);
}

static void
prepare_load(void)
{
	if (load.via == VIA_INSERT)
		load.batch = 1;
	if (load.batch < 1 || load.events < load.batch || load.bytes < 8 || load.writers < 1 ||
		load.writers > MAX_WRITERS || (load.rate > 0 && (!load.stream || load.span > 0)) ||
		(load.rollup && load.span < 60) || (load.via == VIA_REDIS && !load.redis))
		errx(1, "invalid combination of options: see load.h");
	load.batches = load.events / load.batch;
	load.events = load.batches * load.batch;
	load.committed_at = allocate_zeroed(load.batches, sizeof(double));
	load.interval =
		load.rate > 0 ? 1e6 / (double) load.rate : 1e6 * (double) load.span / (double) load.events;
	load.first_time = (int64_t) (1e6 * (get_time() - (double) load.span));
	init_traffic(&load);
	if (load.rate > 0)
		return;
	encoded = allocate_zeroed(load.batches, sizeof(Buffer));
	for (int64_t batch = 0; batch < load.batches; batch++)
		encoded[batch] = encode_batch(&load, batch);
}

static void *
write_batches(void *writer)
{
	for (int64_t batch; (batch = next_batch++) < load.batches;)
	{
		Buffer buffer = encoded ? encoded[batch] : encode_batch(&load, batch);

		if (load.rate > 0)
			sleep_until((double) get_event_time(&load, (batch + 1) * load.batch) / 1e6);
		send_batch(writer, batch, buffer);
		load.committed_at[load.committed++] = get_time();
		if (!encoded)
			free(buffer.data);
	}
	return nullptr;
}

/* Returns the seconds from the first byte sent until the last event is visible. */
static double
run_load(PGconn *server)
{
	const int64_t nwriters = load.writers;
	Writer *writers[MAX_WRITERS];
	pthread_t threads[MAX_WRITERS];
	pthread_t monitor;
	double start;
	double seconds;

	for (int i = 0; i < nwriters; i++)
		writers[i] = open_writer(&load);
	start = get_time();
	for (int i = 0; i < nwriters; i++)
		pthread_create(&threads[i], nullptr, write_batches, writers[i]);
	if (load.rate > 0)
		pthread_create(&monitor, nullptr, monitor_stream, &load);
	for (int i = 0; i < nwriters; i++)
		pthread_join(threads[i], nullptr);
	if (load.rate > 0)
		pthread_join(monitor, nullptr);
	else if (load.stream)
		check_and_clear(server, PQexec(server, "SELECT topk_refresh(stream) FROM topk_streams"));
	seconds = get_time() - start;
	for (int i = 0; i < nwriters; i++)
		close_writer(writers[i]);
	return seconds;
}

int
main(int argc, char **argv)
{
	PGconn *server = connect_to_server();
	double wal = query_number(server, WAL_POSITION);
	double disk = query_number(server, DISK_USED);

	for (int i = 1; i < argc; i++)
		set_option(argv[i]);
	prepare_load();
	report_metric("events_per_s", (double) load.events / run_load(server));
	report_metric("wal_mb", (query_number(server, WAL_POSITION) - wal) / 1e6);
	report_metric("disk_mb", (query_number(server, DISK_USED) - disk) / 1e6);
	if (load.stream)
		check_stream(&load, server);
	PQfinish(server);
	return 0;
}
