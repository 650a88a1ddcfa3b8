/*
 * compaction.h
 *		Merging, rolling up and expiring the count segments of closed buckets.
 */
#ifndef TOPK_COMPACTION_H
#define TOPK_COMPACTION_H

#include "definition/stream_definition.h"

extern bool needs_segment_compaction(const StreamDefinition *definition, const StreamState *state);
extern void compact_segments(const StreamDefinition *definition, StreamState *state);

#endif
