/*
 * sort.c
 *		Quicksort and quickselect by an integer key.
 *
 * Comparisons of counts are unpredictable, so partitioning marks the misplaced elements of a block
 * in a bitmap without branching on keys, and then swaps them.  Counts have many ties, so a run of
 * keys equal to the pivot is split off and not partitioned again.
 */
#include "sketch/sort.h"

#include "sketch/platform.h"

static constexpr int INSERTION_SORT_SIZE = 16;
static constexpr int BLOCK_ELEMENTS = 64; /* one per bit of a uint64_t */

/* Return a bitmap with bit i set if array[i].key < limit.  count <= BLOCK_ELEMENTS. */
static inline uint64_t
mark_keys_below(const SortElement *array, uint32_t count, uint64_t limit)
{
	uint64_t bits = 0;

#pragma GCC unroll 4
	for (uint32_t i = count; i-- > 0;)
		bits = bits * 2 + (array[i].key < limit);
	return bits;
}

static inline uint64_t
make_low_mask(uint32_t count)
{
	return count < BLOCK_ELEMENTS ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

/* Swaps the marked elements of two blocks, until one has no marks left. */
static inline void
swap_marked(SortElement *left, uint64_t *left_marks, SortElement *right, uint64_t *right_marks)
{
	for (; *left_marks && *right_marks;
		 *left_marks &= *left_marks - 1, *right_marks &= *right_marks - 1)
	{
		SortElement element = left[__builtin_ctzll(*left_marks)];

		left[__builtin_ctzll(*left_marks)] = right[__builtin_ctzll(*right_marks)];
		right[__builtin_ctzll(*right_marks)] = element;
	}
}

/* Move the elements with key < limit to the front of the array, and return their number. */
uint32_t
partition_by_key(SortElement *array, uint32_t count, uint64_t limit)
{
	SortElement *left = array;
	SortElement *right = array + count;
	uint64_t left_marks = 0; /* misplaced elements in the block at each end */
	uint64_t right_marks = 0;

	/* Invariant: keys before "left" are below the limit, and keys from "right" on are not. */
	while (right - left > BLOCK_ELEMENTS)
	{
		uint32_t width =
			right - left < 2 * BLOCK_ELEMENTS ? (uint32_t) (right - left) / 2 : BLOCK_ELEMENTS;

		if (left_marks == 0 || width < BLOCK_ELEMENTS)
			left_marks = ~mark_keys_below(left, width, limit) & make_low_mask(width);
		if (right_marks == 0 || width < BLOCK_ELEMENTS)
			right_marks = mark_keys_below(right - width, width, limit);
		swap_marked(left, &left_marks, right - width, &right_marks);
		left += left_marks == 0 ? width : 0;
		right -= right_marks == 0 ? width : 0;
	}

	right_marks = mark_keys_below(left, (uint32_t) (right - left), limit);
	count = (uint32_t) __builtin_popcountll(right_marks);
	left_marks = ~right_marks & make_low_mask(count);
	right_marks &= ~make_low_mask(count);
	swap_marked(left, &left_marks, left, &right_marks);
	return (uint32_t) (left - array) + count;
}

static void
insertion_sort(SortElement *array, uint32_t count)
{
	for (uint32_t i = 1; i < count; i++)
	{
		SortElement element = array[i];
		uint32_t j = i;

		for (; j > 0 && array[j - 1].key > element.key; j--)
			array[j] = array[j - 1];
		array[j] = element;
	}
}

/* Return the median of three keys, at a pseudo-random offset to resist patterned input. */
static uint64_t
choose_pivot(const SortElement *array, uint32_t count)
{
	uint64_t scatter = count * UINT64_C(0x9E3779B97F4A7C15);
	uint64_t third = count / 3;
	uint64_t offset = ((scatter >> 32) * third) >> 32;
	uint64_t a = array[offset].key;
	uint64_t b = array[count / 2].key;
	uint64_t c = array[count - 1 - offset].key;
	uint64_t low = a < b ? a : b;
	uint64_t high = a < b ? b : a;

	high = c < high ? c : high;
	return low > high ? low : high;
}

/*
 * Partition the array and return the size of the first part, which is not empty.  Sets *all_equal
 * if that part consists of the keys equal to the pivot, and so needs no sorting.
 */
static uint32_t
partition_around_pivot(SortElement *array, uint32_t count, bool *all_equal)
{
	uint64_t pivot = choose_pivot(array, count);
	uint32_t below_count = partition_by_key(array, count, pivot);

	*all_equal = below_count == 0;
	if (below_count > 0)
		return below_count;
	return pivot == UINT64_MAX ? count : partition_by_key(array, count, pivot + 1);
}

/* Sort by ascending key; not stable.  Recurses into the smaller part, so at most 32 levels deep. */
void
sort_by_key(SortElement *array, uint32_t count) /* NOLINT(misc-no-recursion) */
{
	while (count > INSERTION_SORT_SIZE)
	{
		bool all_equal;
		uint32_t left = partition_around_pivot(array, count, &all_equal);

		if (all_equal || left < count - left)
		{
			if (!all_equal)
				sort_by_key(array, left);
			array += left;
			count -= left;
		}
		else
		{
			sort_by_key(array + left, count - left);
			count = left;
		}
	}
	insertion_sort(array, count);
}

/* Move the n smallest keys to the front, the largest of them to array[n - 1].  0 < n <= count. */
void
select_by_key(SortElement *array, uint32_t count, uint32_t n)
{
	SKETCH_ASSERT(n > 0 && n <= count);

	while (count > INSERTION_SORT_SIZE)
	{
		bool all_equal;
		uint32_t left = partition_around_pivot(array, count, &all_equal);

		if (n > left)
		{
			array += left;
			count -= left;
			n -= left;
		}
		else if (all_equal)
			return;
		else
			count = left;
	}
	insertion_sort(array, count);
}
