/*
 * reconcile_scan.h
 *		Reading closed hours and days from the source, and deciding which to replace.
 */
#ifndef TOPK_RECONCILE_SCAN_H
#define TOPK_RECONCILE_SCAN_H

#include "maintenance/reconcile_context.h"

extern void scan_reconcile_ranges(ReconcileContext *context);

#endif
