/*
 * rank.c
 *		Ordering of a summary's entries, for ranking, truncation and encoding.
 *
 * Entries are ordered by an integer key, and ties by item text, with a most-significant-digit radix
 * step: each run of equal keys is rekeyed by the next KEY_BYTES of text and ordered again.
 */
#include "sketch/summary/internal.h"

/* Item bytes per sort key.  The last byte is the remaining length, or 0xff if it exceeds this. */
static constexpr int KEY_BYTES = 7;

static constexpr int INITIAL_PREFIX_STEP = 64;

/* Return a key that orders the entry by the KEY_BYTES of its text at "offset". */
static uint64_t
make_item_key(const SummaryEntry *entry, ItemKind kind, uint32_t offset)
{
	char text[ITEM_TEXT_BYTES];
	const char *item = entry_get_item(entry);
	uint32_t remaining_bytes = entry->length;
	uint64_t key = 0;

	/* A uuid needs no formatting, because its text sorts like its bytes. */
	if (kind == ITEM_BIGINT || kind == ITEM_INET)
	{
		remaining_bytes = item_format_text(kind, item, remaining_bytes, text);
		item = text;
	}
	item += offset;
	remaining_bytes -= offset;
	if (remaining_bytes > KEY_BYTES)
		return convert_big_endian(load_word(item)) | 0xff;
	for (uint32_t i = 0; i < remaining_bytes; i++)
		key |= (uint64_t) (uint8_t) item[i] << (56 - 8 * i);
	return key | remaining_bytes;
}

/*
 * Return the length of the prefix common to all items, which is known to be at least "shared".  The
 * lookahead doubles at each step, because comparing each item to its end would make the sort cubic
 * when every item is a prefix of the next.
 */
static uint32_t
get_common_prefix_length(const SortElement *entries, uint32_t count, uint32_t shared)
{
	for (uint32_t step = INITIAL_PREFIX_STEP;; step *= 2)
	{
		uint32_t common = shared + step;

		for (uint32_t i = 1; i < count && common > shared; i++)
			common = get_shared_prefix_length(entries[0].value, entries[i].value, shared, common);
		if (common < shared + step)
			return common;
		shared = common;
	}
}

static void order_entries(SortElement *entries, uint32_t count, uint32_t n, bool sort,
						  ItemKind kind, uint32_t offset);

/*
 * Like order_entries(), for distinct items whose texts are equal before "offset".  Each level of
 * recursion consumes KEY_BYTES, so TOPK_MAX_ITEM_BYTES bounds the depth.
 */
static void
order_ties(SortElement *entries, uint32_t count, uint32_t n, bool sort, ItemKind kind,
		   uint32_t offset)
{
	SKETCH_ASSERT(count > 1);

	uint64_t differences = 0;

	/* Skip a common prefix, such as the host name of URLs. */
	if (kind == ITEM_TEXT)
		offset = get_common_prefix_length(entries, count, offset);

	for (; differences == 0; offset += KEY_BYTES)
	{
		for (uint32_t i = 0; i < count; i++)
		{
			entries[i].key = make_item_key(entries[i].value, kind, offset);
			differences |= entries[i].key ^ entries[0].key;
		}
	}
	order_entries(entries, count, n, sort, kind, offset);
}

/*
 * Move the first n entries, by key and then by text from "offset" on, to the front, and sort them
 * if "sort" is set.  Overwrites the keys.
 */
static void
order_entries(SortElement *entries, uint32_t count, uint32_t n, bool sort, ItemKind kind,
			  uint32_t offset)
{
	if (n == 0)
		return;
	if (n < count)
	{
		select_by_key(entries, count, n);

		uint64_t last_key = entries[n - 1].key;
		uint32_t untied_count = partition_by_key(entries, n, last_key);
		uint32_t tied_count = count - n; /* keys equal to last_key after the first n */

		if (last_key < UINT64_MAX)
			tied_count = partition_by_key(entries + n, count - n, last_key + 1);
		if (tied_count > 0)
		{
			order_ties(entries + untied_count, n - untied_count + tied_count, n - untied_count,
					   sort, kind, offset);
			n = untied_count;
		}
	}
	else
		n = count;
	if (!sort)
		return;

	sort_by_key(entries, n);
	for (uint32_t start = 0, end = 1; start < n; start = end++)
	{
		while (end < n && entries[end].key == entries[start].key)
			end++;
		if (end - start > 1)
			order_ties(entries + start, end - start, end - start, true, kind, offset);
	}
}

