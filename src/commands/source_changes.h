/*
 * source_changes.h
 *		Following the commands that change a source's rows without firing its row triggers.
 */
#ifndef TOPK_SOURCE_CHANGES_H
#define TOPK_SOURCE_CHANGES_H

#include "nodes/parsenodes.h"

#include "definition/stream_definition.h"

extern void follow_table_command(const Node *statement, Oid table_id);
extern void follow_drop_command(const Node *statement);
extern void invalidate_altered_stream(const StreamDefinition *before,
									  const StreamDefinition *after);

#endif
