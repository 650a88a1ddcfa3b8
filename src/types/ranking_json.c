/*
 * ranking_json.c
 *		A ranking as members of a JSON object, and the cast of topk_summary to jsonb.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/float.h"

#include "types/item_datum.h"
#include "types/ranking_json.h"
#include "types/summary_type.h"

PG_FUNCTION_INFO_V1(topk_summary_to_jsonb);

/* Converts through text, because the cast to numeric keeps only 15 digits. */
static JsonbValue
make_json_share(int64 count, int64 total)
{
	if (total <= 0)
		return (JsonbValue){.type = jbvNull};

	Datum text = CStringGetDatum(float8out_internal((float8) count / (float8) total));

	return (JsonbValue){.type = jbvNumeric,
						.val.numeric = DatumGetNumeric(DirectFunctionCall3(
							numeric_in, text, ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)))};
}

/*
 * Adds "total", "items" and "approximate", which is whether any item is inexact or its rank
 * uncertain, to the open object.  Allocates in the current memory context.
 */
void
push_ranking_members(JsonbInState *state, const Ranking *ranking, ItemKind kind)
{
	bool is_approximate = false;

	push_json_key(state, "items");
	pushJsonbValue(state, WJB_BEGIN_ARRAY, nullptr);
	for (uint32 i = 0; i < ranking->count; i++)
	{
		const RankedItem *row = &ranking->rows[i];
		text *item = item_to_text(kind, row->item, row->length);
		bool is_exact = row->bounds.min == row->bounds.max;

		pushJsonbValue(state, WJB_BEGIN_OBJECT, nullptr);
		push_json_member(state, "rank", make_json_integer(i + 1));
		push_json_member(state, "item",
						 make_json_string((Bytes){VARDATA_ANY(item), VARSIZE_ANY_EXHDR(item)}));
		push_json_member(state, "count", make_json_integer(row->bounds.count));
		push_json_member(state, "min_count", make_json_integer(row->bounds.min));
		push_json_member(state, "max_count", make_json_integer(row->bounds.max));
		push_json_member(state, "is_exact", make_json_boolean(is_exact));
		push_json_member(state, "is_rank_certain", make_json_boolean(row->certain));
		push_json_member(state, "share", make_json_share(row->bounds.count, ranking->total));
		pushJsonbValue(state, WJB_END_OBJECT, nullptr);
		is_approximate |= !is_exact || !row->certain;
	}
	pushJsonbValue(state, WJB_END_ARRAY, nullptr);
	push_json_member(state, "total", make_json_integer(ranking->total));
	push_json_member(state, "approximate", make_json_boolean(is_approximate));
}

/* Returns the columns of topk_info(), and as "items" the rows of topk_items(). */
Datum
topk_summary_to_jsonb(PG_FUNCTION_ARGS)
{
	Summary *summary = summary_from_datum(CurrentMemoryContext, PG_GETARG_DATUM(0));
	Ranking ranking = compute_ranking(summary, summary_get_k(summary));
	JsonbInState state = {};

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, nullptr);
	push_json_member(&state, "k", make_json_integer(summary_get_k(summary)));
	push_json_member(&state, "tracked", make_json_integer(summary_get_tracked_count(summary)));
	push_json_member(&state, "max_untracked",
					 make_json_integer(summary_get_untracked_bounds(summary).max));
	push_ranking_members(&state, &ranking, summary_get_kind(summary));
	pushJsonbValue(&state, WJB_END_OBJECT, nullptr);
	PG_RETURN_POINTER(JsonbValueToJsonb(state.result));
}
