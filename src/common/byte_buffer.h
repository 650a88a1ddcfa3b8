/*
 * byte_buffer.h
 *		Byte strings, and reading and writing the numbers and strings in stored values.
 */
#ifndef TOPK_BYTE_BUFFER_H
#define TOPK_BYTE_BUFFER_H

#include "lib/stringinfo.h"

#include "sketch/item.h"
#include "sketch/platform.h"
#include "sketch/varint.h"

/* A byte string that the holder does not own. */
typedef struct Bytes
{
	const char *data;
	uint32 length;
} Bytes;

#define EMPTY_BYTES ((Bytes) {"", 0})

/* A read position in encoded bytes.  Reading past the end raises an error. */
typedef struct ByteReader
{
	const char *position;
	const char *end;
} ByteReader;

extern Datum make_bytea_datum(Bytes bytes);
extern Bytes copy_bytes(Bytes bytes);

/* Returns whether "a" and "b" have the same length and contents. */
static inline bool
are_bytes_equal(Bytes a, Bytes b)
{
	return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

/* Compares in lexicographic order, with the result convention of memcmp(). */
static inline int
compare_bytes(Bytes a, Bytes b)
{
	int order = memcmp(a.data, b.data, Min(a.length, b.length));

	return order != 0 ? order : (a.length > b.length) - (a.length < b.length);
}

/* Returns the contents of "buffer", which are valid until it is next written. */
static inline Bytes
get_buffer_bytes(const StringInfoData *buffer)
{
	return (Bytes) {buffer->data, buffer->len};
}

/* Returns "string" without its terminator. */
static inline Bytes
get_string_bytes(const char *string)
{
	return (Bytes) {string, strlen(string)};
}

/* Returns a reader at the start of "bytes", which must outlive it. */
static inline ByteReader
make_byte_reader(Bytes bytes)
{
	return (ByteReader) {bytes.data, bytes.data + bytes.length};
}

/* Returns whether any input is unread. */
static inline bool
has_remaining_bytes(const ByteReader *reader)
{
	return reader->position < reader->end;
}

/* Reads a LEB128 varint. */
static inline uint64
read_unsigned(ByteReader *reader)
{
	uint64_t value;

	if (unlikely(!varint_get(&reader->position, reader->end, &value)))
		raise_sketch_error(SKETCH_CORRUPT, "A stream's stored number is malformed.");
	return value;
}

/* Reads a zigzag-encoded varint. */
static inline int64
read_signed(ByteReader *reader)
{
	return zigzag_decode(read_unsigned(reader));
}

/* Reads "length" bytes.  The result points into the input. */
static inline Bytes
read_bytes(ByteReader *reader, uint64 length)
{
	Bytes bytes = {reader->position, (uint32) length};

	if (unlikely(length > (uint64) (reader->end - reader->position)))
		raise_sketch_error(SKETCH_CORRUPT, "A stream's stored string is truncated.");
	reader->position += length;
	return bytes;
}

/* Reads a length and then that many bytes.  The result points into the input. */
static inline Bytes
read_prefixed_bytes(ByteReader *reader)
{
	return read_bytes(reader, read_unsigned(reader));
}

/* Makes room for "size" more bytes and returns their address.  The caller advances buffer->len. */
static inline char *
reserve_bytes(StringInfo buffer, size_t size)
{
	if (unlikely(buffer->len + size >= (size_t) buffer->maxlen))
		enlargeStringInfo(buffer, (int) size);
	return buffer->data + buffer->len;
}

/* Appends a LEB128 varint.  None of the write functions terminates the buffer with a zero byte. */
static inline void
write_unsigned(StringInfo buffer, uint64 value)
{
	char *end = varint_put(reserve_bytes(buffer, VARINT_MAX_BYTES), value);

	buffer->len = (int) (end - buffer->data);
}

/* Appends a zigzag-encoded varint. */
static inline void
write_signed(StringInfo buffer, int64 value)
{
	write_unsigned(buffer, zigzag_encode(value));
}

/* Appends "bytes" without a length. */
static inline void
write_bytes(StringInfo buffer, Bytes bytes)
{
	item_copy(reserve_bytes(buffer, bytes.length), bytes.data, bytes.length);
	buffer->len += (int) bytes.length;
}

/* Appends the length of "bytes" and then its contents. */
static inline void
write_prefixed_bytes(StringInfo buffer, Bytes bytes)
{
	write_unsigned(buffer, bytes.length);
	write_bytes(buffer, bytes);
}

#endif
