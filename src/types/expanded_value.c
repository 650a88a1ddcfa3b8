/*
 * expanded_value.c
 *		The copy-on-write result of topk_add() and cms_add().
 *
 * In "s := topk_add(s, x)", PL/pgSQL passes s read-only and frees it only after the call.  To avoid
 * a copy, the result shares the reference-counted sketch of s and records the new event as pending.
 * By the next call the old value is freed, the reference count is 1, and the pending event is
 * applied in place.
 */
#include "postgres.h"

#include "types/expanded.h"

#include "sketch/platform.h"
#include "types/item_datum.h"
#include "utils/memutils.h"

/* Nested calls keep their arguments alive.  At this many pending events, the sketch is copied. */
static constexpr int MAX_PENDING_EVENTS = 16;

/* Slightly below 2^63, to allow for rounding in float8 and in a summary's filter. */
#define SAFE_MAGNITUDE 9.22e18

/* Allocated in its own child of TopMemoryContext, which is deleted when refcount reaches 0. */
typedef struct SharedSketch
{
	void *sketch;
	int refcount;
	bool update_in_progress; /* still set if an error interrupted a change */
} SharedSketch;

typedef struct PendingEvent
{
	char *item;
	uint32 length;
	int64 weight;
} PendingEvent;

typedef struct SketchValue
{
	ExpandedObjectHeader header;
	MemoryContextCallback reset_callback;
	const SketchClass *type;
	SharedSketch *shared;
	struct varlena *flat; /* cached encoding; null until first needed */
	ItemKind kind;
	int pending_count;
	PendingEvent events[MAX_PENDING_EVENTS];
} SketchValue;

static void
release_shared_sketch(SharedSketch *shared)
{
	if (shared && --shared->refcount == 0)
		MemoryContextDelete(GetMemoryChunkContext(shared));
}

static void
release_value(void *value)
{
	release_shared_sketch(((SketchValue *) value)->shared);
}

/*
 * Give "value" an unshared sketch: a copy of its current one, or "datum" decoded if it has none.
 * The new context is reparented only after success, so that an error does not leak it.
 */
static void
make_private_sketch(SketchValue *value, Datum datum)
{
	MemoryContext context = AllocSetContextCreate(value->header.eoh_context, "topk_window sketch",
												  ALLOCSET_DEFAULT_SIZES);
	SharedSketch *shared = MemoryContextAllocZero(context, sizeof(SharedSketch));

	shared->sketch = value->shared ? value->type->copy(value->shared->sketch, context) :
									 value->type->decode(context, datum);
	shared->refcount = 1;
	MemoryContextSetParent(context, TopMemoryContext);
	release_shared_sketch(value->shared);
	value->shared = shared;
}

/*
 * Apply the pending events, copying the sketch first if it is shared.  The logical value is
 * unchanged.
 */
static void
apply_pending_events(SketchValue *value)
{
	if (value->shared->update_in_progress)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s was damaged by an earlier error", value->type->name));
	if (value->pending_count == 0)
		return;
	if (value->shared->refcount > 1)
		make_private_sketch(value, (Datum) 0);
	value->shared->update_in_progress = true;
	for (const PendingEvent *event = value->events; event < value->events + value->pending_count;
		 event++)
		value->type->add_event(value->shared->sketch, value->kind, event->item, event->length,
							   event->weight);
	value->shared->update_in_progress = false;
	value->pending_count = 0;
}

/* ExpandedObjectMethods.get_flat_size.  Caches the encoding in value->flat. */
static Size
get_value_flat_size(ExpandedObjectHeader *header)
{
	SketchValue *value = (SketchValue *) header;

	if (value->flat == nullptr)
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(header->eoh_context);

		apply_pending_events(value);
		value->flat = value->type->encode(value->shared->sketch, false);
		MemoryContextSwitchTo(oldcontext);
	}
	return VARSIZE(value->flat);
}

static void
flatten_value(ExpandedObjectHeader *header, void *result, Size size)
{
	memcpy(result, ((SketchValue *) header)->flat, size);
}

static const ExpandedObjectMethods value_methods = {get_value_flat_size, flatten_value};

/* Record an event as pending, with a copy of "item" in the value's context. */
static void
append_pending_event(SketchValue *value, const char *item, uint32 length, int64 weight)
{
	Assert(value->pending_count < MAX_PENDING_EVENTS);

	char *copy = MemoryContextAlloc(value->header.eoh_context, length);

	value->events[value->pending_count++] =
		(PendingEvent){memcpy(copy, item, length), length, weight};
}

/* Return a new value equal to "datum", with space for at least one more pending event. */
static SketchValue *
create_sketch_value(const SketchClass *type, Datum datum)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window value", ALLOCSET_SMALL_SIZES);
	SketchValue *value = MemoryContextAllocZero(context, sizeof(SketchValue));
	SketchValue *source = nullptr;

	EOH_init_header(&value->header, &value_methods, context);
	value->type = type;
	value->reset_callback.func = release_value;
	value->reset_callback.arg = value;
	MemoryContextRegisterResetCallback(context, &value->reset_callback);

	if (VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(datum)))
		source = (SketchValue *) DatumGetEOHP(datum);
	if (source == nullptr || source->header.eoh_methods != &value_methods)
	{
		make_private_sketch(value, datum);
		value->kind = type->get_kind(value->shared->sketch);
		return value;
	}

	if (source->shared->refcount == 1 || source->pending_count == MAX_PENDING_EVENTS)
		apply_pending_events(source);
	value->shared = source->shared;
	value->shared->refcount++;
	value->kind = source->kind;
	for (const PendingEvent *event = source->events; event < source->events + source->pending_count;
		 event++)
		append_pending_event(value, event->item, event->length, event->weight);
	return value;
}

/*
 * Return a value equal to argument 0, for a skipped event.  An expanded argument yields a new
 * expanded value under CurrentMemoryContext, so that the caller's assignment does not flatten it.
 */
Datum
return_sketch_unchanged(FunctionCallInfo fcinfo, const SketchClass *type)
{
	if (PG_ARGISNULL(0) || !VARATT_IS_EXTERNAL_EXPANDED(PG_GETARG_POINTER(0)))
		return return_first_argument(fcinfo);
	return EOHPGetRWDatum(&create_sketch_value(type, PG_GETARG_DATUM(0))->header);
}

/* Return whether the last pending event could overflow, an error that must not be deferred. */
static bool
may_overflow(const SketchValue *value)
{
	const PendingEvent *last = &value->events[value->pending_count - 1];
	float8 max_magnitude =
		(float8) value->type->get_magnitude(value->shared->sketch, last->item, last->length);

	for (const PendingEvent *event = value->events; event <= last; event++)
		max_magnitude += (float8) get_absolute_value(event->weight);
	return max_magnitude >= SAFE_MAGNITUDE;
}

/*
 * Return "datum" plus one event, as a read-write expanded value under CurrentMemoryContext.
 * "datum" is logically unchanged.  Any error that the event causes is raised now, not when it is
 * applied.
 */
Datum
add_to_sketch_value(const SketchClass *type, Datum datum, ItemKind kind, const char *item,
					uint32 length, int64 weight)
{
	SketchValue *value = create_sketch_value(type, datum);

	item_check_kind(type->name, value->kind, kind);
	type->check_event(value->shared->sketch, length, weight);
	value->kind = kind;
	append_pending_event(value, item, length, weight);
	if (may_overflow(value))
		get_value_flat_size(&value->header); /* raises any overflow now, on a private copy */
	return EOHPGetRWDatum(&value->header);
}
