/*
 * id_block.c
 *		The remembered event ids: topk_internal.seen_ids.
 *
 * Blocks cover disjoint ranges of ids, and are keyed by their last id.  Each entry is encoded
 * as its differences from the one before.  Functions read in the active snapshot, and those
 * that write need LOCK_REFRESH.
 */
#include "postgres.h"

#include "common/count_math.h"
#include "storage/id_block.h"
#include "storage/locks.h"

enum
{
	SEEN_COLUMN_LAST_ID = 1,
	SEEN_COLUMN_EXPIRES,
	SEEN_COLUMN_IDS,
	SEEN_COLUMN_COUNT
};

/* A block's first byte.  One from version 1.0.0 starts with its first id's prefix length, 0. */
constexpr char BLOCK_VERSION = 1;

/* A block's indexed expiry is rounded up to this many seconds, so that most updates keep it. */
constexpr int64 EXPIRY_GRANULARITY = 600;

/* The low bits of an entry's prefix length say which fields differ from their usual values. */
enum
{
	ENTRY_HAS_SPAN = 1,	   /* first_time is not last_time */
	ENTRY_HAS_ARRIVAL = 2, /* arrival_time and refresh_number are not the previous entry's */
	ENTRY_FLAG_BITS = 2
};

/* Returns when "run" expires: "lifetime" seconds after the later of its last row and its arrival.
 */
EpochSeconds
get_id_run_expiry(const IdRun *run, int64 lifetime)
{
	return add_counts(Max(convert_to_epoch_seconds(run->last_time), run->arrival_time), lifetime);
}

/* Differences wrap around, because that of two timestamps may exceed the range of int64. */
static void
write_difference(StringInfo buffer, int64 value, int64 base)
{
	write_signed(buffer, (int64) ((uint64) value - (uint64) base));
}

static int64
read_difference(ByteReader *reader, int64 base)
{
	return (int64) ((uint64) base + (uint64) read_signed(reader));
}

/* Advances reader->entry, or clears reader->has_entry at the end of the block. */
void
read_id_entry(IdBlockReader *reader)
{
	ByteReader *input = &reader->input;
	IdEntry *entry = &reader->entry;
	IdRun *run = &entry->run;

	reader->has_entry = has_remaining_bytes(input);
	if (!reader->has_entry)
		return;

	uint64 header = read_unsigned(input);
	uint64 prefix_length = reader->is_version_1_0 ? header : header >> ENTRY_FLAG_BITS;
	Bytes suffix = read_prefixed_bytes(input);

	if (prefix_length > entry->id_length || prefix_length + suffix.length > MAX_ID_BYTES)
		raise_sketch_error(SKETCH_CORRUPT, "A remembered event id is too long.");
	memcpy(entry->id + prefix_length, suffix.data, suffix.length);
	entry->id_length = prefix_length + suffix.length;

	if (reader->is_version_1_0)
	{
		reader->expires = read_difference(input, reader->expires);
		run->arrival_time = subtract_counts(reader->expires, reader->lifetime);
		run->first_time = TIME_NEG_INFINITY;
		run->last_time = (TimestampTz) ((uint64) run->arrival_time * USECS_PER_SEC);
		return;
	}
	run->first_time = run->last_time = read_difference(input, run->last_time);
	if (header & ENTRY_HAS_SPAN)
		run->first_time = read_difference(input, run->last_time);
	if (header & ENTRY_HAS_ARRIVAL)
	{
		run->arrival_time = read_difference(input, run->arrival_time);
		run->refresh_number = read_difference(input, run->refresh_number);
	}
}

/*
 * Opens the block whose range has "id", if there is one, at its first entry.  Close it with
 * replace_id_block(), or with end_row_scan(&reader->scan).
 */
void
open_id_block(IdBlockReader *reader, int64 stream_id, Bytes id, int64 lifetime)
{
	begin_bytea_scan(&reader->scan, stream_id, TABLE_SEEN_IDS, id);
	reader->has_block = fetch_next_row(&reader->scan);

	Bytes block =
		reader->has_block ? get_bytea_column(&reader->scan, SEEN_COLUMN_IDS) : EMPTY_BYTES;

	reader->input = make_byte_reader(block);
	reader->is_version_1_0 = block.length == 0 || block.data[0] == 0;
	if (!reader->is_version_1_0 && read_bytes(&reader->input, 1).data[0] != BLOCK_VERSION)
		raise_sketch_error(SKETCH_CORRUPT, "A block of event ids has an unknown version.");
	reader->lifetime = lifetime;
	reader->expires = 0;
	reader->entry = (IdEntry){};
	read_id_entry(reader);
}

