/*
 * query_engine.c
 *		Answering a query over the slices of a reader.  All read functions call this.
 *
 * A query is answered from a materialized ranking if its range is that of a declared window and
 * the ranking has all that it asks for, and otherwise from the buckets.  Results are allocated in
 * the current memory context.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"

#include "common/compat.h"
#include "common/count_math.h"
#include "query/query_engine.h"

/* The largest summary that is built from exact counts to answer a threshold. */
constexpr uint32 MAX_EXACT_CAPACITY = 4 * 1024 * 1024;

/* The threshold of a query that has none. */
constexpr int64 NO_THRESHOLD = PG_INT64_MIN;

/* Returns count / 10^scale. */
Numeric
convert_count_to_numeric(int64 count, int scale)
{
	return scale == 0 ? int64_to_numeric(count) : int64_div_fast_to_numeric(count, scale);
}

/* Returns the least count in units of 10^-scale that reaches the query's threshold. */
static int64
convert_threshold(const StreamQuery *query, int scale)
{
	if (query->threshold == nullptr)
		return NO_THRESHOLD;

	Datum units = DirectFunctionCall2(numeric_mul, NumericGetDatum(query->threshold),
									  NumericGetDatum(int64_div_fast_to_numeric(1, -scale)));

	units = DirectFunctionCall2(numeric_smaller, DirectFunctionCall1(numeric_ceil, units),
								NumericGetDatum(int64_to_numeric(PG_INT64_MAX)));
	units = DirectFunctionCall2(numeric_larger, units,
								NumericGetDatum(int64_to_numeric(NO_THRESHOLD + 1)));
	return DatumGetInt64(DirectFunctionCall1(numeric_int8, units));
}

static QueryResult
make_query_result(uint32 max_row_count, int64 total, int scale)
{
	return (QueryResult){
		.ranking = {.total = total, .rows = palloc_array(RankedItem, max_row_count)},
		.ranks = palloc_array(int32, max_row_count),
		.scale = scale};
}

static void
append_result_row(QueryResult *result, RankedItem row, int32 rank)
{
	result->ranks[result->ranking.count] = rank;
	result->ranking.rows[result->ranking.count++] = row;
}

/*
 * Appends the rows of "ranking" that the query selects, up to its k.  Sets is_ranked[i] for each
 * of query->items that "ranking" has, and returns their number.
 */
static int
select_ranked_rows(const StreamQuery *query, const Ranking *ranking, int64 threshold,
				   QueryResult *result, bool *is_ranked)
{
	int found_count = 0;
	int32 rank = 0;

	for (uint32 i = 0; i < ranking->count; i++)
	{
		const RankedItem *row = &ranking->rows[i];
		int index = find_set_item(query->items, get_ranked_item(row));

		if (find_set_item(query->excluded_items, get_ranked_item(row)) >= 0)
			continue;
		rank++;
		if (index >= 0)
		{
			is_ranked[index] = true;
			found_count++;
		}
		if ((index >= 0 || query->items == nullptr) && row->bounds.max >= threshold &&
			result->ranking.count < query->k)
			append_result_row(result, *row, rank);
	}
	return found_count;
}

/* Appends the given items that are not ranked, in their given order. */
static void
select_unranked_items(const StreamQuery *query, RangeCounts *counts, int64 threshold,
					  QueryResult *result, const bool *is_ranked)
{
	for (int i = 0; i < query->items->count && result->ranking.count < query->k; i++)
	{
		int index = query->items->given_order[i];
		Bytes item = query->items->items[index];

		if (is_ranked[index] || find_set_item(query->excluded_items, item) >= 0)
			continue;

		RankedItem row = {item.data, item.length, false, get_item_bounds(counts, item)};

		if (row.bounds.max >= threshold)
			append_result_row(result, row, 0);
	}
}

