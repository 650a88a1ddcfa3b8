/*
 * distribute.h
 *		Creating and altering the coordinator of a stream on a Citus table.
 */
#ifndef TOPK_DISTRIBUTE_H
#define TOPK_DISTRIBUTE_H

#include "definition/expressions.h"

extern void create_distributed_stream(const StreamDefinition *definition,
									  const StreamExpressions *expressions);
extern const StreamDefinition *convert_to_distributed(const StreamDefinition *definition,
													  StreamState *state);
extern void replace_distributed_triggers(const StreamDefinition *definition,
										 const StreamExpressions *expressions);

#endif
