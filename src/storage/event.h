/*
 * event.h
 *		One source row as a stream counts it, and its encoding in the queue.
 */
#ifndef TOPK_EVENT_H
#define TOPK_EVENT_H

#include "common/byte_buffer.h"
#include "common/time_units.h"

constexpr int MAX_DIMENSIONS = 32;
constexpr int MAX_MEASURES = 8;

typedef enum EventStatus
{
	EVENT_COUNTED,
	EVENT_ANONYMOUS, /* its item is forgotten, so only totals get its weight */
	EVENT_IGNORED,	 /* rejected by the filter, or a duplicate */
	EVENT_SKIPPED,	 /* invalid */
	EVENT_ID_ONLY	 /* counted elsewhere; the stream only remembers its id */
} EventStatus;

/* See event_elements.h. */
typedef enum EventForm
{
	EVENT_FORM_PLAIN,
	EVENT_FORM_LIST,		 /* its item is a list of elements */
	EVENT_FORM_LATER_ELEMENT /* its row has been counted with an earlier element */
} EventForm;

/* A value that is not NULL, of one of the stream's measures. */
typedef struct MeasureValue
{
	Bytes key; /* of the measure's overall slice; empty if the value is invalid */
	int64 weight;
} MeasureValue;

typedef struct Event
{
	EventStatus status;
	EventForm form;
	const char *skip_reason; /* a sentence, for EVENT_SKIPPED */
	TimestampTz time;		 /* -infinity if it has none */
	int64 weight;
	Bytes item;
	Bytes id; /* empty if it has none */
	int slice_count;
	int measure_count;
	Bytes slice_keys[MAX_DIMENSIONS];
	MeasureValue measures[MAX_MEASURES];
} Event;

extern Event make_id_only_event(Bytes id, TimestampTz time, int64 refresh_number);
extern void encode_event(StringInfo buffer, const Event *event);
extern void decode_event(Bytes record, Event *event);
extern void encode_row_event(StringInfo buffer, const Event *event);
extern void decode_row_event(Bytes record, Event *event);

#endif
