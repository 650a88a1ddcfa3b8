/*
 * purge_log.h
 *		The ranges of event time in which a stream keeps the counts of deleted rows.
 */
#ifndef TOPK_PURGE_LOG_H
#define TOPK_PURGE_LOG_H

#include "definition/stream_definition.h"

/* The magnitude of a purge whose transaction may have put the rows back without firing a trigger.
 */
constexpr int64 PURGE_MAY_BE_MOVE = 1;

extern void log_purged_hour(int64 stream_id, TimeRange hour);
extern void log_purged_table(int64 stream_id, TimeRange range, Oid detached_id);
extern List *list_purges(int64 stream_id);
extern List *list_lasting_purges(const StreamDefinition *definition);

#endif
