/*
 * client.h
 *		Helpers for the benchmark programs: libpq calls that exit on any error, and a clock.
 */
#ifndef BENCH_CLIENT_H
#define BENCH_CLIENT_H

#include <err.h>
#include <libpq-fe.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Seconds since PostgreSQL's epoch. */
static inline double
get_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return (double) (time.tv_sec - 946684800) + (double) time.tv_nsec / 1e9;
}

static inline void
sleep_until(double time)
{
	double remaining = time - get_time();
	struct timespec duration = {(time_t) remaining,
								(long) ((remaining - (double) (time_t) remaining) * 1e9)};

	if (remaining > 0)
		nanosleep(&duration, nullptr);
}

static inline void *
allocate_zeroed(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (memory == nullptr)
		err(1, "calloc");
	return memory;
}

static inline PGconn *
connect_to_server(void)
{
	PGconn *server = PQconnectdb("");

	if (PQstatus(server) != CONNECTION_OK)
		errx(1, "%s", PQerrorMessage(server));
	return server;
}

static inline PGresult *
check_result(PGconn *server, PGresult *result)
{
	if (result == nullptr || PQresultStatus(result) == PGRES_FATAL_ERROR)
		errx(1, "%s", PQerrorMessage(server));
	return result;
}

static inline void
check_and_clear(PGconn *server, PGresult *result)
{
	PQclear(check_result(server, result));
}

/* Returns the integer in a field, or 0 if it is NULL.  Exits if the field is not an integer. */
static inline int64_t
get_int64(const PGresult *rows, int row, int column)
{
	const char *text = PQgetvalue(rows, row, column);
	char *end;

	if (text == nullptr)
		errx(1, "result has no row %d, column %d", row, column);

	int64_t value = strtoll(text, &end, 10);

	if (*end != '\0')
		errx(1, "row %d, column %d is not an integer: \"%s\"", row, column, text);
	return value;
}

/* Returns the first value of the result of "sql", or 0 if it has no rows. */
static inline double
query_number(PGconn *server, const char *sql)
{
	PGresult *result = check_result(server, PQexec(server, sql));
	double number = PQntuples(result) > 0 ? strtod(PQgetvalue(result, 0, 0), nullptr) : 0;

	PQclear(result);
	return number;
}

static inline int
compare_doubles(const void *a, const void *b)
{
	return (*(const double *) a > *(const double *) b) -
		   (*(const double *) a < *(const double *) b);
}

/* Sorts "samples" in place, and returns the value at "fraction" (0 to 1). */
static inline double
compute_percentile(double *samples, size_t count, double fraction)
{
	qsort(samples, count, sizeof(double), compare_doubles);
	return samples[(size_t) (fraction * (double) (count - 1) + 0.5)];
}

/* Prints one metric as a tab-separated line. */
static inline void
report_metric(const char *name, double value)
{
	printf("%s\t%.9g\n", name, value);
}

#endif
