/*
 * combiner.c
 *		Summing events by slice, second and item, without loss.
 *
 * Records are stored in one array in order of arrival, and chained by group.  A small
 * direct-mapped cache finds an item's record; on a miss the item gets another record.
 * Frequent items are thus combined, rare ones cost one append, and no input makes a
 * lookup slow.
 */
#include "postgres.h"

#include <stdckdint.h>

#include "utils/memutils.h"

#include "capture/combiner.h"
#include "sketch/hash.h"
#include "storage/event_elements.h"
#include "storage/measure_slice.h"

typedef struct ItemRecord
{
	int64 weight;
	uint32 next_offset; /* of the group's next record; 0 at the end */
	uint32 group_index;
	uint16 length;
	bool is_anonymous;
	char item[FLEXIBLE_ARRAY_MEMBER];
} ItemRecord;

constexpr uint32 RECORD_ALIGNMENT = 8;

typedef struct OpenGroup
{
	EventGroup group;
	uint64 hash;
	uint32 first_offset; /* of its records */
	uint32 last_offset;
} OpenGroup;

/* A cache slot holds a record's offset divided by RECORD_ALIGNMENT, and above it bits of the hash.
 */
constexpr uint32 OFFSET_MASK = 0xfffff;

constexpr uint32 SMALL_CACHE_SLOTS = 512;
constexpr uint32 LARGE_CACHE_SLOTS = 32768;

static_assert(2 * MAX_COMBINER_BYTES < (size_t) OFFSET_MASK * RECORD_ALIGNMENT);

struct Combiner
{
	MemoryContext context;
	int sign; /* of the weights and counters that it writes */
	char *records;
	uint32 used_bytes;
	uint32 allocated_bytes;

	uint32 *cache;
	uint32 cache_mask;

	OpenGroup *groups;
	uint32 group_count;
	uint32 group_capacity;
	uint32 *group_slots; /* open addressing, 2 * group_capacity slots: an index plus one */
	size_t group_bytes;
	StringInfoData measure_key; /* created on first use */
	uint32 overall_index;		/* of the last group used of the overall slice */
};

/* Returns an empty combiner, which allocates in the memory context that is current now. */
Combiner *
create_combiner(void)
{
	Combiner *combiner = palloc0(sizeof(Combiner));

	combiner->context = CurrentMemoryContext;
	combiner->sign = 1;
	combiner->allocated_bytes = 256;
	combiner->records = palloc(combiner->allocated_bytes);
	combiner->used_bytes = RECORD_ALIGNMENT;
	combiner->group_capacity = 2;
	combiner->groups = palloc(combiner->group_capacity * sizeof(OpenGroup));
	combiner->group_slots = palloc0(sizeof(uint32) * 2 * combiner->group_capacity);
	return combiner;
}

/* The same for retractions: it writes the opposite of each weight and counter. */
Combiner *
create_negating_combiner(void)
{
	Combiner *combiner = create_combiner();

	combiner->sign = -1;
	return combiner;
}

/* Returns the slot of a group, or the empty slot where it belongs. */
static uint32 *
find_group_slot(Combiner *combiner, uint64 hash, Bytes slice_key, EpochSeconds time)
{
	uint32 mask = 2 * combiner->group_capacity - 1;

	for (uint32 i = (hash >> 32) & mask;; i = (i + 1) & mask)
	{
		uint32 *slot = &combiner->group_slots[i];

		if (*slot == 0)
			return slot;

		OpenGroup *open = &combiner->groups[*slot - 1];

		if (open->hash == hash && open->group.time == time &&
			are_bytes_equal(open->group.slice_key, slice_key))
			return slot;
	}
}

static void
grow_groups(Combiner *combiner)
{
	combiner->group_capacity *= 4;
	combiner->groups = repalloc(combiner->groups, combiner->group_capacity * sizeof(OpenGroup));
	pfree(combiner->group_slots);
	combiner->group_slots =
		MemoryContextAllocZero(combiner->context, sizeof(uint32) * 2 * combiner->group_capacity);
	for (uint32 i = 0; i < combiner->group_count; i++)
	{
		OpenGroup *open = &combiner->groups[i];

		*find_group_slot(combiner, open->hash, open->group.slice_key, open->group.time) = i + 1;
	}
}

