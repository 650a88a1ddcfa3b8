/*
 * row_capture.c
 *		The functions in the WHEN clauses of a source's triggers.
 *
 * They do the work and return false, so the triggers never fire and the server queues no
 * trigger event.  That is the cheapest hook that COPY, INSERT, partition routing and
 * logical replication all pass through.
 */
#include "postgres.h"

#include "capture/change_capture.h"
#include "capture/event_reader.h"
#include "capture/negative_weights.h"
#include "common/compat.h"

PG_FUNCTION_INFO_V1(topk_capture);
PG_FUNCTION_INFO_V1(topk_make_event);
PG_FUNCTION_INFO_V1(topk_never_fires);

static pg_noinline void
create_row_reader(CaptureState *state, FunctionCallInfo fcinfo)
{
	int value_count = PG_NARGS() - ARGUMENT_VALUES;
	Oid types[FUNC_MAX_ARGS];

	for (int i = 0; i < value_count; i++)
		types[i] = get_fn_expr_argtype(fcinfo->flinfo, ARGUMENT_VALUES + i);

	MemoryContext oldcontext = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

	state->reader = create_event_reader(state->target.time_zone, value_count, types,
										fcinfo->args + ARGUMENT_VALUES);
	initStringInfo(&state->encoded_event);
	MemoryContextSwitchTo(oldcontext);
}

/* A call with only the time is for a row that fails the filter. */
static inline void
read_row_event(CaptureState *state, FunctionCallInfo fcinfo, Event *event)
{
	if (unlikely(state->reader == nullptr))
		create_row_reader(state, fcinfo);
	read_event(state->reader, fcinfo->args + ARGUMENT_VALUES, PG_NARGS() > ARGUMENT_VALUES + 1,
			   event);
}

/* Another node has counted the rows of a moving shard, so only their ids are buffered. */
static pg_noinline void
capture_moved_id(CaptureState *state, FunctionCallInfo fcinfo)
{
	Event event;

	read_row_event(state, fcinfo, &event);
	if (event.id.length == 0)
		return;
	event = make_id_only_event(event.id, event.time, 0);
	buffer_event(&state->buffer, &event);
}

/* Buffers an inserted row as an event. */
Datum
topk_capture(PG_FUNCTION_ARGS)
{
	CaptureState *state = get_capture_state(fcinfo);
	Event event;

	if (unlikely(state->is_shard_copy))
		capture_moved_id(state, fcinfo);
	if (unlikely(!state->is_active || state->has_leftovers) ||
		(unlikely(state->awaited_rows != nullptr) && skip_awaited_row(state->awaited_rows)))
		PG_RETURN_BOOL(false);
	read_row_event(state, fcinfo, &event);
	note_event_weight(state->target.stream_id, &event);
	if (unlikely(!dlist_is_empty(&moving_rows)) && complete_row_move(state, &event))
		PG_RETURN_BOOL(false);
	if (unlikely(event.status == EVENT_SKIPPED) && state->target.is_sink)
		report_invalid_event(&state->target, &event);
	if (unlikely(state->is_replicated) && complete_replicated_move(state, &event))
		PG_RETURN_BOOL(false);
	if (state->move_log)
		log_inserted_row(state->move_log, &event);
	buffer_event(&state->buffer, &event);
	PG_RETURN_BOOL(false);
}

/* Takes the arguments of topk_capture(), and returns the event.  That lasts until the next call. */
Datum
topk_make_event(PG_FUNCTION_ARGS)
{
	CaptureState *state = get_capture_state(fcinfo);
	Event event;

	if (!state->is_active)
		PG_RETURN_NULL();
	read_row_event(state, fcinfo, &event);
	state->encoded_event.len = VARHDRSZ;
	encode_row_event(&state->encoded_event, &event);
	SET_VARSIZE(state->encoded_event.data, state->encoded_event.len);
	PG_RETURN_POINTER(state->encoded_event.data);
}

/* The function of the triggers, which is never called since their WHEN clauses are never true. */
Datum
topk_never_fires(PG_FUNCTION_ARGS)
{
	return PointerGetDatum(NULL);
}
