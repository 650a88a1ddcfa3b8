/*
 * sync.h
 *		Synchronizing the replicas of a coordinator stream with its nodes.
 */
#ifndef TOPK_SYNC_H
#define TOPK_SYNC_H

#include "federation/nodes.h"

extern List *update_node_list(const StreamDefinition *definition);
extern void sync_node(const StreamDefinition *definition, const RemoteNode *listed_node,
					  const SyncReply *first_page);
extern void sync_node_or_warn(const StreamDefinition *definition, const RemoteNode *listed_node);
extern bool record_node_error(const StreamDefinition *definition, const RemoteNode *listed_node,
							  const ErrorData *error);

#endif
