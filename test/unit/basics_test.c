/*
 * basics_test.c
 *		Varints, item comparison, hashing and ordering, against the C library.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"
#include "sketch/hash.h"
#include "sketch/item.h"
#include "sketch/sort.h"
#include "sketch/varint.h"

static size_t
get_varint_size(uint64_t value)
{
	return (size_t) (70 - __builtin_clzll(value | 1)) / 7;
}

static void
test_varints_round_trip(void)
{
	for (int i = 0; i < 64 * 4; i++)
	{
		uint64_t word = (UINT64_C(1) << i / 4) - i % 2;
		int64_t value = (int64_t) (i % 4 < 2 ? word : ~word);
		char bytes[VARINT_MAX_BYTES];
		const char *end = varint_put_signed(bytes, value);
		const char *cursor = bytes;
		int64_t decoded;

		CHECK((size_t) (end - bytes) == get_varint_size(zigzag_encode(value)));
		CHECK(varint_get_signed(&cursor, end, &decoded) && decoded == value && cursor == end);
		cursor = bytes;
		CHECK(!varint_get_signed(&cursor, end - 1, &decoded));
	}
}

static bool
is_varint(const char *bytes, size_t size)
{
	uint64_t value;

	return varint_get(&bytes, bytes + size, &value);
}

static void
test_malformed_varints_are_rejected(void)
{
	CHECK(is_varint("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", 10));
	CHECK(!is_varint("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02", 10));
	CHECK(!is_varint("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x81\x01", 11));
	CHECK(!is_varint("\x81\x00", 2));
}

static void
test_item_copy_and_equality(void)
{
	for (uint32_t length = 0; length <= 300; length++)
	{
		char *item = sketch_alloc(nullptr, length);
		char *copy = sketch_alloc(nullptr, length);

		for (uint32_t i = 0; i < length; i++)
			item[i] = (char) draw_random_below(128);
		item_copy(copy, item, length);
		CHECK(memcmp(copy, item, length) == 0 && item_equal(copy, item, length));
		CHECK(item_is_ascii(copy, length));
		CHECK(hash_item(item, length) == XXH3_64bits(item, length));
		for (uint32_t i = 0; i < length; i++)
		{
			copy[i] = (char) (item[i] | 0x80);
			CHECK(!item_equal(copy, item, length) && !item_is_ascii(copy, length));
			copy[i] = item[i];
		}
		free_all_allocations();
	}
}

static bool
is_formatted_as(ItemKind kind, const void *item, uint32_t length, const char *expected)
{
	char text[ITEM_TEXT_BYTES];
	uint32_t text_length = item_format_text(kind, item, length, text);

	return text_length == strlen(expected) && memcmp(text, expected, text_length) == 0;
}

static void
check_bigint_text(int64_t value)
{
	uint64_t item = convert_big_endian((uint64_t) value);
	char expected[ITEM_TEXT_BYTES];

	(void) snprintf(expected, sizeof(expected), "%" PRId64, value);
	CHECK(is_formatted_as(ITEM_BIGINT, &item, sizeof(item), expected));
}

static void
test_item_text(void)
{
	for (uint64_t power = 1; power <= INT64_MAX; power *= 10)
	{
		for (int64_t value = (int64_t) power - 1; value <= (int64_t) power; value++)
		{
			check_bigint_text(value);
			check_bigint_text(-value);
		}
	}
	check_bigint_text(INT64_MIN);
	check_bigint_text(INT64_MAX);
	CHECK(is_formatted_as(ITEM_UUID, "\x01\x23\x45\x67\x89\xab\xcd\xef\0\0\0\0\0\0\0\xff", 16,
						  "01234567-89ab-cdef-0000-0000000000ff"));
	CHECK(is_formatted_as(ITEM_INET, (uint8_t[]){10, 0, 0, 1, 32}, 5, "10.0.0.1"));
	CHECK(is_formatted_as(ITEM_INET, (uint8_t[]){10, 0, 0, 1, 0}, 5, "10.0.0.1/0"));
	CHECK(is_formatted_as(ITEM_INET, (uint8_t[]){0x20, 1, [16] = 32}, 17, "2001::/32"));
	CHECK(is_formatted_as(ITEM_INET, (uint8_t[]){[12] = 1, 2, 3, 4, 128}, 17, "::1.2.3.4"));
}

static int
compare_keys(const void *a, const void *b)
{
	uint64_t left = ((const SortElement *) a)->key;
	uint64_t right = ((const SortElement *) b)->key;

	return (left > right) - (left < right);
}

static void
test_sort_and_select_match_qsort(void)
{
	static SortElement expected[2000], sorted[2000], selected[2000];

	for (int round = 0; round < scale_case_count(200); round++)
	{
		uint32_t size = 1 + draw_random_below(round % 2 ? 30 : 2000);
		uint32_t n = 1 + draw_random_below(size);

		for (uint32_t i = 0; i < size; i++)
		{
			uint64_t distributions[] = {draw_random_word(), i, size - i,
										UINT64_MAX - draw_random_below(3), 0};

			expected[i] = sorted[i] = selected[i] =
				(SortElement){distributions[round % 5], nullptr};
		}
		qsort(expected, size, sizeof(SortElement), compare_keys);
		sort_by_key(sorted, size);
		CHECK(memcmp(sorted, expected, size * sizeof(SortElement)) == 0);

		select_by_key(selected, size, n);
		qsort(selected, n - 1, sizeof(SortElement), compare_keys);
		qsort(selected + n, size - n, sizeof(SortElement), compare_keys);
		CHECK(memcmp(selected, expected, size * sizeof(SortElement)) == 0);
	}
}

int
main(void)
{
	RUN_TEST(test_varints_round_trip);
	RUN_TEST(test_malformed_varints_are_rejected);
	RUN_TEST(test_item_copy_and_equality);
	RUN_TEST(test_item_text);
	RUN_TEST(test_sort_and_select_match_qsort);
	return 0;
}
