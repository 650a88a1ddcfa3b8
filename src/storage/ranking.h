/*
 * ranking.h
 *		The materialized rankings: a row of topk_internal.ranking for each slice and window.
 */
#ifndef TOPK_RANKING_H
#define TOPK_RANKING_H

#include "storage/table_access.h"
#include "types/ranked_rows.h"

extern void save_ranking(StreamStorage *storage, int64 slice_id, int64 window_id,
						 const Ranking *ranking);
extern Ranking load_ranking(int64 stream_id, int64 slice_id, int64 window_id, uint32 limit);

/* Returns the item of "row", without copying it. */
static inline Bytes
get_ranked_item(const RankedItem *row)
{
	return (Bytes) {row->item, row->length};
}

#endif
