/*
 * slice.c
 *		The rows of topk_internal.slice: one for each value of each dimension.
 *
 * A slice's id is the hash of its key, or on a collision the next free number, so a
 * reconciliation can number a new slice without LOCK_REFRESH.  Functions read in the
 * active snapshot, and copy keys into the current memory context.
 */
#include "postgres.h"

#include "sketch/hash.h"
#include "storage/count_segment.h"
#include "storage/locks.h"
#include "storage/slice.h"

enum
{
	SLICE_COLUMN_ID = 1,
	SLICE_COLUMN_DUE,
	SLICE_COLUMN_SEALED,
	SLICE_COLUMN_TRIMMED,
	SLICE_COLUMN_NEWEST,
	SLICE_COLUMN_EVENTS,
	SLICE_COLUMN_KEY,
	SLICE_COLUMN_INCOMPLETE_UNTIL,
	SLICE_COLUMN_COUNT
};

/* The key of a forgotten slice, whose row remains so that its id is not reused. */
#define ERASED_KEY ((Bytes){"", 1})

/* Returns the key of a dimension's value.  Read as a C string, its data is the dimension's name. */
Bytes
make_slice_key(const char *dimension, Bytes value)
{
	size_t prefix_length = strlen(dimension) + 1;
	char *key = palloc(prefix_length + value.length);

	memcpy(key, dimension, prefix_length);
	memcpy(key + prefix_length, value.data, value.length);
	return (Bytes){key, prefix_length + value.length};
}

/* Returns the value within "key", which is not empty. */
Bytes
get_slice_value(Bytes key)
{
	size_t prefix_length = strnlen(key.data, key.length - 1) + 1;

	Assert(key.length > 0);
	return (Bytes){key.data + prefix_length, key.length - prefix_length};
}

/* Returns the id that the slice of "key" has unless there is a collision. */
int64
hash_slice_key(Bytes key)
{
	if (key.length == 0)
		return OVERALL_SLICE_ID;

	uint64 hash = hash_item(key.data, key.length);

	if (!is_measure_key(key))
		return (int64) (hash >> 2) + 1;
	return MEASURE_SLICE_FLAG | (is_distinct_key(key) ? DISTINCT_SLICE_FLAG : 0) |
		   (get_base_slice_key(key).length == 0 ? OVERALL_MEASURE_FLAG : 0) | (int64) (hash >> 5);
}

/* Loads the first slice of "scan", and ends the scan. */
static bool
read_first_slice(RowScan *scan, Slice *slice)
{
	bool found = fetch_next_row(scan);

	if (found)
		*slice = (Slice){.id = get_int64_column(scan, SLICE_COLUMN_ID),
						 .due_time = get_int64_column(scan, SLICE_COLUMN_DUE),
						 .rolled_up_until = get_int64_column(scan, SLICE_COLUMN_SEALED),
						 .truncated_until = get_int64_column(scan, SLICE_COLUMN_TRIMMED),
						 .last_event_time = get_int64_column(scan, SLICE_COLUMN_NEWEST),
						 .event_count = get_int64_column(scan, SLICE_COLUMN_EVENTS),
						 .incomplete_until = get_optional_int64_column(
							 scan, SLICE_COLUMN_INCOMPLETE_UNTIL, TIME_NEG_INFINITY),
						 .is_stored = true,
						 .key = copy_bytes(get_bytea_column(scan, SLICE_COLUMN_KEY))};
	end_row_scan(scan);
	return found;
}

/* Loads the slice "slice_id".  Returns false if there is none. */
bool
load_slice(int64 stream_id, int64 slice_id, Slice *slice)
{
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_SLICE, KEYS(slice_id));
	return read_first_slice(&scan, slice);
}

/* Replaces "slice" by the next by id that is not forgotten.  Start with id -1 to get them all. */
bool
load_next_slice(int64 stream_id, Slice *slice)
{
	RowScan scan;

	do
	{
		begin_range_scan(&scan, stream_id, TABLE_SLICE, NO_KEYS, slice->id + 1, PG_INT64_MAX);
		if (!read_first_slice(&scan, slice))
			return false;
	} while (are_bytes_equal(slice->key, ERASED_KEY));
	return true;
}

/* Loads the slice of "key".  If there is none, returns false and makes an empty one to save. */
bool
find_slice(const StreamState *state, Bytes key, Slice *slice)
{
	int64 id = hash_slice_key(key);

	for (; load_slice(state->storage.stream_id, id, slice); id++)
		if (are_bytes_equal(slice->key, key))
			return true;
	*slice = (Slice){.id = id,
					 .due_time = TIME_POS_INFINITY,
					 .rolled_up_until = state->end_time,
					 .truncated_until = state->watermark,
					 .last_event_time = TIME_NEG_INFINITY,
					 .incomplete_until =
						 key.length > 0 ? state->slices_refused_until : TIME_NEG_INFINITY,
					 .key = key};
	return false;
}

/*
 * Starts one of the two scans for the slices that are due before "end".  After a finished refresh
 * no slice is due by its end time, unless it is marked with -infinity.  The scans skip the times in
 * between, where a held snapshot retains an index entry of every past version of every slice.
 */
static void
begin_due_scan(RowScan *scan, const StreamState *state, bool is_marked, EpochSeconds end)
{
	EpochSeconds start = Max(compute_end_time(state->as_of), TIME_NEG_INFINITY + 1);

	begin_range_scan(scan, state->storage.stream_id, INDEX_SLICE_DUE, NO_KEYS,
					 is_marked ? TIME_NEG_INFINITY : start,
					 is_marked ? TIME_NEG_INFINITY + 1 : end);
}

