/*
 * command.h
 *		What the SQL functions that manage a stream have in common.
 */
#ifndef TOPK_COMMAND_H
#define TOPK_COMMAND_H

#include "fmgr.h"
#include "storage/lockdefs.h"

#include "definition/stream_definition.h"

extern char *get_command_name(FunctionCallInfo fcinfo);
extern const StreamDefinition *open_owned_stream(FunctionCallInfo fcinfo,
												 LOCKMODE source_lock_mode);
extern void check_not_node_local(const StreamDefinition *definition);
extern void check_has_source(const StreamDefinition *definition);
extern StreamDefinition *copy_with_current_texts(const StreamDefinition *definition);
extern void lock_stream_exclusively(int64 stream_id);
extern void invalidate_rankings(StreamStorage *storage);
extern void request_stream_worker(const StreamDefinition *definition);
extern void repeat_command_on_nodes(FunctionCallInfo fcinfo, const StreamDefinition *definition,
									int elevel);

#endif
