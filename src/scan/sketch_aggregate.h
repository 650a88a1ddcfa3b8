/*
 * sketch_aggregate.h
 *		Feeds batches of rows to the states of topk_from and cms_agg.
 */
#ifndef TOPK_SKETCH_AGGREGATE_H
#define TOPK_SKETCH_AGGREGATE_H

#include "scan/aggregate_transition.h"

extern AggregateKind classify_sketch_aggregate(const Aggref *aggref);
extern ItemKind get_sketch_item_kind(const Aggref *aggref);
extern void advance_sketch_aggregate(const BatchAggregate *aggregate, AggregateValue *value,
									 const RowBatch *batch);

#endif
