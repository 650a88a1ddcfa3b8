/*
 * distinct_test.c
 *		Distinct counts against bitmaps of the true members, through truncation and merging.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"
#include "sketch/distinct.h"
#include "sketch/hash.h"

constexpr uint32_t ITEM_COUNT = 4000;
constexpr uint32_t MEMBER_COUNT = 1 << 15;
constexpr int K = 50;

static uint8_t true_members[ITEM_COUNT][MEMBER_COUNT / 8];
static int64_t true_counts[ITEM_COUNT];

static void
add_pair(DistinctSketch *sketch, uint32_t item, uint32_t member)
{
	distinct_add(sketch, (char *) &item, sizeof(item), hash_item((char *) &member, sizeof(member)));
}

static void
add_recorded_pair(DistinctSketch *sketch, uint32_t item, uint32_t member)
{
	add_pair(sketch, item, member);
	true_counts[item] += !(true_members[item][member / 8] & 1 << member % 8);
	true_members[item][member / 8] |= 1 << member % 8;
}

static Bounds
estimate_item(const DistinctSketch *sketch, uint32_t item)
{
	return distinct_estimate(sketch, (char *) &item, sizeof(item));
}

/* Merges "part", truncated to "capacity", into "sum", and frees it.  Returns the encoded size. */
static size_t
merge_stored_part(DistinctSketch *sum, DistinctSketch *part, uint32_t capacity)
{
	size_t size;
	char *bytes = distinct_encode(part, capacity, nullptr, 0, &size);

	distinct_merge_encoded(sum, bytes, size);
	sketch_free(bytes);
	distinct_free(part);
	return size;
}

static void
test_small_counts_are_exact(void)
{
	DistinctSketch *sum = distinct_create(nullptr, K, 8000);

	for (uint32_t part_index = 0; part_index < 30; part_index++)
	{
		DistinctSketch *part = distinct_create(nullptr, K, 8000);

		for (uint32_t i = 0; i < 151; i++)
		{
			add_pair(part, 1, 10 * part_index + i);
			add_pair(part, 2, 7);
		}
		distinct_merge(sum, part);
		merge_stored_part(sum, part, 500);
	}
	CHECK(estimate_item(sum, 1).min == 441 && estimate_item(sum, 1).max == 441);
	CHECK(estimate_item(sum, 2).min == 1 && estimate_item(sum, 2).max == 1);
	CHECK(estimate_item(sum, 3).max == 0 && distinct_get_total(sum).max == 441);
	CHECK(distinct_remove(sum, (char *) &(uint32_t){1}, sizeof(uint32_t)));
	CHECK(estimate_item(sum, 1).max == 0 && estimate_item(sum, 2).count == 1);
	distinct_free(sum);
}

static int
compare_descending(const void *a, const void *b)
{
	return (*(const int64_t *) a < *(const int64_t *) b) -
		   (*(const int64_t *) a > *(const int64_t *) b);
}

/* Checks every item's bounds, and returns the mean relative error of the true top K. */
static double
check_against_truth(const DistinctSketch *sketch)
{
	static int64_t sorted[ITEM_COUNT];
	uint32_t violation_count = 0;
	uint32_t top_count = 0;
	double error = 0;

	qsort(memcpy(sorted, true_counts, sizeof(sorted)), ITEM_COUNT, sizeof(int64_t),
		  compare_descending);
	for (uint32_t item = 0; item < ITEM_COUNT; item++)
	{
		Bounds bounds = estimate_item(sketch, item);

		CHECK(bounds.min <= bounds.count && bounds.count <= bounds.max);
		CHECK(bounds.min < bounds.max || bounds.count == true_counts[item]);
		violation_count += true_counts[item] < bounds.min || true_counts[item] > bounds.max;
		if (true_counts[item] >= sorted[K - 1])
		{
			error += fabs((double) bounds.count / (double) true_counts[item] - 1);
			top_count++;
		}
	}
	printf("# %u of %u bounds fail; mean error of the top %.4f\n", violation_count, ITEM_COUNT,
		   error / top_count);
	CHECK(violation_count <= ITEM_COUNT / 100);
	return error / top_count;
}

/* Sums 6 periods of 6 parts.  With "drift", other items lead in each period. */
static double
measure_rollup_error(uint32_t drift, bool is_skewed)
{
	DistinctSketch *sum = distinct_create(nullptr, K, 16000);

	memset(true_members, 0, sizeof(true_members));
	memset(true_counts, 0, sizeof(true_counts));
	for (uint32_t period_index = 0; period_index < 6; period_index++)
	{
		DistinctSketch *period = distinct_create(nullptr, K, 16000);

		for (int part_index = 0; part_index < 6; part_index++)
		{
			DistinctSketch *part = distinct_create(nullptr, K, 4000);

			for (int i = 0; i < 12000; i++)
			{
				double fraction = draw_random_below(1 << 30) / (double) (1 << 30);
				uint32_t item =
					(uint32_t) (is_skewed ? pow(ITEM_COUNT, fraction) : ITEM_COUNT * fraction);

				add_recorded_pair(part, (item + drift * period_index) % ITEM_COUNT,
								  draw_random_below(MEMBER_COUNT));
			}
			CHECK(merge_stored_part(period, part, 500) < (size_t) 500 * 80);
		}
		merge_stored_part(sum, period, 1000);
	}

	double error = check_against_truth(sum);
	Bounds total = distinct_get_total(sum);

	CHECK(total.min < total.max && fabs((double) total.count / MEMBER_COUNT - 1) < 0.06);
	distinct_free(sum);
	return error;
}

static void
test_rollups(void)
{
	CHECK(measure_rollup_error(0, true) < 0.015);
	CHECK(measure_rollup_error(500, true) < 0.02);
	measure_rollup_error(0, false);
}

/* leader[1] becomes the greatest count, and leader[0] whether its item is not 0. */
static void
record_leader(void *context, const char *item, uint32_t length, Bounds bounds)
{
	int64_t *leader = context;

	if (bounds.count <= leader[1])
		return;
	leader[0] = memcmp(item, &(uint32_t){0}, length) != 0;
	leader[1] = bounds.count;
}

/* Item 0 has 5 new members in each part, and 700 other items, which never return, have 6. */
static void
test_steady_item_leads(void)
{
	DistinctSketch *sum = distinct_create(nullptr, K, 4000);
	int64_t leader[2] = {};

	for (uint32_t part_index = 0; part_index < 100; part_index++)
	{
		DistinctSketch *part = distinct_create(nullptr, K, 4000);

		for (uint32_t i = 0; i < 5; i++)
			add_pair(part, 0, 5 * part_index + i);
		for (uint32_t i = 0; i < 4200; i++)
			add_pair(part, 1 + 1000 * part_index + i / 6, i);
		merge_stored_part(sum, part, 500);
		CHECK(get_allocated_bytes() < (size_t) 8 * 1024 * 1024);
	}
	distinct_visit(sum, record_leader, leader);
	CHECK(leader[0] == 0 && estimate_item(sum, 0).min <= 500 && estimate_item(sum, 0).max >= 500);
	distinct_free(sum);
}

int
main(void)
{
	RUN_TEST(test_small_counts_are_exact);
	RUN_TEST(test_rollups);
	RUN_TEST(test_steady_item_leads);
	return 0;
}
