/*
 * update.c
 *		Adding events to a summary, and merging summaries.
 *
 * Both reduce to a sequence of per-item deltas.  Once the table outgrows the L1 cache, deltas are
 * applied in rounds of ROUND_EVENTS, which overlaps their cache misses and avoids an unpredictable
 * branch on whether each item is tracked.  A round has the same result as applying its deltas in
 * order, so the result does not depend on when a reader flushes the batch.
 */
#include "sketch/hash.h"
#include "sketch/summary/batch.h"
#include "sketch/summary_format.h"
#include "sketch/summary/internal.h"

/* Arena bytes per unit of capacity under summary_limit_bytes(). */
static constexpr int BYTES_PER_ENTRY = 256;

static constexpr int MIN_ENTRIES_FOR_BATCHING = 256;
static constexpr int ROUND_EVENTS = 64; /* one per bit of a uint64_t */

/* What one event or one merged entry adds to the fields of a SummaryEntry. */
typedef struct EntryDelta
{
	int64_t count;
	int64_t upper_error;
	int64_t lower_error;
	bool seen;
} EntryDelta;

typedef struct UpdateRound
{
	uint32_t event_count;
	uint32_t hashes[ROUND_EVENTS];
	const ItemSpan *items;
	const int64_t *weights;			 /* except in a merge */
	EntryDelta deltas[ROUND_EVENTS]; /* only in a merge */
} UpdateRound;

/*
 * Return whether adding this many entries and arena bytes could reach the entry or byte limit.
 * Pinned entries cannot be evicted, so a purge also requires enough unpinned ones to amortize it.
 */
static inline bool
may_need_purge(const Summary *summary, uint32_t entries, size_t bytes)
{
	uint32_t unpinned = summary->entry_count + entries - summary->pinned_count;

	if (summary->entry_count + entries >= summary->capacity && unpinned >= summary->capacity / 2)
		return true;
	return summary->has_byte_limit &&
		   summary->arena_live_bytes + bytes > (size_t) summary->capacity * BYTES_PER_ENTRY &&
		   unpinned >= summary_get_stored_capacity(summary->k);
}

/*
 * Return a new entry for an untracked item, purging first if the summary is full.  The first purge
 * creates entries for the pins, which may include this item.
 */
[[gnu::noinline]] static SummaryEntry *
insert_entry(Summary *summary, uint32_t hash, const char *item, uint32_t length)
{
	if (may_need_purge(summary, 0, 0))
	{
		summary_purge_entries(summary);

		SummaryEntry *pinned = summary_find_entry(summary, hash, item, length);

		if (pinned)
			return pinned;
	}
	return summary_append_entry(summary, hash, item, length);
}

/* Add a negative delta to a lower cell.  Returns false if that would cross lower_threshold. */
[[gnu::noinline]] static bool
try_add_to_lower_cell(Summary *summary, uint32_t cell, int64_t delta)
{
	SummaryFilter *filter = summary->filter;
	int64_t lower_bound;

	if (ckd_add(&lower_bound, summary_ensure_lower_cells(summary)[cell], delta) ||
		lower_bound < filter->lower_threshold)
		return false;
	filter->lower_cells[cell] = lower_bound;
	filter->min_cell = lower_bound < filter->min_cell ? lower_bound : filter->min_cell;
	return true;
}

/*
 * Add an untracked item's delta to its filter cell.  Returns false, changing no bound, if the item
 * should be tracked instead: the cell would cross a threshold, or its tag matches, meaning that the
 * cell's previous update was probably for the same item.  The tag test detects a new frequent item
 * after about two events.
 */
ALWAYS_INLINE bool
try_add_to_filter(Summary *summary, uint32_t hash, EntryDelta delta)
{
	SummaryFilter *filter = summary->filter;
	uint32_t cell = filter_get_cell_index(filter, hash);
	int64_t upper_delta = checked_add(delta.count, delta.upper_error);
	int64_t lower_delta = checked_add(delta.count, delta.lower_error);
	uint64_t upper_units =
		(filter->upper_cells[cell] >> TAG_BITS) + filter_convert_to_units(filter, upper_delta);

	if ((upper_units > filter->upper_threshold && upper_delta > 0) ||
		(uint8_t) filter->upper_cells[cell] == (uint8_t) hash ||
		(lower_delta < 0 && !try_add_to_lower_cell(summary, cell, lower_delta)))
		return false;
	filter->upper_cells[cell] = (uint32_t) upper_units << TAG_BITS | (uint8_t) hash;
	filter->max_cell = upper_units > filter->max_cell ? (uint32_t) upper_units : filter->max_cell;
	return true;
}

