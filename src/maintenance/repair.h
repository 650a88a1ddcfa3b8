/*
 * repair.h
 *		Choosing the invalid ranges to read from the source, and recording the result in their log.
 */
#ifndef TOPK_REPAIR_H
#define TOPK_REPAIR_H

#include "maintenance/reconcile_context.h"

extern bool has_repairable_ranges(const StreamDefinition *definition);
extern List *list_due_repairs(const StreamDefinition *definition, const StreamState *state);
extern ReconcilePlan plan_repair(const StreamDefinition *definition, const StreamState *state,
								 EpochSeconds end);
extern List *list_resolvable_invalidations(const StreamDefinition *definition);
extern void resolve_invalidations(ReconcileContext *context, const List *invalidations);

#endif
