/*
 * invalidation_log.c
 *		The ranges of event time whose stored counts may differ from the source.
 *
 * Whatever makes counts wrong logs their range in its own transaction.  Readers widen their
 * bounds by what they find here, in all slices, until maintenance/repair.c has replaced the
 * range's buckets by the source's rows.  Ranges may overlap, and need no alignment.
 *
 * Anyone may insert, without a lock.  Deleting a row needs LOCK_MAINTENANCE: exclusively, or
 * in share mode together with LOCK_REFRESH.  Before ALTER EXTENSION UPDATE the table is
 * missing, and the log is empty.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "common/compat.h"
#include "sketch/hash.h"
#include "storage/invalidation_log.h"

enum
{
	INVALIDATION_COLUMN_KIND = 1,
	INVALIDATION_COLUMN_START,
	INVALIDATION_COLUMN_ID,
	INVALIDATION_COLUMN_END,
	INVALIDATION_COLUMN_MAGNITUDE,
	INVALIDATION_COLUMN_LOGGED_AT,
	INVALIDATION_COLUMN_COUNT
};

/* Logs "invalidation" under a new id, unless its range is empty.  Needs no lock or snapshot. */
void
insert_invalidation(int64 stream_id, const Invalidation *invalidation)
{
	Datum values[INVALIDATION_COLUMN_COUNT] = {
		[INVALIDATION_COLUMN_KIND] = Int64GetDatum(invalidation->kind),
		[INVALIDATION_COLUMN_START] = Int64GetDatum(invalidation->range.start),
		[INVALIDATION_COLUMN_ID] = Int64GetDatum(generate_unique_id()),
		[INVALIDATION_COLUMN_END] = Int64GetDatum(invalidation->range.end),
		[INVALIDATION_COLUMN_MAGNITUDE] = Int64GetDatum(invalidation->magnitude),
		[INVALIDATION_COLUMN_LOGGED_AT] = TimestampTzGetDatum(invalidation->logged_at)};

	if (invalidation->range.start < invalidation->range.end &&
		has_private_table(TABLE_INVALIDATION))
		insert_row(&(StreamStorage){.stream_id = stream_id}, TABLE_INVALIDATION, values, nullptr);
}

/* Logs that nothing is known of the counts in "range", whose ends may be infinite. */
void
invalidate_range(int64 stream_id, TimeRange range, InvalidationKind kind)
{
	insert_invalidation(stream_id,
						&(Invalidation){kind, range, UNKNOWN_ERROR, GetCurrentTimestamp(), 0});
}

/*
 * A magnitude above UNKNOWN_ERROR stands for that error in the slices of one dimension only,
 * or in those of the measure with the prefix "name".
 */
int64
get_dimension_magnitude(Bytes name)
{
	return UNKNOWN_ERROR + 1 + (uint32) hash_item(name.data, name.length);
}

/* Logs that nothing is known of the counts in "range" of the slices of one dimension. */
void
invalidate_dimension(int64 stream_id, TimeRange range, const char *name)
{
	insert_invalidation(
		stream_id, &(Invalidation){.kind = INVALIDATION_STALE,
								   .range = range,
								   .magnitude = get_dimension_magnitude(get_string_bytes(name)),
								   .logged_at = GetCurrentTimestamp()});
}

/* Logs "range" with this kind and magnitude, unless the active snapshot sees such a row. */
void
invalidate_range_once(int64 stream_id, TimeRange range, InvalidationKind kind, int64 magnitude)
{
	bool is_logged = false;
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_INVALIDATION, KEYS(kind, range.start));
	while (!is_logged && fetch_next_row(&scan))
		is_logged = get_int64_column(&scan, INVALIDATION_COLUMN_MAGNITUDE) == magnitude &&
					get_int64_column(&scan, INVALIDATION_COLUMN_END) >= range.end;
	end_row_scan(&scan);
	if (!is_logged)
		insert_invalidation(stream_id,
							&(Invalidation){kind, range, magnitude, GetCurrentTimestamp(), 0});
}