/* Stores in "ids" up to "max_count" slices that are due by state->end_time.  Returns how many. */
int
list_due_slices(const StreamState *state, int64 *ids, int max_count)
{
	int count = 0;

	for (int is_marked = true; is_marked >= false; is_marked--)
	{
		RowScan scan;

		begin_due_scan(&scan, state, is_marked, state->end_time + 1);
		while (count < max_count && fetch_next_row(&scan))
			ids[count++] = get_int64_column(&scan, SLICE_COLUMN_ID);
		end_row_scan(&scan);
	}
	return count;
}

/* Returns the earliest end time at which a slice is due, or infinity. */
EpochSeconds
find_next_due_time(const StreamState *state)
{
	EpochSeconds due_time = TIME_POS_INFINITY;

	for (int is_marked = true; is_marked >= false && due_time == TIME_POS_INFINITY; is_marked--)
	{
		RowScan scan;

		begin_due_scan(&scan, state, is_marked, TIME_POS_INFINITY);
		if (fetch_next_row(&scan))
			due_time = get_int64_column(&scan, SLICE_COLUMN_DUE);
		end_row_scan(&scan);
	}
	return due_time;
}

/* Returns how many slices the stream has, without the overall one and the forgotten ones. */
int64
count_slices(int64 stream_id)
{
	int64 count = 0;
	RowScan scan;

	begin_range_scan(&scan, stream_id, TABLE_SLICE, NO_KEYS, OVERALL_SLICE_ID + 1,
					 MEASURE_SLICE_FLAG);
	while (fetch_next_row(&scan))
		count += get_bytea_column_size(&scan, SLICE_COLUMN_KEY) > ERASED_KEY.length;
	end_row_scan(&scan);
	return count;
}

/* Counts the slices if state->slice_count is unknown. */
void
ensure_slice_count(StreamState *state)
{
	if (state->slice_count == UNKNOWN_SLICE_COUNT)
		state->slice_count = count_slices(state->storage.stream_id) - state->storage.slice_delta;
}

/* Inserts or updates "slice", and makes that visible.  The caller holds LOCK_REFRESH. */
void
save_slice(StreamStorage *storage, Slice *slice)
{
	Datum values[SLICE_COLUMN_COUNT] = {
		[SLICE_COLUMN_ID] = Int64GetDatum(slice->id),
		[SLICE_COLUMN_DUE] = Int64GetDatum(slice->due_time),
		[SLICE_COLUMN_SEALED] = Int64GetDatum(slice->rolled_up_until),
		[SLICE_COLUMN_TRIMMED] = Int64GetDatum(slice->truncated_until),
		[SLICE_COLUMN_NEWEST] = Int64GetDatum(slice->last_event_time),
		[SLICE_COLUMN_EVENTS] = Int64GetDatum(slice->event_count),
		[SLICE_COLUMN_KEY] = make_bytea_datum(slice->key),
		[SLICE_COLUMN_INCOMPLETE_UNTIL] = Int64GetDatum(slice->incomplete_until)};
	bool nulls[SLICE_COLUMN_COUNT] = {[SLICE_COLUMN_INCOMPLETE_UNTIL] =
										  slice->incomplete_until == TIME_NEG_INFINITY};

	Assert(holds_stream_lock(storage->stream_id, LOCK_REFRESH, ExclusiveLock));
	if (slice->is_stored)
		upsert_row(storage, TABLE_SLICE, KEYS(slice->id), values, nulls);
	else
		insert_row(storage, TABLE_SLICE, values, nulls);
	storage->slice_delta += !slice->is_stored && is_dimension_slice(slice->id);
	slice->is_stored = true;
	pfree(DatumGetPointer(values[SLICE_COLUMN_KEY]));
	make_writes_visible();
}

/* Saves "slice" without its key or counters.  The caller holds LOCK_REFRESH. */
void
erase_slice(StreamStorage *storage, Slice *slice)
{
	Assert(slice->is_stored);
	*slice = (Slice){
		.id = slice->id, .due_time = TIME_POS_INFINITY, .is_stored = true, .key = ERASED_KEY};
	save_slice(storage, slice);
	storage->slice_delta -= is_dimension_slice(slice->id);
}

/* Deletes the row of "slice", or erases it if a search for a colliding key may have to pass it. */
void
delete_slice(StreamStorage *storage, Slice *slice)
{
	Assert(holds_stream_lock(storage->stream_id, LOCK_REFRESH, ExclusiveLock));
	if (load_slice(storage->stream_id, slice->id + 1, &(Slice){}))
	{
		erase_slice(storage, slice);
		return;
	}
	delete_rows(storage, TABLE_SLICE, KEYS(slice->id));
	storage->slice_delta -= is_dimension_slice(slice->id);
	make_writes_visible();
}

/* Deletes a slice's buckets, rankings and count segments.  No maintenance job may be running. */
void
delete_slice_counts(StreamStorage *storage, int64 slice_id)
{
	RowScan scan;

	delete_rows(storage, TABLE_BUCKET, KEYS(slice_id));
	delete_rows(storage, TABLE_RANKING, KEYS(slice_id));
	begin_prefix_scan(&scan, storage->stream_id, TABLE_RUN, KEYS(slice_id));
	while (fetch_next_row(&scan))
		delete_scanned_segment(storage, &scan);
	end_row_scan(&scan);
}

/* Makes the next refresh materialize every slice again.  The caller holds LOCK_REFRESH. */
void
mark_all_slices_due(StreamStorage *storage)
{
	for (Slice slice = {.id = -1}; load_next_slice(storage->stream_id, &slice);)
	{
		slice.due_time = TIME_NEG_INFINITY;
		save_slice(storage, &slice);
	}
}
