/*
 * replica.h
 *		A coordinator's copy of one node's buckets.
 */
#ifndef TOPK_REPLICA_H
#define TOPK_REPLICA_H

#include "federation/nodes.h"

extern void update_replica(const StreamDefinition *definition, StreamState *state, RemoteNode *node,
						   const SyncReply *first_page);
extern void retire_replica(const StreamDefinition *definition, RemoteNode *node);
extern void discard_replica(const StreamDefinition *definition, RemoteNode *node);
extern void erase_item_from_replicas(const StreamDefinition *definition, Bytes item);
extern void erase_slice_from_replicas(const StreamDefinition *definition, int64 slice_id);

#endif
