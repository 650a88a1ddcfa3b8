/*
 * id_block.h
 *		The remembered event ids: topk_internal.seen_ids.
 */
#ifndef TOPK_ID_BLOCK_H
#define TOPK_ID_BLOCK_H

#include "common/time_units.h"
#include "storage/table_access.h"

/* An id is its length, and its text or digest. */
constexpr int MAX_ID_BYTES = 72;

/* Rows with one id, each within dedupe_for of the one before.  Only the first counts. */
typedef struct IdRun
{
	TimestampTz first_time; /* -infinity if version 1.0.0 stored it */
	TimestampTz last_time;
	EpochSeconds arrival_time; /* of the row that arrived last */
	int64 refresh_number;	   /* of the refresh that counted a row of it; 0 if none did */
} IdRun;

/* The refresh_number of a run, or of an id-only event, that includes a retracted row. */
constexpr int64 ID_RETRACTED = (int64) 1 << 53;

/* An id with one of its runs.  A block holds these in order of id and time. */
typedef struct IdEntry
{
	char id[MAX_ID_BYTES];
	uint32 id_length;
	IdRun run;
} IdEntry;

typedef struct IdBlockReader
{
	RowScan scan;
	bool has_block;
	ByteReader input;
	bool is_version_1_0; /* the block has only an expiry for each id */
	int64 lifetime;		 /* dedupe_for, in seconds */
	EpochSeconds expires;
	bool has_entry;
	IdEntry entry;
} IdBlockReader;

typedef struct IdBlockWriter
{
	StreamStorage *storage;
	int64 lifetime;
	int target_size;
	StringInfoData block;
	IdEntry last;
	EpochSeconds max_expires;
} IdBlockWriter;

extern EpochSeconds get_id_run_expiry(const IdRun *run, int64 lifetime);

extern void open_id_block(IdBlockReader *reader, int64 stream_id, Bytes id, int64 lifetime);
extern void read_id_entry(IdBlockReader *reader);
extern Bytes get_block_last_id(IdBlockReader *reader);
extern bool find_id_run(int64 stream_id, Bytes id, TimestampTz time, IdRun *run);

extern void write_id_entry(IdBlockWriter *writer, Bytes id, const IdRun *run);
extern void replace_id_block(IdBlockWriter *writer, IdBlockReader *reader);
extern void delete_id_blocks(StreamStorage *storage, EpochSeconds expired_before);

static inline Bytes
get_entry_id(const IdEntry *entry)
{
	return (Bytes) {entry->id, entry->id_length};
}

/* Returns whether "later", which is not before "earlier", is at most "length" microseconds after.
 */
static inline bool
is_within_length(TimestampTz earlier, TimestampTz later, int64 length)
{
	return (uint64) later - (uint64) earlier <= (uint64) length;
}

#endif
