/*
 * compare.c
 *		Times queries round-robin, and prints each one's median in milliseconds.
 *
 *		compare text|prepared|copy seconds name query [name query]...
 */
#include "client.h"

static constexpr int MAX_ROUNDS = 20000;
static constexpr int MIN_ROUNDS = 3;

static void
copy_out(PGconn *server, const char *query)
{
	char *sql;
	char *row;

	if (asprintf(&sql, "COPY (%s) TO STDOUT (FORMAT binary)", query) < 0)
		err(1, "asprintf");
	check_and_clear(server, PQexec(server, sql));
	while (PQgetCopyData(server, &row, 0) > 0)
		PQfreemem(row);
	for (PGresult *result; (result = PQgetResult(server)) != nullptr;)
		check_and_clear(server, result);
	free(sql);
}

static double
time_query(PGconn *server, const char *protocol, const char *name, const char *query)
{
	double start = get_time();
	PGresult *rows;

	if (strcmp(protocol, "copy") == 0)
		copy_out(server, query);
	else
	{
		rows = strcmp(protocol, "text") == 0 ?
				   PQexec(server, query) :
				   PQexecPrepared(server, name, 0, nullptr, nullptr, nullptr, 0);
		if (PQntuples(check_result(server, rows)) == 0)
			errx(1, "%s returned no rows, so its timing is invalid", name);
		PQclear(rows);
	}
	return 1000 * (get_time() - start);
}

int
main(int argc, char **argv)
{
	PGconn *server;
	char *(*queries)[2] = (void *) (argv + 3);
	int count = (argc - 3) / 2;
	double (*times)[MAX_ROUNDS];
	size_t rounds = 0;
	double end;

	if (count < 1)
		errx(1, "usage: compare text|prepared|copy seconds name query [name query]...");
	server = connect_to_server();
	times = allocate_zeroed(count, sizeof(*times));
	for (int i = 0; i < count; i++)
		check_and_clear(server, PQprepare(server, queries[i][0], queries[i][1], 0, nullptr));
	end = get_time() + strtod(argv[2], nullptr);
	for (; rounds < MIN_ROUNDS || (rounds < MAX_ROUNDS && get_time() < end); rounds++)
		for (int i = 0; i < count; i++)
			times[i][rounds] = time_query(server, argv[1], queries[i][0], queries[i][1]);
	for (int i = 0; i < count; i++)
		report_metric(queries[i][0], compute_percentile(times[i], rounds, 0.5));
	PQfinish(server);
	return 0;
}
