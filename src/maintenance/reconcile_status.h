/*
 * reconcile_status.h
 *		Recording reconciliations, and how far they have come.
 */
#ifndef TOPK_RECONCILE_STATUS_H
#define TOPK_RECONCILE_STATUS_H

#include "definition/stream_definition.h"
#include "storage/reconciliation_log.h"

extern EpochSeconds get_reconciled_through(const StreamDefinition *definition,
										   const StreamState *state, const Retention *retention,
										   bool *is_mismatch);
extern bool was_ever_reconciled(int64 stream_id, BucketRange bucket);
extern void record_reconciliation(StreamState *state, Reconciliation *reconciliation);

#endif
