/*
 * reconcile_apply.h
 *		Replacing buckets and count segments by what a reconciliation has read.
 */
#ifndef TOPK_RECONCILE_APPLY_H
#define TOPK_RECONCILE_APPLY_H

#include "maintenance/reconcile_context.h"

extern void apply_reconciled_counts(ReconcileContext *context);

#endif
