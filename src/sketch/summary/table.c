/*
 * table.c
 *		Storage of a summary's entries: the array, its hash index, and the arena for long items.
 */
#include "sketch/summary/internal.h"

#define GROUP_BYTES (GROUP_SLOTS * sizeof(uint32_t))
static constexpr int MIN_ARENA_BLOCK_BYTES = 128;
static constexpr int MAX_ARENA_BLOCK_BYTES = 65536;

/* Store entry_index in the first empty slot, probing linearly by groups. */
ALWAYS_INLINE void
insert_into_index(Summary *summary, uint32_t hash, uint32_t entry_index)
{
	uint32_t slot = summary_get_home_group(summary, hash);

	while (summary->slots[slot + GROUP_SLOTS - 1] != 0)
		slot = (slot + GROUP_SLOTS) & summary->mask;
	slot += (uint32_t) __builtin_ctz(match_group_slots(summary->slots + slot, 0, 0));
	summary->slots[slot] = (hash & ~summary->mask) | entry_index;
}

/* Rebuild the hash index after entries were moved or deleted. */
void
summary_rebuild_index(Summary *summary)
{
	memset(summary->slots, 0, ((size_t) summary->mask + 1) * sizeof(uint32_t));
	for (uint32_t i = 0; i < summary->entry_count; i++)
		insert_into_index(summary, summary->entries[i].hash, i);
}

/*
 * Ensure space for at least "entries" entries, which invalidates pointers to entries if it grows
 * the array.  The index shares the array's allocation, aligned to GROUP_BYTES for SIMD loads.
 */
void
summary_reserve_entries(Summary *summary, uint32_t entries)
{
	size_t slots = GROUP_SLOTS;

	if (entries <= summary->allocated_count)
		return;
	while (slots < (size_t) entries * 2)
		slots *= 2;

	SummaryEntry *array = sketch_alloc(summary->pool, slots / 2 * sizeof(SummaryEntry) +
														  slots * sizeof(uint32_t) + GROUP_BYTES);

	if (summary->entries)
	{
		memcpy(array, summary->entries, summary->entry_count * sizeof(SummaryEntry));
		sketch_free(summary->entries);
	}

	char *end = (char *) (array + slots / 2);

	summary->entries = array;
	summary->allocated_count = (uint32_t) (slots / 2);
	summary->slots = (uint32_t *) (end + (0 - (uintptr_t) end) % GROUP_BYTES);
	summary->mask = (uint32_t) (slots - 1);
	summary_rebuild_index(summary);
}

/* Return a copy of the item in the arena.  Block sizes double up to MAX_ARENA_BLOCK_BYTES. */
static const char *
copy_to_arena(Summary *summary, const char *item, uint32_t length)
{
	ArenaBlock *block = summary->arena;

	if (block == nullptr || block->size - block->used < length)
	{
		size_t size = MIN_ARENA_BLOCK_BYTES;

		while (size < sizeof(ArenaBlock) + length ||
			   (size < summary_get_arena_size(summary) && size < MAX_ARENA_BLOCK_BYTES))
			size *= 2;
		block = sketch_alloc(summary->pool, size);
		block->next = summary->arena;
		block->size = (uint32_t) (size - sizeof(ArenaBlock));
		block->used = 0;
		block->total_bytes = summary_get_arena_size(summary) + size;
		summary->arena = block;
	}

	char *copy = memcpy(block->bytes + block->used, item, length);

	block->used += length;
	summary->arena_live_bytes += length;
	return copy;
}

static void
free_arena(ArenaBlock *block)
{
	while (block)
	{
		ArenaBlock *next = block->next;

		sketch_free(block);
		block = next;
	}
}

/*
 * Append and return an unseen entry for an untracked item, with count 0 and the item's current
 * bounds.  Copies the item, never purges, and may invalidate pointers to other entries.
 */
SummaryEntry *
summary_append_entry(Summary *summary, uint32_t hash, const char *item, uint32_t length)
{
	SKETCH_ASSERT(length <= TOPK_MAX_ITEM_BYTES);
	SKETCH_ASSERT(summary_find_entry(summary, hash, item, length) == nullptr);

	if (summary->entry_count == summary->allocated_count)
		summary_reserve_entries(summary, summary->entry_count + 1);

	SummaryEntry *entry = &summary->entries[summary->entry_count];

	if (length <= INLINE_ITEM_BYTES)
		item_copy(entry->item.bytes, item, length);
	else
		entry->item.pointer = copy_to_arena(summary, item, length);
	entry->count = 0;
	entry->hash = hash;
	entry->length = (uint16_t) length;
	entry->seen = false;
	entry->pinned = false;
	entry_inherit_bounds(summary, entry);
	insert_into_index(summary, hash, summary->entry_count++);
	return entry;
}

/* Copy the long items of all entries to a new arena, and free summary->arena's old blocks. */
void
summary_compact_arena(Summary *summary)
{
	ArenaBlock *old_arena = summary->arena;

	summary->arena = nullptr;
	summary->arena_live_bytes = 0;
	for (SummaryEntry *entry = summary->entries; entry < summary->entries + summary->entry_count;
		 entry++)
	{
		if (entry->length > INLINE_ITEM_BYTES)
			entry->item.pointer = copy_to_arena(summary, entry->item.pointer, entry->length);
	}
	free_arena(old_arena);
}

/* Free the entries, the index and the arena. */
void
summary_free_entries(Summary *summary)
{
	free_arena(summary->arena);
	sketch_free(summary->entries);
}
