/*
 * segment_sum.h
 *		Summing the count segments of a stream in exact mode.
 */
#ifndef TOPK_SEGMENT_SUM_H
#define TOPK_SEGMENT_SUM_H

#include "aggregate/hash_aggregate.h"
#include "definition/stream_definition.h"
#include "sketch/summary.h"
#include "storage/count_segment.h"

extern bool has_segments_for_range(const StreamDefinition *definition, const Retention *retention,
								   TimeRange range);
extern List *list_range_segments(const StreamDefinition *definition, const StreamState *state,
								 int64 slice_id, TimeRange range);
extern void add_segment_counts(CountHashTable *table, int64 stream_id, const List *segments,
							   int sign);
extern Summary *build_exact_summary(const StreamDefinition *definition, const List *segments,
									uint32 capacity, Summary *pins, int64 total);

#endif
