/*
 * ledger.c
 *		Finalized daily counts, stored as append-only adjustments.
 *
 * Each version of a day is a count segment of its differences from the earlier versions.
 * An expired day has no counts to compare, so a refresh stores its late events as unmerged
 * segments of the ledger, which become its next version.  Each sum has versions of its own.
 */
#include "postgres.h"

#include "aggregate/calendar.h"
#include "aggregate/segment_sum.h"
#include "common/compat.h"
#include "definition/measures.h"
#include "maintenance/ledger.h"
#include "storage/locks.h"
#include "storage/slice.h"

static int
compare_versions(const ListCell *left, const ListCell *right)
{
	const CountSegment *a = lfirst(left);
	const CountSegment *b = lfirst(right);

	if (a->bucket.start != b->bucket.start)
		return a->bucket.start < b->bucket.start ? -1 : 1;
	return (a->refresh_number > b->refresh_number) - (a->refresh_number < b->refresh_number);
}

/* Stores in "ids" the overall slices of the stream's weight and sums, and returns their number. */
static int
list_ledger_slices(const StreamDefinition *definition, const StreamState *state, int64 *ids)
{
	int count = 0;

	for (int i = -1; i < definition->measure_count; i++)
		if (!is_distinct_measure(get_measure(definition, i)))
			ids[count++] = find_measure_slice_id(state, get_measure(definition, i), EMPTY_BYTES);
	return count;
}

/* Returns a slice's CountSegments for the days that start in "days", by day and version. */
List *
list_ledger_versions(const StreamState *state, int64 slice_id, TimeRange days)
{
	List *versions = append_segments_in_state(
		NIL, state, slice_id, (BucketRange){LEVEL_LEDGER, days.start, days.end}, SEGMENT_MERGED);

	list_sort(versions, compare_versions);
	return versions;
}

static void
write_adjustment(void *writer, Bytes item, uint64 hash, int64 adjustment)
{
	if (adjustment != 0)
		write_segment_count(writer, item, hash, adjustment);
}

/* Stores the nonzero "adjustments", if any, as the version of "day" that follows "versions". */
static void
append_ledger_version(StreamState *state, int64 slice_id, EpochSeconds day, const List *versions,
					  CountHashTable *adjustments)
{
	SegmentWriter writer;

	Assert(holds_stream_lock(state->storage.stream_id, LOCK_MAINTENANCE, ExclusiveLock));
	begin_segment(&writer, &state->storage, (BucketKey){slice_id, LEVEL_LEDGER, day},
				  SEGMENT_MERGED, list_length(versions) + 1);
	drain_count_table(adjustments, true, write_adjustment, &writer);
	end_segment(&writer);
	make_writes_visible();
}

/*
 * Adds a version to "day" if its exact counts in the active snapshot differ from
 * the ledger's.  The caller holds LOCK_MAINTENANCE.
 */
void
finalize_ledger_day(const StreamDefinition *definition, StreamState *state, EpochSeconds day)
{
	BucketRange range = {LEVEL_DAY, day, get_bucket_end(definition->time_zone, LEVEL_DAY, day)};
	int64 ids[MAX_MEASURES + 1];

	for (int i = list_ledger_slices(definition, state, ids) - 1; i >= 0; i--)
	{
		List *versions = list_ledger_versions(state, ids[i], (TimeRange){day, day + 1});
		CountHashTable *differences = create_count_table();

		add_segment_counts(differences, definition->id, list_segments(state, ids[i], range), 1);
		add_segment_counts(differences, definition->id, versions, -1);
		append_ledger_version(state, ids[i], day, versions, differences);
	}
}

/* Returns the first closed, expired day with late events that a slice's ledger lacks. */
static EpochSeconds
find_pending_slice_day(const StreamDefinition *definition, const StreamState *state, int64 slice_id)
{
	EpochSeconds day = TIME_POS_INFINITY;
	RowScan scan;

	begin_range_scan(&scan, definition->id, TABLE_RUN,
					 KEYS(slice_id, LEVEL_LEDGER, SEGMENT_UNMERGED), TIME_NEG_INFINITY,
					 get_bucket_start(definition->time_zone, LEVEL_DAY, state->watermark));
	while (day == TIME_POS_INFINITY && fetch_next_row(&scan))
		if (get_int64_column(&scan, SEGMENT_COLUMN_REFRESH_NUMBER) <= state->refresh_number)
			day = get_int64_column(&scan, SEGMENT_COLUMN_START);
	end_row_scan(&scan);
	return day;
}

/* Returns the first closed, expired day with late events that the ledger lacks, or +infinity. */
EpochSeconds
find_pending_ledger_day(const StreamDefinition *definition, const StreamState *state)
{
	EpochSeconds first_day = TIME_POS_INFINITY;
	int64 ids[MAX_MEASURES + 1];

	for (int i = list_ledger_slices(definition, state, ids) - 1; i >= 0; i--)
	{
		EpochSeconds day = find_pending_slice_day(definition, state, ids[i]);

		first_day = Min(first_day, day);
	}
	return first_day;
}

static void
apply_slice_adjustments(const StreamDefinition *definition, StreamState *state, int64 slice_id)
{
	for (EpochSeconds day;
		 (day = find_pending_slice_day(definition, state, slice_id)) != TIME_POS_INFINITY;)
	{
		List *segments = append_segments_in_state(
			NIL, state, slice_id, (BucketRange){LEVEL_LEDGER, day, day + 1}, SEGMENT_UNMERGED);
		CountHashTable *adjustments = create_count_table();

		add_segment_counts(adjustments, definition->id, segments, 1);
		foreach_ptr(CountSegment, segment, segments)
			delete_segment(&state->storage, segment);
		append_ledger_version(state, slice_id, day,
							  list_ledger_versions(state, slice_id, (TimeRange){day, day + 1}),
							  adjustments);
	}
}

/*
 * Adds a version to each day that find_pending_ledger_day() finds.  The caller holds
 * LOCK_MAINTENANCE, and has finalized the expired days that still had counts.
 */
void
apply_pending_adjustments(const StreamDefinition *definition, StreamState *state)
{
	int64 ids[MAX_MEASURES + 1];

	for (int i = list_ledger_slices(definition, state, ids) - 1; i >= 0; i--)
		apply_slice_adjustments(definition, state, ids[i]);
}
