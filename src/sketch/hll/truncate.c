/*
 * truncate.c
 *		Reducing a DistinctSketch to a size.
 *
 * Precision is given up in this order: large exact sets become HyperLogLogs, then smaller ones, and
 * then the items outside the top are sampled.
 */
#include "sketch/hll/internal.h"
#include "sketch/sort.h"

/* The largest sets that stay exact at each step. */
static const uint32_t exact_limits[] = {MAX_EXACT_MEMBERS, 1024, 256, 32};
constexpr int LAST_STEP = sizeof(exact_limits) / sizeof(exact_limits[0]) - 1;

constexpr size_t ENTRY_OVERHEAD_BYTES = 3;

static size_t
get_set_size(const MemberSet *set, uint32_t exact_limit)
{
	return member_set_get_encoded_size(
		set->count > exact_limit ? &(MemberSet){.count = set->count, .is_approximate = true} : set);
}

static size_t
get_entries_size(const SortElement *entries, uint32_t count, uint32_t exact_limit)
{
	size_t size = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		const DistinctEntry *entry = entries[i].value;

		size += ENTRY_OVERHEAD_BYTES + entry->length + get_set_size(&entry->known, exact_limit) +
				member_set_get_encoded_size(&entry->sampled);
	}
	return size;
}

/* Return the least level above 0, and from "level" on, at which the sample of "entries" fits. */
static int
choose_sample_level(const SortElement *entries, uint32_t count, int level, size_t budget)
{
	size_t bytes_by_rank[HLL_MAX_RANK + 1] = {};
	size_t size = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		const DistinctEntry *entry = entries[i].value;
		int max_rank = 0;

		for (int part = 0; part < 2; part++)
			for (CouponIterator coupon = {.set = part ? &entry->sampled : &entry->known};
				 read_next_coupon(&coupon);)
			{
				bytes_by_rank[coupon.rank] += 2;
				max_rank = coupon.rank > max_rank ? coupon.rank : max_rank;
			}
		bytes_by_rank[max_rank] += ENTRY_OVERHEAD_BYTES + 2 + entry->length;
	}
	for (int rank = HLL_MAX_RANK; rank > level && rank > 1; rank--)
	{
		size += bytes_by_rank[rank];
		if (size > budget)
			return rank < MAX_SAMPLE_LEVEL ? rank : MAX_SAMPLE_LEVEL;
	}
	return level > 1 ? level : 1;
}

static void
copy_set(MemberSet *set, SetMemory *memory, const MemberSet *from, uint32_t exact_limit)
{
	if (from->count > exact_limit)
		member_set_merge_sample(set, memory, from, 0);
	else
		member_set_merge(set, memory, from);
}

static void
copy_entry(DistinctSketch *sketch, const DistinctEntry *from, uint32_t exact_limit)
{
	DistinctEntry *entry = distinct_get_entry(sketch, from->item, from->length);

	entry->level = from->level;
	copy_set(&entry->known, &sketch->memory, &from->known, exact_limit);
	member_set_merge_sample(&entry->sampled, &sketch->memory, &from->sampled, from->level);
}

static void
sample_entry(DistinctSketch *sketch, const DistinctEntry *from)
{
	MemberSet sample = {};

	member_set_merge_sample(&sample, &sketch->memory, &from->known, sketch->level);
	member_set_merge_sample(&sample, &sketch->memory, &from->sampled, sketch->level);
	if (!is_member_set_empty(&sample))
		distinct_get_entry(sketch, from->item, from->length)->sampled = sample;
}

/*
 * Move the "top_count" largest entries to the front.  A small sample can overestimate an item many
 * times over, so the order is mostly by the lower bound.
 */
static void
select_top_entries(SortElement *entries, uint32_t count, uint32_t top_count)
{
	for (uint32_t i = 0; i < count; i++)
	{
		const DistinctEntry *entry = entries[i].value;
		Bounds bounds = estimate_members(&entry->known, &entry->sampled, entry->level);

		entries[i].key = ~(uint64_t) (bounds.min + bounds.count / 8);
	}
	select_by_key(entries, count, top_count);
}

/*
 * Return a new sketch, in the same pool, whose encoding takes about ENCODED_BYTES_PER_CAPACITY for
 * each unit of "capacity".  It takes more if the sets of the top items alone need that.
 */
DistinctSketch *
distinct_truncate(const DistinctSketch *sketch, uint32_t capacity)
{
	DistinctSketch *result = distinct_create(sketch->memory.pool, sketch->k, capacity);
	SortElement *entries =
		sketch_alloc(sketch->memory.pool, (sketch->entry_count + 1) * sizeof(SortElement));
	size_t budget = capacity * ENCODED_BYTES_PER_CAPACITY;
	uint32_t min_top_count = 2 * (uint32_t) sketch->k + 16;
	uint32_t top_count = min_top_count > capacity / 16 ? min_top_count : capacity / 16;
	uint32_t count = 0;
	int step = 0;
	bool fits;

	for (uint32_t i = 0; i < sketch->slot_count; i++)
		if (sketch->slots[i])
			entries[count++].value = sketch->slots[i];
	while (!(fits = get_entries_size(entries, count, exact_limits[step]) +
						get_set_size(&sketch->all_members, exact_limits[step]) <=
					budget) &&
		   step < LAST_STEP)
		step++;

	result->level = sketch->level;
	if (fits || count <= top_count)
		top_count = count;
	else
	{
		select_top_entries(entries, count, top_count);

		size_t top_size = get_entries_size(entries, top_count, exact_limits[step]);

		budget = top_size < budget / 2 ? budget - top_size : budget / 2;
		if (get_entries_size(entries + top_count, count - top_count, exact_limits[step]) <= budget)
			top_count = count;
		else
			result->level =
				choose_sample_level(entries + top_count, count - top_count, sketch->level, budget);
	}

	for (uint32_t i = 0; i < count; i++)
		if (i < top_count)
			copy_entry(result, entries[i].value, exact_limits[step]);
		else
			sample_entry(result, entries[i].value);
	copy_set(&result->all_members, &result->memory, &sketch->all_members, exact_limits[step]);
	sketch_free(entries);
	return result;
}