/* Returns the index of a group, which it creates if needed. */
static pg_noinline uint32
get_group_index(Combiner *combiner, Bytes slice_key, EpochSeconds time)
{
	uint64 hash =
		((slice_key.length ? hash_item(slice_key.data, slice_key.length) : 0) + (uint64) time) *
		UINT64CONST(0x9e3779b97f4a7c15);

	if (combiner->group_count == combiner->group_capacity)
		grow_groups(combiner);

	uint32 *slot = find_group_slot(combiner, hash, slice_key, time);

	if (*slot == 0)
	{
		if (slice_key.length > 0)
			slice_key.data = memcpy(MemoryContextAlloc(combiner->context, slice_key.length),
									slice_key.data, slice_key.length);
		combiner->groups[combiner->group_count] = (OpenGroup){
			.group = {.slice_key = slice_key, .time = time, .first_microsecond = USECS_PER_SEC - 1},
			.hash = hash};
		combiner->group_bytes += sizeof(OpenGroup) + slice_key.length;
		*slot = ++combiner->group_count;
	}
	return *slot - 1;
}

static inline ItemRecord *
get_record(const Combiner *combiner, uint32 offset)
{
	return (ItemRecord *) (combiner->records + offset);
}

/*
 * A transaction of one row gets no cache, and a small one a small cache.  Any other gets
 * the full size at once: untouched pages cost nothing, and malloc() then keeps that much
 * instead of returning it to the system at every commit.
 */
static pg_noinline void
grow_records(Combiner *combiner, size_t size)
{
	while (combiner->used_bytes + size > combiner->allocated_bytes)
		combiner->allocated_bytes *= 2;

	uint32 slot_count =
		combiner->allocated_bytes > 32 * SMALL_CACHE_SLOTS ? LARGE_CACHE_SLOTS : SMALL_CACHE_SLOTS;

	if (slot_count == LARGE_CACHE_SLOTS)
		combiner->allocated_bytes = Max(combiner->allocated_bytes, 2 * MAX_COMBINER_BYTES);
	combiner->records = repalloc(combiner->records, combiner->allocated_bytes);
	if (slot_count > combiner->cache_mask + 1)
	{
		combiner->cache = MemoryContextAllocZero(combiner->context, slot_count * sizeof(uint32));
		combiner->cache_mask = slot_count - 1;
	}
}

/* With "is_member" the weight is a hash, so an equal entry is dropped instead of summed. */
ALWAYS_INLINE void
add_to_group(Combiner *combiner, uint32 group_index, const Event *event, uint64 item_hash,
			 int64 weight, bool is_member)
{
	OpenGroup *open = &combiner->groups[group_index];
	bool is_anonymous = event->status == EVENT_ANONYMOUS;
	Bytes item = is_anonymous ? EMPTY_BYTES : event->item;
	uint64 hash = item_hash ^ (open->hash >> 16) ^ (is_member ? (uint64) weight : 0);
	uint32 tag = (uint32) (hash >> 32) & ~OFFSET_MASK;
	uint32 slot = combiner->cache ? combiner->cache[hash & combiner->cache_mask] : 0;
	size_t size = TYPEALIGN(RECORD_ALIGNMENT, offsetof(ItemRecord, item) + item.length);
	ItemRecord *record;
	int64 sum = 0;

	open->group.event_count++;
	if (slot != 0 && (slot & ~OFFSET_MASK) == tag)
	{
		record = get_record(combiner, (slot & OFFSET_MASK) * RECORD_ALIGNMENT);
		if (record->group_index == group_index && record->is_anonymous == is_anonymous &&
			record->length == item.length && item_equal(record->item, item.data, item.length) &&
			(is_member ? record->weight == weight :
						 !ckd_add(&sum, record->weight, weight) && sum != PG_INT64_MIN))
		{
			record->weight = is_member ? weight : sum;
			return;
		}
	}

	if (unlikely(combiner->used_bytes + size > combiner->allocated_bytes))
		grow_records(combiner, size);
	record = get_record(combiner, combiner->used_bytes);
	record->weight = weight;
	record->next_offset = 0;
	record->group_index = group_index;
	record->length = item.length;
	record->is_anonymous = is_anonymous;
	item_copy(record->item, item.data, item.length);

	if (open->last_offset)
		get_record(combiner, open->last_offset)->next_offset = combiner->used_bytes;
	else
		open->first_offset = combiner->used_bytes;
	open->last_offset = combiner->used_bytes;
	if (combiner->cache)
		combiner->cache[hash & combiner->cache_mask] =
			tag | combiner->used_bytes / RECORD_ALIGNMENT;
	combiner->used_bytes += size;
}

static pg_noinline void
add_to_slices(Combiner *combiner, const Event *event, EpochSeconds time, uint64 item_hash)
{
	for (int i = 0; i < event->slice_count; i++)
		add_to_group(combiner, get_group_index(combiner, event->slice_keys[i], time), event,
					 item_hash, event->weight, false);
}