ALWAYS_INLINE void
add_delta_to_entry(SummaryEntry *entry, EntryDelta delta)
{
	entry->count = checked_add(entry->count, delta.count);
	entry->upper_error = checked_add(entry->upper_error, delta.upper_error);
	entry->lower_error = checked_add(entry->lower_error, delta.lower_error);
	entry->seen |= delta.seen;
}

/* Apply one delta to the item's entry, or else to its filter cell, or else to a new entry. */
ALWAYS_INLINE void
apply_delta(Summary *summary, uint32_t hash, const char *item, uint32_t length, EntryDelta delta)
{
	SummaryEntry *entry = summary_find_entry(summary, hash, item, length);

	if (entry == nullptr)
	{
		if (summary->filter && try_add_to_filter(summary, hash, delta))
			return;
		entry = insert_entry(summary, hash, item, length);
	}
	add_delta_to_entry(entry, delta);
}

ALWAYS_INLINE EntryDelta
round_get_delta(const UpdateRound *round, uint32_t i, bool merging)
{
	return merging ? round->deltas[i] : (EntryDelta){round->weights[i], 0, 0, true};
}

[[gnu::noinline]] static void
round_apply_one(Summary *summary, const UpdateRound *round, uint32_t i, bool merging)
{
	apply_delta(summary, round->hashes[i], round->items[i].bytes, round->items[i].length,
				round_get_delta(round, i, merging));
}

/* Hash item i of the round, and prefetch its index group and filter cell. */
ALWAYS_INLINE void
round_hash_item(const Summary *summary, UpdateRound *round, uint32_t i, ItemSpan item)
{
	const SummaryFilter *filter = summary->filter;
	uint32_t hash = make_entry_hash(hash_item(item.bytes, item.length));

	round->hashes[i] = hash;
	__builtin_prefetch(summary->slots + summary_get_home_group(summary, hash));
	if (filter)
		__builtin_prefetch(filter->upper_cells + filter_get_cell_index(filter, hash), 1);
}

/*
 * Apply all deltas of a round.  Between purges, a delta to a tracked item commutes with all others,
 * so those are applied first and the rest follow in order.  A round that might purge is applied
 * sequentially.  The lengths of the items add up to at most "max_item_bytes".
 */
ALWAYS_INLINE void
round_apply(Summary *summary, const UpdateRound *round, size_t max_item_bytes, bool merging)
{
	SummaryEntry *candidates[ROUND_EVENTS];
	uint64_t probable_hits = 0;	  /* bit i: candidates[i] may be the entry of event i */
	uint64_t mismatches = 0;	  /* bit i: it was not, so a full lookup is needed */
	uint64_t inserted_hashes = 0; /* Bloom filter of the items that this round may have inserted */

	if (round->event_count == 0 || may_need_purge(summary, round->event_count, max_item_bytes))
	{
		for (uint32_t i = 0; i < round->event_count; i++)
			round_apply_one(summary, round, i, merging);
		return;
	}
	for (uint32_t i = round->event_count; i-- > 0;)
	{
		const uint32_t *group = summary->slots + summary_get_home_group(summary, round->hashes[i]);
		uint32_t matches = match_group_slots(group, round->hashes[i], summary->mask);

		/* With no match this is the last slot, in use only if the group overflows. */
		uint32_t slot = group[__builtin_ctz(matches | 1 << (GROUP_SLOTS - 1))];

		candidates[i] = &summary->entries[slot & summary->mask];
		__builtin_prefetch(candidates[i], 1);
		probable_hits = probable_hits * 2 + (slot != 0);
	}
	for (uint64_t hits = summary->arena ? probable_hits : 0; hits; hits &= hits - 1)
	{
		const SummaryEntry *entry = candidates[__builtin_ctzll(hits)];

		__builtin_prefetch(entry_get_item(entry));
		__builtin_prefetch(entry_get_item(entry) + entry->length - 1);
	}
	for (uint64_t hits = probable_hits; hits; hits &= hits - 1)
	{
		uint32_t i = (uint32_t) __builtin_ctzll(hits);
		ItemSpan item = round->items[i];
		SummaryEntry *entry = candidates[i];

		if (entry->length == item.length &&
			item_equal(entry_get_item(entry), item.bytes, item.length))
			add_delta_to_entry(entry, round_get_delta(round, i, merging));
		else
			mismatches |= UINT64_C(1) << i;
	}

	uint64_t unapplied =
		(~probable_hits | mismatches) & (UINT64_MAX >> (ROUND_EVENTS - round->event_count));

	for (; unapplied; unapplied &= unapplied - 1)
	{
		uint32_t i = (uint32_t) __builtin_ctzll(unapplied);
		uint32_t hash = round->hashes[i];
		EntryDelta delta = round_get_delta(round, i, merging);

		if ((mismatches >> i | inserted_hashes >> hash % 64) & 1)
			round_apply_one(summary, round, i, merging);
		else if (summary->filter && try_add_to_filter(summary, hash, delta))
			continue;
		else
			add_delta_to_entry(
				summary_append_entry(summary, hash, round->items[i].bytes, round->items[i].length),
				delta);

		/* The items of a merge are distinct. */
		if (!merging)
			inserted_hashes |= UINT64_C(1) << hash % 64;
	}
}

