/*
 * rank_filter.c
 *		Tracks the k-th greatest of a sequence of values.
 *
 * The server's Sort and Limit nodes choose the result, so the filter may pass a
 * value that later ones displace.  It never rejects one that the result needs.
 */
#include "postgres.h"

#include "lib/binaryheap.h"

#include "common/compat.h"
#include "scan/rank_filter.h"

struct RankFilter
{
	Ranking ranking;
	int null_count;
	int64 threshold;  /* the least value in "heap" once that is full */
	binaryheap *heap; /* the greatest values so far, the least of them first */
};

static int
compare_descending(Datum left, Datum right, void *argument)
{
	return (DatumGetInt64(left) < DatumGetInt64(right)) -
		   (DatumGetInt64(left) > DatumGetInt64(right));
}

/* Creates a filter in the current memory context. */
RankFilter *
rank_filter_create(Ranking ranking)
{
	RankFilter *filter = palloc0_object(RankFilter);

	Assert(ranking.limit > 0 && ranking.limit <= MAX_RANK_LIMIT);
	filter->ranking = ranking;
	filter->threshold = PG_INT64_MIN;
	filter->heap = binaryheap_allocate(ranking.limit, compare_descending, nullptr);
	return filter;
}

/* Adds "value", and returns whether it is among the greatest so far. */
bool
rank_filter_add_value(RankFilter *filter, int64 value)
{
	if (filter->heap->bh_size < filter->ranking.limit)
		binaryheap_add(filter->heap, Int64GetDatum(value));
	else if (value > filter->threshold)
		binaryheap_replace_first(filter->heap, Int64GetDatum(value));
	else
		return value == filter->threshold && filter->ranking.keeps_ties;

	if (filter->heap->bh_size == filter->ranking.limit)
		filter->threshold = DatumGetInt64(binaryheap_first(filter->heap));
	return true;
}

/* Adds the complete state of the ranking aggregate.  Returns whether its group may be needed. */
bool
rank_filter_add_group(RankFilter *filter, AggregateKind kind, const AggregateValue *value)
{
	Assert(is_additive_aggregate(kind));

	/* The sum is not all in "total", so its rank is unknown. */
	if (value->state_is_initialized)
		return true;
	if (kind == AGGREGATE_COUNT || value->has_total)
		return rank_filter_add_value(filter, value->total);

	/* The sum is NULL.  NULLs tie with each other, and are not counted among the values. */
	if (!filter->ranking.nulls_first && filter->heap->bh_size == filter->ranking.limit)
		return false;
	if (filter->null_count == filter->ranking.limit)
		return filter->ranking.keeps_ties;
	filter->null_count++;
	return true;
}

/* Returns the k-th greatest value, or PG_INT64_MIN if there were fewer. */
int64
rank_filter_get_threshold(const RankFilter *filter)
{
	return filter->threshold;
}
