/*
 * bucket_sum.h
 *		The sum of some parts of buckets, in memory.
 */
#ifndef TOPK_BUCKET_SUM_H
#define TOPK_BUCKET_SUM_H

#include "common/time_units.h"
#include "sketch/summary.h"

/* The sum of some parts. */
typedef struct BucketState
{
	Summary *summary; /* null to merge only the other fields */
	uint64 magnitude; /* see overflow.c */
	int64 source_row_count;
	int64 revision_count; /* how often it changed after it had closed */
	int64 refresh_number; /* the greatest */
	int64 part_count;
	EpochSeconds first_start; /* of the earliest bucket */
} BucketState;

#endif
