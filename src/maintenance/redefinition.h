/*
 * redefinition.h
 *		Invalidating the counts that a change of definition has outdated.
 */
#ifndef TOPK_REDEFINITION_H
#define TOPK_REDEFINITION_H

#include "definition/stream_definition.h"

extern TimeRange get_captured_range(const StreamState *state);
extern List *list_redefined_counts(const StreamDefinition *previous,
								   const StreamDefinition *definition);
extern void invalidate_stream_counts(const StreamDefinition *definition, StreamState *state,
									 const char *dimension_name);
extern void invalidate_redefined_counts(const StreamDefinition *previous,
										const StreamDefinition *definition, StreamState *state);

#endif
