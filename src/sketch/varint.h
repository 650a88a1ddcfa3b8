/*
 * varint.h
 *		Variable-length integers: LEB128, with zigzag encoding for signed values.
 */
#ifndef TOPK_VARINT_H
#define TOPK_VARINT_H

#include <stddef.h>
#include <stdint.h>

#define VARINT_MAX_BYTES 10

/* Map 0, -1, 1, -2, ... to 0, 1, 2, 3, ..., so that small magnitudes have short encodings. */
static inline uint64_t
zigzag_encode(int64_t value)
{
	return ((uint64_t) value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t
zigzag_decode(uint64_t value)
{
	return (int64_t) ((value >> 1) ^ (0 - (value & 1)));
}

/* Write "value" in at most VARINT_MAX_BYTES, and return the address after it. */
static inline char *
varint_put(char *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (char) (value | 0x80);
	*out++ = (char) value;
	return out;
}

static inline char *
varint_put_signed(char *out, int64_t value)
{
	return varint_put(out, zigzag_encode(value));
}

/*
 * Read a varint into *value and advance *cursor.  Returns false if it extends past "end", exceeds
 * 64 bits or is not in its shortest form.
 */
static inline bool
varint_get(const char **cursor, const char *end, uint64_t *value)
{
	const char *in = *cursor;
	uint64_t result = 0;

	if (__builtin_expect(in < end && (uint8_t) *in < 0x80, 1))
	{
		*value = (uint8_t) *in;
		*cursor = in + 1;
		return true;
	}
	for (int shift = 0; in < end && shift < 64; shift += 7)
	{
		uint8_t byte = (uint8_t) *in++;

		result |= (uint64_t) (byte & 0x7f) << shift;
		if (byte < 0x80)
		{
			*value = result;
			*cursor = in;
			return byte != 0 && (shift < 63 || byte == 1);
		}
	}
	*value = 0;
	return false;
}

static inline bool
varint_get_signed(const char **cursor, const char *end, int64_t *value)
{
	uint64_t raw;
	bool valid = varint_get(cursor, end, &raw);

	*value = zigzag_decode(raw);
	return valid;
}

#endif
