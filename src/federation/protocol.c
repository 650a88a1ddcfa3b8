/*
 * protocol.c
 *		Encoding and decoding the messages between a coordinator and a node.
 *
 * Neither side trusts the other, so decoding validates its input.  All results are
 * allocated in the current memory context.
 */
#include "postgres.h"

#include "common/base64.h"
#include "mb/pg_wchar.h"

#include "common/compat.h"
#include "definition/definition_codec.h"
#include "federation/protocol.h"
#include "storage/measure_slice.h"

/* The first character of every message. */
constexpr char PROTOCOL_VERSION = '1';

/* These two arrays define the wire order of the fields, each of which is an int64. */
static const size_t request_fields[] = {
	offsetof(SyncRequest, cursor.incarnation),	 offsetof(SyncRequest, cursor.refresh_number),
	offsetof(SyncRequest, after.refresh_number), offsetof(SyncRequest, after.slice_id),
	offsetof(SyncRequest, after.level),			 offsetof(SyncRequest, after.start),
};

static const size_t header_fields[] = {
	offsetof(ReplyHeader, lineage),
	offsetof(ReplyHeader, cursor.incarnation),
	offsetof(ReplyHeader, cursor.refresh_number),
	offsetof(ReplyHeader, resend_start),
	offsetof(ReplyHeader, rewrite_refresh_number),
	offsetof(ReplyHeader, has_more),
	offsetof(ReplyHeader, last_position.refresh_number),
	offsetof(ReplyHeader, last_position.slice_id),
	offsetof(ReplyHeader, last_position.level),
	offsetof(ReplyHeader, last_position.start),
	offsetof(ReplyHeader, as_of),
	offsetof(ReplyHeader, first_event),
	offsetof(ReplyHeader, last_event),
	offsetof(ReplyHeader, reconciled_through),
	offsetof(ReplyHeader, events.counted),
	offsetof(ReplyHeader, events.late),
	offsetof(ReplyHeader, events.skipped),
	offsetof(ReplyHeader, events.duplicate),
	offsetof(ReplyHeader, retention.start[LEVEL_SECOND]),
	offsetof(ReplyHeader, retention.start[LEVEL_MINUTE]),
	offsetof(ReplyHeader, retention.start[LEVEL_QUARTER]),
	offsetof(ReplyHeader, retention.start[LEVEL_HOUR]),
	offsetof(ReplyHeader, retention.start[LEVEL_DAY]),
};

static_assert(sizeof(SyncRequest) == lengthof(request_fields) * sizeof(int64));
static_assert(sizeof(ReplyHeader) == lengthof(header_fields) * sizeof(int64));

/* Returns the protocol version followed by "message" in base64, since transports carry text. */
char *
encode_message_text(Bytes message)
{
	int capacity = pg_b64_enc_len((int) message.length);
	char *text = palloc(capacity + 2);
	int length =
		pg_b64_encode((const void *) message.data, (int) message.length, text + 1, capacity);

	text[0] = PROTOCOL_VERSION;
	text[1 + length] = '\0';
	return text;
}

/* The inverse of encode_message_text().  Raises an error for another version or invalid base64. */
Bytes
decode_message_text(const char *text)
{
	check_well_formed(text[0] == PROTOCOL_VERSION);

	size_t text_length = strlen(text);
	int capacity = (int) (text_length / 4 * 3 + 3);
	void *data = palloc(capacity);
	int length = pg_b64_decode(text + 1, (int) text_length - 1, data, capacity);

	check_well_formed(length >= 0);
	return (Bytes){data, length};
}

/* Returns a new buffer with the int64 fields at "offsets" of "record". */
static StringInfo
encode_fields(const void *record, const size_t *offsets, int field_count)
{
	StringInfo buffer = makeStringInfo();

	for (int i = 0; i < field_count; i++)
		write_signed(buffer, *(const int64 *) ((const char *) record + offsets[i]));
	return buffer;
}

/* Reads the int64 fields at "offsets" of "record". */
static void
read_fields(ByteReader *reader, void *record, const size_t *offsets, int field_count)
{
	for (int i = 0; i < field_count; i++)
		*(int64 *) ((char *) record + offsets[i]) = read_signed(reader);
}

/* Returns "request" as message text, which needs no escaping in an SQL literal. */
char *
encode_sync_request(const SyncRequest *request)
{
	return encode_message_text(
		get_buffer_bytes(encode_fields(request, request_fields, lengthof(request_fields))));
}

/* The inverse of encode_sync_request().  Raises an error if "text" is malformed. */
SyncRequest
decode_sync_request(const char *text)
{
	ByteReader reader = make_byte_reader(decode_message_text(text));
	SyncRequest request;

	read_fields(&reader, &request, request_fields, lengthof(request_fields));
	return request;
}

