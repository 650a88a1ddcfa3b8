/*
 * event_batch.c
 *		The events that one step of a refresh takes from the queue, by slice and time.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/compat.h"
#include "refresh/event_batch.h"
#include "sketch/hash.h"
#include "storage/queue.h"

typedef struct SliceIndexEntry
{
	Bytes key;
	SliceBatch *slice;
	uint32 hash;
	char status;
} SliceIndexEntry;

#define SH_PREFIX slice_index
#define SH_ELEMENT_TYPE SliceIndexEntry
#define SH_KEY_TYPE Bytes
#define SH_KEY key
#define SH_HASH_KEY(table, key) ((uint32) hash_item((key).data, (key).length))
#define SH_EQUAL(table, a, b) are_bytes_equal(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) ((entry)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define ST_SORT sort_runs
#define ST_ELEMENT_TYPE EventRun
#define ST_COMPARE(a, b) (((a)->time > (b)->time) - ((a)->time < (b)->time))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

#define ST_SORT sort_groups
#define ST_ELEMENT_TYPE EventGroup
#define ST_COMPARE(a, b) (((a)->time > (b)->time) - ((a)->time < (b)->time))
#define ST_SCOPE static
#define ST_DEFINE
#include "definition/dimensions.h"
#include "lib/sort_template.h"

/*
 * Returns an empty batch for the events before state->end_time, with the tombstones
 * that the active snapshot sees.  It must be created and filled in one memory context.
 */
EventBatch *
create_event_batch(const StreamDefinition *definition, StreamState *state)
{
	EventBatch *batch = palloc0_object(EventBatch);

	batch->state = state;
	batch->tombstones = load_tombstones(definition->id, list_key_projections(definition));
	batch->slice_index = slice_index_create(CurrentMemoryContext, 16, nullptr);
	initStringInfo(&batch->future_groups);
	return batch;
}

static SliceBatch *
get_slice_batch(EventBatch *batch, Bytes key)
{
	bool found;
	SliceIndexEntry *entry = slice_index_insert(batch->slice_index, key, &found);

	if (!found)
	{
		entry->slice = palloc_object(SliceBatch);
		*entry->slice =
			(SliceBatch){.key = key, .run_capacity = 4, .runs = palloc_array(EventRun, 4)};
		batch->slices = lappend(batch->slices, entry->slice);
		batch->size_bytes +=
			2 * sizeof(SliceIndexEntry) + sizeof(SliceBatch) + 4 * sizeof(EventRun);
	}
	return entry->slice;
}

static void
update_event_counters(StreamState *state, const EventGroup *overall)
{
	state->events.counted += overall->event_count;
	state->events.skipped += overall->skipped_count;
	if (overall->time == TIME_NEG_INFINITY || overall->event_count <= 0)
		return;
	if (overall->time < state->watermark)
		state->events.late += overall->event_count;
	state->first_event =
		Min(state->first_event, overall->time * USECS_PER_SEC + overall->first_microsecond);
	state->last_event =
		Max(state->last_event, overall->time * USECS_PER_SEC + overall->last_microsecond);
}

static void
add_group(EventBatch *batch, EventGroup *group)
{
	if (group->time >= batch->state->end_time)
	{
		/* Skipped rows are reported at once; only events wait for their time. */
		batch->state->events.skipped += group->skipped_count;
		group->skipped_count = 0;
		write_bytes(&batch->future_groups, (Bytes){(char *) group, sizeof(EventGroup)});
		batch->size_bytes += sizeof(EventGroup);
		return;
	}
	if (group->time != TIME_NEG_INFINITY && group->time < convert_to_epoch_seconds(MIN_TIMESTAMP))
		raise_sketch_error(SKETCH_CORRUPT, "A queued event's time is out of range.");
	if (group->slice_key.length == 0)
		update_event_counters(batch->state, group);
	if (group->time == TIME_NEG_INFINITY && group->entry_count == 0)
		return;

	SliceBatch *slice = get_slice_batch(batch, group->slice_key);

	if (slice->run_count == slice->run_capacity)
	{
		batch->size_bytes += slice->run_capacity * sizeof(EventRun);
		slice->run_capacity *= 2;
		slice->runs = repalloc(slice->runs, slice->run_capacity * sizeof(EventRun));
	}
	slice->runs[slice->run_count++] = (EventRun){group->time, group->row_count, group->entries};
	slice->event_count += Max(group->event_count, -group->event_count);
	slice->entry_count += group->entry_count;
	slice->size_bytes += group->entries.length;
	batch->run_count++;
}

/*
 * Adds a chunk of sums without what is forgotten, and counts its events in the
 * stream's state.  The batch points into "chunk", which must outlive it.
 */
void
add_chunk_to_batch(EventBatch *batch, Bytes chunk)
{
	ChunkReader reader = make_chunk_reader(chunk);
	EventGroup group;

	Assert(reader.kind == CHUNK_SUMS);
	batch->size_bytes += chunk.length + chunk.length / 2;
	while (read_chunk_group(&reader, &group))
		if (batch->tombstones == nullptr || redact_group(batch->tombstones, &group))
			add_group(batch, &group);
}

/* Sorts each slice's runs, and defers the future events.  The caller holds LOCK_REFRESH. */
void
finish_event_batch(EventBatch *batch)
{
	EventGroup *future_groups = (EventGroup *) batch->future_groups.data;
	size_t future_count = batch->future_groups.len / sizeof(EventGroup);
	ChunkWriter writer;

	foreach_ptr(SliceBatch, slice, batch->slices)
		sort_runs(slice->runs, slice->run_count);

	sort_groups(future_groups, future_count);
	init_chunk_writer(&writer, defer_chunk, &batch->state->storage);
	for (size_t i = 0; i < future_count; i++)
		write_chunk_group(&writer, &future_groups[i]);
	flush_chunk_writer(&writer);
}
