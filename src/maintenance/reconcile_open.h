/*
 * reconcile_open.h
 *		The parts of a reconciliation that have no bucket of an hour or a day.
 */
#ifndef TOPK_RECONCILE_OPEN_H
#define TOPK_RECONCILE_OPEN_H

#include "maintenance/reconcile_context.h"

extern void count_open_rows(ReconcileContext *context);
extern void delete_replaced_future(ReconcileContext *context);
extern List *list_closed_buckets(const ReconcileContext *context);
extern void mark_open_buckets(const ReconcileContext *context, StreamState *state);

#endif
