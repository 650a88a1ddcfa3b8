/*
 * chunk.h
 *		The format of the queue's rows.
 */
#ifndef TOPK_CHUNK_H
#define TOPK_CHUNK_H

#include "storage/event.h"
#include "storage/item_entry.h"

/* A chunk's first byte, which is also its version. */
typedef enum ChunkKind : uint8
{
	CHUNK_SUMS = 1,	 /* EventGroups */
	CHUNK_EVENTS = 2 /* single events, whose ids are not deduplicated yet */
} ChunkKind;

/* The exact weight of each item in one second of one slice. */
typedef struct EventGroup
{
	Bytes slice_key;
	EpochSeconds time;
	int64 event_count;

	/* These four are stored for the overall slice only. */
	int64 row_count; /* events, and rows that were ignored or skipped */
	int64 skipped_count;
	int32 first_microsecond;
	int32 last_microsecond;

	uint32 entry_count;
	Bytes entries; /* ItemEntries; an item may have several */
} EventGroup;

typedef struct ChunkReader
{
	ChunkKind kind;
	EpochSeconds arrival_time; /* of a chunk of events */
	ByteReader input;
	Bytes slice_key; /* of the last group */
} ChunkReader;

/* Takes a finished chunk, with the number of its overall events and its earliest time. */
typedef void (*ChunkReceiver)(void *argument, Bytes chunk, int64 event_count,
							  EpochSeconds first_time);

typedef struct ChunkWriter
{
	ChunkReceiver receive;
	void *argument;
	EpochSeconds arrival_time; /* for chunks of events */

	StringInfoData chunk;
	int64 event_count;
	EpochSeconds first_time;
	int slice_key_offset; /* of the last group's key in "chunk"; 0 if there is none */
	uint32 slice_key_length;

	EventGroup group; /* being written, with its entries in "scratch" */
	StringInfoData scratch;
	int available_bytes; /* for those entries */
} ChunkWriter;

extern ChunkReader make_chunk_reader(Bytes chunk);
extern bool read_chunk_group(ChunkReader *reader, EventGroup *group);
extern bool read_chunk_event(ChunkReader *reader, Bytes *record);

extern void init_chunk_writer(ChunkWriter *writer, ChunkReceiver receive, void *argument);
extern void begin_chunk_group(ChunkWriter *writer, const EventGroup *group);
extern void split_chunk_group(ChunkWriter *writer);
extern void end_chunk_group(ChunkWriter *writer);
extern void write_chunk_group(ChunkWriter *writer, const EventGroup *group);
extern void write_chunk_event(ChunkWriter *writer, const Event *event);
extern void flush_chunk_writer(ChunkWriter *writer);

/* Adds an entry to the open group, which continues in a new chunk once this one is full. */
static inline void
write_chunk_entry(ChunkWriter *writer, ItemEntry entry)
{
	if (unlikely(writer->scratch.len + (int) entry.item.length > writer->available_bytes) &&
		writer->group.entry_count > 0)
		split_chunk_group(writer);
	write_item_entry(&writer->scratch, entry);
	writer->group.entry_count++;
}

#endif
