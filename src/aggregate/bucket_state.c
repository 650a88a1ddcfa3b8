/*
 * bucket_state.c
 *		Merging the parts of buckets in memory, and writing the result back.
 *
 * A bucket is the sum of its rows, called parts, so adding to it costs only what
 * is added.  It exists once the stream's end time has reached its end; until then
 * its events are in finer levels.  Nothing is ever subtracted from a summary.
 *
 * All functions read in the active snapshot, and allocate in the current memory
 * context.  Those that write need LOCK_REFRESH or LOCK_MAINTENANCE on the stream,
 * or for a replica on its coordinator.
 */
#include "postgres.h"

#include "aggregate/bucket_state.h"
#include "aggregate/overflow.h"
#include "common/compat.h"
#include "common/count_math.h"
#include "definition/measures.h"
#include "sketch/summary_format.h"
#include "storage/raw_events.h"
#include "storage/slice.h"

/* Limits a distinct summary to 128 MB, unless the members of its top items need more. */
constexpr uint32 MAX_DISTINCT_CAPACITY = 256 * 1024;

/* Returns an empty summary of text items, whose memory is bounded even if they are long. */
Summary *
create_stream_summary(int k, uint32 capacity)
{
	Summary *summary = summary_create(CurrentMemoryContext, ITEM_TEXT, k, capacity);

	summary_limit_bytes(summary);
	summary_hide_zero_counts(summary);
	return summary;
}

/* Returns an empty BucketState without a summary, for merging only the counters of parts. */
BucketState
make_bucket_counters(void)
{
	return (BucketState){.first_start = TIME_POS_INFINITY};
}

/* Returns an empty BucketState for a distinct count.  It takes at most 32 MB if k <= 400. */
BucketState
make_distinct_state(int k)
{
	BucketState state = make_bucket_counters();

	state.summary = summary_create_distinct(
		CurrentMemoryContext, k, Min(4 * summary_get_working_capacity(k), MAX_DISTINCT_CAPACITY));
	return state;
}

/*
 * Returns an empty BucketState.  Its summary is large, so that an item is seldom
 * evicted before all of its parts are merged.
 */
BucketState
make_bucket_state(int k, int64 slice_id)
{
	if (is_distinct_slice(slice_id))
		return make_distinct_state(k);

	BucketState state = make_bucket_counters();

	state.summary = create_stream_summary(k, summary_get_working_capacity(k) *
												 (is_overall_slice(slice_id) ? 8 : 4));
	return state;
}

/* The same for the parts of "bucket", which may hold raw events. */
BucketState
make_state_for_bucket(int k, BucketKey bucket)
{
	if (bucket.level != LEVEL_RAW)
		return make_bucket_state(k, bucket.slice_id);

	BucketState state = make_bucket_counters();

	state.summary = create_raw_summary(k);
	return state;
}

/*
 * Returns how many entries a part of "bucket" stores besides the pinned ones.
 *
 * Accuracy comes from truncating hard only once, when the bucket has closed.
 * Coarse buckets are few and get more; slices are many and get less.  Open minutes
 * are limited because most ranges merge them, in time proportional to their size.
 */
uint32
get_bucket_capacity(int k, BucketKey bucket, bool is_closed)
{
	uint32 closed_capacity = summary_get_stored_capacity(k);
	uint32 open_capacity = summary_get_working_capacity(k) / 2;

	if (bucket.level == LEVEL_RAW)
		return RAW_BUCKET_CAPACITY;
	if (!is_overall_slice(bucket.slice_id))
	{
		closed_capacity /= 2;
		open_capacity = 4 * closed_capacity;
	}
	else if (bucket.level == LEVEL_MINUTE)
		open_capacity = Min(open_capacity, 3 * closed_capacity);
	if (bucket.level >= LEVEL_ALL)
		return 2 * open_capacity;
	closed_capacity *= bucket.level == LEVEL_DAY ? 4 : bucket.level == LEVEL_HOUR ? 2 : 1;
	return is_closed ? Min(open_capacity, closed_capacity) : open_capacity;
}

/* Adds all but the summary of the current row of a bucket scan to "sum". */
void
merge_part_counters(BucketState *sum, const RowScan *scan)
{
	sum->source_row_count += get_int64_column(scan, BUCKET_COLUMN_SOURCE_ROWS);
	sum->revision_count += get_int64_column(scan, BUCKET_COLUMN_REVISIONS);
	sum->refresh_number =
		Max(sum->refresh_number, get_int64_column(scan, BUCKET_COLUMN_REFRESH_NUMBER));
	sum->first_start = Min(sum->first_start, get_int64_column(scan, BUCKET_COLUMN_START));
	sum->part_count++;
}

static void
merge_scanned_part(BucketState *sum, RowScan *scan)
{
	if (sum->summary)
		add_encoded_to_sum(sum, get_bytea_column(scan, BUCKET_COLUMN_SUMMARY));
	merge_part_counters(sum, scan);
}

