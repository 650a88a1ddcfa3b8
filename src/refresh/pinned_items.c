/*
 * pinned_items.c
 *		The items that the parts written by a refresh must not evict.
 *
 * The top items of a slice's windows are pinned in every part that is written.  Each
 * part then counts them from their first event, or records their zero count, which
 * is why materialized counts are nearly always exact.
 */
#include "postgres.h"

#include <math.h>

#include "aggregate/overflow.h"
#include "refresh/pinned_items.h"

/* How many entries of a batch are sampled for each entry of a summary's working capacity. */
constexpr int SAMPLES_PER_ENTRY = 16;

/* Every lossy part repeats its pins, so long ones may add no more bytes than the new events have.
 */
constexpr uint32 MAX_SHORT_PIN_BYTES = 1024;

/* Returns how many top items of each window are pinned. */
uint32
get_pin_depth(int k)
{
	return 2 * k + 100;
}

/* Summarizes enough runs, from the whole time range of "batch", to find its top items. */
static Summary *
sample_batch(int k, const SliceBatch *batch)
{
	uint32 capacity = summary_get_working_capacity(k);
	BucketState sample = {.summary = create_stream_summary(k, capacity)};
	double fraction = (double) SAMPLES_PER_ENTRY * capacity / (double) (batch->entry_count + 1);

	/* Multiples of the golden ratio are correlated with no periodic pattern of the writers. */
	for (int i = 0; i < batch->run_count; i++)
		if (fmod(i * 0.6180339887498949, 1) < fraction)
			add_entries_to_sum(&sample, batch->runs[i].entries);
	return sample.summary;
}

/* Merges the slice's last whole quarter of an hour, a cheap substitute for its windows. */
static Summary *
merge_last_quarter(const StreamDefinition *definition, const Slice *slice)
{
	EpochSeconds end =
		get_bucket_start(definition->time_zone, LEVEL_QUARTER, slice->rolled_up_until);
	EpochSeconds start = get_bucket_start(definition->time_zone, LEVEL_QUARTER, end - 1);
	BucketState sum = make_bucket_state(definition->k, slice->id);

	merge_buckets(&sum, definition->id, slice->id, (BucketRange){LEVEL_QUARTER, start, end},
				  ANY_REFRESH);
	return sum.summary;
}

static void
pin_within_budget(Summary *pins, const RankedItem *row, size_t *long_item_budget)
{
	if (row->length > MAX_SHORT_PIN_BYTES)
	{
		if (row->length > *long_item_budget || summary_is_tracked(pins, row->item, row->length))
			return;
		*long_item_budget -= row->length;
	}
	summary_pin(pins, row->item, row->length);
}

/*
 * Returns a summary that tracks the slice's pinned items, or null for a distinct count, which has
 * none.  It is valid until the slice is done.
 */
const Summary *
get_pinned_items(SliceRefreshState *refresh)
{
	if (refresh->pins || is_distinct_slice(refresh->slice->id))
		return refresh->pins;

	const StreamDefinition *definition = refresh->context->definition;
	const SliceBatch *batch = refresh->batch;
	uint32 capacity = summary_get_working_capacity(definition->k);
	uint32 depth = get_pin_depth(definition->k);
	Summary *pins = summary_create(CurrentMemoryContext, ITEM_TEXT, definition->k, 4 * capacity);
	Summary *sample = nullptr;
	Ranking rankings[MAX_WINDOWS + 2];
	int ranking_count = 0;
	size_t long_item_budget = batch ? batch->size_bytes : SIZE_MAX;

	for (int i = 0; refresh->has_windows && i < definition->window_count; i++)
		rankings[ranking_count++] = compute_ranking(refresh->windows[i].sum.summary, depth);
	if (!refresh->materializes)
		rankings[ranking_count++] =
			compute_ranking(merge_last_quarter(definition, refresh->slice), depth);

	/* A batch that is large for its slice, as a bulk load is, may have other top items. */
	if (batch && (!refresh->has_windows || batch->event_count > refresh->slice->event_count / 16))
	{
		sample = sample_batch(definition->k, batch);
		rankings[ranking_count++] = compute_ranking(sample, depth);
	}
	if (!refresh->has_windows)
		pin_ranked_items(definition, refresh->slice->id, pins);

	/* Rank by rank, so that the capacity limit cuts all rankings at the same depth. */
	for (uint32 rank = 0; rank < depth && summary_get_tracked_count(pins) < capacity; rank++)
		for (int i = 0; i < ranking_count; i++)
			if (rank < rankings[i].count)
				pin_within_budget(pins, &rankings[i].rows[rank], &long_item_budget);
	pin_items_of_other_measures(definition, refresh->context->state, refresh->slice, pins);
	if (sample)
		summary_free(sample);
	return refresh->pins = pins;
}
