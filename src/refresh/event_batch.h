/*
 * event_batch.h
 *		The events that one step of a refresh takes from the queue, by slice and time.
 */
#ifndef TOPK_EVENT_BATCH_H
#define TOPK_EVENT_BATCH_H

#include "definition/stream_definition.h"
#include "sketch/summary.h"
#include "storage/stream_state.h"
#include "storage/tombstone.h"

/* An EventGroup without the fields that its SliceBatch holds. */
typedef struct EventRun
{
	EpochSeconds time;
	int64 source_row_count;
	Bytes entries;
} EventRun;

typedef struct SliceBatch
{
	Bytes key;
	int64 event_count;
	int64 entry_count;
	size_t size_bytes; /* of the entries */
	int run_count;
	int run_capacity;
	EventRun *runs; /* in order of time, once the batch is finished */
} SliceBatch;

typedef struct EventBatch
{
	StreamState *state;
	const TombstoneSet *tombstones;
	size_t size_bytes;
	int64 run_count;
	struct slice_index_hash *slice_index;
	List *slices;				  /* of SliceBatch */
	StringInfoData future_groups; /* an array of EventGroup */
} EventBatch;

extern EventBatch *create_event_batch(const StreamDefinition *definition, StreamState *state);
extern void add_chunk_to_batch(EventBatch *batch, Bytes chunk);
extern void finish_event_batch(EventBatch *batch);

#endif
