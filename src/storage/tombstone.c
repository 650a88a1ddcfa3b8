/*
 * tombstone.c
 *		Keeping forgotten items and slices out of a stream.
 *
 * A tombstone holds a SHA-256 digest, salted with the stream's id, and a hint:
 * 20 bits of the fast hash, which rule out nearly all other items without a digest.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/compat.h"
#include "common/digest.h"
#include "sketch/hash.h"
#include "storage/key_projection.h"
#include "storage/locks.h"
#include "storage/measure_slice.h"
#include "storage/event_elements.h"
#include "storage/tombstone.h"

enum
{
	TOMBSTONE_COLUMN_ID = 1,
	TOMBSTONE_COLUMN_HINT,
	TOMBSTONE_COLUMN_DIGEST,
	TOMBSTONE_COLUMN_COUNT
};

constexpr uint64 HINT_COUNT = 1 << 20;

struct TombstoneSet
{
	int64 salt;
	const List *projections;
	MemoryContext scratch_context; /* exists if there are projections */
	StringInfoData digests;		   /* a sorted array */
	uint8 hint_bitmap[HINT_COUNT / 8];
};

/* Returns the index in hint_bitmap that shows whether "name" may have a tombstone. */
static uint64
compute_hint(Bytes name)
{
	return hash_item(name.data, name.length) % HINT_COUNT;
}

static int
compare_digests(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(Digest));
}

/*
 * Returns the tombstones that the active snapshot sees, in the current memory
 * context.  Null, which the other functions accept, means that there are none.
 * "projections" are the stream's KeyProjections.
 */
TombstoneSet *
load_tombstones(int64 stream_id, const List *projections)
{
	TombstoneSet *tombstones = nullptr;
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_TOMBSTONE, NO_KEYS);
	while (fetch_next_row(&scan))
	{
		uint64 hint = (uint64) get_int64_column(&scan, TOMBSTONE_COLUMN_HINT) % HINT_COUNT;
		ByteReader digest = make_byte_reader(get_bytea_column(&scan, TOMBSTONE_COLUMN_DIGEST));

		if (tombstones == nullptr)
		{
			tombstones = palloc0(sizeof(TombstoneSet));
			tombstones->salt = stream_id;
			tombstones->projections = projections;
			if (projections != NIL)
				tombstones->scratch_context = AllocSetContextCreate(
					CurrentMemoryContext, "topk_window tombstones", ALLOCSET_DEFAULT_SIZES);
			initStringInfo(&tombstones->digests);
		}
		tombstones->hint_bitmap[hint / 8] |= 1 << hint % 8;
		write_bytes(&tombstones->digests, read_bytes(&digest, sizeof(Digest)));
	}
	end_row_scan(&scan);

	if (tombstones)
		qsort(tombstones->digests.data, tombstones->digests.len / sizeof(Digest), sizeof(Digest),
			  compare_digests);
	return tombstones;
}

static bool
has_tombstone(const TombstoneSet *tombstones, Bytes name)
{
	uint64 hint = compute_hint(name);

	if (!(tombstones->hint_bitmap[hint / 8] & 1 << hint % 8))
		return false;

	Digest digest = compute_digest(tombstones->salt, name);

	return bsearch(&digest, tombstones->digests.data, tombstones->digests.len / sizeof(Digest),
				   sizeof(Digest), compare_digests) != nullptr;
}

/* Returns whether "name", an item or a slice key, or a key that covers it, has a tombstone. */
bool
is_forgotten(const TombstoneSet *tombstones, Bytes name)
{
	if (tombstones == nullptr)
		return false;
	if (is_measure_key(name) && memchr(name.data, '\0', name.length))
		return get_base_slice_key(name).length > 0 &&
			   is_forgotten(tombstones, get_base_slice_key(name));
	if (tombstones->projections == NIL || memchr(name.data, '\0', name.length) == nullptr)
		return has_tombstone(tombstones, name);

	MemoryContext oldcontext = MemoryContextSwitchTo(tombstones->scratch_context);
	bool found = false;

	foreach_ptr(Bytes, key, list_covering_keys(tombstones->projections, name))
		found = found || has_tombstone(tombstones, *key);
	MemoryContextSwitchTo(oldcontext);
	MemoryContextReset(tombstones->scratch_context);
	return found;
}

