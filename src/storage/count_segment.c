/*
 * count_segment.c
 *		The stored counts of exact mode: topk_internal.run and topk_internal.run_block.
 *
 * A refresh only appends segments.  A maintenance job merges them once their bucket has
 * closed.  Functions read in the active snapshot, and allocate in the current memory context.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "common/compat.h"
#include "common/count_math.h"
#include "sketch/hash.h"
#include "storage/count_segment.h"
#include "storage/item_entry.h"
#include "storage/locks.h"

enum
{
	BLOCK_COLUMN_SEGMENT = 1,
	BLOCK_COLUMN_LAST_HASH,
	BLOCK_COLUMN_COUNTS,
	BLOCK_COLUMN_COUNT
};

/* Returns the level of the segments that count the events of a bucket of "level". */
BucketLevel
get_segment_level(BucketLevel level)
{
	return level == LEVEL_SECOND ? LEVEL_MINUTE : level == LEVEL_QUARTER ? LEVEL_HOUR : level;
}

/* Returns the level whose segments roll up into "level", or LEVEL_SECOND if there is none. */
BucketLevel
get_finer_segment_level(BucketLevel level)
{
	return level == LEVEL_DAY ? LEVEL_HOUR : level == LEVEL_HOUR ? LEVEL_MINUTE : LEVEL_SECOND;
}

/* Maps a hash to a bigint with the same order. */
static int64
convert_hash_to_key(uint64 hash)
{
	return (int64) (hash ^ (UINT64CONST(1) << 63));
}

/* Starts a new segment.  The caller holds LOCK_REFRESH or LOCK_MAINTENANCE. */
void
begin_segment(SegmentWriter *writer, StreamStorage *storage, BucketKey bucket, SegmentState state,
			  int64 refresh_number)
{
	*writer = (SegmentWriter){
		.storage = storage,
		.segment = {bucket, state, generate_unique_id(), refresh_number, GetCurrentTimestamp()}};
	initStringInfo(&writer->block);
}

static void
insert_block(SegmentWriter *writer)
{
	Datum values[BLOCK_COLUMN_COUNT] = {
		[BLOCK_COLUMN_SEGMENT] = Int64GetDatum(writer->segment.id),
		[BLOCK_COLUMN_LAST_HASH] = Int64GetDatum(convert_hash_to_key(writer->last_hash)),
		[BLOCK_COLUMN_COUNTS] = make_bytea_datum(get_buffer_bytes(&writer->block))};

	insert_row(writer->storage, TABLE_RUN_BLOCK, values, nullptr);
	pfree(DatumGetPointer(values[BLOCK_COLUMN_COUNTS]));
	writer->block.len = 0;
}

/* A CountReceiver for a SegmentWriter.  Hashes must ascend; one never spans two blocks. */
void
write_segment_count(void *writer, Bytes item, uint64 hash, int64 count)
{
	SegmentWriter *output = writer;

	Assert(hash >= output->last_hash);
	if (output->block.len > 0 && hash != output->last_hash &&
		output->block.len + item.length + 2 * VARINT_MAX_BYTES > MAX_INLINE_BYTES)
		insert_block(output);
	write_item_entry(&output->block, (ItemEntry){item, count, false});
	output->last_hash = hash;
	output->entry_count++;
}

static Datum *
fill_segment_row(const CountSegment *segment, Datum *values)
{
	values[SEGMENT_COLUMN_SLICE] = Int64GetDatum(segment->bucket.slice_id);
	values[SEGMENT_COLUMN_LEVEL] = Int64GetDatum(segment->bucket.level);
	values[SEGMENT_COLUMN_STATE] = Int64GetDatum(segment->state);
	values[SEGMENT_COLUMN_START] = Int64GetDatum(segment->bucket.start);
	values[SEGMENT_COLUMN_ID] = Int64GetDatum(segment->id);
	values[SEGMENT_COLUMN_REFRESH_NUMBER] = Int64GetDatum(segment->refresh_number);
	values[SEGMENT_COLUMN_WRITTEN_AT] = TimestampTzGetDatum(segment->written_at);
	return values;
}

