/*
 * candidates.c
 *		Finds a small set of groups that contains the top k, from a summary.
 *
 * Every row goes into a summary, with its group's key as the item and its addend
 * to the ranking aggregate as the weight.  Let T be the k-th greatest lower bound.
 * At least k groups reach T, so a group whose upper bound is below T is not in the
 * result.  If that excludes all untracked groups, the other tracked groups are the
 * candidates.  They include every group that ties with the k-th.
 */
#include "postgres.h"

#include "executor/nodeHash.h"
#include "lib/stringinfo.h"
#include "postmaster/bgworker_internals.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "scan/candidates.h"

/* An entry with its key, index slots and filter cells, and space for a purge. */
static constexpr Size BYTES_PER_SUMMARY_ENTRY = 256;
static constexpr Size MAX_CONTEXT_BLOCK_BYTES = 16 * 1024;
static constexpr Size MAX_SUMMARY_BYTES = MaxAllocSize / 8;
static constexpr uint32 MIN_SUMMARY_CAPACITY = 256;

/* A summary tracks at least half of its capacity, which must be well above k. */
static constexpr uint32 MIN_ENTRIES_PER_RANK = 8;

/* With this much absolute weight in each process, no merged total or bound overflows. */
static constexpr uint64 MAX_ABSOLUTE_WEIGHT = (uint64) PG_INT64_MAX / 8 / MAX_PARALLEL_WORKER_LIMIT;

/*
 * The builder stops if the k-th lower bound is under this fraction of the bound of
 * untracked groups.  It tests after a fraction of the expected rows, and then each
 * time that their number has doubled.
 */
static constexpr int64 FLAT_BOUND_RATIO = 4;
static constexpr double FIRST_TEST_FRACTION = 1.0 / 32;
static constexpr int FIRST_TEST_ROWS_PER_ENTRY = 8;

struct SummaryBuilder
{
	MemoryContext context;
	Summary *summary;
	KeyCodec *codec;
	const BatchAggregate *aggregate;
	Ranking ranking;
	Size memory_limit;
	uint64 absolute_weight;
	uint64 row_count;
	uint64 next_test_row_count;
	int64 weights[BATCH_MAX_ROWS];
};

typedef struct CandidateCollector
{
	StringInfoData buffer;
	int count;
	bool totals_are_exact;
	int64 threshold;
} CandidateCollector;

/* Returns the capacity of a summary for the top "limit" within the memory limit, or 0 if none fits.
 */
uint32
get_candidate_summary_capacity(int limit)
{
	if (limit < 1 || limit > TOPK_MAX_K)
		return 0;

	uint32 capacity = summary_get_working_capacity(limit);

	while (capacity > MIN_SUMMARY_CAPACITY &&
		   capacity * BYTES_PER_SUMMARY_ENTRY > get_hash_memory_limit())
		capacity /= 2;
	return capacity >= MIN_ENTRIES_PER_RANK * (uint32) limit ? capacity : 0;
}

/* Creates a builder, and its summary, in the current memory context. */
SummaryBuilder *
summary_builder_create(List *keys, const BatchAggregate *aggregate, Ranking ranking,
					   double expected_row_count)
{
	SummaryBuilder *builder = palloc0_object(SummaryBuilder);
	uint32 capacity = Max(get_candidate_summary_capacity(ranking.limit), MIN_SUMMARY_CAPACITY);

	builder->context =
		AllocSetContextCreate(CurrentMemoryContext, "batch scan summary", ALLOCSET_DEFAULT_MINSIZE,
							  ALLOCSET_DEFAULT_INITSIZE, MAX_CONTEXT_BLOCK_BYTES);
	builder->summary = summary_create(builder->context, ITEM_TEXT, ranking.limit, capacity);
	builder->codec = key_codec_create(keys);
	builder->aggregate = aggregate;
	builder->ranking = ranking;
	builder->memory_limit = Min(get_hash_memory_limit(), MAX_SUMMARY_BYTES);
	builder->next_test_row_count = (uint64) Max(Min(expected_row_count * FIRST_TEST_FRACTION, 1e15),
												(double) capacity * FIRST_TEST_ROWS_PER_ENTRY);
	for (int row = 0; row < BATCH_MAX_ROWS; row++)
		builder->weights[row] = 1;
	return builder;
}

/* Returns the summary of the rows that the builder took.  The builder owns it. */
Summary *
summary_builder_get_summary(const SummaryBuilder *builder)
{
	return builder->summary;
}

static void
add_lower_bound(void *filter, const char *item, uint32_t length, Bounds bounds)
{
	rank_filter_add_value(filter, bounds.min);
}

/* Returns the k-th greatest lower bound, or PG_INT64_MIN if fewer groups are tracked. */
static int64
compute_threshold(Summary *summary, Ranking ranking)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "batch scan threshold", ALLOCSET_SMALL_SIZES);
	MemoryContext oldcontext = MemoryContextSwitchTo(context);
	RankFilter *filter = rank_filter_create(ranking);

	summary_visit(summary, add_lower_bound, filter);

	int64 threshold = rank_filter_get_threshold(filter);

	MemoryContextSwitchTo(oldcontext);
	MemoryContextDelete(context);
	return threshold;
}

