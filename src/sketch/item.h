/*
 * item.h
 *		Item kinds, their byte representations, and comparison and copying of items.
 *
 * Two items are equal if and only if their bytes are.  Text is stored as is, a bigint as 8 bytes
 * big-endian, a uuid as its 16 bytes, and an inet as 4 or 16 address bytes and the netmask length.
 */
#ifndef TOPK_ITEM_H
#define TOPK_ITEM_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TOPK_MAX_ITEM_BYTES 16384

/* Buffer size for item_format_text(). */
#define ITEM_TEXT_BYTES 64

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* These values are part of the stored format. */
typedef enum ItemKind
{
	ITEM_NONE, /* nothing has been added yet */
	ITEM_TEXT,
	ITEM_BIGINT,
	ITEM_UUID,
	ITEM_INET
} ItemKind;

/* The bytes of an item, which the holder does not own. */
typedef struct ItemSpan
{
	const char *bytes;
	uint32_t length;
} ItemSpan;

extern uint32_t item_format_text(ItemKind kind, const char *item, uint32_t length, char *text);

/* Return whether the bytes represent an item of "kind".  The encoding of text is not checked. */
static inline bool
item_is_valid(ItemKind kind, const char *item, uint32_t length)
{
	if (kind == ITEM_TEXT)
		return true;
	if (kind == ITEM_INET)
		return (length == 5 || length == 17) && (uint8_t) item[length - 1] <= (length - 1) * 8;
	return (kind == ITEM_BIGINT && length == 8) || (kind == ITEM_UUID && length == 16);
}

/* Convert between native and big-endian byte order, in either direction. */
static inline uint64_t
convert_big_endian(uint64_t word)
{
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
	return __builtin_bswap64(word);
#else
	return word;
#endif
}

static inline uint64_t
load_word(const char *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

typedef uint64_t ItemBlock __attribute__((vector_size(16)));

static inline ItemBlock
load_block(const char *bytes)
{
	ItemBlock block;

	memcpy(&block, bytes, sizeof(block));
	return block;
}

static inline bool
item_is_ascii(const char *item, uint32_t length)
{
	uint64_t bits = 0;
	uint32_t i = 0;

	for (; i + 8 <= length; i += 8)
		bits |= load_word(item + i);
	for (; i < length; i++)
		bits |= (uint8_t) item[i];
	return (bits & UINT64_C(0x8080808080808080)) == 0;
}

/*
 * Return whether two items of "length" bytes are equal.  Most items are short, so a call to
 * memcmp() would dominate.  Two overlapping loads of w bytes cover any length from w to 2w.
 */
ALWAYS_INLINE bool
item_equal(const char *a, const char *b, uint32_t length)
{
	if (length > 16)
	{
		ItemBlock difference = load_block(a + length - 16) ^ load_block(b + length - 16);

		for (uint32_t i = 0; i < length - 16; i += 16)
			difference |= load_block(a + i) ^ load_block(b + i);
		return (difference[0] | difference[1]) == 0;
	}
	if (length >= 8)
		return ((load_word(a) ^ load_word(b)) |
				(load_word(a + length - 8) ^ load_word(b + length - 8))) == 0;
	if (length >= 4)
		return memcmp(a, b, 4) == 0 && memcmp(a + length - 4, b + length - 4, 4) == 0;
	return length == 0 ||
		   (a[0] == b[0] && a[length / 2] == b[length / 2] && a[length - 1] == b[length - 1]);
}

/* An inline memcpy() for short items, with overlapping moves as in item_equal(). */
ALWAYS_INLINE void
item_copy(char *to, const char *from, uint32_t length)
{
	if (__builtin_expect(length >= 8 && length <= 16, 1))
	{
		memcpy(to, from, 8);
		memcpy(to + length - 8, from + length - 8, 8);
	}
	else if (length > 64)
		memcpy(to, from, length);
	else if (length > 32)
	{
		memcpy(to, from, 32);
		memcpy(to + length - 32, from + length - 32, 32);
	}
	else if (length > 16)
	{
		memcpy(to, from, 16);
		memcpy(to + length - 16, from + length - 16, 16);
	}
	else if (length >= 4)
	{
		memcpy(to, from, 4);
		memcpy(to + length - 4, from + length - 4, 4);
	}
	else if (length > 0)
	{
		to[0] = from[0];
		to[length / 2] = from[length / 2];
		to[length - 1] = from[length - 1];
	}
}

#endif
