/*
 * ranked_rows.h
 *		A ranking, and the columns that every ranked row starts with.
 */
#ifndef TOPK_RANKED_ROWS_H
#define TOPK_RANKED_ROWS_H

#include "sketch/summary.h"

/* rank, item, count, min_count, max_count, is_exact, is_rank_certain, share */
#define RANKED_COLUMNS 8

typedef struct Ranking
{
	int64 total;
	uint32 count;
	RankedItem *rows;
} Ranking;

extern Ranking compute_ranking(Summary *summary, uint32 limit);

extern void fill_ranked_row(const Ranking *ranking, uint32 row_index, ItemKind kind, Datum *values,
							bool *nulls);

#endif
