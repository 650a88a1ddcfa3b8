/*
 * read.c
 *		Item bounds and other properties of a summary.
 */
#include "sketch/hash.h"
#include "sketch/summary/internal.h"

/* Return the count and bounds of any item.  An untracked item has count 0 and its cell's bounds. */
Bounds
summary_estimate(Summary *summary, const char *item, uint32_t length)
{
	SummaryEntry untracked = {.hash = make_entry_hash(hash_item(item, length))};

	summary_flush(summary);

	const SummaryEntry *entry = summary_find_entry(summary, untracked.hash, item, length);

	entry_inherit_bounds(summary, &untracked);
	return entry_get_bounds(summary, entry ? entry : &untracked);
}

/* Return bounds that hold for every untracked item, with a count of 0. */
Bounds
summary_get_untracked_bounds(Summary *summary)
{
	SummaryEntry worst_case = {0};

	summary_flush(summary);
	if (summary->filter)
	{
		worst_case.upper_error =
			filter_convert_from_units(summary->filter, summary->filter->max_cell);
		worst_case.lower_error = summary->filter->min_cell;
	}
	return entry_get_bounds(summary, &worst_case);
}

/* Return an upper bound for the items that summary_rank() never returns: untracked or unseen. */
int64_t
summary_get_unranked_max(Summary *summary)
{
	int64_t maximum = summary_get_untracked_bounds(summary).max;

	for (const SummaryEntry *entry = summary->entries;
		 entry < summary->entries + summary->entry_count; entry++)
	{
		int64_t max = entry->seen ? 0 : entry_get_bounds(summary, entry).max;

		maximum = max > maximum ? max : maximum;
	}
	return maximum;
}

/* Return whether the item has an entry, seen or unseen. */
bool
summary_is_tracked(Summary *summary, const char *item, uint32_t length)
{
	summary_flush(summary);
	return summary_find_entry(summary, make_entry_hash(hash_item(item, length)), item, length) !=
		   nullptr;
}

/*
 * Call "visit" for every entry, including unseen ones, in unspecified order.  The callback must not
 * modify the summary.
 */
void
summary_visit(Summary *summary, ItemVisitor visit, void *context)
{
	summary_flush(summary);
	for (const SummaryEntry *entry = summary->entries;
		 entry < summary->entries + summary->entry_count; entry++)
		visit(context, entry_get_item(entry), entry->length, entry_get_bounds(summary, entry));
}

/*
 * Lower each entry's upper bound to the result of get_upper_bound, but not below its count.
 * Returns false, with only some entries updated, if a result is less than the entry's lower bound.
 */
bool
summary_tighten_bounds(Summary *summary, UpperBoundFunction get_upper_bound, void *context)
{
	summary_flush(summary);
	for (SummaryEntry *entry = summary->entries; entry < summary->entries + summary->entry_count;
		 entry++)
	{
		Bounds bounds = entry_get_bounds(summary, entry);
		int64_t max = get_upper_bound(entry_get_item(entry), entry->length, context);

		if (max < bounds.min)
			return false;
		max = max > bounds.count ? max : bounds.count;
		if (max < bounds.max)
			entry->upper_error -= bounds.max - max;
	}
	return true;
}

/* Return whether any item was evicted or omitted.  If not, all counts are exact. */
bool
summary_is_lossy(Summary *summary)
{
	summary_flush(summary);
	return summary->lossy;
}

/* Return the item kind, which is ITEM_NONE until it is set or merged in. */
ItemKind
summary_get_kind(const Summary *summary)
{
	return (ItemKind) summary->kind;
}

/* Set the item kind.  The current kind must be ITEM_NONE or "kind". */
void
summary_set_kind(Summary *summary, ItemKind kind)
{
	SKETCH_ASSERT(summary->kind == ITEM_NONE || summary->kind == kind);

	summary->kind = (uint8_t) kind;
}

/* Return the number of top items that the summary was built for. */
int
summary_get_k(const Summary *summary)
{
	return summary->k;
}

/* Set k, without changing the in-memory capacity. */
void
summary_set_k(Summary *summary, int k)
{
	SKETCH_ASSERT(k >= 1 && k <= TOPK_MAX_K);

	summary->k = (uint16_t) k;
}

/* Return the exact sum of all weights, including those still in the batch. */
int64_t
summary_get_total(Summary *summary)
{
	return summary->has_stale_entries ? distinct_get_total(summary->members).count : summary->total;
}

/* Return the number of entries, including unseen ones. */
uint32_t
summary_get_tracked_count(Summary *summary)
{
	if (summary->members)
		return distinct_get_tracked_count(summary->members);
	summary_flush(summary);
	return summary->entry_count;
}
