/*
 * jobs.h
 *		The slow work on a stream, which must not delay its refreshes.
 */
#ifndef TOPK_JOBS_H
#define TOPK_JOBS_H

#include "definition/stream_definition.h"
extern bool has_pending_jobs(const StreamDefinition *definition, const StreamState *state);
extern void run_compaction_job(const StreamDefinition *definition, bool wait);
extern void run_reconcile_job(const StreamDefinition *definition, bool wait);
extern void run_repair_job(const StreamDefinition *definition, bool wait, bool blocks_refresh);
extern List *run_requested_reconcile(const StreamDefinition *definition, TimeRange range,
									 bool trust_source);

#endif
