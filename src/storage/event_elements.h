/*
 * event_elements.h
 *		The event of a row whose item is unnest() of an array.
 *
 * The row stays one event while it is captured, deduplicated and compared with its other versions.
 * Its item is then a list of elements, and it is expanded to an event for each when it is summed.
 */
#ifndef TOPK_EVENT_ELEMENTS_H
#define TOPK_EVENT_ELEMENTS_H

#include "storage/event.h"

/* Not counting NULLs. */
#define MAX_EVENT_ELEMENTS 10000

typedef struct EventElement
{
	EventStatus status; /* EVENT_COUNTED, EVENT_ANONYMOUS or EVENT_SKIPPED */
	Bytes item;			/* empty unless it is counted */
} EventElement;

typedef struct EventExpander
{
	ByteReader elements;
	Event event; /* of the current element */
} EventExpander;

extern void write_event_element(StringInfo list, EventElement element);
extern bool read_event_element(ByteReader *list, EventElement *element);
extern void begin_event_expansion(EventExpander *expander, const Event *row);
extern bool expand_next_event(EventExpander *expander);
extern void remove_unchanged_elements(Event *old_event, Event *new_event);

/* Returns whether the event counts, and its item is a list of elements. */
static inline bool
has_event_elements(const Event *event)
{
	return unlikely(event->form == EVENT_FORM_LIST) && event->status == EVENT_COUNTED;
}

#endif