static bool
is_flat(const SummaryBuilder *builder)
{
	return summary_is_lossy(builder->summary) &&
		   compute_threshold(builder->summary, builder->ranking) <=
			   summary_get_untracked_bounds(builder->summary).max / FLAT_BOUND_RATIO;
}

/* Sets builder->weights.  Returns false if the weights cannot bound the aggregate. */
static bool
compute_weights(SummaryBuilder *builder, const RowBatch *batch)
{
	const BatchAggregate *aggregate = builder->aggregate;

	if (aggregate->column_count == 0)
		return true;

	/* Any group with a NULL input may have a NULL sum, which would rank first. */
	if (aggregate->kind != AGGREGATE_COUNT && builder->ranking.nulls_first &&
		batch->columns[aggregate->first_column]->has_nulls)
		return false;
	if (!batch_aggregate_get_addends(aggregate, batch, builder->weights))
		return false;
	for (int row = 0; row < batch->row_count; row++)
	{
		int64 weight = builder->weights[row];

		builder->absolute_weight += weight < 0 ? 0 - (uint64) weight : (uint64) weight;
		if (unlikely(builder->absolute_weight > MAX_ABSOLUTE_WEIGHT))
			return false;
	}
	return true;
}

/*
 * Adds a batch whose columns are get_grouping_inputs().  Returns false if the summary
 * cannot give the candidates, or is unlikely to.  It must then be discarded.
 */
bool
summary_builder_add_batch(SummaryBuilder *builder, const RowBatch *batch)
{
	Summary *summary = builder->summary;

	if (!compute_weights(builder, batch))
		return false;
	for (int row = 0; row < batch->row_count;)
	{
		const KeyBatch *keys = key_codec_encode(builder->codec, batch, row);

		for (int i = row; keys->has_long_keys && i < keys->end_row; i++)
			if (keys->keys[i].length > TOPK_MAX_ITEM_BYTES)
				return false;
		while (row < keys->end_row)
		{
			int count = Min(keys->end_row - row, PREFETCH_STEP_ROWS);

			row_batch_prefetch(batch, row, row + count);
			summary_add_items(summary, keys->keys + row, builder->weights + row, count);
			row += count;
		}
		if (builder->context->mem_allocated > builder->memory_limit)
			return false;
	}
	builder->row_count += batch->row_count;
	if (likely(builder->row_count < builder->next_test_row_count))
		return true;
	builder->next_test_row_count *= 2;
	return !is_flat(builder);
}

static void
collect_candidate(void *context, const char *item, uint32_t length, Bounds bounds)
{
	CandidateCollector *collector = context;

	if (bounds.max < collector->threshold)
		return;
	collector->count++;
	collector->totals_are_exact &= bounds.min == bounds.max && bounds.min > 0;
	appendBinaryStringInfo(&collector->buffer, (const char *) &bounds.min, sizeof(int64));
	appendBinaryStringInfo(&collector->buffer, (const char *) &length, sizeof(uint32));
	appendBinaryStringInfo(&collector->buffer, item, (int) length);
}

/*
 * Returns the candidates of a summary of all rows, in the current memory context,
 * or nullptr if an untracked group may be in the result.
 */
CandidateSet *
select_candidates(Summary *summary, Ranking ranking)
{
	CandidateCollector collector = {.totals_are_exact = true,
									.threshold = compute_threshold(summary, ranking)};

	/* A NULL sum weighs 0 but ranks last, so only a positive threshold has k groups above it. */
	if (collector.threshold <= 0)
		collector.threshold = PG_INT64_MIN;
	if (summary_is_lossy(summary) &&
		summary_get_untracked_bounds(summary).max >= collector.threshold)
		return nullptr;

	initStringInfo(&collector.buffer);
	appendStringInfoSpaces(&collector.buffer, offsetof(CandidateSet, data));
	summary_visit(summary, collect_candidate, &collector);

	CandidateSet *candidates = (CandidateSet *) collector.buffer.data;

	candidates->size = collector.buffer.len;
	candidates->count = collector.count;
	candidates->totals_are_exact = collector.totals_are_exact;
	return candidates;
}

/*
 * Restricts the empty "table" to the candidates.  If "with_totals", their exact
 * totals become the state of the table's only aggregate.
 */
void
load_candidates(GroupTable *table, const CandidateSet *candidates, bool with_totals)
{
	const char *next = candidates->data;

	Assert(!with_totals || candidates->totals_are_exact);
	group_table_restrict(table, candidates->count);
	for (int i = 0; i < candidates->count; i++)
	{
		GroupKey key = {next + sizeof(int64) + sizeof(uint32), 0};
		int64 total;

		memcpy(&total, next, sizeof(int64));
		memcpy(&key.length, next + sizeof(int64), sizeof(uint32));
		next = key.bytes + key.length;

		GroupEntry *group = group_table_add_key(table, key);

		if (with_totals)
			group->values[0] = (AggregateValue){.total = total, .has_total = true};
	}
}
