/*
 * measure_slice.h
 *		The keys and ids of the slices that hold a stream's measures.
 *
 * A measure has a parallel slice for each base slice, the overall one included.  Its entries have
 * the measure's values as their weights, so buckets, rankings and count segments need no other
 * code.  Its key is the measure's prefix, a zero byte and the key of the base slice.  The prefix is
 * MEASURE_MARKER and the measure's label, and takes the place of a dimension's name.
 *
 * The high bits of its id repeat what the key says, for code that has only the id.
 */
#ifndef TOPK_MEASURE_SLICE_H
#define TOPK_MEASURE_SLICE_H

#include "common/byte_buffer.h"

/* No dimension's name starts with this. */
#define MEASURE_MARKER "\x01"

/* The first word of the label of a distinct count.  Its weights are hashes of members. */
#define DISTINCT_LABEL_WORD "distinct"

/* All other slices have lower ids than this flag. */
constexpr int64 MEASURE_SLICE_FLAG = INT64CONST(1) << 62;
constexpr int64 DISTINCT_SLICE_FLAG = INT64CONST(1) << 61;
constexpr int64 OVERALL_MEASURE_FLAG = INT64CONST(1) << 60;

/* Returns whether "key" is a slice key or a prefix of a measure. */
static inline bool
is_measure_key(Bytes key)
{
	return key.length > 0 && key.data[0] == MEASURE_MARKER[0];
}

/* The same for a distinct count. */
static inline bool
is_distinct_key(Bytes key)
{
	return is_measure_key(key) && key.length > 1 && key.data[1] == DISTINCT_LABEL_WORD[0];
}

/* Returns the key of the base slice within a measure's slice key, or any other key as it is. */
static inline Bytes
get_base_slice_key(Bytes key)
{
	size_t prefix_length = is_measure_key(key) ? strnlen(key.data, key.length - 1) + 1 : 0;

	return (Bytes) {key.data + prefix_length, key.length - prefix_length};
}

/* Returns whether the slice holds a measure other than the stream's own weight. */
static inline bool
is_measure_slice(int64 slice_id)
{
	return slice_id >= MEASURE_SLICE_FLAG;
}

/* Returns whether the slice holds a distinct count. */
static inline bool
is_distinct_slice(int64 slice_id)
{
	return is_measure_slice(slice_id) && (slice_id & DISTINCT_SLICE_FLAG) != 0;
}

/* Returns whether the slice has all events: it is the overall slice, or parallel to that. */
static inline bool
is_overall_slice(int64 slice_id)
{
	return slice_id == 0 || (is_measure_slice(slice_id) && (slice_id & OVERALL_MEASURE_FLAG) != 0);
}

/* Returns whether the slice is a base slice of a dimension's value, which max_slices counts. */
static inline bool
is_dimension_slice(int64 slice_id)
{
	return slice_id > 0 && !is_measure_slice(slice_id);
}

#endif
