/*
 * chunk.c
 *		Reading and writing the queue's rows.  docs/format.md has the layout.
 */
#include "postgres.h"

#include "storage/chunk.h"
#include "storage/table_access.h"

/* An upper bound on the encoded numbers of a group and of its last entry. */
constexpr int GROUP_OVERHEAD_BYTES = 96;

/* A group starts in a new chunk if less than this would be left for its entries. */
constexpr int MIN_AVAILABLE_BYTES = 64;

/* Returns a reader of "chunk", which must outlive it and all that is read from it. */
ChunkReader
make_chunk_reader(Bytes chunk)
{
	ChunkReader reader = {
		.kind = CHUNK_SUMS, .input = make_byte_reader(chunk), .slice_key = EMPTY_BYTES};
	uint64 kind = read_unsigned(&reader.input);

	if (kind != CHUNK_SUMS && kind != CHUNK_EVENTS)
		raise_sketch_error(SKETCH_CORRUPT, "A row of the queue has an unknown version.");
	reader.kind = (ChunkKind) kind;
	if (kind == CHUNK_EVENTS)
		reader.arrival_time = read_signed(&reader.input);
	return reader;
}

/* Reads the next group of a chunk of sums.  Returns false at the end. */
bool
read_chunk_group(ChunkReader *reader, EventGroup *group)
{
	ByteReader *input = &reader->input;

	Assert(reader->kind == CHUNK_SUMS);
	if (!has_remaining_bytes(input))
		return false;

	/* The length of the slice key plus one; or 0 for the key of the previous group. */
	uint64 key_header = read_unsigned(input);

	if (key_header > 0)
		reader->slice_key = read_bytes(input, key_header - 1);
	*group = (EventGroup){.slice_key = reader->slice_key};
	group->time = read_signed(input);
	group->event_count = read_signed(input);
	if (group->slice_key.length == 0)
	{
		group->row_count = read_signed(input);
		group->skipped_count = read_signed(input);
		group->first_microsecond = (int32) (read_unsigned(input) % USECS_PER_SEC);
		group->last_microsecond = (int32) (read_unsigned(input) % USECS_PER_SEC);
	}
	group->entry_count = (uint32) read_unsigned(input);
	group->entries = read_prefixed_bytes(input);
	return true;
}

/* Reads the next record, for decode_event(), of a chunk of events.  Returns false at the end. */
bool
read_chunk_event(ChunkReader *reader, Bytes *record)
{
	Assert(reader->kind == CHUNK_EVENTS);
	if (!has_remaining_bytes(&reader->input))
		return false;
	*record = read_prefixed_bytes(&reader->input);
	return true;
}

/* Prepares a writer, in the current memory context, that passes each full chunk to "receive". */
void
init_chunk_writer(ChunkWriter *writer, ChunkReceiver receive, void *argument)
{
	*writer =
		(ChunkWriter){.receive = receive, .argument = argument, .first_time = TIME_POS_INFINITY};
	initStringInfo(&writer->chunk);
	initStringInfo(&writer->scratch);
}

/* Passes on the current chunk, unless it is empty.  The writer remains usable. */
void
flush_chunk_writer(ChunkWriter *writer)
{
	if (writer->chunk.len > 0)
		writer->receive(writer->argument, get_buffer_bytes(&writer->chunk), writer->event_count,
						writer->first_time);
	writer->chunk.len = 0;
	writer->event_count = 0;
	writer->first_time = TIME_POS_INFINITY;
	writer->slice_key_offset = 0;
}

/* Ensures that the current chunk is of "kind", and is new or has room for "size" bytes. */
static void
prepare_chunk(ChunkWriter *writer, ChunkKind kind, size_t size)
{
	if (writer->chunk.len > 0 &&
		(writer->chunk.data[0] != (char) kind || writer->chunk.len + size > MAX_INLINE_BYTES))
		flush_chunk_writer(writer);
	if (writer->chunk.len > 0)
		return;
	write_unsigned(&writer->chunk, kind);
	if (kind == CHUNK_EVENTS)
		write_signed(&writer->chunk, writer->arrival_time);
}

/* Writes a group with its encoded entries, without splitting it. */
void
write_chunk_group(ChunkWriter *writer, const EventGroup *group)
{
	StringInfo chunk = &writer->chunk;

	prepare_chunk(writer, CHUNK_SUMS,
				  GROUP_OVERHEAD_BYTES / 2 + group->slice_key.length + group->entries.length);
	if (writer->slice_key_offset > 0 &&
		are_bytes_equal(group->slice_key,
						(Bytes){chunk->data + writer->slice_key_offset, writer->slice_key_length}))
		write_unsigned(chunk, 0);
	else
	{
		write_unsigned(chunk, group->slice_key.length + 1);
		writer->slice_key_offset = chunk->len;
		writer->slice_key_length = group->slice_key.length;
		write_bytes(chunk, group->slice_key);
	}

	write_signed(chunk, group->time);
	write_signed(chunk, group->event_count);
	if (group->slice_key.length == 0)
	{
		write_signed(chunk, group->row_count);
		write_signed(chunk, group->skipped_count);
		write_unsigned(chunk, group->first_microsecond);
		write_unsigned(chunk, group->last_microsecond);
		writer->event_count += group->event_count;
	}
	write_unsigned(chunk, group->entry_count);
	write_prefixed_bytes(chunk, group->entries);
	writer->first_time = Min(writer->first_time, group->time);
}

/* Opens a group with the counters of "group" and no entries, for write_chunk_entry(). */
void
begin_chunk_group(ChunkWriter *writer, const EventGroup *group)
{
	int overhead = GROUP_OVERHEAD_BYTES + (int) group->slice_key.length;

	prepare_chunk(writer, CHUNK_SUMS, overhead + MIN_AVAILABLE_BYTES);
	writer->group = *group;
	writer->group.entry_count = 0;
	writer->scratch.len = 0;

	/* A long slice key makes the chunk toasted anyway, and must not be repeated often. */
	writer->available_bytes = MAX_INLINE_BYTES - writer->chunk.len - overhead;
	if (writer->available_bytes < MIN_AVAILABLE_BYTES || overhead > MAX_INLINE_BYTES / 2)
		writer->available_bytes = MAX_INLINE_BYTES;
}

/* Writes the open group. */
void
end_chunk_group(ChunkWriter *writer)
{
	writer->group.entries = get_buffer_bytes(&writer->scratch);
	write_chunk_group(writer, &writer->group);
}

/* Continues the open group in a new chunk.  Its counters stay with the first piece. */
void
split_chunk_group(ChunkWriter *writer)
{
	EventGroup continuation = {.slice_key = writer->group.slice_key, .time = writer->group.time};

	end_chunk_group(writer);
	flush_chunk_writer(writer);
	begin_chunk_group(writer, &continuation);
}

/* Writes a single event.  No group may be open. */
void
write_chunk_event(ChunkWriter *writer, const Event *event)
{
	writer->scratch.len = 0;
	encode_event(&writer->scratch, event);
	prepare_chunk(writer, CHUNK_EVENTS, writer->scratch.len + VARINT_MAX_BYTES);
	write_prefixed_bytes(&writer->chunk, get_buffer_bytes(&writer->scratch));
	writer->event_count++;
	writer->first_time = Min(writer->first_time, convert_to_epoch_seconds(event->time));
}
