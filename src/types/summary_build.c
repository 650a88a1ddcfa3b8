/*
 * summary_build.c
 *		The SQL functions and aggregates that build or merge a topk_summary.
 */
#include "postgres.h"

#include "sketch/summary/batch.h"
#include "types/expanded.h"
#include "types/item_datum.h"
#include "types/summary_type.h"

static void *
decode_sketch(MemoryContext context, Datum datum)
{
	return summary_from_datum(context, datum);
}

static void *
copy_sketch(void *summary, MemoryContext context)
{
	return summary_copy(summary, context);
}

/* A partial state is not truncated, so that a parallel plan is as accurate as a serial one. */
static struct varlena *
encode_sketch(void *summary, bool partial)
{
	return summary_to_varlena(
		summary, partial ? PG_UINT32_MAX : summary_get_stored_capacity(summary_get_k(summary)));
}

static ItemKind
get_sketch_kind(void *summary)
{
	return summary_get_kind(summary);
}

static uint64
get_sketch_magnitude(void *summary, const char *item, uint32 length)
{
	Bounds bounds = summary_estimate(summary, item, length);
	uint64 magnitude = Max(get_absolute_value(bounds.min), get_absolute_value(bounds.max));

	return Max(magnitude, get_absolute_value(summary_get_total(summary)));
}

static void
check_sketch_event(void *summary, uint32 length, int64 weight)
{
	if (length > TOPK_MAX_ITEM_BYTES)
		raise_sketch_error(SKETCH_TOO_LONG, nullptr);
}

static void
add_sketch_event(void *summary, ItemKind kind, const char *item, uint32 length, int64 weight)
{
	summary_set_kind(summary, kind);
	summary_add(summary, item, length, weight);
}

static void
merge_datum(void *summary, Datum datum)
{
	summary_merge_datum(summary, datum);
}

static const SketchClass summary_class = {"topk_summary",	  decode_sketch,   copy_sketch,
										  encode_sketch,	  get_sketch_kind, get_sketch_magnitude,
										  check_sketch_event, add_sketch_event};

static int
errhint_weight(void)
{
	return errhint("A weight goes third: topk_from(item, 100, weight).");
}

static int
get_k_argument(FunctionCallInfo fcinfo, int argno)
{
	if (PG_ARGISNULL(argno) || PG_GETARG_INT64(argno) < 1 || PG_GETARG_INT64(argno) > TOPK_MAX_K)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("k must be between 1 and %d", TOPK_MAX_K), argno > 0 ? errhint_weight() : 0);
	return (int) PG_GETARG_INT64(argno);
}

/* Check the arguments of a group's first row, and create its state in the aggregate context. */
static pg_noinline AggregateState *
create_group_state(FunctionCallInfo fcinfo, ItemKind kind)
{
	MemoryContext context = get_aggregate_context(fcinfo);

	item_check_call(fcinfo, kind, PG_NARGS() > 2);

	int k = PG_NARGS() > 2 ? get_k_argument(fcinfo, 2) : TOPK_DEFAULT_K;
	AggregateState *state =
		create_aggregate_state(fcinfo, &summary_class, summary_create_for_k(context, kind, k));

	state->k = k;
	if (!PG_ARGISNULL(0))
		summary_merge_datum(state->sketch, PG_GETARG_DATUM(0));
	return state;
}

static pg_attribute_always_inline bool
has_null_input(FunctionCallInfo fcinfo, int nargs)
{
	return PG_ARGISNULL(1) || (nargs > 3 && PG_ARGISNULL(3));
}

static pg_attribute_always_inline bool
has_different_k(FunctionCallInfo fcinfo, int nargs, const AggregateState *state)
{
	return nargs > 2 && (PG_ARGISNULL(2) || PG_GETARG_INT64(2) != state->k);
}

/* The slow path of topk_from_step(), which handles every case. */
static pg_noinline Datum
run_general_step(FunctionCallInfo fcinfo, ItemKind kind)
{
	AggregateState *state = get_aggregate_state(fcinfo);
	ItemBytes item;

	if (has_null_input(fcinfo, PG_NARGS()))
		return return_first_argument(fcinfo);
	if (state == nullptr)
		state = create_group_state(fcinfo, kind);
	if (has_different_k(fcinfo, PG_NARGS(), state))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("k must be the same in every row of a group"), errhint_weight());
	item_from_datum(&item, kind, PG_GETARG_DATUM(1));
	summary_add(state->sketch, item.bytes, item.length, PG_NARGS() > 3 ? PG_GETARG_INT64(3) : 1);
	return EOHPGetRWDatum(&state->header);
}

/*
 * The transition function of topk_from(item [, k [, weight]]).  Skips a row whose item or weight is
 * null.  The fast path appends to the summary's batch without a function call.
 */
static pg_attribute_always_inline Datum
topk_from_step(FunctionCallInfo fcinfo, ItemKind kind)
{
	AggregateState *state = get_aggregate_state(fcinfo);
	int nargs = PG_NARGS();
	ItemBytes item;

	if (unlikely(state == nullptr) || unlikely(has_null_input(fcinfo, nargs)) ||
		unlikely(has_different_k(fcinfo, nargs, state)) ||
		unlikely(!item_is_short(kind, PG_GETARG_DATUM(1))))
		return run_general_step(fcinfo, kind);
	item_from_datum(&item, kind, PG_GETARG_DATUM(1));
	if (unlikely(!summary_try_add(state->sketch, item.bytes, item.length,
								  nargs > 3 ? PG_GETARG_INT64(3) : 1)))
		return run_general_step(fcinfo, kind);
	return EOHPGetRWDatum(&state->header);
}
DEFINE_ITEM_FUNCTIONS(topk_from_step);

/* The transition function that merges summaries, and the combine function of topk_from(). */
PG_FUNCTION_INFO_V1(topk_summary_merge_step);
Datum
topk_summary_merge_step(PG_FUNCTION_ARGS)
{
	return merge_into_aggregate_state(fcinfo, &summary_class, merge_datum);
}

/* The operator topk_summary + topk_summary. */
PG_FUNCTION_INFO_V1(topk_summary_sum);
Datum
topk_summary_sum(PG_FUNCTION_ARGS)
{
	return merge_sketch_values(fcinfo, &summary_class, merge_datum);
}

static Datum
make_empty_summary(int k)
{
	return summary_to_datum(summary_create_for_k(CurrentMemoryContext, ITEM_NONE, k));
}

/* topk_new(k): an empty summary. */
PG_FUNCTION_INFO_V1(topk_new);
Datum
topk_new(PG_FUNCTION_ARGS)
{
	return make_empty_summary(get_k_argument(fcinfo, 0));
}

/* topk_add(summary, item, weight).  A null summary is an empty one with TOPK_DEFAULT_K. */
static inline Datum
topk_add(FunctionCallInfo fcinfo, ItemKind kind)
{
	ItemBytes item;

	item_check_call(fcinfo, kind, false);
	if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return return_sketch_unchanged(fcinfo, &summary_class);
	item_from_datum(&item, kind, PG_GETARG_DATUM(1));
	return add_to_sketch_value(
		&summary_class, PG_ARGISNULL(0) ? make_empty_summary(TOPK_DEFAULT_K) : PG_GETARG_DATUM(0),
		kind, item.bytes, item.length, PG_GETARG_INT64(2));
}
DEFINE_ITEM_FUNCTIONS(topk_add);
