/*
 * remote_query.h
 *		Running the SQL by which a transport reaches a node, with a timeout.
 */
#ifndef TOPK_REMOTE_QUERY_H
#define TOPK_REMOTE_QUERY_H

#include "definition/stream_definition.h"
#include "federation/protocol.h"

/* How long a node may take to accept a connection and return one page. */
constexpr int NODE_TIMEOUT_SECONDS = 5;

/* Shorter than the node timeout, so that the error is the transport's, which names the address. */
constexpr int CONNECT_TIMEOUT_SECONDS = NODE_TIMEOUT_SECONDS - 1;

extern List *run_restricted_query(Oid role_id, const char *sql);
extern List *run_query_with_timeout(Oid role_id, const char *sql);
extern void commit_with_timeout(void);

extern Oid get_sync_role(const StreamDefinition *definition);
extern char *format_export_query(const char *relation_name, const char *stream_name,
								 const SyncRequest *request);
extern SyncReply *decode_export_result(const char *result, const char *stream_name);

#endif
