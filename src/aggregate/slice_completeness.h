/*
 * slice_completeness.h
 *		The time from which max_slices has kept no event out of a slice.
 */
#ifndef TOPK_SLICE_COMPLETENESS_H
#define TOPK_SLICE_COMPLETENESS_H

#include "definition/stream_definition.h"
#include "storage/slice.h"

/*
 * Returns the time before which "slice", of the stream's own weight, may lack events.  A
 * coordinator may have a slice from one node that another node has refused.
 */
static inline EpochSeconds
get_incomplete_until(const StreamDefinition *definition, const StreamState *state,
					 const Slice *slice)
{
	if (slice->key.length == 0)
		return TIME_NEG_INFINITY;
	return get_stream_traits(definition)->is_coordinator ? state->slices_refused_until :
														   slice->incomplete_until;
}

#endif
