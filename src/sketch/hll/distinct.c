/*
 * distinct.c
 *		Ranking items by distinct members in bounded memory.
 *
 * Each item has a set of member hashes, which becomes a HyperLogLog when it grows.  When the sketch
 * is too large, the top items keep their sets.  Of all others it keeps a sample: the hashes whose
 * rank exceeds the sketch's level.  A pair is in the sample of every sketch that saw it or of none,
 * so samples merge without bias, and an item that is small in each part can still lead their sum.
 *
 * An item may thus be complete in some parts and sampled in others.  It then has both sets, and
 * never inherits another item's members.  The item is mixed into each hash, so that different items
 * have independent errors.
 */
#include "sketch/hash.h"
#include "sketch/hll/internal.h"

/* The memory for each unit of capacity, which is several times what its encoding may take. */
constexpr size_t MEMORY_BYTES_PER_CAPACITY = 512;

/* Return an empty sketch for the top "k" items.  "capacity" scales its memory, as a summary's does.
 */
DistinctSketch *
distinct_create(void *pool, int k, uint32_t capacity)
{
	DistinctSketch *sketch = sketch_alloc(pool, sizeof(DistinctSketch));

	*sketch = (DistinctSketch){.memory.pool = pool,
							   .k = k,
							   .capacity = capacity,
							   .max_size_bytes = capacity * MEMORY_BYTES_PER_CAPACITY};
	return sketch;
}

static void
free_entry(DistinctSketch *sketch, DistinctEntry *entry)
{
	member_set_clear(&entry->known, &sketch->memory);
	member_set_clear(&entry->sampled, &sketch->memory);
	sketch->memory.size_bytes -= sizeof(DistinctEntry) + entry->length;
	sketch_free(entry);
}

void
distinct_free(DistinctSketch *sketch)
{
	for (uint32_t i = 0; i < sketch->slot_count; i++)
		if (sketch->slots[i])
			free_entry(sketch, sketch->slots[i]);
	if (sketch->slots)
		sketch_free((void *) sketch->slots);
	member_set_clear(&sketch->all_members, &sketch->memory);
	sketch_free(sketch);
}

/* Return the item's slot, or the empty one where it belongs.  The sketch has slots. */
static DistinctEntry **
find_slot(const DistinctSketch *sketch, uint64_t hash, const char *item, uint32_t length)
{
	uint32_t mask = sketch->slot_count - 1;

	for (uint32_t i = (uint32_t) ((hash + mask) * UINT64_C(0x9e3779b97f4a7c15) >> 32) & mask;;
		 i = (i + 1) & mask)
	{
		DistinctEntry *entry = sketch->slots[i];

		if (entry == nullptr || (entry->hash == hash && entry->length == length &&
								 item_equal(entry->item, item, length)))
			return &sketch->slots[i];
	}
}

static void
rebuild_slots(DistinctSketch *sketch, uint32_t slot_count)
{
	DistinctEntry **old_slots = sketch->slots;
	uint32_t old_count = sketch->slot_count;
	size_t size = slot_count * sizeof(DistinctEntry *);

	sketch->slots = (DistinctEntry **) memset(sketch_alloc(sketch->memory.pool, size), 0, size);
	sketch->slot_count = slot_count;
	for (uint32_t i = 0; i < old_count; i++)
		if (old_slots[i])
			*find_slot(sketch, old_slots[i]->hash, old_slots[i]->item, old_slots[i]->length) =
				old_slots[i];
	if (old_slots)
		sketch_free((void *) old_slots);
}

/* Return the item's entry.  A new one is as incomplete as any item without an entry. */
DistinctEntry *
distinct_get_entry(DistinctSketch *sketch, const char *item, uint32_t length)
{
	uint64_t hash = hash_item(item, length);

	if (length > TOPK_MAX_ITEM_BYTES)
		raise_sketch_error(SKETCH_TOO_LONG, nullptr);
	if (2 * sketch->entry_count >= sketch->slot_count)
		rebuild_slots(sketch, sketch->slot_count ? 4 * sketch->slot_count : 8);

	DistinctEntry **slot = find_slot(sketch, hash, item, length);

	if (*slot == nullptr)
	{
		*slot = sketch_alloc(sketch->memory.pool, sizeof(DistinctEntry) + length);
		**slot = (DistinctEntry){.hash = hash, .length = length, .level = (uint8_t) sketch->level};
		memcpy((*slot)->item, item, length);
		sketch->entry_count++;
		sketch->memory.size_bytes += sizeof(DistinctEntry) + length;
	}
	return *slot;
}

