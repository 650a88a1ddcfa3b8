/*
 * purge.c
 *		Eviction of entries from a full summary into its filter, and allocation of the filter.
 */
#include "sketch/summary/internal.h"

static constexpr int CELLS_PER_ENTRY = 2;

static size_t
compute_filter_size(size_t cells)
{
	return sizeof(SummaryFilter) + cells * sizeof(uint32_t);
}

static size_t
get_lower_cells_size(const SummaryFilter *filter)
{
	return filter_get_cell_count(filter) * sizeof(int64_t);
}

static void
create_filter(Summary *summary)
{
	uint32_t bits = 4;

	while ((UINT32_C(1) << bits) < summary->capacity * CELLS_PER_ENTRY)
		bits++;

	size_t size = compute_filter_size((size_t) 1 << bits);

	summary->filter = memset(sketch_alloc(summary->pool, size), 0, size);
	summary->filter->shift = 32 - bits;
}

/* Return the filter's lower cells, allocating them on first use.  The filter must exist. */
int64_t *
summary_ensure_lower_cells(Summary *summary)
{
	SKETCH_ASSERT(summary->filter != nullptr);

	SummaryFilter *filter = summary->filter;

	if (filter->lower_cells == nullptr)
		filter->lower_cells = memset(sketch_alloc(summary->pool, get_lower_cells_size(filter)), 0,
									 get_lower_cells_size(filter));
	return filter->lower_cells;
}

/* Set summary->filter to a deep copy of "filter" in summary->pool.  Frees no previous filter. */
void
summary_copy_filter(Summary *summary, const SummaryFilter *filter)
{
	size_t size = compute_filter_size(filter_get_cell_count(filter));

	summary->filter = memcpy(sketch_alloc(summary->pool, size), filter, size);
	summary->filter->lower_cells = nullptr;
	if (filter->lower_cells)
		memcpy(summary_ensure_lower_cells(summary), filter->lower_cells,
			   get_lower_cells_size(filter));
}

/* Return an upper cell with the tag of "cell" and a bound of "units". */
static uint32_t
replace_cell_units(uint32_t cell, uint32_t units)
{
	SKETCH_ASSERT(units <= MAX_UNITS);

	return units << TAG_BITS | (uint8_t) cell;
}

/* Double the unit, rounding all cells up, until "bound" fits a cell.  Returns "bound" in units. */
static inline uint32_t
rescale_to_fit(SummaryFilter *filter, int64_t bound)
{
	while (filter_convert_to_units(filter, bound) > MAX_UNITS)
	{
		for (size_t i = 0; i < filter_get_cell_count(filter); i++)
			filter->upper_cells[i] = replace_cell_units(
				filter->upper_cells[i], ((filter->upper_cells[i] >> TAG_BITS) + 1) / 2);
		filter->max_cell = (filter->max_cell + 1) / 2;
		filter->upper_threshold /= 2;
		filter->scale++;
	}
	return (uint32_t) filter_convert_to_units(filter, bound);
}

/* Widen the cell of an entry that is being evicted, so that it covers the entry's bounds. */
static inline void
add_entry_to_filter(Summary *summary, const SummaryEntry *entry)
{
	SummaryFilter *filter = summary->filter;
	uint32_t cell = filter_get_cell_index(filter, entry->hash);
	uint32_t upper_units = rescale_to_fit(filter, checked_add(entry->count, entry->upper_error));
	uint32_t raised_cell = replace_cell_units(filter->upper_cells[cell], upper_units);
	int64_t lower_bound = checked_add(entry->count, entry->lower_error);

	filter->upper_cells[cell] =
		raised_cell > filter->upper_cells[cell] ? raised_cell : filter->upper_cells[cell];
	filter->max_cell = upper_units > filter->max_cell ? upper_units : filter->max_cell;
	if (lower_bound < 0 && lower_bound < summary_ensure_lower_cells(summary)[cell])
	{
		filter->lower_cells[cell] = lower_bound;
		filter->min_cell = lower_bound < filter->min_cell ? lower_bound : filter->min_cell;
	}
}

/*
 * Pin an item, appending an unseen entry if it is untracked.  "hash" is from make_entry_hash().
 * Never purges, so the summary may exceed its capacity.
 */
void
summary_pin_hashed(Summary *summary, uint32_t hash, const char *item, uint32_t length)
{
	SummaryEntry *entry = summary_find_entry(summary, hash, item, length);

	if (entry == nullptr)
		entry = summary_append_entry(summary, hash, item, length);
	summary->pinned_count += !entry->pinned;
	entry->pinned = true;
}

/* Pin every item of summary->pins, if that is set. */
void
summary_track_pins(Summary *summary)
{
	const Summary *pins = summary->pins;

	for (uint32_t i = 0; pins && i < pins->entry_count; i++)
	{
		const SummaryEntry *pin = &pins->entries[i];
		summary_pin_hashed(summary, pin->hash, entry_get_item(pin), pin->length);
	}
}

/*
 * Set the thresholds to 1.5 times "magnitude", that of the lightest entry that a purge kept.
 * Without this margin, cells stay near the threshold and purges take a third of the run time.
 */
static void
set_thresholds(Summary *summary, uint64_t magnitude)
{
	int64_t threshold = magnitude < INT64_MAX / 4 ? (int64_t) magnitude : INT64_MAX / 4;

	threshold += threshold / 2 + 1;

	summary->filter->upper_threshold =
		rescale_to_fit(summary->filter, threshold - summary->upper_offset);
	summary->filter->lower_threshold =
		-threshold < summary->lower_offset ? -threshold - summary->lower_offset : 0;
}

/*
 * Evict the half of the unpinned entries with the smallest magnitudes, and mark the summary lossy.
 * Invalidates all pointers to entries and items.  The expected time is linear in the number of
 * entries, so it is amortized constant per insertion.
 */
void
summary_purge_entries(Summary *summary)
{
	if (summary->filter == nullptr)
	{
		create_filter(summary);
		summary_track_pins(summary);
	}
	summary->lossy = true;

	SortElement *candidates =
		sketch_alloc(summary->pool, summary->entry_count * (sizeof(SortElement) + sizeof(bool)));
	bool *dropped = memset(candidates + summary->entry_count, 0, summary->entry_count);
	uint32_t count = 0;

	for (uint32_t i = 0; i < summary->entry_count; i++)
	{
		candidates[count].key = ~entry_get_magnitude(summary, &summary->entries[i]);
		candidates[count].value = &summary->entries[i];
		count += !summary->entries[i].pinned;
	}

	uint32_t keep = count / 2;
	uint32_t kept_count = 0;

	if (keep > 0)
	{
		select_by_key(candidates, count, keep);
		set_thresholds(summary, ~candidates[keep - 1].key);
	}
	for (uint32_t i = keep; i < count; i++)
	{
		const SummaryEntry *entry = candidates[i].value;

		add_entry_to_filter(summary, entry);
		dropped[entry - summary->entries] = true;
		summary->arena_live_bytes -= entry->length > INLINE_ITEM_BYTES ? entry->length : 0;
	}
	for (uint32_t i = 0; i < summary->entry_count; i++)
	{
		summary->entries[kept_count] = summary->entries[i];
		kept_count += !dropped[i];
	}
	sketch_free(candidates);

	summary->entry_count = kept_count;
	summary_rebuild_index(summary);
	if (summary_get_arena_size(summary) > 3 * summary->arena_live_bytes)
		summary_compact_arena(summary);
}