/* Adds to "sum" the parts in "range" that refreshes up to "max_refresh_number" wrote. */
void
merge_buckets(BucketState *sum, int64 stream_id, int64 slice_id, BucketRange range,
			  int64 max_refresh_number)
{
	RowScan scan;

	begin_bucket_scan(&scan, stream_id, slice_id, range);
	while (fetch_next_row(&scan))
		if (get_int64_column(&scan, BUCKET_COLUMN_REFRESH_NUMBER) <= max_refresh_number)
			merge_scanned_part(sum, &scan);
	end_row_scan(&scan);
}

/* Calls merge_buckets() for each range of "decomposition". */
void
merge_decomposed_range(BucketState *sum, int64 stream_id, int64 slice_id,
					   const RangeDecomposition *decomposition, int64 max_refresh_number)
{
	for (int i = 0; i < decomposition->range_count; i++)
		merge_buckets(sum, stream_id, slice_id, decomposition->ranges[i], max_refresh_number);
}

/* Adds to "sum" the slice's raw events in "range", which no bucket of that range contains. */
void
merge_raw_events(BucketState *sum, int64 stream_id, int64 slice_id, TimeRange range,
				 int64 max_refresh_number)
{
	RawEventScan scan;
	RawEvent event;

	if (slice_id == OVERALL_SLICE_ID)
		return;
	begin_raw_event_scan(&scan, stream_id, slice_id, max_refresh_number);
	while (fetch_raw_event(&scan, &event))
	{
		if (event.time < range.start || event.time >= range.end)
			continue;
		if (sum->summary)
			add_entry_to_sum(sum, &event.entry);
		sum->first_start = Min(sum->first_start, event.time);
		sum->part_count = Max(sum->part_count, 1);
	}
}

/* Inserts a part, and frees "summary". */
static void
insert_part(StreamStorage *storage, BucketKey bucket, const BucketState *counters, Datum summary)
{
	Datum values[BUCKET_COLUMN_COUNT] = {
		[BUCKET_COLUMN_SLICE] = Int64GetDatum(bucket.slice_id),
		[BUCKET_COLUMN_LEVEL] = Int64GetDatum(bucket.level),
		[BUCKET_COLUMN_START] = Int64GetDatum(bucket.start),
		[BUCKET_COLUMN_ID] = Int64GetDatum(generate_unique_id()),
		[BUCKET_COLUMN_REFRESH_NUMBER] = Int64GetDatum(counters->refresh_number),
		[BUCKET_COLUMN_SOURCE_ROWS] = Int64GetDatum(counters->source_row_count),
		[BUCKET_COLUMN_REVISIONS] = Int64GetDatum(counters->revision_count),
		[BUCKET_COLUMN_SUMMARY] = summary};

	insert_row(storage, TABLE_BUCKET, values, nullptr);
	pfree(DatumGetPointer(summary));
}

/* Stores "part", truncated to "capacity" entries and its pins, as one more part of "bucket". */
void
append_bucket_part(StreamStorage *storage, BucketKey bucket, const BucketState *part,
				   uint32 capacity)
{
	insert_part(storage, bucket, part, encode_bucket_summary(part->summary, capacity));
}

/* Deletes the parts of the refreshes in [first, last], merging them into "sum" unless it is null.
 */
static void
delete_parts(StreamStorage *storage, BucketKey bucket, int64 first, int64 last, BucketState *sum)
{
	RowScan scan;

	begin_bucket_scan(&scan, storage->stream_id, bucket.slice_id, get_bucket_range(bucket));
	while (fetch_next_row(&scan))
	{
		int64 refresh_number = get_int64_column(&scan, BUCKET_COLUMN_REFRESH_NUMBER);

		if (refresh_number < first || refresh_number > last)
			continue;
		if (sum)
			merge_scanned_part(sum, &scan);
		delete_current_row(storage, &scan);
	}
	end_row_scan(&scan);
}

/* Replaces the parts of finished refreshes by one, truncated as by append_bucket_part(). */
void
replace_bucket(StreamState *state, BucketKey bucket, const BucketState *replacement,
			   uint32 capacity)
{
	delete_parts(&state->storage, bucket, 0, state->refresh_number, nullptr);
	append_bucket_part(&state->storage, bucket, replacement, capacity);
	make_writes_visible();
}

/* The same with a summary that is already encoded and valid. */
void
replace_encoded_bucket(StreamState *state, BucketKey bucket, const BucketState *counters,
					   Bytes summary)
{
	delete_parts(&state->storage, bucket, 0, state->refresh_number, nullptr);
	insert_part(&state->storage, bucket, counters, make_bytea_datum(summary));
	make_writes_visible();
}

