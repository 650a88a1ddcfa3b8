/*
 * coordinator.h
 *		Refreshing a coordinator stream from the replicas of its nodes.
 */
#ifndef TOPK_COORDINATOR_H
#define TOPK_COORDINATOR_H

#include "definition/stream_definition.h"

extern char *describe_node_errors(const StreamDefinition *definition, const List *nodes);
extern void refresh_coordinator(const StreamDefinition *definition, TimestampTz max_as_of);

#endif
