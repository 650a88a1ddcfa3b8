/*
 * load.h
 *		The load generator.
 *
 * An event is a function of its index, so the exact counts of any window come
 * from generating its events again.
 */
#ifndef BENCH_LOAD_H
#define BENCH_LOAD_H

#include <stdatomic.h>

#include "client.h"

typedef enum Protocol
{
	VIA_BINARY,
	VIA_TEXT,
	VIA_INSERT,
	VIA_INGEST,
	VIA_REDIS
} Protocol;

/* load.c lists the defaults. */
typedef struct Load
{
	Protocol via;
	int64_t events;
	int64_t batch;	/* events in a transaction */
	int64_t rate;	/* events a second; 0 for as many as the server takes */
	int64_t span;	/* without a rate, the seconds before the start that the events cover */
	int64_t keys;	/* number of distinct keys */
	double skew;	/* Zipf exponent of the keys */
	double hot;		/* fraction of the events that get key 0 regardless of skew */
	int64_t bytes;	/* item length */
	int64_t slices; /* equally busy values of the column "slice" */
	int64_t writers;
	const char *ids;	/* "ordered" or "random" values for the column "id" */
	const char *stream; /* name of the stream to wait for and check */
	const char *rollup; /* SQL to run after each minute's events */
	const char *redis;	/* path of the Redis socket */

	int64_t batches;
	int64_t first_time; /* in microseconds */
	double interval;	/* microseconds between events */
	double *committed_at;
	_Atomic int64_t committed; /* batches */
} Load;

typedef struct Buffer
{
	char *data;
	size_t length;
} Buffer;

/* traffic.c */
extern void init_traffic(const Load *load);
extern uint32_t get_event_key(const Load *load, int64_t event);
extern int32_t get_event_slice(const Load *load, int64_t event);
extern int64_t get_event_id(const Load *load, int64_t event);
extern int64_t get_event_time(const Load *load, int64_t event);
extern char *put_item(const Load *load, char *out, uint32_t key);
extern uint32_t parse_item_key(const char *item);

/* writer.c */
typedef struct Writer Writer;
extern Buffer encode_batch(const Load *load, int64_t batch);
extern Writer *open_writer(const Load *load);
extern void send_batch(Writer *writer, int64_t batch, Buffer encoded);
extern void close_writer(Writer *writer);

/* monitor.c */
extern void *monitor_stream(void *load);

/* check.c */
extern void check_stream(const Load *load, PGconn *server);

#endif
