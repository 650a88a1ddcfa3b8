/*
 * event_reader.h
 *		Converting the values of a source row into an event.
 */
#ifndef TOPK_EVENT_READER_H
#define TOPK_EVENT_READER_H

#include "fmgr.h"
#include "pgtime.h"

#include "storage/event.h"

/* The greatest magnitude of an event's weight.  It takes a thousand of them to overflow a sum. */
constexpr int64 MAX_EVENT_WEIGHT = (int64) 1 << 53;

typedef struct EventReader EventReader;

extern EventReader *create_event_reader(pg_tz *zone, int value_count, const Oid *types,
										const NullableDatum *values);
extern void read_event(EventReader *reader, const NullableDatum *values, bool passes_filter,
					   Event *event);

/* Sets the status of an event whose time, item and weight are filled in. */
static inline void
validate_event(Event *event, bool has_item, bool has_weight)
{
	event->skip_reason = nullptr;
	if (unlikely(!is_valid_event_time(event->time)))
	{
		event->time = TIME_NEG_INFINITY;
		event->skip_reason = "Its time is NULL or infinite.";
	}
	else if (unlikely(!has_item))
		event->skip_reason = "Its item is NULL.";
	else if (unlikely(!has_weight))
		event->skip_reason = "Its weight is NULL.";
	else if (unlikely(event->weight > MAX_EVENT_WEIGHT || event->weight < -MAX_EVENT_WEIGHT))
		event->skip_reason = "Its weight is not between -2^53 and 2^53.";
	else if (unlikely(event->item.length > TOPK_MAX_ITEM_BYTES))
		event->skip_reason =
			event->item.data == nullptr ?
				"Its item is too large." :
				"Its item is longer than " CppAsString2(TOPK_MAX_ITEM_BYTES) " bytes.";
	event->status = event->skip_reason ? EVENT_SKIPPED : EVENT_COUNTED;
}

#endif