/* Adds each measure's value to the slices that are parallel to those of "event". */
static pg_noinline void
add_to_measures(Combiner *combiner, const Event *event, EpochSeconds time, uint64 item_hash)
{
	StringInfo key = &combiner->measure_key;
	bool has_invalid_value = false;

	if (key->data == nullptr)
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(combiner->context);

		initStringInfo(key);
		MemoryContextSwitchTo(oldcontext);
	}
	for (int i = 0; i < event->measure_count; i++)
	{
		const MeasureValue *value = &event->measures[i];

		has_invalid_value |= value->key.length == 0;
		for (int slice = -1; value->key.length > 0 && slice < event->slice_count; slice++)
		{
			key->len = 0;
			write_bytes(key, value->key);
			if (slice >= 0)
				write_bytes(key, event->slice_keys[slice]);
			add_to_group(combiner, get_group_index(combiner, get_buffer_bytes(key), time), event,
						 item_hash, value->weight, is_distinct_key(value->key));
		}
	}
	combiner->groups[combiner->overall_index].group.skipped_count += has_invalid_value;
}

/* Adds "event", of any status, to the groups of "time".  Returns the combiner's size in bytes. */
size_t
combine_event(Combiner *combiner, const Event *event, EpochSeconds time)
{
	if (combiner->group_count == 0 || combiner->groups[combiner->overall_index].group.time != time)
		combiner->overall_index = get_group_index(combiner, EMPTY_BYTES, time);

	EventGroup *overall = &combiner->groups[combiner->overall_index].group;

	Assert(!has_event_elements(event));
	overall->row_count += event->form != EVENT_FORM_LATER_ELEMENT;
	if (likely(event->status <= EVENT_ANONYMOUS))
	{
		uint64 hash = hash_item(event->item.data, event->item.length);
		uint64 offset = (uint64) event->time - (uint64) time * USECS_PER_SEC;
		int32 microsecond = (int32) Min(offset, USECS_PER_SEC - 1);

		overall->first_microsecond = Min(overall->first_microsecond, microsecond);
		overall->last_microsecond = Max(overall->last_microsecond, microsecond);
		add_to_group(combiner, combiner->overall_index, event, hash, event->weight, false);
		if (event->slice_count > 0)
			add_to_slices(combiner, event, time, hash);
		if (unlikely(event->measure_count > 0))
			add_to_measures(combiner, event, time, hash);
	}
	else if (event->status == EVENT_SKIPPED)
		overall->skipped_count++;
	return combiner->used_bytes + combiner->group_bytes;
}

/* Writes every group to "writer", without flushing it.  The combiner is unchanged. */
void
write_combined_groups(Combiner *combiner, ChunkWriter *writer)
{
	for (uint32 i = 0; i < combiner->group_count; i++)
	{
		EventGroup group = combiner->groups[i].group;

		group.event_count *= combiner->sign;
		group.row_count *= combiner->sign;
		group.skipped_count *= combiner->sign;
		begin_chunk_group(writer, &group);

		/* A member cannot be subtracted.  A group without entries invalidates its hour instead. */
		bool omits_entries = combiner->sign < 0 && is_distinct_key(group.slice_key);

		for (uint32 offset = omits_entries ? 0 : combiner->groups[i].first_offset; offset != 0;)
		{
			const ItemRecord *record = get_record(combiner, offset);

			write_chunk_entry(writer, (ItemEntry){{record->item, record->length},
												  record->weight * combiner->sign,
												  record->is_anonymous});
			offset = record->next_offset;
		}
		end_chunk_group(writer);
	}
}

static pg_noinline void
combine_elements_and_spill(Combiner *combiner, const Event *row, EpochSeconds time,
						   ChunkWriter *writer)
{
	EventExpander expander;

	for (begin_event_expansion(&expander, row); expand_next_event(&expander);)
		combine_event_and_spill(combiner, &expander.event, time, writer);
}

/* Calls combine_event(), and moves the combiner's contents to "writer" once it is full. */
void
combine_event_and_spill(Combiner *combiner, const Event *event, EpochSeconds time,
						ChunkWriter *writer)
{
	if (has_event_elements(event))
	{
		combine_elements_and_spill(combiner, event, time, writer);
		return;
	}
	if (combine_event(combiner, event, time) < MAX_COMBINER_BYTES)
		return;
	write_combined_groups(combiner, writer);

	for (uint32 i = 0; i < combiner->group_count; i++)
		if (combiner->groups[i].group.slice_key.length > 0)
			pfree(unconstify(char *, combiner->groups[i].group.slice_key.data));
	combiner->group_count = 0;
	combiner->group_bytes = 0;
	combiner->used_bytes = RECORD_ALIGNMENT;
	memset(combiner->group_slots, 0, sizeof(uint32) * 2 * combiner->group_capacity);
	if (combiner->cache)
		memset(combiner->cache, 0, (combiner->cache_mask + 1) * sizeof(uint32));
}
