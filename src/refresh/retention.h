/*
 * retention.h
 *		How far back each level of buckets is kept.
 */
#ifndef TOPK_RETENTION_H
#define TOPK_RETENTION_H

#include "definition/stream_definition.h"

extern void advance_retention(const StreamDefinition *definition, StreamState *state);

#endif
