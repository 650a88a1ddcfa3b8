/*
 * slice_sweep.h
 *		Deleting the slices whose data has expired or whose dimension is dropped.
 */
#ifndef TOPK_SLICE_SWEEP_H
#define TOPK_SLICE_SWEEP_H

#include "definition/stream_definition.h"

extern void start_slice_sweep(StreamState *state);
extern void start_sweep_if_days_expired(const StreamDefinition *definition, StreamState *state,
										const Retention *old_retention);
extern bool continue_slice_sweep(const StreamDefinition *definition, StreamState *state,
								 const List *replicas);

#endif
