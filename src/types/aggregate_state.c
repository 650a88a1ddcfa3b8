/*
 * aggregate_state.c
 *		Aggregate states as expanded objects, and the merging of two values.
 */
#include "postgres.h"

#include "types/expanded.h"
#include "utils/memutils.h"

static const char placeholder_name[] = "topk_window states";

static void
discard_flat_value(AggregateState *state)
{
	if (state->flat)
		pfree(state->flat);
	state->flat = nullptr;
	state->flat_is_current = false;
}

/* ExpandedObjectMethods.get_flat_size.  Encodes the state, and caches that for flatten_state(). */
static Size
get_state_flat_size(ExpandedObjectHeader *header)
{
	AggregateState *state = (AggregateState *) header;

	if (!state->flat_is_current)
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(GetMemoryChunkContext(state));

		discard_flat_value(state);
		state->flat = state->type->encode(state->sketch, true);
		state->flat_is_current = true;
		MemoryContextSwitchTo(oldcontext);
	}
	return VARSIZE(state->flat);
}

static void
flatten_state(ExpandedObjectHeader *header, void *result, Size size)
{
	AggregateState *state = (AggregateState *) header;

	if (get_state_flat_size(header) != size)
		elog(ERROR, "aggregate state changed while it was being flattened");
	memcpy(result, state->flat, size);
	discard_flat_value(state);
}

const ExpandedObjectMethods aggregate_state_methods = {get_state_flat_size, flatten_state};

/* Return the aggregate's memory context.  Raises an error if the caller is not an aggregate. */
MemoryContext
get_aggregate_context(FunctionCallInfo fcinfo)
{
	MemoryContext context;

	if (!AggCheckCallContext(fcinfo, &context))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this function can be called only by its aggregate"));
	return context;
}

/*
 * Return the empty child of "parent" that all aggregate states declare as their context.
 *
 * The executor adopts an expanded state whose context is a child of the aggregate context, and
 * flattens any other.  A context per group would cost 1 kB, and be traversed at every check of the
 * hash table's size, so states are allocated in the aggregate context itself.  This is safe because
 * the executor deletes a single state only when a transition function returns a different one,
 * which ours never do, and because our final functions return flat values.
 */
static MemoryContext
get_placeholder_context(MemoryContext parent)
{
	for (MemoryContext child = parent->firstchild; child; child = child->nextchild)
	{
		if (child->name == placeholder_name)
			return child;
	}
	return AllocSetContextCreateInternal(parent, placeholder_name, ALLOCSET_SMALL_SIZES);
}

/* Wrap "sketch" in a new state.  The aggregate context must own "sketch", and owns the result. */
AggregateState *
create_aggregate_state(FunctionCallInfo fcinfo, const SketchClass *type, void *sketch)
{
	Assert(GetMemoryChunkContext(sketch) == get_aggregate_context(fcinfo));

	MemoryContext context = get_aggregate_context(fcinfo);
	AggregateState *state = MemoryContextAllocZero(context, sizeof(AggregateState));

	EOH_init_header(&state->header, &aggregate_state_methods, get_placeholder_context(context));
	state->type = type;
	state->sketch = sketch;
	return state;
}

/*
 * Implement a merging transition or combine function: merge argument 1, unless it is null, into the
 * state in argument 0.  Returns a read-write state in the aggregate context.
 */
Datum
merge_into_aggregate_state(FunctionCallInfo fcinfo, const SketchClass *type,
						   MergeDatumFunction merge)
{
	AggregateState *state = get_aggregate_state(fcinfo);

	if (PG_ARGISNULL(1))
		return return_first_argument(fcinfo);
	if (state == nullptr)
	{
		Datum first = PG_GETARG_DATUM(PG_ARGISNULL(0) ? 1 : 0);

		state = create_aggregate_state(fcinfo, type,
									   type->decode(get_aggregate_context(fcinfo), first));
	}
	if (!PG_ARGISNULL(0))
		merge(state->sketch, PG_GETARG_DATUM(1));
	return EOHPGetRWDatum(&state->header);
}

/* The final function of all aggregates: encode the state, truncated to its stored capacity. */
PG_FUNCTION_INFO_V1(aggregate_final);
Datum
aggregate_final(PG_FUNCTION_ARGS)
{
	Datum datum = PG_GETARG_DATUM(0);

	if (VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(datum)))
	{
		AggregateState *state = (AggregateState *) DatumGetEOHP(datum);

		if (state->header.eoh_methods == &aggregate_state_methods)
			PG_RETURN_POINTER(state->type->encode(state->sketch, false));
	}
	return datum;
}

/*
 * Implement the + operator, with null as the identity.  Returns one of the arguments, or a flat
 * value in CurrentMemoryContext.
 */
Datum
merge_sketch_values(FunctionCallInfo fcinfo, const SketchClass *type, MergeDatumFunction merge)
{
	if (PG_ARGISNULL(1))
		return return_first_argument(fcinfo);
	if (PG_ARGISNULL(0))
		return PG_GETARG_DATUM(1);

	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window sum", ALLOCSET_DEFAULT_SIZES);

	void *sketch = type->decode(scratch, PG_GETARG_DATUM(0));

	merge(sketch, PG_GETARG_DATUM(1));

	struct varlena *sum = type->encode(sketch, false);

	MemoryContextDelete(scratch);
	PG_RETURN_POINTER(sum);
}
