/*
 * cms_build.c
 *		The SQL functions and aggregates that build or merge a cms.
 */
#include "postgres.h"

#include <math.h>

#include "sketch/platform.h"
#include "types/cms_type.h"
#include "types/expanded.h"
#include "types/item_datum.h"

static const CmsShape default_shape = {CMS_DEFAULT_WIDTH, CMS_DEFAULT_DEPTH, false};

static char *
format_shape(CmsShape shape)
{
	return psprintf("%u x %u%s", shape.width, shape.depth,
					shape.conservative ? " conservative" : "");
}

/* Merge a cms datum into "cms".  Raises an error if the item kinds or shapes differ. */
static void
merge_datum(void *cms, Datum datum)
{
	CmsView view = cms_open_varlena(detoast_packed(datum));
	const CmsHeader *header = cms_get_header(cms);

	item_check_kind("cms", header->kind, view.header.kind);
	if (!cms_shape_equal(header->shape, view.header.shape))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot merge a %s cms with a %s one", format_shape(header->shape),
					   format_shape(view.header.shape)),
				errhint("Build both with the same epsilon, delta and conservative."));
	cms_merge_view(cms, &view);
}

static void *
decode_sketch(MemoryContext context, Datum datum)
{
	CmsView view = cms_open_varlena(detoast_packed(datum));
	Cms *cms = cms_create(context, view.header.kind, view.header.shape);

	cms_merge_view(cms, &view);
	return cms;
}

static void *
copy_sketch(void *cms, MemoryContext context)
{
	return cms_copy(cms, context);
}

static struct varlena *
encode_sketch(void *cms, bool partial)
{
	return cms_to_varlena(cms);
}

static ItemKind
get_sketch_kind(void *cms)
{
	return cms_get_header(cms)->kind;
}

/* In the SketchClass methods of a cms, the "item" is the 8 bytes of its hash. */
static uint64
get_sketch_magnitude(void *cms, const char *hash, uint32 length)
{
	return cms_get_max_magnitude(cms, load_word(hash));
}

static void
check_sketch_event(void *cms, uint32 length, int64 weight)
{
	if (weight < 0 && cms_get_header(cms)->shape.conservative)
		raise_sketch_error(SKETCH_NEGATIVE, nullptr);
}

static void
add_sketch_event(void *cms, ItemKind kind, const char *hash, uint32 length, int64 weight)
{
	cms_set_kind(cms, kind);
	cms_add_hash(cms, load_word(hash), weight);
}

static const SketchClass cms_class = {
	"cms",			 decode_sketch,		   copy_sketch,		   encode_sketch,
	get_sketch_kind, get_sketch_magnitude, check_sketch_event, add_sketch_event};

/* Return float8 argument "argno", or raise an error about "name" unless it is in (0, 1). */
static float8
get_fraction_argument(FunctionCallInfo fcinfo, int argno, const char *name)
{
	if (PG_ARGISNULL(argno) || !(PG_GETARG_FLOAT8(argno) > 0 && PG_GETARG_FLOAT8(argno) < 1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be greater than 0 and less than 1", name),
				errhint("An estimate is within epsilon times the total with probability 1 - delta. "
						"The defaults are 0.001 and 0.01."));
	return PG_GETARG_FLOAT8(argno);
}

/*
 * Return the shape for epsilon at "argno" and delta after it: width = ceil(e / epsilon) and depth =
 * ceil(ln(1 / delta)).  The argument at conservative_argno is optional.
 */
static CmsShape
get_shape_arguments(FunctionCallInfo fcinfo, int argno, int conservative_argno)
{
	float8 width = ceil(M_E / get_fraction_argument(fcinfo, argno, "epsilon"));
	float8 depth = ceil(-log(get_fraction_argument(fcinfo, argno + 1, "delta")));

	if (depth > CMS_MAX_DEPTH || width * depth > CMS_MAX_CELLS)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a cms of %.15g x %.0f cells is too large", width, depth),
			errdetail("The limits are %d cells and a depth of %d.", CMS_MAX_CELLS, CMS_MAX_DEPTH),
			errhint("Use a larger epsilon or delta."));
	if (conservative_argno < PG_NARGS() && PG_ARGISNULL(conservative_argno))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("conservative must be true or false"));
	return (CmsShape){(uint32) width, (uint32) depth,
					  conservative_argno < PG_NARGS() && PG_GETARG_BOOL(conservative_argno)};
}

/*
 * Arguments: (state, item [, weight]) or (state, item, epsilon, delta [, weight [, conservative]]).
 */
static constexpr int STEP_EPSILON = 2;
static constexpr int STEP_DELTA = 3;
static constexpr int STEP_CONSERVATIVE = 5;

