/*
 * reconcile_ids.h
 *		Deduplicating the rows that a reconciliation reads.
 */
#ifndef TOPK_RECONCILE_IDS_H
#define TOPK_RECONCILE_IDS_H

#include "maintenance/reconcile_context.h"
#include "maintenance/source_scan.h"

typedef struct IdSorter IdSorter;

extern EpochSeconds get_lookback_start(const ReconcileContext *context, EpochSeconds time);
extern IdSorter *create_id_sorter(ReconcileContext *context, const List *query_ranges);
extern bool add_row_to_id_sorter(IdSorter *sorter, Event *event);
extern void drain_id_sorter(IdSorter *sorter, EventReceiver receive, void *argument);

#endif
