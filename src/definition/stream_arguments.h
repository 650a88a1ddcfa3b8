/*
 * stream_arguments.h
 *		Resolving the arguments that name a stream or a slice.
 */
#ifndef TOPK_STREAM_ARGUMENTS_H
#define TOPK_STREAM_ARGUMENTS_H

#include "fmgr.h"
#include "nodes/parsenodes.h"

#include "definition/stream_definition.h"

/* As a required privilege: the user must own the stream. */
constexpr AclMode REQUIRE_OWNERSHIP = ACL_NO_RIGHTS;

extern const StreamDefinition *open_stream(const char *name);
extern const StreamDefinition *open_stream_with_lock(const char *name, LOCKMODE source_lock_mode,
													 AclMode privilege);
extern const StreamDefinition *reopen_owned_stream(const StreamDefinition *definition,
												   LOCKMODE source_lock_mode);
extern Bytes get_slice_key_argument(FunctionCallInfo fcinfo, int dimension_index,
									const StreamDefinition *definition);

#endif
