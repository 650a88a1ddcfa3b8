/*
 * writer.c
 *		Encoding a batch, and sending it by COPY, INSERT, topk_ingest() or Redis's TOPK.ADD.
 */
#include <endian.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "load.h"

static constexpr int TEXT_OID = 25;
static constexpr int TIMESTAMPTZ_OID = 1184;
static constexpr int ARRAY_HEADER_BYTES = 20;
static constexpr int COPY_CHUNK_BYTES = 65536;

#define REDIS_KEY "$17\r\ntopk_window_bench\r\n"
static constexpr int REDIS_ITEMS = 100; /* in a command; a batch is one pipeline */

struct Writer
{
	const Load *load;
	PGconn *server;
	FILE *redis;
};

static char *
put_int(char *out, int64_t value, int bytes)
{
	uint64_t word = htobe64((uint64_t) value);

	return mempcpy(out, (char *) &word + 8 - bytes, bytes);
}

static char *
put_field(char *out, int64_t value, int bytes)
{
	return put_int(put_int(out, bytes, 4), value, bytes);
}

static char *
put_binary_item(const Load *load, char *out, int64_t event)
{
	return put_item(load, put_int(out, load->bytes, 4), get_event_key(load, event));
}

static char *
put_binary_rows(const Load *load, char *out, int64_t from, int64_t to)
{
	out = put_int(mempcpy(out, "PGCOPY\n\377\r\n", 11), 0, 8);
	for (int64_t event = from; event < to; event++)
	{
		out = put_int(out, 2 + (load->slices > 0) + (load->ids != nullptr), 2);
		out = put_binary_item(load, put_field(out, get_event_time(load, event), 8), event);
		if (load->slices > 0)
			out = put_field(out, get_event_slice(load, event), 4);
		if (load->ids)
			out = put_field(out, get_event_id(load, event), 8);
	}
	return put_int(out, -1, 2);
}

static char *
put_text_rows(const Load *load, char *out, int64_t from, int64_t to)
{
	for (int64_t event = from; event < to; event++)
	{
		int64_t time = get_event_time(load, event);
		time_t second = time / 1000000 + 946684800;
		struct tm parts;

		out += strftime(out, 32, "%F %T", gmtime_r(&second, &parts));
		out += sprintf(out, ".%06d+00\t", (int) (time % 1000000));
		out = put_item(load, out, get_event_key(load, event));
		*out++ = '\n';
	}
	return out;
}

static char *
put_array_header(char *out, int type, int64_t count)
{
	const int64_t words[] = {1, 0, type, count, 1};

	for (int i = 0; i < ARRAY_HEADER_BYTES / 4; i++)
		out = put_int(out, words[i], 4);
	return out;
}

/* Encodes the items array, and the times array unless load->interval is 0. */
static char *
put_arrays(const Load *load, char *out, int64_t from, int64_t to)
{
	out = put_array_header(out, TEXT_OID, to - from);
	for (int64_t event = from; event < to; event++)
		out = put_binary_item(load, out, event);
	if (load->interval == 0)
		return out;
	out = put_array_header(out, TIMESTAMPTZ_OID, to - from);
	for (int64_t event = from; event < to; event++)
		out = put_field(out, get_event_time(load, event), 8);
	return out;
}

static char *
put_commands(const Load *load, char *out, int64_t from, int64_t to)
{
	for (int64_t event = from; event < to; event++)
	{
		if ((event - from) % REDIS_ITEMS == 0)
			out += sprintf(out, "*%d\r\n$8\r\nTOPK.ADD\r\n" REDIS_KEY,
						   2 + (int) (to - event < REDIS_ITEMS ? to - event : REDIS_ITEMS));
		out += sprintf(out, "$%d\r\n", (int) load->bytes);
		out = stpcpy(put_item(load, out, get_event_key(load, event)), "\r\n");
	}
	return out;
}

Buffer
encode_batch(const Load *load, int64_t batch)
{
	static char *(*const put[])(const Load *, char *, int64_t,
								int64_t) = {[VIA_BINARY] = put_binary_rows,
											[VIA_TEXT] = put_text_rows,
											[VIA_INSERT] = put_text_rows,
											[VIA_INGEST] = put_arrays,
											[VIA_REDIS] = put_commands};
	char *data = malloc(128 + load->batch * (load->bytes + 48));
	size_t length;

	if (data == nullptr)
		err(1, "malloc");
	length = put[load->via](load, data, batch * load->batch, (batch + 1) * load->batch) - data;
	return (Buffer){realloc(data, length), length};
}

