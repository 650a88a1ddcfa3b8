/*
 * summary_query.c
 *		The SQL functions that read a topk_summary.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "funcapi.h"
#include "sketch/summary_format.h"
#include "types/cms_type.h"
#include "types/item_datum.h"
#include "types/ranked_rows.h"
#include "types/summary_type.h"

typedef struct RankingScanState
{
	Ranking ranking;
	ItemKind kind;
} RankingScanState;

/* Ranks "summary", decoded from argument 0, according to the call's other arguments. */
typedef Ranking (*RankFunction)(FunctionCallInfo fcinfo, Summary *summary);

/* Return the rows that "rank" computes, one per call.  A null summary has no rows. */
static Datum
return_ranking(FunctionCallInfo fcinfo, RankFunction rank)
{
	FuncCallContext *call;
	RankingScanState *scan;
	Datum values[RANKED_COLUMNS];
	bool nulls[RANKED_COLUMNS];

	if (SRF_IS_FIRSTCALL())
	{
		call = SRF_FIRSTCALL_INIT();

		MemoryContext oldcontext = MemoryContextSwitchTo(call->multi_call_memory_ctx);

		call->tuple_desc = get_result_descriptor(fcinfo);
		call->user_fctx = scan = palloc0(sizeof(RankingScanState));
		if (!PG_ARGISNULL(0))
		{
			Summary *summary = summary_from_datum(CurrentMemoryContext, PG_GETARG_DATUM(0));

			*scan = (RankingScanState){rank(fcinfo, summary), summary_get_kind(summary)};
		}
		MemoryContextSwitchTo(oldcontext);
	}
	call = SRF_PERCALL_SETUP();
	scan = call->user_fctx;
	if (call->call_cntr == scan->ranking.count)
		SRF_RETURN_DONE(call);
	fill_ranked_row(&scan->ranking, (uint32) call->call_cntr, scan->kind, values, nulls);
	SRF_RETURN_NEXT(call, HeapTupleGetDatum(heap_form_tuple(call->tuple_desc, values, nulls)));
}

static int64
get_cms_upper_bound(const char *item, uint32 length, void *context)
{
	const CmsView *view = context;

	return cms_view_estimate_hash(view, cms_hash_item(view->header.kind, item, length));
}

/*
 * Lower the summary's upper bounds to the estimates of a cms of the same events.  A cms with
 * negative weights gives no upper bounds, so only its total is checked.
 */
static void
tighten_with_cms(Summary *summary, Datum sketch)
{
	CmsView view = cms_open_varlena(detoast_packed(sketch));
	const char *const hint = "Build both from the same rows and weights.";

	item_check_kind("cms", view.header.kind, summary_get_kind(summary));
	if (view.header.total != summary_get_total(summary))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the summary and the sketch are not of the same events"),
				errdetail("Their totals are %lld and %lld.", (long long) summary_get_total(summary),
						  (long long) view.header.total),
				errhint("%s", hint));
	if (!view.header.has_negative_weight &&
		!summary_tighten_bounds(summary, get_cms_upper_bound, &view))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the summary and the sketch are not of the same events"),
				errdetail("The summary has counted an item more often than the sketch allows."),
				errhint("%s", hint));
}

/* The RankFunction of topk_items(). */
static Ranking
rank_items(FunctionCallInfo fcinfo, Summary *summary)
{
	int k = PG_ARGISNULL(1) ? summary_get_k(summary) : PG_GETARG_INT32(1);

	if (k < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("k must be at least 1"));
	if (!PG_ARGISNULL(2))
		tighten_with_cms(summary, PG_GETARG_DATUM(2));

	Ranking ranking = compute_ranking(summary, k);

	if (ranking.count < (uint32) k && k > summary_get_k(summary) && summary_is_lossy(summary))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("summary is too small to list %d items", k),
				errdetail("It was built for k = %d, and kept %u items.", summary_get_k(summary),
						  ranking.count),
				errhint("Build it with a larger k."));
	return ranking;
}

