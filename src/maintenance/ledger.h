/*
 * ledger.h
 *		Finalized daily counts, stored as append-only adjustments.
 */
#ifndef TOPK_LEDGER_H
#define TOPK_LEDGER_H

#include "definition/stream_definition.h"
#include "storage/count_segment.h"

extern List *list_ledger_versions(const StreamState *state, int64 slice_id, TimeRange days);
extern void finalize_ledger_day(const StreamDefinition *definition, StreamState *state,
								EpochSeconds day);
extern EpochSeconds find_pending_ledger_day(const StreamDefinition *definition,
											const StreamState *state);
extern void apply_pending_adjustments(const StreamDefinition *definition, StreamState *state);

#endif
