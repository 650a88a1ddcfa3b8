/*
 * estimate.c
 *		Estimates from an encoded sketch in which net counts may be negative, and their error.
 *
 * An item's column is independent of the other items, so its error in a row is distributed as a
 * random cell is.  If almost no cell is negative, the minimum is therefore almost never too low.
 * Otherwise the estimate is the median, which is off by more than t only if half of the rows are.
 * If a fraction p of the cells exceeds t in magnitude, that has a probability of at most
 * (2 * sqrt(p))^depth, which is below exp(-depth) for p = 1 / 30.
 */
#include <math.h>

#include "sketch/cms/internal.h"

/* Columns are hashed, so the first cells of a larger sketch are a random sample. */
constexpr uint32_t MAX_EXAMINED_CELLS = 16384;

constexpr uint32_t CELLS_PER_OUTLIER = 30;
constexpr double EULER_NUMBER = 2.718281828459045;

static bool
has_negative_cell(const CmsView *view)
{
	size_t stride = view->index_bytes + view->cell_bytes;
	size_t count = view->cell_count < MAX_EXAMINED_CELLS ? view->cell_count : MAX_EXAMINED_CELLS;

	/* A stored cell ends with the byte that has its sign. */
	for (size_t i = 1; view->header.has_negative_weight && i <= count; i++)
		if (view->cells[i * stride - 1] & 0x80)
			return true;
	return false;
}

/* Return the estimated count of the item with this hash: the minimum or the median of its cells. */
int64_t
cms_view_estimate_count(const CmsView *view, uint64_t hash)
{
	CmsShape shape = view->header.shape;
	int64_t sorted[CMS_MAX_DEPTH] = {};

	if (!has_negative_cell(view))
		return cms_view_estimate_hash(view, hash);
	for (uint32_t row = 0; row < shape.depth; row++)
	{
		int64_t value = cms_view_get_cell(view, row * shape.width +
													cms_compute_next_column(&hash, shape.width));
		uint32_t position = row;

		for (; position > 0 && sorted[position - 1] > value; position--)
			sorted[position] = sorted[position - 1];
		sorted[position] = value;
	}
	return sorted[shape.depth / 2];
}

static uint32_t
count_cells_above(const CmsView *view, uint64_t magnitude)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < view->cell_count; i++)
		count += get_absolute_value(cms_view_get_stored_cell(view, i)) > magnitude;
	return count;
}

/* Return the least magnitude, up to INT64_MAX, that at most max_count cells exceed. */
static int64_t
find_magnitude_quantile(const CmsView *view, uint32_t max_count)
{
	uint64_t low = 0;
	uint64_t high = 255;

	while (high < INT64_MAX && count_cells_above(view, high) > max_count)
		high = high >> 55 ? INT64_MAX : high << 8 | 255;
	while (low < high)
	{
		uint64_t middle = low + (high - low) / 2;

		if (count_cells_above(view, middle) > max_count)
			low = middle + 1;
		else
			high = middle;
	}
	return (int64_t) low;
}

/* Return the error that cms_view_estimate_count() exceeds with a probability of exp(-depth). */
int64_t
cms_view_get_max_error(const CmsView *view)
{
	CmsShape shape = view->header.shape;
	uint32_t outliers_per_row = shape.width / CELLS_PER_OUTLIER;

	/* The item's own weight may hide one more outlier in each row. */
	if (has_negative_cell(view))
		return find_magnitude_quantile(view,
									   outliers_per_row ? (outliers_per_row - 1) * shape.depth : 0);

	int64_t total = view->header.total > 0 ? view->header.total : 0;
	double error = ceil(EULER_NUMBER / shape.width * (double) total);

	return error < (double) total ? (int64_t) error : total;
}