/* Returns "ranked", which has a row for each of "items", with the rows in their given order. */
QueryResult
sort_rows_in_given_order(const QueryResult *ranked, const ItemSet *items)
{
	QueryResult result = make_query_result(items->count, ranked->ranking.total, ranked->scale);
	uint32 *row_indexes = palloc_array(uint32, items->count);

	Assert(ranked->ranking.count == (uint32) items->count);
	for (uint32 i = 0; i < ranked->ranking.count; i++)
		row_indexes[find_set_item(items, get_ranked_item(&ranked->ranking.rows[i]))] = i;
	for (int i = 0; i < items->count; i++)
	{
		uint32 index = row_indexes[items->given_order[i]];

		append_result_row(&result, ranked->ranking.rows[index], get_result_rank(ranked, index));
	}
	return result;
}

/* Returns the index of a declared window that has the query's range, or -1. */
static int
find_window_by_range(const StreamQuery *query)
{
	for (int i = 0; i < query->reader->definition->window_count; i++)
	{
		TimestampRange range = convert_to_timestamp_range(get_window_range(query->reader, i));

		if (range.start == query->range.start && range.end == query->range.end)
			return i;
	}
	return -1;
}

/* Sets *result from a materialized ranking, and returns whether that answers the query. */
static bool
try_materialized_ranking(const StreamQuery *query, QueryResult *result)
{
	const StreamReader *reader = query->reader;
	uint32 stored_k = reader->definition->k;
	int scale = get_measure_scale(reader->measure);
	bool is_filtered = query->items || query->threshold;
	int window_index = find_window_by_range(query);

	if (window_index < 0 ||
		(query->omits_ranks && query->items->count > 1 &&
		 (query->threshold || query->k < (uint32) query->items->count)) ||
		query->decay.half_life > 0 || query->excluded_items)
		return false;

	Ranking ranking = load_window_ranking(reader, window_index,
										  (int) (is_filtered ? stored_k : Min(query->k, stored_k)));

	*result = (QueryResult){.ranking = ranking, .scale = scale};
	if (!is_filtered || ranking.count == 0)
		return ranking.rows != nullptr && !is_filtered && query->k <= stored_k;

	int64 threshold = convert_threshold(query, scale);
	bool *is_ranked = palloc0_array(bool, query->items ? query->items->count : 0);
	const RankedItem *last = &ranking.rows[ranking.count - 1];

	*result = make_query_result(ranking.count, ranking.total, scale);

	int found_count = select_ranked_rows(query, &ranking, threshold, result, is_ranked);

	if (query->omits_ranks && result->ranking.count == (uint32) query->items->count)
		*result = sort_rows_in_given_order(result, query->items);
	if (query->items)
		return found_count == query->items->count;

	/* Below a certain rank, no item can exceed that row's lower bound. */
	return result->ranking.count == query->k || (last->certain && last->bounds.min < threshold);
}

typedef struct RankDepth
{
	const StreamQuery *query;
	int64 threshold;
	int64 min_count; /* of the selected items */
	uint32 rank_count;
} RankDepth;

static void
find_least_selected_count(void *context, const char *item, uint32 length, Bounds bounds)
{
	RankDepth *depth = context;

	if (bounds.max >= depth->threshold && bounds.count < depth->min_count &&
		(depth->query->items == nullptr ||
		 find_set_item(depth->query->items, (Bytes){item, length}) >= 0))
		depth->min_count = bounds.count;
}

static void
count_higher_ranks(void *context, const char *item, uint32 length, Bounds bounds)
{
	RankDepth *depth = context;

	depth->rank_count += bounds.count >= depth->min_count;
}

/* Returns how many top ranks contain all items that the query selects, to sort no more. */
static uint32
compute_rank_depth(const StreamQuery *query, Summary *summary, int64 threshold)
{
	RankDepth depth = {query, threshold, PG_INT64_MAX, 0};

	summary_visit(summary, find_least_selected_count, &depth);
	summary_visit(summary, count_higher_ranks, &depth);
	return depth.rank_count;
}

static bool
may_untracked_item_reach(Summary *summary, int64 threshold)
{
	return summary_is_lossy(summary) && summary_get_unranked_max(summary) >= threshold;
}

static void
report_threshold_too_low(const StreamQuery *query, const RangeCounts *counts)
{
	char *max_text = numeric_normalize(
		convert_count_to_numeric(summary_get_unranked_max(counts->sum.summary), counts->scale));

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("stream \"%s\" cannot list every item that may reach threshold %s",
				   query->reader->definition->name, numeric_normalize(query->threshold)),
			errdetail("An item that it does not track may have a value of up to %s.", max_text),
			errhint("Use a threshold above %s, pass k, or raise the stream's k with topk_alter().",
					max_text));
}

