/*
 * expanded.h
 *		Summaries and sketches kept in memory between calls, as expanded objects.
 *
 * An aggregate's state has the SQL type itself, not "internal", because Citus requires that to push
 * the aggregate down to shards.  The result of topk_add() or cms_add() is also expanded, so that a
 * loop does not decode and encode it in every iteration.
 */
#ifndef TOPK_EXPANDED_H
#define TOPK_EXPANDED_H

#include "fmgr.h"

#include "common/compat.h"
#include "sketch/item.h"
#include "utils/expandeddatum.h"

/* The operations on a Summary or a Cms, passed as "sketch", that expanded objects use. */
typedef struct SketchClass
{
	const char *name;
	void *(*decode)(MemoryContext context, Datum datum);
	void *(*copy)(void *sketch, MemoryContext context);

	/* If "partial", nothing is truncated, because another process will merge the result. */
	struct varlena *(*encode)(void *sketch, bool partial);
	ItemKind (*get_kind)(void *sketch);

	/* Returns the largest absolute value among the counters that adding this item would change. */
	uint64 (*get_magnitude)(void *sketch, const char *item, uint32 length);

	/* Raises every error that add_event would raise, except overflow. */
	void (*check_event)(void *sketch, uint32 length, int64 weight);
	void (*add_event)(void *sketch, ItemKind kind, const char *item, uint32 length, int64 weight);
} SketchClass;

typedef struct AggregateState
{
	ExpandedObjectHeader header;
	void *sketch;

	const SketchClass *type;
	struct varlena *flat; /* cached from get_flat_size until flatten_into */
	bool flat_is_current;

	/* The parameters of the group's first row.  All other rows must pass the same values. */
	union
	{
		int64 k;
		struct
		{
			float8 epsilon;
			float8 delta;
		};
	};
} AggregateState;

extern const ExpandedObjectMethods aggregate_state_methods __attribute__((visibility("hidden")));

/*
 * Return the state in argument 0 for modification, invalidating its flat value, or nullptr if the
 * argument is null or not a read-write AggregateState.  A read-write expanded datum points into the
 * object's own header, so a subtraction replaces DatumGetEOHP().
 */
static pg_attribute_always_inline AggregateState *
get_aggregate_state(FunctionCallInfo fcinfo)
{
	char *pointer = PG_GETARG_POINTER(0);

	if (unlikely(PG_ARGISNULL(0)) || unlikely(!VARATT_IS_EXTERNAL(pointer)) ||
		unlikely(VARTAG_EXTERNAL(pointer) != VARTAG_EXPANDED_RW))
		return nullptr;

	AggregateState *state =
		(AggregateState *) (pointer - offsetof(ExpandedObjectHeader, eoh_rw_ptr));

	Assert(&state->header == DatumGetEOHP(PG_GETARG_DATUM(0)));
	if (unlikely(state->header.eoh_methods != &aggregate_state_methods))
		return nullptr;
	state->flat_is_current = false;
	return state;
}

/* Return argument 0, null or not, as a transition function does for a row that it skips. */
static inline Datum
return_first_argument(FunctionCallInfo fcinfo)
{
	fcinfo->isnull = PG_ARGISNULL(0);
	return PG_GETARG_DATUM(0);
}

extern MemoryContext get_aggregate_context(FunctionCallInfo fcinfo);
extern AggregateState *create_aggregate_state(FunctionCallInfo fcinfo, const SketchClass *type,
											  void *sketch);

/* Merges a datum of the sketch's SQL type into "sketch". */
typedef void (*MergeDatumFunction)(void *sketch, Datum datum);
extern Datum merge_into_aggregate_state(FunctionCallInfo fcinfo, const SketchClass *type,
										MergeDatumFunction merge);
extern Datum merge_sketch_values(FunctionCallInfo fcinfo, const SketchClass *type,
								 MergeDatumFunction merge);
extern Datum return_sketch_unchanged(FunctionCallInfo fcinfo, const SketchClass *type);
extern Datum add_to_sketch_value(const SketchClass *type, Datum datum, ItemKind kind,
								 const char *item, uint32 length, int64 weight);

#endif