/* Apply all batched events, whose weights are already in the total.  May purge. */
void
summary_flush(Summary *summary)
{
	const char *next = summary_get_batch_start(summary);
	const char *end = summary->batch_next;
	ItemSpan items[ROUND_EVENTS];
	int64_t weights[ROUND_EVENTS];
	UpdateRound round;

	if (summary->has_stale_entries)
		summary_estimate_members(summary);
	round.items = items;
	round.weights = weights;
	summary->batch_next = summary_get_batch_start(summary);
	while (next != end)
	{
		uint32_t size = 0;

		for (; size < ROUND_EVENTS && next != end; size++)
		{
			const BatchedEvent *event = (const BatchedEvent *) next;

			items[size] = (ItemSpan){event->item, event->length};
			weights[size] = event->weight;
			round_hash_item(summary, &round, size, items[size]);
			next += EVENT_SIZE(event->length);
		}
		round.event_count = size;
		round_apply(summary, &round, BATCH_BYTES, false);
	}
}

/* The slow path of summary_add(): flush the batch or allocate one, and apply the event directly. */
[[gnu::noinline]] static void
add_unbatched(Summary *summary, const char *item, uint32_t length, int64_t weight)
{
	if (length > TOPK_MAX_ITEM_BYTES)
		raise_sketch_error(SKETCH_TOO_LONG, nullptr);
	if (summary->members)
	{
		distinct_add(summary_modify_members(summary), item, length, (uint64_t) weight);
		return;
	}
	summary->total = checked_add(summary->total, weight);
	if (summary->batch_end)
		summary_flush(summary);
	else if (summary->entry_count >= MIN_ENTRIES_FOR_BATCHING)
	{
		summary->batch_next = sketch_alloc(summary->pool, BATCH_BYTES);
		summary->batch_end = summary->batch_next + BATCH_BYTES;
	}
	apply_delta(summary, make_entry_hash(hash_item(item, length)), item, length,
				(EntryDelta){weight, 0, 0, true});
}

/*
 * Add "weight", which may be negative, to an item, whose bytes are copied.  Raises SKETCH_TOO_LONG
 * if length > TOPK_MAX_ITEM_BYTES, and SKETCH_OVERFLOW if the total overflows.  Overflow of the
 * item's own count may be raised by a later call that flushes the batch.
 */
void
summary_add(Summary *summary, const char *item, uint32_t length, int64_t weight)
{
	if (!summary_try_add(summary, item, length, weight))
		add_unbatched(summary, item, length, weight);
}

/*
 * Like summary_add() for each of "count" items and weights in order, with the same result, but
 * without copying the items to the batch.  After an error, "summary" may be partly updated.
 */
void
summary_add_items(Summary *summary, const ItemSpan *items, const int64_t *weights, uint32_t count)
{
	UpdateRound round;

	SKETCH_ASSERT(summary->members == nullptr);
	if (summary->batch_next != summary_get_batch_start(summary))
		summary_flush(summary);
	for (uint32_t start = 0; start < count; start += ROUND_EVENTS)
	{
		int64_t total = summary->total;
		size_t item_bytes = 0;

		round.items = items + start;
		round.weights = weights + start;
		round.event_count = count - start < ROUND_EVENTS ? count - start : ROUND_EVENTS;
		for (uint32_t i = 0; i < round.event_count; i++)
		{
			ItemSpan item = round.items[i];

			if (item.length > TOPK_MAX_ITEM_BYTES)
				raise_sketch_error(SKETCH_TOO_LONG, nullptr);
			total = checked_add(total, round.weights[i]);
			item_bytes += item.length;
			round_hash_item(summary, &round, i, item);
		}
		summary->total = total;
		round_apply(summary, &round, item_bytes, false);
	}
}

/*
 * Begin a merge by adding the other summary's total and untracked bounds, as if it had no entries.
 * Bounds are valid again once each of its entries has been passed to summary_merge_entry().  Raises
 * SKETCH_CORRUPT if the item kinds differ.
 */
