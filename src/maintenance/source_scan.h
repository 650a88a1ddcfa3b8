/*
 * source_scan.h
 *		Reading a stream's events from its source.
 */
#ifndef TOPK_SOURCE_SCAN_H
#define TOPK_SOURCE_SCAN_H

#include "definition/stream_definition.h"

typedef void (*EventReceiver)(void *argument, Event *event);

extern void lock_source(const StreamDefinition *definition);
extern bool has_stream_moved(const StreamDefinition *definition, Oid locked_id);
extern void scan_source(const StreamDefinition *definition, Oid table_id, TimeRange range,
						EventReceiver receive, void *argument);
extern const char *get_reconcile_obstacle(const StreamDefinition *definition);
extern bool is_event_time_indexed(const StreamDefinition *definition);

#endif
