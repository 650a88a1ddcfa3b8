/*
 * segment_sum.c
 *		Summing the count segments of a stream in exact mode.
 *
 * All functions read in the active snapshot, need no lock, and allocate in the
 * current memory context.
 */
#include "postgres.h"

#include "aggregate/calendar.h"
#include "aggregate/exact_topk.h"
#include "aggregate/segment_sum.h"
#include "common/compat.h"

/*
 * Returns whether count segments add up to "range", whose ends are retained bucket
 * boundaries.  Seconds have no segments, and quarters use those of minutes.
 */
bool
has_segments_for_range(const StreamDefinition *definition, const Retention *retention,
					   TimeRange range)
{
	RangeDecomposition buckets = decompose_range(definition->time_zone, range, range.end);

	for (int i = 0; i < buckets.range_count; i++)
		if (buckets.ranges[i].level == LEVEL_SECOND ||
			(buckets.ranges[i].level < LEVEL_HOUR &&
			 buckets.ranges[i].start < retention->start[LEVEL_MINUTE]))
			return false;
	return definition->is_exact;
}

/* Returns the CountSegments whose sum is "range", which has_segments_for_range() must accept. */
List *
list_range_segments(const StreamDefinition *definition, const StreamState *state, int64 slice_id,
					TimeRange range)
{
	RangeDecomposition buckets = decompose_range(definition->time_zone, range, range.end);
	List *segments = NIL;

	for (int i = 0; i < buckets.range_count; i++)
	{
		if (buckets.ranges[i].level == LEVEL_QUARTER)
			buckets.ranges[i].level = LEVEL_MINUTE;
		segments = list_concat(segments, list_segments(state, slice_id, buckets.ranges[i]));
	}
	return segments;
}

/* Adds the counts of "segments" to "table", or subtracts them if "sign" is negative. */
void
add_segment_counts(CountHashTable *table, int64 stream_id, const List *segments, int sign)
{
	foreach_ptr(CountSegment, segment, segments)
	{
		RowScan scan;

		begin_segment_block_scan(&scan, stream_id, segment);
		while (fetch_next_row(&scan))
			add_entry_counts(table, get_segment_block_entries(&scan), sign);
		end_row_scan(&scan);
	}
}

/* Returns the sum of "segments" as an exact summary; see create_exact_topk(). */
Summary *
build_exact_summary(const StreamDefinition *definition, const List *segments, uint32 capacity,
					Summary *pins, int64 total)
{
	ExactTopK *exact_topk = create_exact_topk(definition->k, capacity, pins);
	CountHashTable *counts = create_count_table();

	add_segment_counts(counts, definition->id, segments, 1);
	drain_count_table(counts, false, add_exact_count, exact_topk);
	return finish_exact_topk(exact_topk, total);
}