static QueryResult
merge_query_range(const StreamQuery *query)
{
	const ItemSet *excluded = query->excluded_items;
	uint32 depth =
		(uint32) Min((uint64) query->k + (excluded ? excluded->count : 0), PG_UINT32_MAX);
	bool is_filtered = query->items || query->threshold;
	const ItemSet *named_items = query->items ? unite_item_sets(query->items, excluded) : excluded;
	RangeCounts counts = load_range_counts(
		query->reader,
		&(RangeRequest){.range = query->range,
						.edge_policy = query->edge_policy,
						.decay = query->decay,
						.allows_day_blocks = query->threshold == nullptr,
						.exact_items = named_items,
						.items = query->omits_ranks ? named_items : nullptr,
						.exact_rank_count = query->omits_ranks ? 0 :
											is_filtered ? (uint32) query->reader->definition->k :
														  depth});

	if (counts.has_overflowed)
		return (QueryResult){};

	int64 threshold = convert_threshold(query, counts.scale);
	bool lists_all = query->threshold && query->items == nullptr;

	for (uint32 capacity = 16384;
		 lists_all && counts.has_segments && capacity <= MAX_EXACT_CAPACITY &&
		 may_untracked_item_reach(counts.sum.summary, threshold);
		 capacity *= 16)
		replace_with_exact_counts(&counts, capacity);
	if (is_filtered && !query->omits_ranks)
		depth = Min(query->items ? PG_UINT32_MAX : depth,
					compute_rank_depth(query, counts.sum.summary, threshold));

	Ranking ranking = compute_ranking(counts.sum.summary, query->omits_ranks ? 0 : depth);

	if (!is_filtered && excluded == nullptr)
		return (QueryResult){.ranking = ranking, .scale = counts.scale};
	for (int i = 0; excluded && i < excluded->count; i++)
		ranking.total =
			subtract_counts(ranking.total, get_item_bounds(&counts, excluded->items[i]).count);

	int item_count = query->items ? query->items->count : 0;
	bool *is_ranked = palloc0_array(bool, item_count);
	QueryResult result = make_query_result(query->items ? (uint32) item_count : ranking.count,
										   ranking.total, counts.scale);

	select_ranked_rows(query, &ranking, threshold, &result, is_ranked);
	for (uint32 i = 0; query->items && i < result.ranking.count; i++)
		result.ranking.rows[i].bounds =
			get_item_bounds(&counts, get_ranked_item(&result.ranking.rows[i]));
	if (query->items)
		select_unranked_items(query, &counts, threshold, &result, is_ranked);
	if (lists_all && result.ranking.count < query->k &&
		may_untracked_item_reach(counts.sum.summary, threshold))
		report_threshold_too_low(query, &counts);
	return result;
}

/*
 * Returns the rows that "query" selects: the ranked ones in rank order, and then any of its items
 * that have no rank.  There are none before the stream's first refresh.
 */
QueryResult
run_query(const StreamQuery *query)
{
	QueryResult result = {};

	Assert(query->items || !query->omits_ranks);
	if (!is_finite_time(query->reader->end_time) || try_materialized_ranking(query, &result))
		return result;
	return merge_query_range(query);
}

/* Returns the top "k" of a declared window. */
Ranking
read_window_ranking(const StreamReader *reader, int window_index, int k)
{
	TimestampRange range = convert_to_timestamp_range(get_window_range(reader, window_index));

	if (!reader->has_rows)
		return (Ranking){};
	return run_query(&(StreamQuery){.reader = reader, .range = range, .k = k}).ranking;
}

/* Returns the items of "result", whose given order is that of its rows. */
ItemSet *
collect_result_items(const QueryResult *result)
{
	Bytes *items = palloc_array(Bytes, result->ranking.count);

	for (uint32 i = 0; i < result->ranking.count; i++)
		items[i] = get_ranked_item(&result->ranking.rows[i]);
	return create_item_set(items, (int) result->ranking.count);
}
