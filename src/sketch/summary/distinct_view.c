/*
 * distinct_view.c
 *		A Summary that ranks by distinct members, so that one set of code stores both kinds.
 *
 * Updates, merges and encoding go to its DistinctSketch, and the weight of an addition is the hash
 * of a member.  Its entries are a cache of the sketch's estimates, which summary_flush() rebuilds
 * after an update.  Pins are ignored: the sketch chooses what to keep.
 */
#include <math.h>

#include "sketch/hash.h"
#include "sketch/hll/internal.h"
#include "sketch/summary/internal.h"
#include "sketch/summary_format.h"

/* Return an empty summary of text items by distinct members.  See distinct_create(). */
Summary *
summary_create_distinct(void *pool, int k, uint32_t capacity)
{
	Summary *summary = summary_create(pool, ITEM_TEXT, k, UINT32_MAX);

	summary->members = distinct_create(pool, k, capacity);
	return summary;
}

/* Return whether the summary has a DistinctSketch. */
bool
summary_is_distinct(const Summary *summary)
{
	return summary->members != nullptr;
}

/* Return whether an encoding claims to be that of a distinct summary. */
bool
summary_is_encoded_distinct(const char *bytes, size_t size)
{
	return size > 0 && (uint8_t) bytes[0] == DISTINCT_FORMAT_TAG;
}

/* Return the least "keep" of summary_encode() that allows an encoding as large as this one. */
uint32_t
summary_get_encoded_capacity(const char *bytes, size_t size)
{
	return summary_is_encoded_distinct(bytes, size) ?
			   (uint32_t) (size / ENCODED_BYTES_PER_CAPACITY) :
			   summary_get_header(bytes, size).entries;
}

/* Return an encoded summary of text items of either kind, without loss.  Raises SKETCH_CORRUPT. */
Summary *
summary_decode(void *pool, int k, const char *bytes, size_t size)
{
	Summary *summary =
		summary_is_encoded_distinct(bytes, size) ?
			summary_create_distinct(pool, k, KEEP_ALL_ENTRIES) :
			summary_create(pool, ITEM_TEXT, k, 2 * summary_get_header(bytes, size).entries + 16);

	summary_merge_encoded(summary, bytes, size);
	return summary;
}

/* Delete all entries, and take the total and the untracked bounds from "sketch". */
static void
reset_entries(Summary *summary, const DistinctSketch *sketch)
{
	summary->entry_count = 0;
	summary_compact_arena(summary);
	summary_rebuild_index(summary);
	summary_reserve_entries(summary, distinct_get_tracked_count(sketch));
	summary->total = distinct_get_total(sketch).count;
	summary->upper_offset = distinct_get_untracked_bounds(sketch).max;
	summary->lossy = summary->upper_offset > 0;
	summary->has_stale_entries = false;
}

/* An ItemVisitor whose context is the Summary. */
static void
append_estimate(void *context, const char *item, uint32_t length, Bounds bounds)
{
	Summary *summary = context;
	SummaryEntry *entry =
		summary_append_entry(summary, make_entry_hash(hash_item(item, length)), item, length);

	entry->seen = bounds.count > 0;
	entry->count = bounds.count;
	entry->lower_error = bounds.min - bounds.count;
	entry->upper_error = bounds.max - bounds.count - summary->upper_offset;
	summary->lossy |= bounds.min != bounds.max;
}

/* Rebuild the entries of a distinct summary from its sketch. */
void
summary_estimate_members(Summary *summary)
{
	reset_entries(summary, summary->members);
	distinct_visit(summary->members, append_estimate, summary);
}

typedef struct Interpolation
{
	Summary *summary;
	double fraction;
} Interpolation;

static int64_t
interpolate_count(int64_t inner, int64_t outer, double fraction)
{
	return outer > inner ? inner + (int64_t) ceil((double) (outer - inner) * fraction) : inner;
}

/* An ItemVisitor of the sketch that also has the uncertain members. */
static void
append_interpolated_estimate(void *context, const char *item, uint32_t length, Bounds outer)
{
	const Interpolation *interpolation = context;
	Bounds bounds = distinct_estimate(interpolation->summary->members, item, length);

	/* An estimate that is too low must not make the bounds equal. */
	bounds.max += bounds.min == bounds.max && outer.min != outer.max;
	bounds.max = outer.max > bounds.max ? outer.max : bounds.max;
	bounds.count = interpolate_count(bounds.count, outer.count, interpolation->fraction);
	append_estimate(interpolation->summary, item, length, bounds);
}

/*
 * Turn a distinct summary into an ordinary one that has its estimates as counts.
 *
 * "uncertain" is null, or a distinct summary of members of which any may belong to "summary", and
 * about "fraction" do.  They raise the upper bounds, but not the lower ones.  It is modified.
 */
void
summary_finalize_distinct(Summary *summary, Summary *uncertain, double fraction)
{
	SKETCH_ASSERT(summary->members && (uncertain == nullptr || uncertain->members));

	if (uncertain)
	{
		summary_merge(uncertain, summary);
		reset_entries(summary, uncertain->members);
		summary->total =
			interpolate_count(distinct_get_total(summary->members).count, summary->total, fraction);
		distinct_visit(uncertain->members, append_interpolated_estimate,
					   &(Interpolation){summary, fraction});
	}
	summary_flush(summary);
	distinct_free(summary->members);
	summary->members = nullptr;
}
