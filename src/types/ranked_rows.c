/*
 * ranked_rows.c
 *		A ranking, and the columns that every ranked row starts with.
 */
#include "postgres.h"

#include "types/ranked_rows.h"

#include "types/item_datum.h"

/*
 * Return the top "limit" items.  The rows are allocated in CurrentMemoryContext, and their items
 * point into "summary", so they are valid only until it is modified.
 */
Ranking
compute_ranking(Summary *summary, uint32 limit)
{
	Ranking ranking = {.total = summary_get_total(summary)};

	limit = Min(limit, summary_get_tracked_count(summary));
	ranking.rows = palloc(limit * sizeof(RankedItem));
	ranking.count = summary_rank(summary, limit, ranking.rows);
	return ranking;
}

/*
 * Fill RANKED_COLUMNS elements of "values" and "nulls" from the row at row_index.  The item's text
 * is allocated in CurrentMemoryContext.  The share is null unless the total is positive.
 */
void
fill_ranked_row(const Ranking *ranking, uint32 row_index, ItemKind kind, Datum *values, bool *nulls)
{
	Assert(row_index < ranking->count);

	const RankedItem *row = &ranking->rows[row_index];
	bool has_share = ranking->total > 0;

	*values++ = Int32GetDatum((int32) row_index + 1);
	*values++ = PointerGetDatum(item_to_text(kind, row->item, row->length));
	*values++ = Int64GetDatum(row->bounds.count);
	*values++ = Int64GetDatum(row->bounds.min);
	*values++ = Int64GetDatum(row->bounds.max);
	*values++ = BoolGetDatum(row->bounds.min == row->bounds.max);
	*values++ = BoolGetDatum(row->certain);
	*values = Float8GetDatum(has_share ? (float8) row->bounds.count / (float8) ranking->total : 0);
	memset(nulls, false, RANKED_COLUMNS - 1);
	nulls[RANKED_COLUMNS - 1] = !has_share;
}
