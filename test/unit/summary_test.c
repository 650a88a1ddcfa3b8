/*
 * summary_test.c
 *		Capacity, pins, tie order, memory limits, overflow and encoding of the summary.
 */
#include <math.h>

#include "harness.h"
#include "sketch/summary_format.h"

static void
add_number(Summary *summary, int64_t number, int64_t weight)
{
	uint64_t item = convert_big_endian((uint64_t) number);

	summary_add(summary, (const char *) &item, sizeof(item), weight);
}

static Bounds
estimate_number(Summary *summary, int64_t number)
{
	uint64_t item = convert_big_endian((uint64_t) number);

	return summary_estimate(summary, (const char *) &item, sizeof(item));
}

static int64_t
get_item_number(const RankedItem *row)
{
	return (int64_t) convert_big_endian(load_word(row->item));
}

/* Draw from a Zipf distribution with exponent 1. */
static int64_t
draw_zipf(double key_count)
{
	return (int64_t) pow(key_count, draw_random_below(1 << 30) / (double) (1 << 30));
}

static void
merge_via_encoding(Summary *summary, Summary *other, uint32_t keep)
{
	size_t size;
	char *bytes = summary_encode(other, keep, nullptr, 0, &size);

	summary_merge_encoded(summary, bytes, size);
	sketch_free(bytes);
}

static bool
is_encoded_as(Summary *summary, uint32_t keep, const char *expected, size_t expected_size)
{
	size_t size;
	const char *bytes = summary_encode(summary, keep, nullptr, 0, &size);

	return size == expected_size && memcmp(bytes, expected, size) == 0;
}

static void
test_exact_up_to_capacity(void)
{
	Summary *summary = summary_create(nullptr, ITEM_BIGINT, 10, 1000);

	for (int i = 0; i < 5000; i++)
		add_number(summary, i % 1000, 1);
	CHECK(!summary_is_lossy(summary) && summary_get_tracked_count(summary) == 1000);
	add_number(summary, 1000, 1);
	CHECK(summary_is_lossy(summary));
	summary_free(summary);
}

static void
test_reads_do_not_affect_result(void)
{
	for (int negative = 0; negative <= 3; negative += 3)
	{
		Summary *read = summary_create(nullptr, ITEM_BIGINT, 10, 1024);
		Summary *unread = summary_create(nullptr, ITEM_BIGINT, 10, 1024);
		const char *bytes;
		size_t size;

		for (int i = 0; i < 100000; i++)
		{
			int64_t number = draw_zipf(1e6);
			int64_t weight = (int64_t) draw_random_below(9) - negative;

			add_number(unread, number, weight);
			add_number(read, number, weight);
			CHECK(summary_get_tracked_count(read) <= 1024);
			if (i == 50000)
				read = summary_copy(read, nullptr);
		}
		bytes = summary_encode(read, 1024, nullptr, 0, &size);
		CHECK(is_encoded_as(unread, 1024, bytes, size));
		free_all_allocations();
	}
}

static void
test_finds_top_items_after_distribution_shift(void)
{
	static int64_t counts[101];
	Summary *summary = summary_create(nullptr, ITEM_BIGINT, 100, summary_get_working_capacity(100));

	/* After half of the events, a different set of items becomes frequent. */
	for (int i = 0; i < 600000; i++)
	{
		int64_t number = draw_zipf(1e8);

		if (i >= 300000 && number <= 100)
			counts[number]++;
		add_number(summary, i >= 300000 ? -number : number, 1);
	}
	for (int number = 1; number <= 100; number++)
		CHECK(estimate_number(summary, -number).count >= counts[number] - 10);
	summary_free(summary);
}

static void
test_pinned_items_stay_exact(void)
{
	int64_t counts[50] = {0};
	Summary *pins = summary_create(nullptr, ITEM_BIGINT, 10, 64);
	Summary *window = summary_create(nullptr, ITEM_BIGINT, 10, 64);
	RankedItem rows[200];

	for (int number = 0; number < 50; number++)
		add_number(pins, -number, 1);
	summary_set_pins(window, pins);
	for (uint32_t round = 0; round < 20; round++)
	{
		Summary *bucket = summary_create(nullptr, ITEM_BIGINT, 10, round % 2 ? 100 : 10000);

		summary_set_pins(bucket, pins);
		for (int i = 0; i < 3000; i++)
			add_number(bucket, draw_zipf(1e5), 5);
		add_number(bucket, -(int64_t) round, counts[round] = round % 3);
		merge_via_encoding(window, bucket, 20);
	}
	for (int number = 0; number < 50; number++)
	{
		Bounds bounds = estimate_number(window, -number);

		CHECK(bounds.min == counts[number] && bounds.max == counts[number]);
	}

	/* A pinned item is ranked if and only if it had an event, even one of weight 0. */
	for (uint32_t i = summary_rank(window, 200, rows); i-- > 0;)
	{
		if (get_item_number(&rows[i]) <= 0)
			counts[-get_item_number(&rows[i])] = -1;
	}
	for (int number = 0; number < 50; number++)
		CHECK((counts[number] == -1) == (number < 20));
	free_all_allocations();
}