/* Our items hold no line break, so a reply is read line by line. */
static void
read_redis_reply(FILE *redis)
{
	char line[1024];

	for (long remaining = 1; remaining > 0; remaining--)
	{
		if (!fgets_unlocked(line, sizeof(line), redis) || line[0] == '-')
			errx(1, "Redis: %s", feof(redis) ? "closed the connection" : line);
		if (line[0] == '*')
			remaining += strtol(line + 1, nullptr, 10);
		remaining += line[0] == '$' && line[1] != '-';
	}
}

static void
call_redis(FILE *redis, const char *commands, size_t length, int64_t count)
{
	if (write(fileno(redis), commands, length) != (ssize_t) length)
		err(1, "Redis");
	while (count-- > 0)
		read_redis_reply(redis);
}

/* With Redis's default width and depth, the smallest and so the fastest. */
static FILE *
open_redis(const char *path)
{
	static const char reserve[] = "*3\r\n$12\r\nTOPK.RESERVE\r\n" REDIS_KEY "$3\r\n100\r\n";
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int descriptor = socket(AF_UNIX, SOCK_STREAM, 0);
	FILE *redis;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (descriptor < 0 || connect(descriptor, (struct sockaddr *) &address, sizeof(address)) != 0)
		err(1, "%s", path);
	redis = fdopen(descriptor, "r");
	call_redis(redis, reserve, strlen(reserve), 1);
	return redis;
}

Writer *
open_writer(const Load *load)
{
	Writer *writer = allocate_zeroed(1, sizeof(Writer));
	const char *sql = load->via == VIA_INSERT ?
						  "INSERT INTO events VALUES ($1, $2)" :
						  "SELECT topk_ingest($1, $2::text[], $3::timestamptz[])";

	writer->load = load;
	if (load->via == VIA_REDIS)
		writer->redis = open_redis(load->redis);
	else
		writer->server = connect_to_server();
	if (load->via == VIA_INSERT || load->via == VIA_INGEST)
		check_and_clear(writer->server, PQprepare(writer->server, "send", sql, 0, nullptr));
	return writer;
}

static void
send_copy(PGconn *server, const char *sql, Buffer rows)
{
	check_and_clear(server, PQexec(server, sql));
	for (size_t at = 0; at < rows.length; at += COPY_CHUNK_BYTES)
		PQputCopyData(server, rows.data + at,
					  rows.length - at < COPY_CHUNK_BYTES ? rows.length - at : COPY_CHUNK_BYTES);
	PQputCopyEnd(server, nullptr);
	for (PGresult *result; (result = PQgetResult(server)) != nullptr;)
		check_and_clear(server, result);
}

static void
send_row(PGconn *server, Buffer row)
{
	const char *time = strsep(&row.data, "\t");
	const char *values[] = {time, strsep(&row.data, "\n")};

	check_and_clear(server, PQexecPrepared(server, "send", 2, values, nullptr, nullptr, 0));
}

static void
send_arrays(const Load *load, PGconn *server, Buffer arrays)
{
	int item_bytes = (int) (ARRAY_HEADER_BYTES + load->batch * (4 + load->bytes));
	int lengths[] = {0, item_bytes, (int) arrays.length - item_bytes};
	const char *values[] = {load->stream, arrays.data,
							lengths[2] ? arrays.data + item_bytes : nullptr};

	check_and_clear(server,
					PQexecPrepared(server, "send", 3, values, lengths, (int[]){0, 1, 1}, 0));
}

/* Returns once the batch is committed. */
void
send_batch(Writer *writer, int64_t batch, Buffer encoded)
{
	const Load *load = writer->load;

	if (load->via == VIA_REDIS)
		call_redis(writer->redis, encoded.data, encoded.length,
				   (load->batch + REDIS_ITEMS - 1) / REDIS_ITEMS);
	else if (load->via == VIA_INGEST)
		send_arrays(load, writer->server, encoded);
	else if (load->via == VIA_INSERT)
		send_row(writer->server, encoded);
	else
		send_copy(writer->server,
				  load->via == VIA_TEXT ? "COPY events FROM STDIN" :
										  "COPY events FROM STDIN (FORMAT binary)",
				  encoded);
	if (load->rollup && (batch + 1) % (load->batches * 60 / load->span) == 0)
		check_and_clear(writer->server, PQexec(writer->server, load->rollup));
}

void
close_writer(Writer *writer)
{
	static const char delete[] = "*2\r\n$3\r\nDEL\r\n" REDIS_KEY;

	if (writer->redis)
	{
		call_redis(writer->redis, delete, strlen(delete), 1);
		fclose(writer->redis);
	}
	PQfinish(writer->server);
	free(writer);
}
