/*
 * cms_test.c
 *		The Count-Min sketch against exact counts, and its format.
 */
#include <math.h>

#include "harness.h"
#include "sketch/cms.h"
#include "sketch/hash.h"

static constexpr int ITEM_COUNT = 20000;

static uint64_t
hash_number(uint32_t number)
{
	return hash_item((const char *) &number, sizeof(number));
}

static CmsView
encode_to_view(const Cms *cms)
{
	size_t size;
	const char *bytes = cms_encode(cms, nullptr, 0, &size);

	CHECK(cms_validate(bytes, size) == nullptr);
	return cms_open_view(bytes, size);
}

static bool
is_encoded_as(const Cms *cms, const char *expected, size_t expected_size)
{
	size_t size;
	const char *bytes = cms_encode(cms, nullptr, 0, &size);

	return size == expected_size && memcmp(bytes, expected, size) == 0;
}

/* The worst case: a few items, each just heavy enough to push its cells over the error bound. */
static void
test_error_is_within_epsilon_and_delta(void)
{
	for (uint32_t depth = 1; depth <= 9; depth += 2)
	{
		CmsShape shape = {28, depth, false};
		Cms *cms = cms_create(nullptr, ITEM_TEXT, shape);
		uint32_t first = draw_random_below(1 << 30);
		double max_error = M_E / shape.width * 10000;
		int violation_count = 0;

		for (uint32_t i = 0; i < 10; i++)
			cms_add_hash(cms, hash_number(first + i), 1000);
		for (uint32_t i = 10; i < 100000; i++)
			violation_count += (double) cms_estimate_hash(cms, hash_number(first + i)) > max_error;
		CHECK(violation_count <= 100000 * exp(-(double) depth));
		free_all_allocations();
	}
}

static void
test_estimate_is_upper_bound(void)
{
	static int64_t counts[ITEM_COUNT];

	for (int round = 0; round < scale_case_count(40); round++)
	{
		CmsShape shape = {1 + draw_random_below(3000), 1 + draw_random_below(8), false};
		Cms *unmerged = cms_create(nullptr, ITEM_TEXT, shape);
		Cms *plain = cms_create(nullptr, ITEM_NONE, shape);
		Cms *conservative =
			cms_create(nullptr, ITEM_NONE, (CmsShape){shape.width, shape.depth, true});
		uint32_t items = 1 + draw_random_below(round % 2 ? 30 : ITEM_COUNT);
		bool has_negative_weights = round % 3 == 0;
		CmsView view;
		const char *bytes;
		size_t size;

		memset(counts, 0, sizeof(counts));
		for (int part = 0; part < 3; part++)
		{
			Cms *parts[] = {cms_create(nullptr, ITEM_TEXT, shape),
							cms_create(nullptr, ITEM_TEXT, cms_get_header(conservative)->shape)};

			for (uint32_t events = draw_random_below(items * 2); events > 0; events--)
			{
				uint32_t item = draw_random_below(1 + draw_random_below(items));
				int64_t weight = (int64_t) (draw_random_word() >> (63 - round % 40));

				if (has_negative_weights && draw_random_below(3) == 0)
					weight = -counts[item];
				counts[item] += weight;
				cms_add_hash(unmerged, hash_number(item), weight);
				cms_add_hash(parts[0], hash_number(item), weight);
				cms_add_hash(parts[1], hash_number(item), weight > 0 ? weight : 0);
			}
			view = encode_to_view(cms_copy(parts[0], nullptr));
			cms_merge_view(plain, &view);
			view = encode_to_view(parts[1]);
			cms_merge_view(conservative, &view);
		}

		bytes = cms_encode(unmerged, nullptr, 0, &size);
		CHECK(is_encoded_as(plain, bytes, size));
		view = encode_to_view(plain);
		for (uint32_t item = 0; item < items; item += 1 + items / 300)
		{
			int64_t estimate = cms_estimate_hash(plain, hash_number(item));
			int64_t conservative_estimate = cms_estimate_hash(conservative, hash_number(item));

			CHECK(estimate >= counts[item] && conservative_estimate >= counts[item]);
			CHECK(has_negative_weights || conservative_estimate <= estimate);
			CHECK(cms_view_estimate_hash(&view, hash_number(item)) == estimate);
			CHECK(get_absolute_value(estimate) <= cms_get_max_magnitude(plain, hash_number(item)));
		}
		free_all_allocations();
	}
}