/* Stores the segment, unless it is empty, and frees the writer's memory. */
void
end_segment(SegmentWriter *writer)
{
	Datum values[SEGMENT_COLUMN_COUNT];

	if (writer->entry_count > 0)
	{
		insert_block(writer);
		insert_row(writer->storage, TABLE_RUN, fill_segment_row(&writer->segment, values), nullptr);
	}
	pfree(writer->block.data);
}

/* Returns the current row of a scan of TABLE_RUN. */
CountSegment
get_scanned_segment(const RowScan *scan)
{
	Assert(scan->table_id == TABLE_RUN);
	return (CountSegment){{get_int64_column(scan, SEGMENT_COLUMN_SLICE),
						   (BucketLevel) get_int64_column(scan, SEGMENT_COLUMN_LEVEL),
						   get_int64_column(scan, SEGMENT_COLUMN_START)},
						  (SegmentState) get_int64_column(scan, SEGMENT_COLUMN_STATE),
						  get_int64_column(scan, SEGMENT_COLUMN_ID),
						  get_int64_column(scan, SEGMENT_COLUMN_REFRESH_NUMBER),
						  get_int64_column(scan, SEGMENT_COLUMN_WRITTEN_AT)};
}

/* Appends the CountSegments in "range" and "segment_state", except an unfinished refresh's. */
List *
append_segments_in_state(List *segments, const StreamState *state, int64 slice_id,
						 BucketRange range, SegmentState segment_state)
{
	RowScan scan;

	begin_range_scan(&scan, state->storage.stream_id, TABLE_RUN,
					 KEYS(slice_id, range.level, segment_state), range.start, range.end);
	while (fetch_next_row(&scan))
		if ((range.level == LEVEL_LEDGER && segment_state == SEGMENT_MERGED) ||
			get_int64_column(&scan, SEGMENT_COLUMN_REFRESH_NUMBER) <= state->refresh_number)
		{
			segments = lappend(segments, palloc_object(CountSegment));
			*(CountSegment *) llast(segments) = get_scanned_segment(&scan);
		}
	end_row_scan(&scan);
	return segments;
}

/* Returns the CountSegments whose sum is "range", both ends of which are boundaries of its level.
 */
List *
list_segments(const StreamState *state, int64 slice_id, BucketRange range)
{
	List *segments = append_segments_in_state(NIL, state, slice_id, range, SEGMENT_ROLLED_UP);

	for (; range.level > LEVEL_SECOND; range.level = get_finer_segment_level(range.level))
	{
		segments = append_segments_in_state(segments, state, slice_id, range, SEGMENT_MERGED);
		segments = append_segments_in_state(segments, state, slice_id, range, SEGMENT_UNMERGED);
	}
	return segments;
}

/* Starts to scan the blocks of "segment", in order of hash. */
void
begin_segment_block_scan(RowScan *scan, int64 stream_id, const CountSegment *segment)
{
	begin_prefix_scan(scan, stream_id, TABLE_RUN_BLOCK, KEYS(segment->id));
}

/* Returns the encoded ItemEntries of the current block, valid until the scan moves. */
Bytes
get_segment_block_entries(RowScan *scan)
{
	return get_bytea_column(scan, BLOCK_COLUMN_COUNTS);
}

/* Where an item is stored in a segment. */
typedef struct EntryLocation
{
	Bytes block;
	Bytes entry; /* within the block */
	int64 count;
} EntryLocation;

/* Starts "scan" on the block that would hold "item", and returns whether it does. */
static bool
locate_item(RowScan *scan, int64 stream_id, int64 segment_id, Bytes item, EntryLocation *location)
{
	ItemEntry entry;

	begin_range_scan(scan, stream_id, TABLE_RUN_BLOCK, KEYS(segment_id),
					 convert_hash_to_key(hash_item(item.data, item.length)), PG_INT64_MAX);

	Bytes block = fetch_next_row(scan) ? get_segment_block_entries(scan) : EMPTY_BYTES;
	ByteReader reader = make_byte_reader(block);

	for (const char *start = reader.position; read_item_entry(&reader, &entry);
		 start = reader.position)
		if (are_bytes_equal(entry.item, item))
		{
			*location = (EntryLocation){block, {start, reader.position - start}, entry.weight};
			return true;
		}
	return false;
}

