/*
 * scaled_merge.h
 *		Merging an encoded summary whose events count with a factor other than 1.
 */
#ifndef TOPK_SCALED_MERGE_H
#define TOPK_SCALED_MERGE_H

#include "query/item_set.h"
#include "sketch/summary.h"

/* Each event of a part counts with some factor in [min, max], and on average with "estimate". */
typedef struct WeightFactor
{
	double estimate;
	double min;
	double max;
} WeightFactor;

constexpr WeightFactor UNIT_FACTOR = {1, 1, 1};

[[nodiscard]] extern bool merge_scaled_part(Summary *sum, Bytes part, WeightFactor factor,
											const ItemSet *items, double *magnitude);

#endif