/* Stores a tombstone for "name" unless it has one.  The caller holds LOCK_REFRESH. */
void
insert_tombstone(StreamStorage *storage, Bytes name)
{
	Digest digest = compute_digest(storage->stream_id, name);
	Datum values[TOMBSTONE_COLUMN_COUNT] = {
		[TOMBSTONE_COLUMN_ID] = Int64GetDatum(generate_unique_id()),
		[TOMBSTONE_COLUMN_HINT] = UInt64GetDatum(compute_hint(name)),
		[TOMBSTONE_COLUMN_DIGEST] = make_bytea_datum((Bytes){digest.bytes, sizeof(digest)})};

	Assert(holds_stream_lock(storage->stream_id, LOCK_REFRESH, ExclusiveLock));
	if (is_forgotten(load_tombstones(storage->stream_id, NIL), name))
		return;
	insert_row(storage, TABLE_TOMBSTONE, values, nullptr);
	make_writes_visible();
}

/* Anonymizes the forgotten elements, in a list that lasts until the next call.  Returns if any. */
static bool
redact_elements(const TombstoneSet *tombstones, Event *event)
{
	static StringInfo redacted;
	ByteReader list = make_byte_reader(event->item);
	bool has_forgotten_item = false;
	EventElement element;

	if (redacted == nullptr)
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(TopMemoryContext);

		redacted = makeStringInfo();
		MemoryContextSwitchTo(oldcontext);
	}
	resetStringInfo(redacted);
	while (read_event_element(&list, &element))
	{
		if (element.status == EVENT_COUNTED && is_forgotten(tombstones, element.item))
		{
			element = (EventElement){EVENT_ANONYMOUS, EMPTY_BYTES};
			has_forgotten_item = true;
		}
		write_event_element(redacted, element);
	}
	if (has_forgotten_item)
		event->item = get_buffer_bytes(redacted);
	return has_forgotten_item;
}

/* Anonymizes a forgotten item and removes forgotten slices.  Returns whether "event" changed. */
bool
redact_event(const TombstoneSet *tombstones, Event *event)
{
	int old_slice_count = event->slice_count;
	bool has_forgotten_item = has_event_elements(event) ? redact_elements(tombstones, event) :
														  event->status == EVENT_COUNTED &&
															  is_forgotten(tombstones, event->item);

	if (has_forgotten_item && event->form != EVENT_FORM_LIST)
		event->status = EVENT_ANONYMOUS;
	event->slice_count = 0;
	for (int i = 0; i < old_slice_count; i++)
		if (!is_forgotten(tombstones, event->slice_keys[i]))
			event->slice_keys[event->slice_count++] = event->slice_keys[i];
	return has_forgotten_item || event->slice_count < old_slice_count;
}

/*
 * Anonymizes the forgotten items of "group".  Returns false if its slice is
 * forgotten, so that it must be discarded.  If any entry changes, group->entries
 * is replaced by a copy in the current memory context.
 */
bool
redact_group(const TombstoneSet *tombstones, EventGroup *group)
{
	ByteReader reader = make_byte_reader(group->entries);
	const char *uncopied = reader.position;
	StringInfoData redacted = {};
	ItemEntry entry;

	if (group->slice_key.length > 0 && is_forgotten(tombstones, group->slice_key))
		return false;
	for (const char *start = uncopied; tombstones && read_item_entry(&reader, &entry);
		 start = reader.position)
	{
		if (entry.is_anonymous || !is_forgotten(tombstones, entry.item))
			continue;
		if (redacted.data == nullptr)
			initStringInfo(&redacted);
		write_bytes(&redacted, (Bytes){uncopied, start - uncopied});
		write_item_entry(&redacted, (ItemEntry){EMPTY_BYTES, entry.weight, true});
		uncopied = reader.position;
	}
	if (redacted.data)
	{
		write_bytes(&redacted, (Bytes){uncopied, reader.end - uncopied});
		group->entries = get_buffer_bytes(&redacted);
	}
	return true;
}

/* Writes "chunk" to "writer" without what is forgotten, and returns whether it had any. */
bool
redact_chunk(const TombstoneSet *tombstones, Bytes chunk, ChunkWriter *writer)
{
	ChunkReader reader = make_chunk_reader(chunk);
	bool changed = false;
	Bytes record;
	Event event;
	EventGroup group;

	writer->arrival_time = reader.arrival_time;
	while (reader.kind == CHUNK_EVENTS && read_chunk_event(&reader, &record))
	{
		decode_event(record, &event);
		changed |= redact_event(tombstones, &event);
		write_chunk_event(writer, &event);
	}
	while (reader.kind == CHUNK_SUMS && read_chunk_group(&reader, &group))
	{
		const char *original = group.entries.data;
		bool is_kept = redact_group(tombstones, &group);

		changed |= !is_kept || group.entries.data != original;
		if (is_kept)
			write_chunk_group(writer, &group);
		if (group.entries.data != original)
			pfree(unconstify(char *, group.entries.data));
	}
	flush_chunk_writer(writer);
	return changed;
}
