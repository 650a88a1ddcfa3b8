/*
 * aggregate_transition.h
 *		The state of an aggregate in a batch scan, and calling its transition function.
 */
#ifndef TOPK_AGGREGATE_TRANSITION_H
#define TOPK_AGGREGATE_TRANSITION_H

#include "nodes/execnodes.h"

#include "scan/row_batch.h"
#include "sketch/item.h"

typedef enum AggregateKind : uint8_t
{
	AGGREGATE_UNSUPPORTED,
	AGGREGATE_COUNT,
	AGGREGATE_SUM_INTEGER, /* of smallint or integer */
	AGGREGATE_SUM_BIGINT,
	AGGREGATE_SUM_NUMERIC,
	AGGREGATE_GENERAL, /* calls the transition function for each row */
	AGGREGATE_TOPK_FROM,
	AGGREGATE_CMS_AGG,
} AggregateKind;

/*
 * The state of one aggregate in one group; all zero before the first row.  Input
 * is added to "total" while that can hold it, and otherwise goes to the transition
 * function.  The total goes to that function last.
 */
typedef struct AggregateValue
{
	int64 total;
	Datum state;
	bool has_total;
	bool state_is_initialized;
	bool state_is_null;
	uint8 display_scale; /* the greatest of the numerics in "total" */
} AggregateValue;

typedef struct BatchAggregate
{
	AggregateKind kind;
	int first_column; /* its arguments are consecutive columns of a batch */
	int column_count;
	int scale; /* the total of a numeric sum is in units of 10^-scale */
	ItemKind item_kind;

	FunctionCallInfo transition;
	FunctionCallInfo serialization; /* nullptr unless the state's type is internal */
	MemoryContext state_context;
	NullableDatum initial_state;
	int16 state_length;
	bool state_by_value;
} BatchAggregate;

/* Rows of a batch, each with the states of its group. */
typedef struct GroupedRows
{
	int count;
	uint16 rows[BATCH_MAX_ROWS];
	AggregateValue *values[BATCH_MAX_ROWS]; /* an array with an element for each aggregate */
} GroupedRows;

static inline bool
is_sketch_aggregate(AggregateKind kind)
{
	return kind == AGGREGATE_TOPK_FROM || kind == AGGREGATE_CMS_AGG;
}

/* Whether the aggregate's result is normally AggregateValue.total. */
static inline bool
is_additive_aggregate(AggregateKind kind)
{
	return kind >= AGGREGATE_COUNT && kind <= AGGREGATE_SUM_NUMERIC;
}

extern void batch_aggregate_initialize(const BatchAggregate *aggregate, AggregateValue *value);
extern void batch_aggregate_invoke_transition(const BatchAggregate *aggregate,
											  AggregateValue *value);
extern void batch_aggregate_call_transition(const BatchAggregate *aggregate, AggregateValue *value,
											const RowBatch *batch, int row);

#endif
