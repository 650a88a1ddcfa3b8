/*
 * internal.h
 *		The in-memory layout of a summary, shared by the files that implement it.
 *
 * The algorithm is Filtered Space-Saving with batched eviction.  Tracked items are entries in a
 * dense array with a hash index.  When the array is full, a purge evicts the half with the smallest
 * magnitudes into the filter: an array of cells, each of which bounds all untracked items that hash
 * to it.  An untracked item's weight is added to its cell until the cell would cross a threshold.
 * The item then gets an entry, which inherits the cell's bounds as its error terms.
 *
 * A merge adds the other summary's untracked bounds to every item, and then corrects the items that
 * the other summary tracks.  All bounds are stored relative to lower_offset and upper_offset, so
 * the first step takes constant time.  The invariant, for an item whose true count is t, is:
 *
 *		tracked:	lower_offset + count + lower_error <= t <= upper_offset + count + upper_error
 *		untracked:	lower_offset + lower cell <= t <= upper_offset + upper cell
 */
#ifndef TOPK_SUMMARY_INTERNAL_H
#define TOPK_SUMMARY_INTERNAL_H

#include "sketch/distinct.h"
#include "sketch/platform.h"
#include "sketch/sort.h"
#include "sketch/summary.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define INLINE_ITEM_BYTES 16
#define GROUP_SLOTS 8
#define BATCH_BYTES 8192

typedef struct SummaryEntry
{
	int64_t count; /* the weight known to be this item's */
	union
	{
		char bytes[INLINE_ITEM_BYTES];
		const char *pointer;
	} item;
	uint32_t hash;
	uint16_t length;
	bool seen; /* false for a pinned item to which no event was attributed */
	bool pinned;
	int64_t upper_error;
	int64_t lower_error;
} SummaryEntry;

/* A block of the arena, which stores items longer than INLINE_ITEM_BYTES. */
typedef struct ArenaBlock
{
	struct ArenaBlock *next;
	size_t total_bytes; /* of this block and those after it */
	uint32_t size;
	uint32_t used;
	char bytes[];
} ArenaBlock;

/*
 * Most events of a long-tailed stream update an upper cell, so cells are 32 bits to stay in cache.
 * The high 24 bits are the bound in units of 2^scale, rounded up.  The low TAG_BITS are hash bits
 * of the last item added to the cell.  "scale" is 0 until a bound exceeds MAX_UNITS.
 */
#define TAG_BITS 8
#define MAX_UNITS (UINT32_MAX >> TAG_BITS)

typedef struct SummaryFilter
{
	uint32_t shift; /* 32 - log2(number of cells) */
	uint32_t scale;
	uint32_t max_cell;		  /* maximum of upper_cells, in units */
	uint32_t upper_threshold; /* in units; an item that would cross a threshold is tracked */
	int64_t lower_threshold;
	int64_t min_cell;	  /* minimum of lower_cells */
	int64_t *lower_cells; /* never positive; null while all are zero */
	uint32_t upper_cells[];
} SummaryFilter;

struct Summary
{
	int64_t total;
	/* Free space of the batch buffer.  Both are null while the summary is too small to batch. */
	char *batch_next;
	char *batch_end;

	SummaryEntry *entries;

	/*
	 * The hash index: groups of GROUP_SLOTS slots, each filled in order, with a load factor of at
	 * most 1/2.  The bits of a slot within "mask" are an index into "entries", and the others are
	 * those of the entry's hash.  An empty slot is zero.
	 */
	uint32_t *slots;
	uint32_t mask;
	uint32_t entry_count;
	uint32_t allocated_count;
	uint32_t capacity;
	SummaryFilter *filter; /* null until the first purge */
	int64_t upper_offset;
	int64_t lower_offset;
	ArenaBlock *arena;
	size_t arena_live_bytes; /* excludes the items of evicted entries */

	const Summary *pins;	 /* borrowed; its items are tracked from the first purge on */
	DistinctSketch *members; /* null unless it ranks by distinct members */
	void *pool;
	uint32_t pinned_count;
	uint16_t k;
	uint8_t kind;
	bool lossy : 1; /* bit-fields keep the struct within a 128-byte palloc chunk */
	bool has_byte_limit : 1;
	bool hides_zero_counts : 1;
	bool has_stale_entries : 1; /* "members" has changed since the entries were built */
};

