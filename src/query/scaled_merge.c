/*
 * scaled_merge.c
 *		Merging an encoded summary whose events count with a factor other than 1.
 *
 * A bucket does not record when in its period each event was.  If no weight is negative, an
 * item with count c in it contributes between c times the least and c times the greatest factor
 * of any time in that period.  The factor is 0 or 1 in a bucket that a range cuts, and falls
 * with age under decay.  Bounds are rounded outward.
 */
#include "postgres.h"

#include <math.h>

#include "query/scaled_merge.h"
#include "sketch/summary_format.h"

/* Exceeds the relative rounding error of a factor and its product. */
constexpr double ROUNDING_MARGIN = 1e-13;

/* Leaves room for the differences between bounds that a summary stores. */
constexpr double MAX_MAGNITUDE = 0x1p61;

/* "direction" is -1 to round down, 1 to round up, and 0 to round to the nearest. */
static inline int64
scale_count(int64 count, double factor, int direction)
{
	if (factor == 1)
		return count;

	double product = (double) count * factor;

	product += direction * fabs(product) * ROUNDING_MARGIN;
	return (int64) (direction < 0 ? floor(product) : direction > 0 ? ceil(product) : rint(product));
}

static inline Bounds
scale_bounds(Bounds bounds, WeightFactor factor)
{
	int64 min = scale_count(bounds.min, bounds.min < 0 ? factor.max : factor.min, -1);
	int64 max = scale_count(bounds.max, bounds.max < 0 ? factor.min : factor.max, 1);
	int64 count = scale_count(bounds.count, factor.estimate, 0);

	return (Bounds){Max(min, Min(count, max)), min, max};
}

static inline double
get_magnitude(Bounds bounds)
{
	return Max(fabs((double) bounds.min), fabs((double) bounds.max));
}

/*
 * Adds "part", scaled by "factor", to "sum".  If "items" is not null, other entries are skipped,
 * so the bounds in "sum" hold only for those items.
 *
 * *magnitude accumulates a bound on all values that factors above 1 have added to "sum".  Returns
 * false, with "sum" partly updated, if that would come near the limit of bigint.
 */
bool
merge_scaled_part(Summary *sum, Bytes part, WeightFactor factor, const ItemSet *items,
				  double *magnitude)
{
	bool is_scaled = factor.min != 1 || factor.max != 1;

	if (!is_scaled && items == nullptr)
	{
		summary_merge_encoded(sum, part.data, part.length);
		return true;
	}

	SummaryReader reader;

	if (!summary_reader_open(&reader, part.data, part.length))
		raise_sketch_error(SKETCH_CORRUPT, reader.problem);

	SummaryHeader *header = &reader.header;
	double limit = factor.max > 1 ? (MAX_MAGNITUDE - *magnitude) / factor.max : INFINITY;
	double part_magnitude = Max(fabs((double) header->total), get_magnitude(header->untracked));

	if (part_magnitude > limit)
		return false;
	header->total = scale_count(header->total, factor.estimate, 0);
	header->untracked = scale_bounds(header->untracked, factor);
	summary_merge_header(sum, &(SummaryHeader){.kind = header->kind,
											   .lossy = header->lossy,
											   .entries = items ? 0 : header->entries,
											   .total = header->total,
											   .untracked = header->untracked});

	for (int next = 0; (items == nullptr || next < items->count) && summary_reader_next(&reader);)
	{
		int order = 0;

		while (items && next < items->count &&
			   (order = compare_bytes(items->items[next], (Bytes){reader.item, reader.length})) < 0)
			next++;
		if (order != 0)
			continue;
		if (is_scaled)
		{
			part_magnitude = Max(part_magnitude, get_magnitude(reader.bounds));
			if (part_magnitude > limit)
				return false;
			reader.bounds = scale_bounds(reader.bounds, factor);
		}
		summary_merge_entry(sum, &reader, reader.item, reader.length);
	}
	if (reader.problem)
		raise_sketch_error(SKETCH_CORRUPT, reader.problem);
	*magnitude += part_magnitude * factor.max;
	return true;
}
