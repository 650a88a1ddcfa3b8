/*
 * deduplicate.h
 *		Counting each event id once.
 */
#ifndef TOPK_DEDUPLICATE_H
#define TOPK_DEDUPLICATE_H

#include "definition/stream_definition.h"

typedef struct Deduplicator Deduplicator;

extern Deduplicator *create_deduplicator(const StreamDefinition *definition, StreamState *state);
extern size_t add_chunk_to_deduplicator(Deduplicator *deduplicator, Bytes chunk);
extern void find_duplicates(Deduplicator *deduplicator);
extern bool read_deduplicated_event(Deduplicator *deduplicator, Event *event);
extern EpochSeconds get_id_horizon(const StreamDefinition *definition, const StreamState *state);
extern void delete_expired_ids(StreamState *state);

#endif