/* Sort pointers to distinct SummaryEntry values by item bytes.  Overwrites the keys. */
void
sort_entries_by_bytes(SortElement *entries, uint32_t count)
{
	if (count > 1)
		order_ties(entries, count, count, true, ITEM_TEXT, 0);
}

/* From here on, rank and encode an item whose count is 0 as one that had no event. */
void
summary_hide_zero_counts(Summary *summary)
{
	summary->hides_zero_counts = true;
}

/* Apply summary_hide_zero_counts() to the entries of a flushed summary. */
void
summary_mark_zero_counts(Summary *summary)
{
	for (uint32_t i = 0; summary->hides_zero_counts && i < summary->entry_count; i++)
	{
		SummaryEntry *entry = &summary->entries[i];

		if (entry->count != 0)
			continue;

		/* In a summary that is not lossy, an unseen entry must be known to be 0. */
		Bounds bounds = entry_get_bounds(summary, entry);

		entry->seen &= !summary->lossy && bounds.min != bounds.max;
	}
}

/* Move the seen entries to the front, keyed by descending count, and return their number. */
static uint32_t
assign_rank_keys(SortElement *entries, uint32_t count)
{
	uint32_t seen = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		const SummaryEntry *entry = entries[i].value;

		entries[i] = entries[seen];
		entries[seen].key = make_descending_key(entry->count);
		entries[seen].value = entry;
		seen += entry->seen;
	}
	return seen;
}

/*
 * Move the "keep" entries to store to the front of "entries": the top k by count, and then those of
 * the largest magnitude, whose loss would widen the untracked bounds most.  Overwrites the keys.
 */
void
summary_select_heaviest(const Summary *summary, SortElement *entries, uint32_t count, uint32_t keep)
{
	SKETCH_ASSERT(keep <= count);

	uint32_t seen = assign_rank_keys(entries, count);
	uint32_t top_count = summary->k < keep ? summary->k : keep;

	top_count = seen < top_count ? seen : top_count;
	order_entries(entries, seen, top_count, false, summary->kind, 0);
	for (uint32_t i = top_count; i < count; i++)
		entries[i].key = ~entry_get_magnitude(summary, entries[i].value);
	order_entries(entries + top_count, count - top_count, keep - top_count, false, summary->kind,
				  0);
}

/*
 * Fill "rows" with the top n seen entries, by descending count and then ascending text, and return
 * their number.  "rows" needs min(n, summary_get_tracked_count()) elements.
 */
uint32_t
summary_rank(Summary *summary, uint32_t n, RankedItem *rows)
{
	summary_flush(summary);
	summary_mark_zero_counts(summary);
	if (summary->entry_count == 0)
		return 0;

	SortElement *entries = sketch_alloc(summary->pool, summary->entry_count * sizeof(SortElement));

	for (uint32_t i = 0; i < summary->entry_count; i++)
		entries[i].value = &summary->entries[i];

	uint32_t seen = assign_rank_keys(entries, summary->entry_count);

	n = seen < n ? seen : n;
	order_entries(entries, seen, n, true, summary->kind, 0);

	/* The upper bound of all items ranked below the current one. */
	int64_t max_below = summary->lossy ? summary_get_untracked_bounds(summary).max : INT64_MIN;

	for (uint32_t i = summary->entry_count; i-- > 0;)
	{
		const SummaryEntry *entry = entries[i].value;
		Bounds bounds = entry_get_bounds(summary, entry);

		if (i < n)
			rows[i] =
				(RankedItem){entry_get_item(entry), entry->length, bounds.min >= max_below, bounds};
		if (bounds.max > max_below && (entry->seen || summary->lossy))
			max_below = bounds.max;
	}
	sketch_free(entries);
	return n;
}