/* Returns the inclusive end of the range of the open block, which must exist. */
Bytes
get_block_last_id(IdBlockReader *reader)
{
	Assert(reader->has_block);
	return get_bytea_column(&reader->scan, SEEN_COLUMN_LAST_ID);
}

/* Sets *run to the run of "id" that is known to include "time".  Returns false if there is none. */
bool
find_id_run(int64 stream_id, Bytes id, TimestampTz time, IdRun *run)
{
	IdBlockReader reader;
	bool found = false;

	for (open_id_block(&reader, stream_id, id, 0);
		 !found && reader.has_entry && compare_bytes(get_entry_id(&reader.entry), id) <= 0;
		 read_id_entry(&reader))
	{
		*run = reader.entry.run;
		found = are_bytes_equal(get_entry_id(&reader.entry), id) &&
				run->first_time != TIME_NEG_INFINITY && run->first_time <= time &&
				time <= run->last_time;
	}
	end_row_scan(&reader.scan);
	return found;
}

/* Stores the block in place of the current row of "scan", or as a new row if that is null. */
static void
store_id_block(IdBlockWriter *writer, RowScan *scan)
{
	Datum values[SEEN_COLUMN_COUNT] = {
		[SEEN_COLUMN_LAST_ID] = scan ? scan->values[SEEN_COLUMN_LAST_ID] :
									   make_bytea_datum(get_entry_id(&writer->last)),
		[SEEN_COLUMN_EXPIRES] =
			Int64GetDatum(round_down(writer->max_expires, EXPIRY_GRANULARITY) + EXPIRY_GRANULARITY),
		[SEEN_COLUMN_IDS] = make_bytea_datum(get_buffer_bytes(&writer->block))};

	Assert(holds_stream_lock(writer->storage->stream_id, LOCK_REFRESH, ExclusiveLock));
	if (scan)
		update_current_row(writer->storage, scan, values, nullptr);
	else
		insert_row(writer->storage, TABLE_SEEN_IDS, values, nullptr);
	pfree(DatumGetPointer(values[SEEN_COLUMN_IDS]));
	writer->block.len = 0;
}

/* Appends an entry.  A block past writer->target_size ends at the next id. */
void
write_id_entry(IdBlockWriter *writer, Bytes id, const IdRun *run)
{
	StringInfo block = &writer->block;
	IdEntry *last = &writer->last;
	uint32 prefix_length = 0;

	if (block->len > writer->target_size && !are_bytes_equal(id, get_entry_id(last)))
		store_id_block(writer, nullptr);
	if (block->len == 0)
	{
		appendStringInfoChar(block, BLOCK_VERSION);
		*last = (IdEntry){};
		writer->max_expires = TIME_NEG_INFINITY;
	}
	while (prefix_length < Min(id.length, last->id_length) &&
		   id.data[prefix_length] == last->id[prefix_length])
		prefix_length++;

	bool has_span = run->first_time != run->last_time;
	bool has_arrival = run->arrival_time != last->run.arrival_time ||
					   run->refresh_number != last->run.refresh_number;

	write_unsigned(block, prefix_length << ENTRY_FLAG_BITS | (has_span ? ENTRY_HAS_SPAN : 0) |
							  (has_arrival ? ENTRY_HAS_ARRIVAL : 0));
	write_prefixed_bytes(block, (Bytes){id.data + prefix_length, id.length - prefix_length});
	write_difference(block, run->last_time, last->run.last_time);
	if (has_span)
		write_difference(block, run->first_time, run->last_time);
	if (has_arrival)
	{
		write_difference(block, run->arrival_time, last->run.arrival_time);
		write_difference(block, run->refresh_number, last->run.refresh_number);
	}

	memcpy(last->id, id.data, id.length);
	last->id_length = id.length;
	last->run = *run;
	writer->max_expires = Max(writer->max_expires, get_id_run_expiry(run, writer->lifetime));
}

/* Stores the writer's last block, which is not empty, in place of the reader's, and closes that. */
void
replace_id_block(IdBlockWriter *writer, IdBlockReader *reader)
{
	Assert(writer->block.len > 0);
	store_id_block(writer, reader->has_block ? &reader->scan : nullptr);
	end_row_scan(&reader->scan);
}

/* Deletes the blocks whose runs all expire before a time; with +infinity, all blocks. */
void
delete_id_blocks(StreamStorage *storage, EpochSeconds expired_before)
{
	Assert(holds_stream_lock(storage->stream_id, LOCK_REFRESH, ExclusiveLock));
	delete_rows_in_range(storage, INDEX_SEEN_IDS_EXPIRY, NO_KEYS, TIME_NEG_INFINITY,
						 expired_before);
}
