/*
 * tombstone.h
 *		Keeping forgotten items and slices out of a stream.
 */
#ifndef TOPK_TOMBSTONE_H
#define TOPK_TOMBSTONE_H

#include "storage/chunk.h"
#include "storage/table_access.h"

/* The forgotten items and slice keys of one stream.  Only a slice key contains a zero byte. */
typedef struct TombstoneSet TombstoneSet;

extern void insert_tombstone(StreamStorage *storage, Bytes name);
extern TombstoneSet *load_tombstones(int64 stream_id, const List *projections);
extern bool is_forgotten(const TombstoneSet *tombstones, Bytes name);
extern bool redact_event(const TombstoneSet *tombstones, Event *event);
extern bool redact_group(const TombstoneSet *tombstones, EventGroup *group);
extern bool redact_chunk(const TombstoneSet *tombstones, Bytes chunk, ChunkWriter *writer);

#endif
