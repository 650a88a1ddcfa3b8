/*
 * owner_marker.h
 *		The catalog object that records the owner of a federated stream.
 */
#ifndef TOPK_OWNER_MARKER_H
#define TOPK_OWNER_MARKER_H

#include "definition/stream_definition.h"

extern Oid get_marker_owner(const StreamDefinition *definition);
extern void create_owner_marker(const StreamDefinition *definition, Oid owner_id);
extern void drop_owner_marker(const StreamDefinition *definition);

#endif
