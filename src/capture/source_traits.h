/*
 * source_traits.h
 *		Where a stream's rows come from, and whether they can be read again.
 */
#ifndef TOPK_SOURCE_TRAITS_H
#define TOPK_SOURCE_TRAITS_H

#include "definition/stream_definition.h"

extern bool can_reread_source(const StreamDefinition *definition);
extern bool is_copying_shard(void);

#endif