/* Sums the counts of "item", with one index lookup per segment.  Returns false if none has it. */
bool
look_up_exact_count(int64 stream_id, const List *segments, Bytes item, int64 *count)
{
	bool found = false;

	*count = 0;
	foreach_ptr(CountSegment, segment, segments)
	{
		EntryLocation location;
		RowScan scan;

		if (locate_item(&scan, stream_id, segment->id, item, &location))
		{
			*count = add_counts(*count, location.count);
			found = true;
		}
		end_row_scan(&scan);
	}
	return found;
}

static void
fetch_segment_row(RowScan *scan, int64 stream_id, const CountSegment *segment)
{
	Assert(holds_stream_lock(stream_id, LOCK_MAINTENANCE, ExclusiveLock));
	begin_prefix_scan(scan, stream_id, TABLE_RUN,
					  KEYS(segment->bucket.slice_id, segment->bucket.level, segment->state,
						   segment->bucket.start, segment->id));
	if (!fetch_next_row(scan))
		elog(ERROR, "count segment " INT64_FORMAT " has disappeared", segment->id);
}

/* Changes the state of a stored segment.  The caller holds LOCK_MAINTENANCE. */
void
set_segment_state(StreamStorage *storage, const CountSegment *segment, SegmentState state)
{
	Datum values[SEGMENT_COLUMN_COUNT];
	RowScan scan;

	fetch_segment_row(&scan, storage->stream_id, segment);
	fill_segment_row(segment, values)[SEGMENT_COLUMN_STATE] = Int64GetDatum(state);
	update_current_row(storage, &scan, values, nullptr);
	end_row_scan(&scan);
}

/* Deletes the current row of a scan of TABLE_RUN, and its blocks.  Needs LOCK_MAINTENANCE. */
void
delete_scanned_segment(StreamStorage *storage, RowScan *scan)
{
	Assert(holds_stream_lock(storage->stream_id, LOCK_MAINTENANCE, ExclusiveLock));
	delete_rows(storage, TABLE_RUN_BLOCK, KEYS(get_int64_column(scan, SEGMENT_COLUMN_ID)));
	delete_current_row(storage, scan);
}

/* Deletes a stored segment.  The caller holds LOCK_MAINTENANCE. */
void
delete_segment(StreamStorage *storage, const CountSegment *segment)
{
	RowScan scan;

	fetch_segment_row(&scan, storage->stream_id, segment);
	delete_scanned_segment(storage, &scan);
	end_row_scan(&scan);
}

/* Removes "item" from every segment, the ledger's too.  Needs LOCK_MAINTENANCE and LOCK_REFRESH. */
void
erase_item_from_segments(StreamStorage *storage, Bytes item)
{
	StringInfoData remainder;
	RowScan segments;

	Assert(holds_stream_lock(storage->stream_id, LOCK_MAINTENANCE, ExclusiveLock));
	initStringInfo(&remainder);
	begin_prefix_scan(&segments, storage->stream_id, TABLE_RUN, NO_KEYS);
	while (fetch_next_row(&segments))
	{
		EntryLocation found;
		RowScan scan;

		if (locate_item(&scan, storage->stream_id, get_int64_column(&segments, SEGMENT_COLUMN_ID),
						item, &found))
		{
			const char *after = found.entry.data + found.entry.length;
			Datum values[BLOCK_COLUMN_COUNT];

			remainder.len = 0;
			write_bytes(&remainder, (Bytes){found.block.data, found.entry.data - found.block.data});
			write_bytes(&remainder, (Bytes){after, found.block.data + found.block.length - after});
			memcpy(values, scan.values, sizeof(values));
			values[BLOCK_COLUMN_COUNTS] = make_bytea_datum(get_buffer_bytes(&remainder));
			update_current_row(storage, &scan, values, nullptr);
			pfree(DatumGetPointer(values[BLOCK_COLUMN_COUNTS]));
		}
		end_row_scan(&scan);
	}
	end_row_scan(&segments);
	make_writes_visible();
}