/* Returns "reply" as message text. */
char *
encode_sync_reply(const SyncReply *reply)
{
	StringInfo buffer = encode_fields(&reply->header, header_fields, lengthof(header_fields));

	write_prefixed_bytes(buffer, reply->definition);
	write_prefixed_bytes(buffer, reply->buckets);
	write_prefixed_bytes(buffer, reply->nested_origins);
	write_signed(buffer, reply->slices_refused_until);
	write_prefixed_bytes(buffer, reply->invalidations);
	return encode_message_text(get_buffer_bytes(buffer));
}

/*
 * Accepts -infinity and the whole range of timestamptz, because a bucket may start a few days
 * before MIN_EVENT_TIME.
 */
static void
check_time(EpochSeconds time)
{
	check_well_formed(time == TIME_NEG_INFINITY ||
					  (time >= convert_to_epoch_seconds(MIN_TIMESTAMP) &&
					   time <= convert_to_epoch_seconds(END_TIMESTAMP)));
}

static void
check_time_or_infinity(EpochSeconds time)
{
	if (time != TIME_POS_INFINITY)
		check_time(time);
}

/* The inverse of encode_sync_reply().  Validates the header, but not the definition or buckets. */
SyncReply *
decode_sync_reply(const char *text)
{
	ByteReader reader = make_byte_reader(decode_message_text(text));
	SyncReply *reply = palloc_object(SyncReply);
	ReplyHeader *header = &reply->header;

	read_fields(&reader, header, header_fields, lengthof(header_fields));
	reply->definition = read_prefixed_bytes(&reader);
	reply->buckets = read_prefixed_bytes(&reader);
	reply->nested_origins =
		has_remaining_bytes(&reader) ? read_prefixed_bytes(&reader) : EMPTY_BYTES;
	reply->slices_refused_until =
		has_remaining_bytes(&reader) ? read_signed(&reader) : TIME_NEG_INFINITY;
	reply->invalidations =
		has_remaining_bytes(&reader) ? read_prefixed_bytes(&reader) : EMPTY_BYTES;
	reply->size_bytes = (int64) strlen(text);

	check_time(convert_to_epoch_seconds(header->as_of));
	check_time(convert_to_epoch_seconds(header->last_event));
	check_time_or_infinity(convert_to_epoch_seconds(header->first_event));
	check_time_or_infinity(header->resend_start);
	check_time(reply->slices_refused_until == TIME_NEG_INFINITY ? TIME_NEG_INFINITY :
																  reply->slices_refused_until - 1);
	check_time_or_infinity(header->reconciled_through);
	for (BucketLevel level = LEVEL_SECOND; level < LEVEL_ALL; level++)
		check_time(header->retention.start[level]);
	return reply;
}

/* Appends "bucket" to the buckets of a reply. */
void
write_exported_bucket(StringInfo buffer, const ExportedBucket *bucket)
{
	write_prefixed_bytes(buffer, bucket->slice_key);
	write_unsigned(buffer, bucket->level);
	write_signed(buffer, bucket->start);
	write_signed(buffer, bucket->source_row_count);
	write_signed(buffer, bucket->revision_count);
	write_prefixed_bytes(buffer, bucket->summary);
}

/*
 * Reads the next bucket, which points into the input, and validates all of it but the summary.
 * Returns false at the end.
 */
bool
read_exported_bucket(ByteReader *reader, ExportedBucket *bucket)
{
	if (!has_remaining_bytes(reader))
		return false;

	Bytes key = read_prefixed_bytes(reader);
	uint64 level = read_unsigned(reader);

	check_well_formed(level <= LEVEL_EXPIRED || (level == LEVEL_RAW && key.length > 0));
	*bucket = (ExportedBucket){.slice_key = key, .level = level, .start = read_signed(reader)};
	bucket->source_row_count = read_signed(reader);
	bucket->revision_count = read_signed(reader);
	bucket->summary = read_prefixed_bytes(reader);

	check_time(bucket->start);
	check_well_formed((bucket->start == TIME_NEG_INFINITY) == (level >= LEVEL_ALL));
	if (is_measure_key(key))
	{
		int prefix_length = (int) strnlen(key.data, key.length);

		check_well_formed(prefix_length < (int) key.length);
		pg_verifymbstr(key.data, prefix_length, false);
		key = get_base_slice_key(key);
		check_well_formed(!is_measure_key(key));
	}
	if (key.length > 0)
	{
		int name_length = (int) strnlen(key.data, key.length);

		check_well_formed(name_length > 0 && name_length < (int) key.length);
		pg_verifymbstr(key.data, name_length, false);
		pg_verifymbstr(key.data + name_length + 1, (int) key.length - name_length - 1, false);
	}
	return true;
}