/* The top items' sets alone may exceed the limit, so it rises to twice what truncation leaves. */
static void
limit_memory(DistinctSketch *sketch)
{
	if (sketch->memory.size_bytes <= sketch->max_size_bytes)
		return;

	DistinctSketch *truncated = distinct_truncate(sketch, sketch->capacity / 2);
	DistinctSketch old = *sketch;

	*sketch = *truncated;
	sketch->capacity = old.capacity;
	sketch->max_size_bytes = old.max_size_bytes > 2 * sketch->memory.size_bytes ?
								 old.max_size_bytes :
								 2 * sketch->memory.size_bytes;
	*truncated = old;
	distinct_free(truncated);
}

/* Add a member to the total only. */
void
distinct_add_anonymous(DistinctSketch *sketch, uint64_t member_hash)
{
	member_set_add(&sketch->all_members, &sketch->memory, member_hash);
}

/* Add a member to an item.  "member_hash" is hash_item() of the member's bytes. */
void
distinct_add(DistinctSketch *sketch, const char *item, uint32_t length, uint64_t member_hash)
{
	DistinctEntry *entry = distinct_get_entry(sketch, item, length);

	/* For one item this is a bijection, so it adds no collision.  It is part of the format. */
	uint64_t hash = (member_hash ^ entry->hash) * UINT64_C(0x9e3779b97f4a7c15);

	member_set_add(&entry->known, &sketch->memory,
				   (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93));
	distinct_add_anonymous(sketch, member_hash);
	limit_memory(sketch);
}

/* Erase an item, and return whether it had an entry.  The total keeps its members. */
bool
distinct_remove(DistinctSketch *sketch, const char *item, uint32_t length)
{
	DistinctEntry **slot =
		sketch->slots ? find_slot(sketch, hash_item(item, length), item, length) : nullptr;

	if (slot == nullptr || *slot == nullptr)
		return false;
	free_entry(sketch, *slot);
	*slot = nullptr;
	sketch->entry_count--;
	rebuild_slots(sketch, sketch->slot_count);
	return true;
}

/* Give the items that a merged sketch lacked its level, and reset is_merged, which it set if its
 * level is not 0. */
void
distinct_finish_merge(DistinctSketch *sketch, int other_level)
{
	for (uint32_t i = 0; other_level > 0 && i < sketch->slot_count; i++)
	{
		DistinctEntry *entry = sketch->slots[i];

		if (entry == nullptr)
			continue;
		if (!entry->is_merged && entry->level < other_level)
			entry->level = (uint8_t) other_level;
		entry->is_merged = false;
	}
	sketch->level = sketch->level > other_level ? sketch->level : other_level;
	limit_memory(sketch);
}

/* Add all of "other", which is another sketch. */
void
distinct_merge(DistinctSketch *sketch, const DistinctSketch *other)
{
	for (uint32_t i = 0; i < other->slot_count; i++)
	{
		const DistinctEntry *from = other->slots[i];

		if (from == nullptr)
			continue;

		DistinctEntry *entry = distinct_get_entry(sketch, from->item, from->length);

		entry->level = entry->level > from->level ? entry->level : from->level;
		entry->is_merged = other->level > 0;
		member_set_merge(&entry->known, &sketch->memory, &from->known);
		member_set_merge_sample(&entry->sampled, &sketch->memory, &from->sampled, entry->level);
	}
	member_set_merge(&sketch->all_members, &sketch->memory, &other->all_members);
	distinct_finish_merge(sketch, other->level);
}

/* Return the bounds of an item that has no entry. */
Bounds
distinct_get_untracked_bounds(const DistinctSketch *sketch)
{
	return estimate_members(&(MemberSet){}, &(MemberSet){}, sketch->level);
}

/* Return the bounds of any item. */
Bounds
distinct_estimate(const DistinctSketch *sketch, const char *item, uint32_t length)
{
	const DistinctEntry *entry =
		sketch->slots ? *find_slot(sketch, hash_item(item, length), item, length) : nullptr;

	return entry ? estimate_members(&entry->known, &entry->sampled, entry->level) :
				   distinct_get_untracked_bounds(sketch);
}

/* Return the bounds on the number of distinct members of all items together. */
Bounds
distinct_get_total(const DistinctSketch *sketch)
{
	return estimate_members(&sketch->all_members, &(MemberSet){}, 0);
}

/* Return the number of items that have an entry. */
uint32_t
distinct_get_tracked_count(const DistinctSketch *sketch)
{
	return sketch->entry_count;
}

/* Call "visit" for each entry, in unspecified order.  It must not modify the sketch. */
void
distinct_visit(const DistinctSketch *sketch, ItemVisitor visit, void *context)
{
	for (uint32_t i = 0; i < sketch->slot_count; i++)
	{
		const DistinctEntry *entry = sketch->slots[i];

		if (entry)
			visit(context, entry->item, entry->length,
				  estimate_members(&entry->known, &entry->sampled, entry->level));
	}
}
