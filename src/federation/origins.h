/*
 * origins.h
 *		Making sure that no event reaches a coordinator through two of its nodes.
 */
#ifndef TOPK_ORIGINS_H
#define TOPK_ORIGINS_H

#include "federation/nodes.h"

extern StreamDefinition *decode_node_definition(Bytes encoded);
extern Bytes encode_nested_origins(const StreamDefinition *definition);
extern List *set_node_origins(const StreamDefinition *definition, RemoteNode *node,
							  const SyncReply *reply);
extern const char *describe_shared_ids(const List *nodes);

#endif
