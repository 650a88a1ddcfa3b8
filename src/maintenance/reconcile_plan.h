/*
 * reconcile_plan.h
 *		Choosing the hours and days to reconcile, and whether that needs the source.
 */
#ifndef TOPK_RECONCILE_PLAN_H
#define TOPK_RECONCILE_PLAN_H

#include "definition/stream_definition.h"

typedef struct ReconcilePlan
{
	List *without_scan; /* Reconciliations of a stream that has no source to read */
	List *ranges;		/* TimeRanges to read: ascending, disjoint, and made of whole buckets */
	bool is_repair;		/* else those buckets are closed and retained */
	bool is_full_scan;	/* because no index or partitioning finds a range of event time */
	TimeRange requested_range; /* the part of "ranges" that a user asked for */
} ReconcilePlan;

extern bool has_unreconciled_buckets(const StreamDefinition *definition, const StreamState *state);
extern ReconcilePlan plan_automatic_reconcile(const StreamDefinition *definition,
											  const StreamState *state);
extern ReconcilePlan plan_requested_reconcile(const StreamDefinition *definition,
											  const StreamState *state, TimeRange range);

#endif
