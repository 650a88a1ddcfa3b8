/*
 * negative_weights.h
 *		Recording the days in which a stream has events of negative weight.
 */
#ifndef TOPK_NEGATIVE_WEIGHTS_H
#define TOPK_NEGATIVE_WEIGHTS_H

#include "definition/stream_definition.h"

extern void log_negative_weight(int64 stream_id, TimestampTz time);
extern void note_measure_weights(int64 stream_id, const Event *event);
extern void log_unknown_weights(const StreamDefinition *definition, const StreamState *state);
extern bool may_have_negative_weights(const StreamDefinition *definition, const Measure *measure,
									  TimeRange range);

/* To be called for each event that is read from a row, but not for its retraction. */
static inline void
note_event_weight(int64 stream_id, const Event *event)
{
	if (unlikely(event->weight < 0) && event->status == EVENT_COUNTED)
		log_negative_weight(stream_id, event->time);
	if (unlikely(event->measure_count > 0))
		note_measure_weights(stream_id, event);
}

#endif