static void
test_ties_are_ordered_by_text(void)
{
	const int64_t expected[] = {-1, -10, -2, INT64_MIN, 0, 10, 100000000, 1000000000, 9, INT64_MAX};
	Summary *summary = summary_create(nullptr, ITEM_BIGINT, 3, 100);
	Summary *truncated = summary_create(nullptr, ITEM_NONE, 3, 100);
	RankedItem rows[10];

	for (int i = 0; i < 10; i++)
		add_number(summary, expected[i * 7 % 10], 1);
	merge_via_encoding(truncated, summary, 7);
	CHECK(summary_rank(summary, 10, rows) == 10);
	for (int i = 0; i < 10; i++)
		CHECK(get_item_number(&rows[i]) == expected[i]);
	CHECK(summary_rank(truncated, 10, rows) == 7);
	for (int i = 0; i < 7; i++)
		CHECK(get_item_number(&rows[i]) == expected[i]);
	free_all_allocations();
}

static void
test_truncation_keeps_top_k_with_negative_counts(void)
{
	Summary *summary = summary_create(nullptr, ITEM_BIGINT, 5, 1000);
	Summary *truncated = summary_create(nullptr, ITEM_BIGINT, 5, 1000);
	RankedItem rows[5];

	for (int number = 1; number <= 500; number++)
		add_number(summary, number, number <= 5 ? number : -1000);
	merge_via_encoding(truncated, summary, 20);
	CHECK(summary_rank(truncated, 5, rows) == 5);
	for (int i = 0; i < 5; i++)
		CHECK(rows[i].bounds.count == 5 - i && rows[i].certain);
	free_all_allocations();
}

static void
test_memory_is_bounded(void)
{
	static char item[TOPK_MAX_ITEM_BYTES];
	Summary *summary = summary_create(nullptr, ITEM_TEXT, 100, summary_get_working_capacity(100));

	summary_limit_bytes(summary);
	summary_add(summary, "a", 1, 1);
	CHECK(get_allocated_bytes() < 500);
	for (uint32_t i = 0; i < 6000; i++)
	{
		memcpy(item, &i, sizeof(i));
		summary_add(summary, item, sizeof(item), (int64_t) i * i);
		CHECK(summary_is_lossy(summary) == (i + 2 > summary_get_stored_capacity(100)));
		CHECK(get_allocated_bytes() < (size_t) 64 << 20);
	}
	CHECK_ERROR(SKETCH_TOO_LONG, summary_add(summary, item, sizeof(item) + 1, 1));
	summary_free(summary);
}

static void
test_overflow_raises_error(void)
{
	Summary *summary = summary_create(nullptr, ITEM_BIGINT, 1, 4);
	Summary *copy = summary_create(nullptr, ITEM_BIGINT, 1, 4);

	add_number(summary, 1, INT64_MAX);
	CHECK_ERROR(SKETCH_OVERFLOW, add_number(summary, 2, 1));
	add_number(summary, 2, INT64_MIN);
	merge_via_encoding(copy, summary, 4);
	CHECK(estimate_number(copy, 1).min == INT64_MAX && estimate_number(copy, 2).max == INT64_MIN);
	CHECK_ERROR(SKETCH_OVERFLOW, add_number(summary, 1, 1));
	CHECK_ERROR(SKETCH_OVERFLOW, summary_merge(copy, copy));
	free_all_allocations();
}

/* The example of docs/format.md. */
static const char golden[] = "T\x01\x01\x01\x02\xe4\x04\x01\x04\x02"
							 "\x00\x28"
							 "apple\xd8\x04"
							 "\x02\x2b"
							 "ricot\x0a\x02\x01";

