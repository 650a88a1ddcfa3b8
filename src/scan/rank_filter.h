/*
 * rank_filter.h
 *		Tracks the k-th greatest of a sequence of values.
 */
#ifndef TOPK_RANK_FILTER_H
#define TOPK_RANK_FILTER_H

#include "scan/batch_aggregate.h"

/* Above this, a scan returns all groups. */
static constexpr int MAX_RANK_LIMIT = 100000;

/* What ORDER BY and LIMIT need: the groups in which one additive aggregate is greatest. */
typedef struct Ranking
{
	int limit; /* k, the sum of LIMIT and OFFSET; 0 if all groups are needed */
	int aggregate_index;
	bool nulls_first;
	bool keeps_ties; /* every group that ties with the k-th is needed */
} Ranking;

typedef struct RankFilter RankFilter;

extern RankFilter *rank_filter_create(Ranking ranking);
extern bool rank_filter_add_value(RankFilter *filter, int64 value);
extern bool rank_filter_add_group(RankFilter *filter, AggregateKind kind,
								  const AggregateValue *value);
extern int64 rank_filter_get_threshold(const RankFilter *filter);

#endif