/* Widths on both sides of the cell count at which a stored index grows to 4 bytes. */
static void
test_sparse_cell_lookup(void)
{
	for (uint32_t width = 32767; width <= 32769; width++)
	{
		Cms *cms = cms_create(nullptr, ITEM_TEXT, (CmsShape){width, 2, false});
		CmsView view;

		for (uint32_t item = 0; item < 3000; item++)
			cms_add_hash(cms, hash_number(item), (int64_t) item - 200);
		view = encode_to_view(cms);
		CHECK(view.index_bytes == (width <= 32768 ? 2 : 4));
		for (uint32_t item = 0; item < 6000; item++)
			CHECK(cms_view_estimate_hash(&view, hash_number(item)) ==
				  cms_estimate_hash(cms, hash_number(item)));
		free_all_allocations();
	}
}

static void
test_initial_memory_is_small(void)
{
	Cms *cms = cms_create(nullptr, ITEM_TEXT, (CmsShape){CMS_MAX_CELLS / 5, 5, false});

	cms_add_hash(cms, hash_number(1), 1);
	CHECK(get_allocated_bytes() < 300);
	free_all_allocations();
}

static void
test_invalid_operations_raise_errors(void)
{
	Cms *cms = cms_create(nullptr, ITEM_TEXT, (CmsShape){8, 4, false});
	Cms *conservative = cms_create(nullptr, ITEM_TEXT, (CmsShape){8, 4, true});
	CmsView view = encode_to_view(conservative);

	CHECK_ERROR(SKETCH_NEGATIVE, cms_add_hash(conservative, 1, -1));
	CHECK_ERROR(SKETCH_CORRUPT, cms_merge_view(cms, &view));
	cms_add_hash(cms, hash_number(1), INT64_MAX);
	CHECK_ERROR(SKETCH_OVERFLOW, cms_add_hash(cms, hash_number(2), 1));

	/* The total does not overflow, but the cells do. */
	cms_add_hash(cms, hash_number(2), -INT64_MAX);
	view = encode_to_view(cms);
	CHECK_ERROR(SKETCH_OVERFLOW, cms_add_hash(cms_copy(cms, nullptr), hash_number(1), 1));
	CHECK_ERROR(SKETCH_OVERFLOW, cms_merge_view(cms, &view));
	free_all_allocations();
}

/* The examples of docs/format.md. */
static const char dense[] =
	"\x43\x01\x01\x00\x02\x03\x02\xd8\x04\x2c\x01\x00\x00\x00\x00\x00\x00\x2c\x01\x00\x00";
static const char sparse[] = "\x43\x01\x01\x00\x12\x64\x02\xd8\x04\x1f\x00\x2c\x01\x8a\x00\x2c\x01";

static void
test_format_version_1_is_stable(void)
{
	Cms *narrow = cms_create(nullptr, ITEM_TEXT, (CmsShape){3, 2, false});
	Cms *wide = cms_create(nullptr, ITEM_TEXT, (CmsShape){100, 2, false});

	cms_add_hash(narrow, hash_item("apple", 5), 300);
	cms_add_hash(wide, hash_item("apple", 5), 300);
	CHECK(is_encoded_as(narrow, dense, sizeof(dense) - 1));
	CHECK(is_encoded_as(wide, sparse, sizeof(sparse) - 1));
	free_all_allocations();
}

/* Check that "golden" is rejected if it is truncated, extended, or has a bit flipped in a cell. */
static void
check_corruption_is_rejected(const char *golden, size_t golden_size)
{
	char *bytes = memcpy(sketch_alloc(nullptr, golden_size + 1), golden, golden_size + 1);

	for (size_t size = 0; size <= golden_size + 1; size++)
		CHECK((cms_validate(bytes, size) == nullptr) == (size == golden_size));
	bytes[golden_size - 1] ^= 1;
	CHECK(cms_validate(bytes, golden_size) != nullptr);
	sketch_free(bytes);
}

static void
test_corrupt_input_is_rejected(void)
{
	check_corruption_is_rejected(dense, sizeof(dense) - 1);
	check_corruption_is_rejected(sparse, sizeof(sparse) - 1);
}

int
main(void)
{
	RUN_TEST(test_error_is_within_epsilon_and_delta);
	RUN_TEST(test_estimate_is_upper_bound);
	RUN_TEST(test_sparse_cell_lookup);
	RUN_TEST(test_initial_memory_is_small);
	RUN_TEST(test_invalid_operations_raise_errors);
	RUN_TEST(test_format_version_1_is_stable);
	RUN_TEST(test_corrupt_input_is_rejected);
	return 0;
}