static void
test_format_version_1_is_stable(void)
{
	Summary *first = summary_create(nullptr, ITEM_TEXT, 2, 10);
	Summary *summary = summary_create(nullptr, ITEM_TEXT, 2, 10);
	Bounds bounds = summary_estimate_encoded(golden, sizeof(golden) - 1, "apricot", 7);

	CHECK(bounds.count == 5 && bounds.min == 4 && bounds.max == 7);
	summary_add(first, "apple", 5, 300);
	summary_add(first, "fig", 3, 2);
	summary_add(first, "pear", 4, -1);
	merge_via_encoding(summary, first, 1);
	summary_add(summary, "apricot", 7, 5);
	CHECK(is_encoded_as(summary, 10, golden, sizeof(golden) - 1));
	free_all_allocations();
}

static void
check_rejected(const char *bytes, size_t size)
{
	char *exact_fit = memcpy(sketch_alloc(nullptr, size), bytes, size);

	CHECK_ERROR(SKETCH_CORRUPT,
				summary_merge_encoded(summary_create(nullptr, ITEM_NONE, 1, 10), exact_fit, size));
	free_all_allocations();
}

static void
test_corrupt_input_is_rejected(void)
{
	/*
	 * (offset, value) for: tag, version, kind, flags, k, both bounds, entries, prefix, order,
	 * unseen.
	 */
	static const uint8_t changes[][2] = {{0, 'C'}, {1, 2},	  {2, 0},	 {2, 2},	{2, 5}, {3, 0},
										 {3, 3},   {4, 0},	  {7, 2},	 {8, 3},	{9, 1}, {9, 3},
										 {19, 6},  {21, 'p'}, {21, 'a'}, {20, 0x2f}};
	char bytes[sizeof(golden)];

	for (size_t size = 0; size <= sizeof(golden); size++)
	{
		if (size != sizeof(golden) - 1)
			check_rejected(golden, size);
	}
	for (size_t i = 0; i < sizeof(changes) / sizeof(changes[0]); i++)
	{
		memcpy(bytes, golden, sizeof(golden));
		bytes[changes[i][0]] = (char) changes[i][1];
		check_rejected(bytes, sizeof(golden) - 1);
	}
}

/* The lengths cover inline and arena items, and the calls start at any position in a round. */
static void
test_add_items_equals_single_adds(void)
{
	Summary *expected = summary_create(nullptr, ITEM_TEXT, 10, 600);
	Summary *actual = summary_create(nullptr, ITEM_TEXT, 10, 600);
	static char buffers[150][40];
	ItemSpan items[150];
	int64_t weights[150];

	for (int call = 0; call < 400; call++)
	{
		uint32_t count = draw_random_below(150);

		for (uint32_t i = 0; i < count; i++)
		{
			uint32_t number = draw_random_below(1 + draw_random_below(5000));

			memset(buffers[i], 'x', sizeof(buffers[i]));
			memcpy(buffers[i], &number, sizeof(number));
			items[i] = (ItemSpan){buffers[i], 4 + number % 36};
			weights[i] = (int64_t) draw_random_below(9) - 2;
			summary_add(expected, items[i].bytes, items[i].length, weights[i]);
		}
		summary_add_items(actual, items, weights, count);
		summary_add(expected, "batched", 7, 1);
		summary_add(actual, "batched", 7, 1);
	}

	size_t expected_size;
	size_t actual_size;
	char *expected_bytes = summary_encode(expected, UINT32_MAX, nullptr, 0, &expected_size);
	char *actual_bytes = summary_encode(actual, UINT32_MAX, nullptr, 0, &actual_size);

	CHECK(summary_is_lossy(actual));
	CHECK(actual_size == expected_size && memcmp(actual_bytes, expected_bytes, actual_size) == 0);

	items[0] = (ItemSpan){buffers[0], TOPK_MAX_ITEM_BYTES + 1};
	CHECK_ERROR(SKETCH_TOO_LONG, summary_add_items(actual, items, weights, 1));
	free_all_allocations();
}

int
main(void)
{
	RUN_TEST(test_exact_up_to_capacity);
	RUN_TEST(test_reads_do_not_affect_result);
	RUN_TEST(test_add_items_equals_single_adds);
	RUN_TEST(test_finds_top_items_after_distribution_shift);
	RUN_TEST(test_pinned_items_stay_exact);
	RUN_TEST(test_ties_are_ordered_by_text);
	RUN_TEST(test_truncation_keeps_top_k_with_negative_counts);
	RUN_TEST(test_memory_is_bounded);
	RUN_TEST(test_overflow_raises_error);
	RUN_TEST(test_format_version_1_is_stable);
	RUN_TEST(test_corrupt_input_is_rejected);
	return 0;
}
