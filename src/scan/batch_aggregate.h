/*
 * batch_aggregate.h
 *		Advances one aggregate over batches of rows, and yields its partial state.
 */
#ifndef TOPK_BATCH_AGGREGATE_H
#define TOPK_BATCH_AGGREGATE_H

#include "scan/aggregate_transition.h"

extern AggregateKind classify_aggregate(const Aggref *aggref, List *all_aggrefs);
extern List *get_aggregate_inputs(const Aggref *aggref);

extern BatchAggregate *batch_aggregates_create(List *aggrefs, int first_column,
											   MemoryContext state_context);
extern void batch_aggregate_advance(const BatchAggregate *aggregate, int index,
									const RowBatch *batch, const GroupedRows *grouped);
[[nodiscard]] extern bool batch_aggregate_get_addends(const BatchAggregate *aggregate,
													  const RowBatch *batch, int64 *addends);
extern Datum batch_aggregate_finish(const BatchAggregate *aggregate, AggregateValue *value,
									bool *isnull);

#endif