/* Check the arguments of a group's first row, and create its state in the aggregate context. */
static pg_noinline AggregateState *
create_group_state(FunctionCallInfo fcinfo, ItemKind kind)
{
	MemoryContext context = get_aggregate_context(fcinfo);
	bool has_shape = PG_NARGS() > STEP_DELTA;
	CmsShape shape =
		has_shape ? get_shape_arguments(fcinfo, STEP_EPSILON, STEP_CONSERVATIVE) : default_shape;

	item_check_call(fcinfo, kind, false);

	AggregateState *state =
		create_aggregate_state(fcinfo, &cms_class, cms_create(context, kind, shape));

	if (has_shape)
	{
		state->epsilon = PG_GETARG_FLOAT8(STEP_EPSILON);
		state->delta = PG_GETARG_FLOAT8(STEP_DELTA);
	}
	if (!PG_ARGISNULL(0))
		merge_datum(state->sketch, PG_GETARG_DATUM(0));
	return state;
}

static void
check_same_shape(FunctionCallInfo fcinfo, const AggregateState *state)
{
	if (PG_ARGISNULL(STEP_EPSILON) || PG_GETARG_FLOAT8(STEP_EPSILON) != state->epsilon ||
		PG_ARGISNULL(STEP_DELTA) || PG_GETARG_FLOAT8(STEP_DELTA) != state->delta ||
		(PG_NARGS() > STEP_CONSERVATIVE &&
		 (PG_ARGISNULL(STEP_CONSERVATIVE) ||
		  PG_GETARG_BOOL(STEP_CONSERVATIVE) != cms_get_header(state->sketch)->shape.conservative)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("epsilon, delta and conservative must be the same in every row of a group"),
				errhint("A weight goes second or fourth: cms_agg(item, weight) or "
						"cms_agg(item, epsilon, delta, weight)."));
}

/* The transition function of cms_agg().  Skips a row whose item or weight is null. */
static pg_attribute_always_inline Datum
cms_agg_step(FunctionCallInfo fcinfo, ItemKind kind)
{
	AggregateState *state = get_aggregate_state(fcinfo);
	bool has_shape = PG_NARGS() > STEP_DELTA;
	int weight = has_shape ? STEP_DELTA + 1 : 2;
	bool weighted = PG_NARGS() > weight;
	ItemBytes item;

	if (unlikely(PG_ARGISNULL(1) || (weighted && PG_ARGISNULL(weight))))
		return return_first_argument(fcinfo);
	if (unlikely(state == nullptr))
		state = create_group_state(fcinfo, kind);
	if (has_shape)
		check_same_shape(fcinfo, state);
	item_from_datum(&item, kind, PG_GETARG_DATUM(1));
	cms_add_hash(state->sketch, cms_hash_item(kind, item.bytes, item.length),
				 weighted ? PG_GETARG_INT64(weight) : 1);
	return EOHPGetRWDatum(&state->header);
}
DEFINE_ITEM_FUNCTIONS(cms_agg_step);

/* The transition function that merges cms values, and the combine function of cms_agg(). */
PG_FUNCTION_INFO_V1(cms_merge_step);
Datum
cms_merge_step(PG_FUNCTION_ARGS)
{
	return merge_into_aggregate_state(fcinfo, &cms_class, merge_datum);
}

/* The operator cms + cms. */
PG_FUNCTION_INFO_V1(cms_sum);
Datum
cms_sum(PG_FUNCTION_ARGS)
{
	return merge_sketch_values(fcinfo, &cms_class, merge_datum);
}

static Datum
make_empty_cms(CmsShape shape)
{
	return PointerGetDatum(cms_to_varlena(cms_create(CurrentMemoryContext, ITEM_NONE, shape)));
}

/* cms_new(epsilon, delta, conservative): an empty sketch. */
PG_FUNCTION_INFO_V1(cms_new);
Datum
cms_new(PG_FUNCTION_ARGS)
{
	return make_empty_cms(get_shape_arguments(fcinfo, 0, 2));
}

/* cms_add(sketch, item, weight).  A null sketch is an empty one of the default shape. */
static inline Datum
cms_add(FunctionCallInfo fcinfo, ItemKind kind)
{
	ItemBytes item;

	item_check_call(fcinfo, kind, false);
	if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return return_sketch_unchanged(fcinfo, &cms_class);
	item_from_datum(&item, kind, PG_GETARG_DATUM(1));

	uint64 hash = cms_hash_item(kind, item.bytes, item.length);

	return add_to_sketch_value(&cms_class,
							   PG_ARGISNULL(0) ? make_empty_cms(default_shape) : PG_GETARG_DATUM(0),
							   kind, (const char *) &hash, sizeof(hash), PG_GETARG_INT64(2));
}
DEFINE_ITEM_FUNCTIONS(cms_add);