void
summary_merge_header(Summary *summary, const SummaryHeader *other)
{
	SKETCH_ASSERT(other->untracked.min <= 0 && other->untracked.max >= 0);
	SKETCH_ASSERT(summary->members == nullptr);

	summary_flush(summary);
	if (summary->kind == ITEM_NONE)
		summary->kind = (uint8_t) other->kind;
	else if (other->kind != ITEM_NONE && other->kind != summary->kind)
		raise_sketch_error(SKETCH_CORRUPT, "It holds another kind of item.");
	summary->total = checked_add(summary->total, other->total);
	summary->upper_offset = checked_add(summary->upper_offset, other->untracked.max);
	summary->lower_offset = checked_add(summary->lower_offset, other->untracked.min);
	summary->lossy |= other->lossy;
	summary_reserve_entries(summary, other->entries < summary->capacity ? other->entries :
																		  summary->capacity);
}

/* Return the delta that replaces "untracked", added by summary_merge_header(), with "entry". */
static inline EntryDelta
compute_merge_delta(Bounds entry, bool seen, Bounds untracked)
{
	return (EntryDelta){entry.count, entry.max - entry.count - untracked.max,
						checked_subtract(entry.min - entry.count, untracked.min), seen};
}

/*
 * Add "other", which may be "summary" itself, to "summary", which keeps its k and capacity.  Raises
 * SKETCH_CORRUPT if the item kinds differ.
 */
void
summary_merge(Summary *summary, Summary *other)
{
	if (summary->members && other->members)
	{
		if (summary != other)
			distinct_merge(summary_modify_members(summary), other->members);
		return;
	}

	Bounds untracked = summary_get_untracked_bounds(other); /* flushes */
	const Summary snapshot = *other;						/* "other" may alias "summary" */
	SummaryHeader header = {other->kind,		other->k,	  other->lossy,
							other->entry_count, other->total, untracked};

	summary_merge_header(summary, &header);
	for (const SummaryEntry *entry = snapshot.entries;
		 entry < snapshot.entries + snapshot.entry_count; entry++)
		apply_delta(
			summary, entry->hash, entry_get_item(entry), entry->length,
			compute_merge_delta(entry_get_bounds(&snapshot, entry), entry->seen, untracked));
}

/*
 * Merge the reader's current entry as "item", which may be a conversion of reader->item.  Call
 * summary_merge_header() first, and pass each item at most once.
 */
void
summary_merge_entry(Summary *summary, const SummaryReader *reader, const char *item,
					uint32_t length)
{
	SKETCH_ASSERT(reader->position > 0 && length <= TOPK_MAX_ITEM_BYTES);

	apply_delta(summary, make_entry_hash(hash_item(item, length)), item, length,
				compute_merge_delta(reader->bounds, reader->seen, reader->header.untracked));
}

/* Read and apply up to ROUND_EVENTS entries.  Returns false when the reader has stopped. */
ALWAYS_INLINE bool
merge_round(Summary *summary, SummaryReader *reader)
{
	char buffer[BATCH_BYTES];
	ItemSpan items[ROUND_EVENTS];
	size_t used_bytes = 0;
	uint32_t size = 0;
	bool buffer_full = false;
	bool has_more = true;
	UpdateRound round;

	for (; size < ROUND_EVENTS && (has_more = summary_reader_next(reader)); size++)
	{
		buffer_full = reader->length > sizeof(buffer) - used_bytes;
		if (buffer_full)
			break;
		item_copy(buffer + used_bytes, reader->item, reader->length);
		items[size] = (ItemSpan){buffer + used_bytes, reader->length};
		used_bytes += reader->length;
		round.deltas[size] =
			compute_merge_delta(reader->bounds, reader->seen, reader->header.untracked);
	}
	for (uint32_t i = 0; i < size; i++)
		round_hash_item(summary, &round, i, items[i]);
	round.items = items;
	round.event_count = size;
	round_apply(summary, &round, BATCH_BYTES, true);
	if (buffer_full)
		summary_merge_entry(summary, reader, reader->item, reader->length);
	return has_more;
}

/*
 * Like summary_merge(), from an encoded summary.  Raises SKETCH_CORRUPT if the bytes are invalid,
 * after which "summary" may be partly updated.
 */
void
summary_merge_encoded(Summary *summary, const char *bytes, size_t size)
{
	SummaryReader reader;

	if (summary->members)
	{
		distinct_merge_encoded(summary_modify_members(summary), bytes, size);
		return;
	}
	if (summary_reader_open(&reader, bytes, size))
	{
		summary_merge_header(summary, &reader.header);
		while (merge_round(summary, &reader))
			continue;
	}
	if (reader.problem)
		raise_sketch_error(SKETCH_CORRUPT, reader.problem);
}
