/*
 * exact_topk.c
 *		Building a summary whose every entry is exact from the exact counts of all items.
 *
 * It keeps the first items in rank order, the pinned ones, and the most negative
 * ones, whose omission would widen the lower bound of every untracked item.
 */
#include "postgres.h"

#include "aggregate/exact_topk.h"
#include "common/count_math.h"
#include "sketch/hash.h"

constexpr uint32 PIN_FILTER_WORDS = 1024;

typedef struct Candidate
{
	int64 count;
	uint64 prefix; /* orders as the first 8 bytes of the item do, so it breaks most ties */
	Bytes item;
} Candidate;

struct ExactTopK
{
	Summary *summary;
	Summary *pins;
	uint64 pin_filter[PIN_FILTER_WORDS]; /* a bit for each pinned item, indexed by its hash */
	int64 tracked_weight;
	int64 omitted_min; /* the bounds of the omitted counts, which include zero */
	int64 omitted_max;
	bool has_omitted;

	uint32 capacity;
	uint32 candidate_count;	  /* below three times the capacity */
	int64 negative_threshold; /* a negative count is kept only if it is lower */
	Candidate candidates[FLEXIBLE_ARRAY_MEMBER];
};

static inline int
compare_candidates(const Candidate *a, const Candidate *b)
{
	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	if (a->prefix != b->prefix)
		return a->prefix < b->prefix ? -1 : 1;
	return compare_bytes(a->item, b->item);
}

static inline uint64
get_item_prefix(Bytes item)
{
	char padded[sizeof(uint64)] = {};

	if (item.length >= sizeof(padded))
		return convert_big_endian(load_word(item.data));
	for (uint32 i = 0; i < item.length; i++)
		padded[i] = item.data[i];
	return convert_big_endian(load_word(padded));
}

#define ST_SORT sort_candidates
#define ST_ELEMENT_TYPE Candidate
#define ST_COMPARE(a, b) compare_candidates(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static inline uint64
get_pin_filter_bit(uint64 hash)
{
	return (uint64) 1 << (hash / PIN_FILTER_WORDS % 64);
}

static void
add_to_pin_filter(void *exact_topk, const char *item, uint32 length, Bounds bounds)
{
	uint64 hash = hash_item(item, length);

	((ExactTopK *) exact_topk)->pin_filter[hash % PIN_FILTER_WORDS] |= get_pin_filter_bit(hash);
}

/*
 * Starts to select the top "capacity" items, in the current memory context.  The
 * result also tracks every item that "pins" does, unless that is null.  "pins" must
 * not change until finish_exact_topk().
 */
ExactTopK *
create_exact_topk(int k, uint32 capacity, Summary *pins)
{
	ExactTopK *topk = palloc(sizeof(ExactTopK) + sizeof(Candidate) * 3 * capacity);
	uint32 pin_count = pins ? summary_get_tracked_count(pins) : 0;

	*topk = (ExactTopK){.pins = pins, .capacity = capacity};
	topk->summary =
		summary_create(CurrentMemoryContext, ITEM_TEXT, k, 4 * capacity + 2 * pin_count);
	if (pins)
		summary_visit(pins, add_to_pin_filter, topk);
	return topk;
}

static inline void
omit_count(ExactTopK *topk, int64 count)
{
	topk->omitted_min = Min(topk->omitted_min, count);
	topk->omitted_max = Max(topk->omitted_max, count);
}

static void
track_item(ExactTopK *topk, Bytes item, int64 count)
{
	summary_add(topk->summary, item.data, item.length, count);
	topk->tracked_weight = add_counts(topk->tracked_weight, count);
}

/* Keeps the top "capacity" candidates, and up to half as many of the most negative. */
static void
prune_candidates(ExactTopK *topk)
{
	Candidate *candidates = topk->candidates;
	uint32 first_negative = topk->candidate_count;

	if (topk->candidate_count <= topk->capacity)
		return;
	sort_candidates(candidates, topk->candidate_count);
	while (first_negative > topk->capacity && candidates[first_negative - 1].count < 0 &&
		   topk->candidate_count - first_negative < topk->capacity / 2)
		first_negative--;

	for (uint32 i = topk->capacity; i < first_negative; i++)
	{
		omit_count(topk, candidates[i].count);
		topk->has_omitted = true;
		pfree(unconstify(char *, candidates[i].item.data));
	}
	topk->negative_threshold = topk->omitted_min;
	memmove(&candidates[topk->capacity], &candidates[first_negative],
			(topk->candidate_count - first_negative) * sizeof(Candidate));
	topk->candidate_count -= first_negative - topk->capacity;
}

/* A CountReceiver that takes the final count of "item" once.  "hash" is its hash_item(). */
void
add_exact_count(void *exact_topk, Bytes item, uint64 hash, int64 count)
{
	ExactTopK *topk = exact_topk;
	Candidate candidate = {count, get_item_prefix(item), item};

	Assert(hash == hash_item(item.data, item.length));
	if ((topk->pin_filter[hash % PIN_FILTER_WORDS] & get_pin_filter_bit(hash)) &&
		summary_is_tracked(topk->pins, item.data, item.length))
		track_item(topk, item, count);
	else if (topk->has_omitted && count >= topk->negative_threshold &&
			 compare_candidates(&candidate, &topk->candidates[topk->capacity - 1]) > 0)
		omit_count(topk, count);
	else
	{
		candidate.item = copy_bytes(item);
		topk->candidates[topk->candidate_count++] = candidate;
		if (topk->candidate_count == 3 * topk->capacity)
			prune_candidates(topk);
	}
}

static void
pin_item(void *summary, const char *item, uint32 length, Bounds bounds)
{
	summary_pin(summary, item, length);
}

/* Pins in "summary" every item that "pins" tracks. */
void
pin_tracked_items(Summary *summary, Summary *pins)
{
	summary_visit(pins, pin_item, summary);
}

/* Returns the summary and frees "exact_topk".  "total" includes the weight of forgotten items. */
Summary *
finish_exact_topk(ExactTopK *exact_topk, int64 total)
{
	Summary *summary = exact_topk->summary;

	prune_candidates(exact_topk);
	for (uint32 i = 0; i < exact_topk->candidate_count; i++)
	{
		track_item(exact_topk, exact_topk->candidates[i].item, exact_topk->candidates[i].count);
		pfree(unconstify(char *, exact_topk->candidates[i].item.data));
	}

	int64 untracked_weight = subtract_counts(total, exact_topk->tracked_weight);

	if (exact_topk->has_omitted && exact_topk->pins)
		pin_tracked_items(summary, exact_topk->pins);
	if (exact_topk->has_omitted)
		summary_omit(summary, untracked_weight, exact_topk->omitted_min, exact_topk->omitted_max);
	else if (untracked_weight != 0)
		summary_add_anonymous(summary, untracked_weight);
	pfree(exact_topk);
	return summary;
}
