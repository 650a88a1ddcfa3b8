/*
 * invalidation_log.h
 *		The ranges of event time whose stored counts may differ from the source.
 */
#ifndef TOPK_INVALIDATION_LOG_H
#define TOPK_INVALIDATION_LOG_H

#include "common/time_units.h"
#include "storage/table_access.h"
#include "types/ranked_rows.h"

/* These numbers are stored. */
typedef enum InvalidationKind
{
	/* These three widen the bounds of reads. */
	INVALIDATION_STALE = 1, /* the counts are wrong, or from another definition */
	INVALIDATION_UNCOUNTED, /* the source may hold rows that no trigger has seen */
	INVALIDATION_MISMATCH,	/* was one of those, but the source has lost rows, so it stays */

	INVALIDATION_RETRACTED, /* the bounds hold, but retractions may have left them wide */

	/* A bucket there does not bound the counts of a part of its period. */
	INVALIDATION_NEGATIVE_WEIGHTS,

	INVALIDATION_PURGED /* the counts may include rows that the source has lost: see purge_log.c */
} InvalidationKind;

typedef struct Invalidation
{
	InvalidationKind kind;
	TimeRange range;
	int64 magnitude; /* the most by which a count may be wrong, or the rows retracted */
	TimestampTz logged_at;
	int64 id;
} Invalidation;

/* The error of a count about which nothing is known.  A few of these add up without overflow. */
constexpr int64 UNKNOWN_ERROR = INT64CONST(1000000000000000000);

#define ALL_TIME ((TimeRange) {TIME_NEG_INFINITY, TIME_POS_INFINITY})

extern void invalidate_range(int64 stream_id, TimeRange range, InvalidationKind kind);
extern void invalidate_dimension(int64 stream_id, TimeRange range, const char *name);
extern int64 get_dimension_magnitude(Bytes name);
extern void invalidate_range_once(int64 stream_id, TimeRange range, InvalidationKind kind,
								  int64 magnitude);
extern void insert_invalidation(int64 stream_id, const Invalidation *invalidation);
extern void delete_invalidation(int64 stream_id, const Invalidation *invalidation);
extern List *list_invalidations(int64 stream_id, InvalidationKind first, InvalidationKind last);

extern List *list_invalid_ranges(int64 stream_id);
extern int64 get_range_error(const List *invalid_ranges, TimeRange range);
extern int64 get_slice_error(const List *invalid_ranges, TimeRange range, Bytes slice_key);
extern Bounds widen_bounds(Bounds bounds, int64 error);
extern void widen_ranking(Ranking *ranking, int64 error);
extern void widen_summary(Summary *summary, int64 error);

/* Returns whether two ranges have a time in common. */
static inline bool
do_ranges_overlap(TimeRange a, TimeRange b)
{
	return Max(a.start, b.start) < Min(a.end, b.end);
}

#endif
