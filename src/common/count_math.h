/*
 * count_math.h
 *		Arithmetic on event counts that raises an error on overflow.
 */
#ifndef TOPK_COUNT_MATH_H
#define TOPK_COUNT_MATH_H

#include <stdckdint.h>

#include "sketch/platform.h"

/* Returns a + b. */
static inline int64
add_counts(int64 a, int64 b)
{
	int64 sum;

	if (unlikely(ckd_add(&sum, a, b)))
		raise_sketch_error(SKETCH_OVERFLOW, "A stream's count is out of range for type bigint.");
	return sum;
}

/* Returns a - b. */
static inline int64
subtract_counts(int64 a, int64 b)
{
	return add_counts(add_counts(a, ~b), 1);
}

#endif
