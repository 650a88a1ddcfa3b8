/*
 * combiner.h
 *		Summing events by slice, second and item, without loss.
 */
#ifndef TOPK_COMBINER_H
#define TOPK_COMBINER_H

#include "storage/chunk.h"

typedef struct Combiner Combiner;

/* A combiner must be written out once it holds this much. */
constexpr size_t MAX_COMBINER_BYTES = (size_t) 2 * 1024 * 1024;

extern Combiner *create_combiner(void);
extern Combiner *create_negating_combiner(void);
extern size_t combine_event(Combiner *combiner, const Event *event, EpochSeconds time);
extern void write_combined_groups(Combiner *combiner, ChunkWriter *writer);
extern void combine_event_and_spill(Combiner *combiner, const Event *event, EpochSeconds time,
									ChunkWriter *writer);

#endif
