/*
 * aggregate_transition.c
 *		The state of an aggregate in a batch scan, and calling its transition function.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "scan/aggregate_transition.h"

static Datum
copy_state(const BatchAggregate *aggregate, Datum state)
{
	MemoryContext oldcontext = MemoryContextSwitchTo(aggregate->state_context);

	state = datumCopy(state, aggregate->state_by_value, aggregate->state_length);
	MemoryContextSwitchTo(oldcontext);
	return state;
}

/* Gives "value" the aggregate's initial state. */
void
batch_aggregate_initialize(const BatchAggregate *aggregate, AggregateValue *value)
{
	value->state_is_initialized = true;
	value->state_is_null = aggregate->initial_state.isnull;
	if (!value->state_is_null)
		value->state = copy_state(aggregate, aggregate->initial_state.value);
}

/* Calls the transition function, whose arguments after the state are set. */
void
batch_aggregate_invoke_transition(const BatchAggregate *aggregate, AggregateValue *value)
{
	FunctionCallInfo call = aggregate->transition;

	if (!value->state_is_initialized)
		batch_aggregate_initialize(aggregate, value);
	if (value->state_is_null && call->flinfo->fn_strict)
	{
		/* The first input is the state.  No supported strict function returns NULL. */
		value->state = copy_state(aggregate, call->args[1].value);
		value->state_is_null = false;
		return;
	}
	call->args[0] = (NullableDatum){value->state, value->state_is_null};
	call->isnull = false;

	Datum state = FunctionCallInvoke(call);

	/* A sketch's transition function allocates its state in state_context itself. */
	if (!aggregate->state_by_value && !is_sketch_aggregate(aggregate->kind) && !call->isnull &&
		(value->state_is_null || state != value->state))
	{
		state = copy_state(aggregate, state);
		if (!value->state_is_null)
			pfree(DatumGetPointer(value->state));
	}
	value->state = state;
	value->state_is_null = call->isnull;
}

/*
 * Passes one row, whose first argument is not NULL, to the transition function.
 * The current memory context must be short-lived.
 */
void
batch_aggregate_call_transition(const BatchAggregate *aggregate, AggregateValue *value,
								const RowBatch *batch, int row)
{
	for (int i = 0; i < aggregate->column_count; i++)
	{
		const BatchColumn *column = batch->columns[aggregate->first_column + i];

		aggregate->transition->args[1 + i] =
			(NullableDatum){column->values[row], column->nulls[row]};
	}
	batch_aggregate_invoke_transition(aggregate, value);
}
