/*
 * overflow.c
 *		Adding to a BucketState without raising an error for a sum that overflows.
 *
 * An error would stop every later refresh.  So a BucketState keeps a magnitude, which bounds
 * every number in its summary.  Before that passes MAX_MAGNITUDE, the summary is replaced by the
 * overflow marker: a summary without items, whose bounds allow any count.  The marker is stored,
 * rolled up and exported as any summary is, and a read of a range that contains it is an error.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "aggregate/overflow.h"
#include "sketch/summary_format.h"

/* Adds to the magnitude of "sum".  If it is too great, makes "sum" the marker and returns false. */
static inline bool
reserve_magnitude(BucketState *sum, uint64 magnitude)
{
	if (likely(magnitude <= MAX_MAGNITUDE && sum->magnitude + magnitude <= MAX_MAGNITUDE))
	{
		sum->magnitude += magnitude;
		return true;
	}
	if (sum->magnitude <= MAX_MAGNITUDE)
	{
		sum->summary =
			summary_create(CurrentMemoryContext, ITEM_TEXT, summary_get_k(sum->summary), 0);
		summary_omit(sum->summary, PG_INT64_MAX, -PG_INT64_MAX, PG_INT64_MAX);
		sum->magnitude = MAX_MAGNITUDE + 1;
	}
	return false;
}

static inline void
add_entry_to_summary(Summary *summary, const ItemEntry *entry)
{
	if (unlikely(entry->is_anonymous))
		summary_add_anonymous(summary, entry->weight);
	else
		summary_add(summary, entry->item.data, entry->item.length, entry->weight);
}

/* Adds "entry", which is no member.  Like the functions below, it may replace sum->summary. */
void
add_entry_to_sum(BucketState *sum, const ItemEntry *entry)
{
	if (likely(reserve_magnitude(sum, get_magnitude(entry->weight))))
		add_entry_to_summary(sum->summary, entry);
}

/* Adds encoded ItemEntries.  The weights of a distinct count are hashes, and have no magnitude. */
[[gnu::flatten]] void
add_entries_to_sum(BucketState *sum, Bytes entries)
{
	ByteReader reader = make_byte_reader(entries);
	ItemEntry entry;

	CHECK_FOR_INTERRUPTS();
	if (summary_is_distinct(sum->summary))
		while (read_item_entry(&reader, &entry))
			add_entry_to_summary(sum->summary, &entry);
	else
		while (read_item_entry(&reader, &entry))
			add_entry_to_sum(sum, &entry);
}

/* Returns true if "encoded" may have a varint of 8 bytes or more, which holds at least 2^48. */
static bool
may_have_large_number(Bytes encoded)
{
	constexpr uint32 CONTINUATION_BITS = 0x80808080;
	uint32 match_count = 0;

	for (size_t i = 0; i < encoded.length / sizeof(uint32); i++)
	{
		uint32 word;

		memcpy(&word, encoded.data + i * sizeof(word), sizeof(word));
		match_count += (word & CONTINUATION_BITS) == CONTINUATION_BITS;
	}
	return match_count > 0;
}

static uint64
get_bounds_magnitude(Bounds bounds)
{
	return (uint64) Max(bounds.max, 0) + get_magnitude(Min(bounds.min, 0));
}

/* With negative weights, an entry can exceed the total.  Small ones fit in the limit's margin. */
static uint64
get_encoded_magnitude(Bytes encoded)
{
	SummaryReader reader;

	/* A distinct count cannot overflow, and the merge reports an invalid summary. */
	if (!summary_reader_open(&reader, encoded.data, encoded.length))
		return 0;

	uint64 magnitude = get_magnitude(reader.header.total);
	uint64 untracked = get_bounds_magnitude(reader.header.untracked);

	if (may_have_large_number(encoded))
		while (summary_reader_next(&reader))
			magnitude = Max(magnitude, get_bounds_magnitude(reader.bounds));
	return Min(magnitude, MAX_MAGNITUDE + 1) + Min(untracked, MAX_MAGNITUDE + 1);
}

/* Merges an encoded summary. */
void
add_encoded_to_sum(BucketState *sum, Bytes encoded)
{
	if (reserve_magnitude(sum, get_encoded_magnitude(encoded)))
		summary_merge_encoded(sum->summary, encoded.data, encoded.length);
}

/* Merges the summary of "other", which only these functions have added to. */
void
add_state_to_sum(BucketState *sum, const BucketState *other)
{
	if (reserve_magnitude(sum, other->magnitude))
		summary_merge(sum->summary, other->summary);
}

/* Returns whether the summary of "sum" has been replaced by the overflow marker. */
bool
has_overflowed(const BucketState *sum)
{
	return sum->magnitude > MAX_MAGNITUDE;
}

/* Returns whether "ranking" was computed from the overflow marker. */
bool
is_overflow_ranking(const Ranking *ranking)
{
	return ranking->count == 0 && ranking->total == PG_INT64_MAX;
}

/* Raises an error if the encoded "part" of a range that is being read is the overflow marker. */
void
check_part_overflow(const StreamDefinition *definition, Bytes part)
{
	SummaryHeader header = summary_get_header(part.data, part.length);

	if (header.total == PG_INT64_MAX && header.untracked.max == PG_INT64_MAX)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("counts of stream \"%s\" overflow in this range", definition->name),
				errdetail("The weights add up to more than 9 * 10^18."),
				errhint("Correct the rows, then call topk_reconcile() for their hours, or "
						"topk_reset()."));
}