static_assert(sizeof(Summary) <= 128, "Summary must fit a 128-byte palloc chunk");
static_assert(TOPK_MAX_ITEM_BYTES <= UINT16_MAX && TOPK_MAX_K <= UINT16_MAX,
			  "length and k are stored in 16 bits");

/* distinct_view.c */
extern void summary_estimate_members(Summary *summary);

/* table.c */
extern void summary_reserve_entries(Summary *summary, uint32_t entries);
extern void summary_rebuild_index(Summary *summary);
extern SummaryEntry *summary_append_entry(Summary *summary, uint32_t hash, const char *item,
										  uint32_t length);
extern void summary_compact_arena(Summary *summary);
extern void summary_free_entries(Summary *summary);

/* purge.c */
extern void summary_purge_entries(Summary *summary);
extern void summary_pin_hashed(Summary *summary, uint32_t hash, const char *item, uint32_t length);
extern void summary_track_pins(Summary *summary);
extern int64_t *summary_ensure_lower_cells(Summary *summary);
extern void summary_copy_filter(Summary *summary, const SummaryFilter *filter);

/* rank.c */
extern void summary_mark_zero_counts(Summary *summary);
extern void sort_entries_by_bytes(SortElement *entries, uint32_t count);
extern void summary_select_heaviest(const Summary *summary, SortElement *entries, uint32_t count,
									uint32_t keep);

/* update.c */
extern void summary_flush(Summary *summary);

/* Return the sketch of a distinct summary, for an update. */
static inline DistinctSketch *
summary_modify_members(Summary *summary)
{
	summary->has_stale_entries = true;
	return summary->members;
}

static inline char *
summary_get_batch_start(const Summary *summary)
{
	return summary->batch_end ? summary->batch_end - BATCH_BYTES : nullptr;
}

static inline size_t
summary_get_arena_size(const Summary *summary)
{
	return summary->arena ? summary->arena->total_bytes : 0;
}

static inline const char *
entry_get_item(const SummaryEntry *entry)
{
	return entry->length <= INLINE_ITEM_BYTES ? entry->item.bytes : entry->item.pointer;
}

/*
 * Return the length of the common prefix of two items, at most max_length.  Their first "shared"
 * bytes must be known to be equal.
 */
static inline uint32_t
get_shared_prefix_length(const SummaryEntry *a, const SummaryEntry *b, uint32_t shared,
						 uint32_t max_length)
{
	const char *left = entry_get_item(a);
	const char *right = entry_get_item(b);
	uint32_t limit = a->length < b->length ? a->length : b->length;

	limit = max_length < limit ? max_length : limit;
	for (; shared + 8 <= limit; shared += 8)
	{
		uint64_t difference = load_word(left + shared) ^ load_word(right + shared);

		if (difference)
			return shared + (uint32_t) __builtin_clzll(convert_big_endian(difference)) / 8;
	}
	while (shared < limit && left[shared] == right[shared])
		shared++;
	return shared;
}

/* Return the entry's absolute bounds, by the invariant at the top of this file. */
static inline Bounds
entry_get_bounds(const Summary *summary, const SummaryEntry *entry)
{
	return (Bounds) {
		entry->count,
		checked_add(entry->count, checked_add(summary->lower_offset, entry->lower_error)),
		checked_add(entry->count, checked_add(summary->upper_offset, entry->upper_error))};
}

/*
 * Return max(upper bound, -lower bound, 0): how far evicting the entry can widen its filter cell.
 */
static inline uint64_t
entry_get_magnitude(const Summary *summary, const SummaryEntry *entry)
{
	Bounds bounds = entry_get_bounds(summary, entry);
	uint64_t positive_part = bounds.max > 0 ? (uint64_t) bounds.max : 0;
	uint64_t negative_part = bounds.min < 0 ? 0 - (uint64_t) bounds.min : 0;

	return positive_part > negative_part ? positive_part : negative_part;
}

/* Return an unsigned sort key that orders greater counts first. */
static inline uint64_t
make_descending_key(int64_t count)
{
	return (uint64_t) INT64_MAX - (uint64_t) count;
}

