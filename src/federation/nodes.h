/*
 * nodes.h
 *		The rows of topk_internal.node: what a coordinator knows of each of its nodes.
 */
#ifndef TOPK_NODES_H
#define TOPK_NODES_H

#include "definition/stream_definition.h"
#include "federation/protocol.h"

/* The citus_group of a foreign server.  Citus numbers its groups from 0. */
constexpr int NO_CITUS_GROUP = -1;

typedef struct RemoteNode
{
	/*
	 * A copy of the node's buckets, under the node's id, with the coordinator's definition and
	 * slices.  The state is the node's, except that refresh_number counts synchronizations and
	 * refresh_error is the error of the last one.
	 */
	StreamState replica;

	int64 coordinator_id;
	char *host; /* or the foreign server's name */
	int port;	/* 0 if it has none */
	int citus_group;
	bool is_retired;
	TimestampTz left_at; /* when it was found to have left the cluster, or -infinity */
	TimestampTz synced_at;
	int64 lineage; /* 0 until it has replied, and once its history is discarded */
	SyncCursor cursor;
	int64 merged_refresh_number; /* the coordinator has the replica's changes up to this one */
	EpochSeconds reconciled_through;
	int64 bytes_received;
	Bytes encoded_definition; /* empty until it has replied */
	Bytes origins;			  /* likewise; see origins.c */
} RemoteNode;

extern RemoteNode *make_remote_node(int64 coordinator_id, const char *host, int port,
									int citus_group);
extern RemoteNode *reload_node(const RemoteNode *node);
extern List *list_nodes(int64 coordinator_id);
extern List *list_active_nodes(int64 coordinator_id);
extern void save_node(RemoteNode *node);
extern void delete_node(const RemoteNode *node);

extern char *get_node_name(const RemoteNode *node);
extern RemoteNode *find_slowest_node(const List *nodes);
extern EpochSeconds get_nodes_reconciled_through(const StreamDefinition *definition,
												 const StreamState *state);

/* Returns the node's id, under which its replica is stored. */
static inline int64
get_node_id(const RemoteNode *node)
{
	return node->replica.storage.stream_id;
}

#endif