/* topk_items(summary, k, sketch): the top k rows, with bounds tightened by the optional cms. */
PG_FUNCTION_INFO_V1(topk_items);
Datum
topk_items(PG_FUNCTION_ARGS)
{
	return return_ranking(fcinfo, rank_items);
}

/*
 * Return the greatest count with count / total <= share.  Bisects on the float8 division that rows
 * report, because share * total rounds differently: 29 of 100 must not exceed 0.29.
 */
static int64
compute_share_threshold(float8 share, int64 total)
{
	int64 low = 0;
	int64 high = total;

	while (low < high)
	{
		int64 middle = high - (high - low) / 2;

		if ((float8) middle / (float8) total > share)
			high = middle - 1;
		else
			low = middle;
	}
	return low;
}

/* The RankFunction of topk_heavy_hitters(). */
static Ranking
rank_heavy_hitters(FunctionCallInfo fcinfo, Summary *summary)
{
	float8 share = PG_GETARG_FLOAT8(1);
	int64 total = summary_get_total(summary);
	int64 unranked_max = summary_get_unranked_max(summary);
	int64 excluded_max = PG_INT64_MIN;
	uint32 kept_count = 0;

	if (isnan(share) || share < 0 || share > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("share must be between 0 and 1"), errhint("For 5%%, pass 0.05."));
	if (total < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a negative total has no shares"),
				errhint("Use topk_items() to rank the items."));

	int64 threshold = compute_share_threshold(share, total);

	if (unranked_max > threshold)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("summary is too small to find every item above a share of %g", share),
				errdetail("An item that it does not list may have up to %lld of the total of %lld.",
						  (long long) unranked_max, (long long) total),
				errhint("Ask for a larger share, or build the summary with a larger k."));

	Ranking ranking = compute_ranking(summary, PG_UINT32_MAX);

	for (uint32 i = 0; i < ranking.count; i++)
	{
		RankedItem row = ranking.rows[i];

		/* An excluded item is absent from the result, so a certain row must also dominate it. */
		row.certain &= row.bounds.min >= excluded_max;
		if (row.bounds.max > threshold)
			ranking.rows[kept_count++] = row;
		else
			excluded_max = Max(excluded_max, row.bounds.max);
	}
	ranking.count = kept_count;
	return ranking;
}

/*
 * topk_heavy_hitters(summary, share): every item whose upper bound exceeds that share of the total.
 * Raises an error if an unranked item could exceed it.
 */
PG_FUNCTION_INFO_V1(topk_heavy_hitters);
Datum
topk_heavy_hitters(PG_FUNCTION_ARGS)
{
	return return_ranking(fcinfo, rank_heavy_hitters);
}

/* topk_estimate(summary, item): the item's count and bounds, read without building a table. */
static inline Datum
topk_estimate(FunctionCallInfo fcinfo, ItemKind kind)
{
	CallSite *site = item_check_call(fcinfo, kind, false);
	struct varlena *value = call_site_detoast(site, PG_GETARG_DATUM(0));
	const char *bytes = VARDATA_ANY(value);
	size_t size = VARSIZE_ANY_EXHDR(value);
	ItemBytes item;

	item_check_kind("topk_summary", summary_get_header(bytes, size).kind, kind);
	item_from_datum(&item, kind, PG_GETARG_DATUM(1));

	Bounds bounds = summary_estimate_encoded(bytes, size, item.bytes, item.length);

	return build_result_row(fcinfo,
							(Datum[]){Int64GetDatum(bounds.count), Int64GetDatum(bounds.min),
									  Int64GetDatum(bounds.max)});
}
DEFINE_ITEM_FUNCTIONS(topk_estimate);

/*
 * topk_info(summary): k, the total, the number of entries, and the upper bound of untracked items.
 */
PG_FUNCTION_INFO_V1(topk_info);
Datum
topk_info(PG_FUNCTION_ARGS)
{
	struct varlena *value = detoast_packed(PG_GETARG_DATUM(0));
	SummaryHeader header = summary_get_header(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));

	return build_result_row(fcinfo, (Datum[]){Int32GetDatum(header.k), Int64GetDatum(header.total),
											  Int32GetDatum((int32) header.entries),
											  Int64GetDatum(header.untracked.max)});
}
