/*
 * transport.h
 *		The interface through which a coordinator reaches its nodes.
 */
#ifndef TOPK_TRANSPORT_H
#define TOPK_TRANSPORT_H

#include "federation/nodes.h"

/*
 * Callbacks reach a node as the coordinator's owner, push the snapshots that they need unless
 * noted, and allocate their results in the current memory context.  An optional one may be null.
 */
typedef struct Transport
{
	/* Each node's definition is altered separately, and the coordinator's follows them. */
	bool has_independent_nodes;

	/* The hint for the error that two nodes have copies of one stream. */
	const char *duplicate_stream_hint;

	/* Updates the nodes before a synchronization.  Needs LOCK_REFRESH and an active snapshot. */
	void (*update_nodes)(const StreamDefinition *definition);

	/* Returns one page.  Raises an error if the node fails or exceeds NODE_TIMEOUT_SECONDS. */
	SyncReply *(*fetch_reply)(const StreamDefinition *definition, const RemoteNode *node,
							  const SyncRequest *request);

	/*
	 * Optional.  Fetches first pages concurrently.  Returns NIL, or a list that parallels "nodes"
	 * and holds null for each node that must be fetched separately.
	 */
	List *(*fetch_first_replies)(const StreamDefinition *definition, const List *nodes);

	/*
	 * Optional: null if the coordinator does not manage its nodes' streams.  Runs "sql" without a
	 * timeout, and returns the message of a remote error, or null.
	 */
	char *(*run_command)(const StreamDefinition *definition, const RemoteNode *node,
						 const char *sql);

	/* Optional, as a group.  Create, find and drop the local objects that lead to a node. */
	void (*link_node)(const StreamDefinition *definition, const RemoteNode *node);
	bool (*is_node_linked)(const RemoteNode *node);
	void (*unlink_node)(const RemoteNode *node);

	/* Optional.  Returns whether the cluster may still route rows to the node. */
	bool (*is_cluster_member)(const RemoteNode *node);
} Transport;

extern const Transport fdw_transport;
extern const Transport citus_transport;

/* Returns the transport of a coordinator stream. */
static inline const Transport *
get_transport(const StreamDefinition *definition)
{
	Assert(get_stream_traits(definition)->is_coordinator);
	return definition->kind == STREAM_FEDERATED ? &fdw_transport : &citus_transport;
}

#endif