/* Reduce hash_item() to 32 bits.  The top bit is set so that no occupied slot is zero. */
static inline uint32_t
make_entry_hash(uint64_t hash)
{
	return (uint32_t) hash | UINT32_C(0x80000000);
}

/* Return the index of the first slot of the group at which probing for "hash" starts. */
static inline uint32_t
summary_get_home_group(const Summary *summary, uint32_t hash)
{
	return hash & summary->mask & ~(uint32_t) (GROUP_SLOTS - 1);
}

/* Return a bitmap of the slots in "group" that equal "value" in all bits outside "mask". */
ALWAYS_INLINE uint32_t
match_group_slots(const uint32_t *group, uint32_t value, uint32_t mask)
{
#ifdef __SSE2__
	__m128i ignored = _mm_set1_epi32((int) mask);
	__m128i expected = _mm_set1_epi32((int) (value | mask));
	__m128i left = _mm_or_si128(_mm_load_si128((const __m128i *) group), ignored);
	__m128i right = _mm_or_si128(_mm_load_si128((const __m128i *) group + 1), ignored);
	__m128i comparison =
		_mm_packs_epi32(_mm_cmpeq_epi32(left, expected), _mm_cmpeq_epi32(right, expected));

	return (uint32_t) _mm_movemask_epi8(_mm_packs_epi16(comparison, _mm_setzero_si128()));
#else
	uint32_t matches = 0;

	for (int i = 0; i < GROUP_SLOTS; i++)
		matches |= (uint32_t) ((group[i] | mask) == (value | mask)) << i;
	return matches;
#endif
}

/* Return the item's entry, or nullptr.  "hash" is from make_entry_hash().  Does not flush. */
ALWAYS_INLINE SummaryEntry *
summary_find_entry(const Summary *summary, uint32_t hash, const char *item, uint32_t length)
{
	uint32_t mask = summary->mask;

	for (uint32_t group_start = summary_get_home_group(summary, hash);;
		 group_start = (group_start + GROUP_SLOTS) & mask)
	{
		const uint32_t *group = summary->slots + group_start;

		for (uint32_t matches = match_group_slots(group, hash, mask); matches;
			 matches &= matches - 1)
		{
			SummaryEntry *entry = &summary->entries[group[__builtin_ctz(matches)] & mask];

			if (entry->length == length && item_equal(entry_get_item(entry), item, length))
				return entry;
		}
		if (group[GROUP_SLOTS - 1] == 0)
			return nullptr;
	}
}

/* Fibonacci hashing makes the cell depend on all hash bits, not only those of the tag and group. */
static inline uint32_t
filter_get_cell_index(const SummaryFilter *filter, uint32_t hash)
{
	return (hash * UINT32_C(0x9E3779B1)) >> filter->shift;
}

static inline size_t
filter_get_cell_count(const SummaryFilter *filter)
{
	return (size_t) 1 << (32 - filter->shift);
}

/* Return ceil(max(bound, 0) / 2^scale).  Rounding up preserves an upper bound. */
static inline uint64_t
filter_convert_to_units(const SummaryFilter *filter, int64_t bound)
{
	return bound > 0 ? ((uint64_t) (bound - 1) >> filter->scale) + 1 : 0;
}

/* Return units * 2^scale, saturating at INT64_MAX. */
static inline int64_t
filter_convert_from_units(const SummaryFilter *filter, uint32_t units)
{
	uint64_t bound = (uint64_t) units << filter->scale;

	return bound < INT64_MAX ? (int64_t) bound : INT64_MAX;
}

/* Set a new entry's error terms from its filter cell, which bounded the item while untracked. */
static inline void
entry_inherit_bounds(const Summary *summary, SummaryEntry *entry)
{
	const SummaryFilter *filter = summary->filter;
	uint32_t cell = filter ? filter_get_cell_index(filter, entry->hash) : 0;

	entry->upper_error =
		filter ? filter_convert_from_units(filter, filter->upper_cells[cell] >> TAG_BITS) : 0;
	entry->lower_error = filter && filter->lower_cells ? filter->lower_cells[cell] : 0;
}

#endif
