/*
 * range_reader.h
 *		Loading the counts of a range of time, for the slices of a reader.
 */
#ifndef TOPK_RANGE_READER_H
#define TOPK_RANGE_READER_H

#include "query/range_plan.h"

typedef struct RangeRequest
{
	TimestampRange range;
	EdgePolicy edge_policy;
	Decay decay;
	const ItemSet *items;	 /* if not null, only their bounds and the total are valid */
	uint32 exact_rank_count; /* spend more to make this many top ranks exact */
	bool allows_day_blocks;	 /* nothing else matters but those ranks and "exact_items" */
	const ItemSet *exact_items;
} RangeRequest;

typedef struct RangeCounts
{
	const StreamReader *reader;
	BucketState sum;
	int scale;				 /* counts are in units of 10^-scale */
	bool has_segments;		 /* exact counts exist for segment_range */
	TimeRange segment_range; /* has the same events as the request's range */
	List *segments;			 /* listed on first use */
	bool has_overflowed;	 /* only for an auxiliary reader; the counts are then invalid */
} RangeCounts;

extern RangeCounts load_range_counts(const StreamReader *reader, const RangeRequest *request);
extern Bounds get_item_bounds(RangeCounts *counts, Bytes item);
extern void replace_with_exact_counts(RangeCounts *counts, uint32 capacity);

extern BucketState merge_range(const StreamReader *reader, TimeRange range, int exact_k);
extern Ranking load_window_ranking(const StreamReader *reader, int window_index, int k);

#endif
