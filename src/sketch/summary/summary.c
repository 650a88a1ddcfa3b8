/*
 * summary.c
 *		Creating, copying and pinning a summary, and updates other than adding and merging.
 *
 * internal.h describes the data structure.
 */
#include "sketch/hash.h"
#include "sketch/summary_format.h"
#include "sketch/summary/internal.h"

static constexpr int INITIAL_ENTRIES = 4;
#define MAX_CAPACITY (UINT32_C(1) << 28)

/* Return the in-memory capacity for k: a power of two, at least 5 times the stored capacity. */
uint32_t
summary_get_working_capacity(int k)
{
	uint32_t capacity = 16384;

	while (capacity < 5 * summary_get_stored_capacity(k))
		capacity *= 2;
	return capacity;
}

/*
 * Return the number of entries to encode for k: 10k for 100 <= k <= 1000, 4k + 600 below that
 * range, and 4k + 6000 above it.
 */
uint32_t
summary_get_stored_capacity(int k)
{
	int extra = k < 100 ? 100 : k < 1000 ? k : 1000;

	return (uint32_t) (4 * k + 6 * extra);
}

/*
 * Create an empty summary in "pool", which must outlive it.  Memory grows on demand.  Counts are
 * exact until there are more than "capacity" distinct items.  "kind" may be ITEM_NONE.
 */
Summary *
summary_create(void *pool, ItemKind kind, int k, uint32_t capacity)
{
	SKETCH_ASSERT(k >= 1 && k <= TOPK_MAX_K);

	Summary *summary = sketch_alloc(pool, sizeof(Summary));

	capacity = capacity < INITIAL_ENTRIES ? INITIAL_ENTRIES : capacity;
	*summary = (Summary){.pool = pool,
						 .kind = (uint8_t) kind,
						 .k = (uint16_t) k,
						 .capacity = capacity < MAX_CAPACITY ? capacity : MAX_CAPACITY};
	summary_reserve_entries(summary, INITIAL_ENTRIES);
	return summary;
}

/* Free the summary, but not the summary passed to summary_set_pins(). */
void
summary_free(Summary *summary)
{
	if (summary->batch_end)
		sketch_free(summary_get_batch_start(summary));
	if (summary->filter && summary->filter->lower_cells)
		sketch_free(summary->filter->lower_cells);
	if (summary->filter)
		sketch_free(summary->filter);
	if (summary->members)
		distinct_free(summary->members);
	summary_free_entries(summary);
	sketch_free(summary);
}

/* Return a deep copy in "pool".  It has the same entries, filter and capacity, but no pins. */
Summary *
summary_copy(Summary *summary, void *pool)
{
	SKETCH_ASSERT(summary->members == nullptr);

	Summary *copy = sketch_alloc(pool, sizeof(Summary));

	summary_flush(summary);
	*copy = *summary;
	copy->pool = pool;
	copy->batch_next = copy->batch_end = nullptr;
	copy->arena = nullptr;
	copy->entries = nullptr;
	copy->allocated_count = 0;
	copy->entry_count = 0;
	summary_reserve_entries(copy, summary->allocated_count);
	copy->entry_count = summary->entry_count;
	memcpy(copy->entries, summary->entries, summary->entry_count * sizeof(SummaryEntry));
	summary_rebuild_index(copy);
	summary_compact_arena(copy);
	if (summary->filter)
		summary_copy_filter(copy, summary->filter);
	summary_set_pins(copy, nullptr);
	return copy;
}

/*
 * Bound the memory of long items: also purge when they exceed 256 bytes per unit of capacity.  The
 * summary is then exact only up to summary_get_stored_capacity() items.
 */
void
summary_limit_bytes(Summary *summary)
{
	summary->has_byte_limit = true;
}

/*
 * Replace the pinned items by those that "pins" tracks, or by none if it is nullptr.
 *
 * Before the summary first loses an item, in memory or while encoding, it creates entries for all
 * pinned items, and it never evicts them.  Their counts, including zeros, therefore stay as exact
 * as the input.  "pins" is borrowed, and must not be modified or freed while it is set.
 */
void
summary_set_pins(Summary *summary, const Summary *pins)
{
	SKETCH_ASSERT(pins != summary);

	if (summary->members)
		return;
	summary_flush(summary);
	if (pins)
		summary_flush((Summary *) pins); /* logically const */
	for (uint32_t i = 0; summary->pinned_count > 0 && i < summary->entry_count; i++)
		summary->entries[i].pinned = false;
	summary->pinned_count = 0;
	summary->pins = pins;
	if (summary->filter)
		summary_track_pins(summary);
}

/*
 * Pin one item until the next summary_set_pins().  An untracked item gets an unseen entry with its
 * current bounds.  Raises SKETCH_TOO_LONG if length > TOPK_MAX_ITEM_BYTES.
 */
void
summary_pin(Summary *summary, const char *item, uint32_t length)
{
	if (length > TOPK_MAX_ITEM_BYTES)
		raise_sketch_error(SKETCH_TOO_LONG, nullptr);
	if (summary->members)
		return;
	summary_flush(summary);
	summary_pin_hashed(summary, make_entry_hash(hash_item(item, length)), item, length);
}

/* Add "weight" to the total without attributing it to an item. */
void
summary_add_anonymous(Summary *summary, int64_t weight)
{
	if (summary->members)
		distinct_add_anonymous(summary_modify_members(summary), (uint64_t) weight);
	else
		summary->total = checked_add(summary->total, weight);
}

/*
 * Account for input that the caller discarded: "weight" in total, all on untracked items, each of
 * which had between lower_bound and upper_bound.  Tracked items keep their bounds, and the summary
 * becomes lossy.
 */
void
summary_omit(Summary *summary, int64_t weight, int64_t lower_bound, int64_t upper_bound)
{
	SummaryHeader omitted = {
		.lossy = true,
		.total = weight,
		.untracked = {0, lower_bound < 0 ? lower_bound : 0, upper_bound > 0 ? upper_bound : 0}};

	summary_merge_header(summary, &omitted);
	for (SummaryEntry *entry = summary->entries; entry < summary->entries + summary->entry_count;
		 entry++)
	{
		entry->upper_error -= omitted.untracked.max;
		entry->lower_error = checked_subtract(entry->lower_error, omitted.untracked.min);
	}
}

/*
 * Delete the item's entry, leaving its weight in the total.  Returns false if it was untracked.
 * Takes time linear in the number of entries, because it rebuilds the index.
 */
bool
summary_remove(Summary *summary, const char *item, uint32_t length)
{
	if (summary->members)
		return distinct_remove(summary_modify_members(summary), item, length);
	summary_flush(summary);

	SummaryEntry *entry =
		summary_find_entry(summary, make_entry_hash(hash_item(item, length)), item, length);

	if (entry == nullptr)
		return false;
	summary->pinned_count -= entry->pinned;
	summary->arena_live_bytes -= length > INLINE_ITEM_BYTES ? length : 0;
	*entry = summary->entries[--summary->entry_count];
	summary_rebuild_index(summary);
	return true;
}