/* Merges the parts of a range of refreshes into one of "capacity" entries and "pins". */
void
compact_bucket(StreamStorage *storage, int k, BucketKey bucket, int64 first_refresh,
			   int64 last_refresh, uint32 capacity, const Summary *pins)
{
	BucketState sum = make_state_for_bucket(k, bucket);

	summary_set_pins(sum.summary, pins);
	make_writes_visible();
	delete_parts(storage, bucket, first_refresh, last_refresh, &sum);
	if (sum.part_count > 0)
		append_bucket_part(storage, bucket, &sum, capacity);
	summary_free(sum.summary);
	make_writes_visible();
}

/* What expire_day() costs, in deleted rows. */
constexpr int EXPIRED_DAY_COST = 16;

/* Merges an expired day into its slice's LEVEL_EXPIRED, from which LEVEL_ALL can be rebuilt. */
static void
expire_day(StreamStorage *storage, int k, BucketKey day)
{
	BucketKey expired = {day.slice_id, LEVEL_EXPIRED, TIME_NEG_INFINITY};
	BucketState sum = make_bucket_state(k, expired.slice_id);

	delete_parts(storage, day, 0, ANY_REFRESH, &sum);
	if (sum.part_count > 0)
	{
		delete_parts(storage, expired, 0, ANY_REFRESH, &sum);
		append_bucket_part(storage, expired, &sum, get_bucket_capacity(k, expired, true));
	}
	summary_free(sum.summary);
	make_writes_visible();
}

/*
 * Deletes up to "max_rows" parts before state->retention, and returns whether none is left.  Every
 * slice must have been rolled up to the stream's end time.  The caller saves "state".
 *
 * Seconds are by far the most parts, so their scan starts at state->expiry_cursor, past the index
 * entries that a held snapshot retains.
 */
bool
continue_expiry(StreamState *state, int k, int64 max_rows)
{
	EpochSeconds seconds_end = state->retention.start[LEVEL_SECOND];
	bool is_done = true;

	for (BucketLevel level = LEVEL_SECOND; is_done && level <= LEVEL_DAY; level++)
	{
		RowScan scan;

		begin_range_scan(&scan, state->storage.stream_id, INDEX_BUCKET_TIME, KEYS(level),
						 level == LEVEL_SECOND ? state->expiry_cursor : TIME_NEG_INFINITY,
						 state->retention.start[level]);
		while (is_done && fetch_next_row(&scan))
		{
			BucketKey bucket = get_scanned_bucket(&scan);

			is_done = max_rows > 0;
			max_rows -= level == LEVEL_DAY ? EXPIRED_DAY_COST : 1;
			if (!is_done)
				state->expiry_cursor = level == LEVEL_SECOND ? bucket.start : seconds_end - 1;
			else if (level == LEVEL_DAY)
				expire_day(&state->storage, k, bucket);
			else
				delete_current_row(&state->storage, &scan);
		}
		end_row_scan(&scan);
	}
	delete_rows_in_range(&state->storage, INDEX_BUCKET_TIME, KEYS(LEVEL_DAY_BLOCK),
						 TIME_NEG_INFINITY, state->retention.start[LEVEL_DAY]);
	if (is_done)
		state->expiry_cursor = seconds_end;
	make_writes_visible();
	return is_done;
}

/* Deletes all parts before state->retention, which may also have moved back. */
void
delete_expired_buckets(StreamState *state, int k)
{
	state->expiry_cursor = TIME_NEG_INFINITY;
	continue_expiry(state, k, PG_INT64_MAX);
}

/* Returns whether the bounds prove "ranking" to be the true top "limit", with its true counts. */
bool
is_ranking_exact(Summary *summary, const Ranking *ranking, uint32 limit)
{
	for (uint32 i = 0; i < ranking->count; i++)
		if (!ranking->rows[i].certain || ranking->rows[i].bounds.min != ranking->rows[i].bounds.max)
			return false;
	return ranking->count == limit || !summary_is_lossy(summary);
}

/* Pins in "pins" every item of the slice's materialized rankings. */
void
pin_ranked_items(const StreamDefinition *definition, int64 slice_id, Summary *pins)
{
	for (int i = 0; i < definition->window_count; i++)
	{
		Ranking ranking =
			load_ranking(definition->id, slice_id, definition->windows[i].id, definition->k);

		for (uint32 rank = 0; rank < ranking.count; rank++)
			summary_pin(pins, ranking.rows[rank].item, ranking.rows[rank].length);
	}
}

/*
 * Pins what the other measures rank in the same base slice as "slice", so that all measures of a
 * ranked item are usually exact.
 */
void
pin_items_of_other_measures(const StreamDefinition *definition, const StreamState *state,
							const Slice *slice, Summary *pins)
{
	for (int i = -1; definition->measure_count > 0 && i < definition->measure_count; i++)
	{
		int64 slice_id = find_measure_slice_id(state, get_measure(definition, i),
											   get_base_slice_key(slice->key));

		if (slice_id != slice->id)
			pin_ranked_items(definition, slice_id, pins);
	}
}