/* Deletes a listed invalidation, if the active snapshot sees it. */
void
delete_invalidation(int64 stream_id, const Invalidation *invalidation)
{
	delete_rows_in_range(&(StreamStorage){.stream_id = stream_id}, TABLE_INVALIDATION,
						 KEYS(invalidation->kind, invalidation->range.start), invalidation->id,
						 invalidation->id + 1);
}

/*
 * Returns the Invalidations of the kinds from "first" through "last" that the active snapshot
 * sees, by kind and start, in the current memory context.
 */
List *
list_invalidations(int64 stream_id, InvalidationKind first, InvalidationKind last)
{
	List *invalidations = NIL;
	RowScan scan;

	if (!has_private_table(TABLE_INVALIDATION))
		return NIL;
	begin_range_scan(&scan, stream_id, TABLE_INVALIDATION, NO_KEYS, first, last + 1);
	while (fetch_next_row(&scan))
	{
		Invalidation *invalidation = palloc_object(Invalidation);

		*invalidation = (Invalidation){
			.kind = (InvalidationKind) get_int64_column(&scan, INVALIDATION_COLUMN_KIND),
			.range = {get_int64_column(&scan, INVALIDATION_COLUMN_START),
					  get_int64_column(&scan, INVALIDATION_COLUMN_END)},
			.magnitude = get_int64_column(&scan, INVALIDATION_COLUMN_MAGNITUDE),
			.logged_at = get_int64_column(&scan, INVALIDATION_COLUMN_LOGGED_AT),
			.id = get_int64_column(&scan, INVALIDATION_COLUMN_ID)};
		invalidations = lappend(invalidations, invalidation);
	}
	end_row_scan(&scan);
	return invalidations;
}

/* Calls list_invalidations() for the kinds that widen the bounds of reads. */
List *
list_invalid_ranges(int64 stream_id)
{
	return list_invalidations(stream_id, INVALIDATION_STALE, INVALIDATION_MISMATCH);
}

/*
 * Returns the most by which "invalid_ranges" may make an item's count in "range" wrong, in either
 * direction: 0 if the range is valid, and at most UNKNOWN_ERROR.
 */
int64
get_range_error(const List *invalid_ranges, TimeRange range)
{
	int64 error = 0;

	foreach_ptr(Invalidation, invalidation, invalid_ranges)
		if (invalidation->magnitude <= UNKNOWN_ERROR &&
			do_ranges_overlap(invalidation->range, range))
			error = Min(error + invalidation->magnitude, UNKNOWN_ERROR);
	return error;
}

/* As get_range_error(), but also with the ranges that are invalid in the dimension of a slice. */
int64
get_slice_error(const List *invalid_ranges, TimeRange range, Bytes slice_key)
{
	if (invalid_ranges == NIL || slice_key.length == 0)
		return get_range_error(invalid_ranges, range);

	int64 magnitude =
		get_dimension_magnitude((Bytes){slice_key.data, strnlen(slice_key.data, slice_key.length)});

	foreach_ptr(Invalidation, invalidation, invalid_ranges)
		if (invalidation->magnitude == magnitude && do_ranges_overlap(invalidation->range, range))
			return UNKNOWN_ERROR;
	return get_range_error(invalid_ranges, range);
}

/* Returns "bounds" with each moved outward by a result of get_range_error().  It saturates. */
Bounds
widen_bounds(Bounds bounds, int64 error)
{
	return (Bounds){bounds.count, Max(bounds.min, PG_INT64_MIN + error) - error,
					Min(bounds.max, PG_INT64_MAX - error) + error};
}

/* Widens the bounds of each row, whose rank is then uncertain unless "error" is 0. */
void
widen_ranking(Ranking *ranking, int64 error)
{
	for (uint32 i = 0; error > 0 && i < ranking->count; i++)
	{
		ranking->rows[i].bounds = widen_bounds(ranking->rows[i].bounds, error);
		ranking->rows[i].certain = false;
	}
}

/* Widens the bounds of every item of a stream's summary, tracked or not. */
void
widen_summary(Summary *summary, int64 error)
{
	if (error == 0)
		return;

	Summary *unknown = summary_create(CurrentMemoryContext, ITEM_TEXT, summary_get_k(summary),
									  summary_get_working_capacity(1));

	summary_omit(unknown, 0, -error, error);
	summary_merge(summary, unknown);
	summary_free(unknown);
}
