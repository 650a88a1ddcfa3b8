/*
 * query_engine.h
 *		Answering a query over the slices of a reader.  All read functions call this.
 */
#ifndef TOPK_QUERY_ENGINE_H
#define TOPK_QUERY_ENGINE_H

#include "utils/numeric.h"

#include "query/range_reader.h"

/* Apart from the reader, the range and k, zero is the default of every field. */
typedef struct StreamQuery
{
	const StreamReader *reader;
	TimestampRange range; /* does not end after the reader's end time */
	EdgePolicy edge_policy;
	Decay decay;
	uint32 k;		   /* the most items to return */
	Numeric threshold; /* return only the items that may reach it */
	const ItemSet *items;
	const ItemSet *excluded_items;
	bool omits_ranks; /* of "items", which are then returned in their given order */
} StreamQuery;

typedef struct QueryResult
{
	Ranking ranking;
	int32 *ranks; /* of each row, or 0 if it has none; null if rows[i] has the rank i + 1 */
	int scale;	  /* counts are in units of 10^-scale */
} QueryResult;

extern QueryResult run_query(const StreamQuery *query);
extern Ranking read_window_ranking(const StreamReader *reader, int window_index, int k);
extern QueryResult sort_rows_in_given_order(const QueryResult *ranked, const ItemSet *items);
extern ItemSet *collect_result_items(const QueryResult *result);
extern Numeric convert_count_to_numeric(int64 count, int scale);

/* Returns the rank of result->ranking.rows[index], or 0. */
static inline int32
get_result_rank(const QueryResult *result, uint32 index)
{
	return result->ranks ? result->ranks[index] : (int32) index + 1;
}

#endif
