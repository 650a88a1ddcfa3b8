/*
 * candidates.h
 *		Finds a small set of groups that contains the top k, from a summary.
 */
#ifndef TOPK_CANDIDATES_H
#define TOPK_CANDIDATES_H

#include "scan/group_table.h"
#include "scan/rank_filter.h"
#include "sketch/summary.h"

/* One allocation without pointers, so that it can be copied to shared memory. */
typedef struct CandidateSet
{
	Size size;
	int count;
	bool totals_are_exact; /* and positive, so that no sum is NULL */
	char data[];		   /* for each: an int64 total, a uint32 length and the key */
} CandidateSet;

typedef struct SummaryBuilder SummaryBuilder;

extern uint32 get_candidate_summary_capacity(int limit);
extern SummaryBuilder *summary_builder_create(List *keys, const BatchAggregate *aggregate,
											  Ranking ranking, double expected_row_count);
[[nodiscard]] extern bool summary_builder_add_batch(SummaryBuilder *builder, const RowBatch *batch);
extern Summary *summary_builder_get_summary(const SummaryBuilder *builder);

extern CandidateSet *select_candidates(Summary *summary, Ranking ranking);
extern void load_candidates(GroupTable *table, const CandidateSet *candidates, bool with_totals);

#endif
