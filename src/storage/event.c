/*
 * event.c
 *		The encoding of an event in the queue.
 */
#include "postgres.h"

#include "storage/event.h"

/* An id-only event is encoded as an anonymous one that has an item. */
#define ID_ONLY_ITEM ((Bytes){"i", 1})

/* Marks EVENT_FORM_LIST in the number that holds the count of slices. */
constexpr uint64 LIST_FLAG = 128;

static_assert(2 * MAX_DIMENSIONS + 1 < LIST_FLAG);

/*
 * Returns an event that only makes the stream remember "id".  Its weight holds "refresh_number":
 * the last refresh whose counts are known to allow for the row.
 */
Event
make_id_only_event(Bytes id, TimestampTz time, int64 refresh_number)
{
	return (Event){.status = EVENT_ID_ONLY,
				   .time = time,
				   .weight = refresh_number,
				   .item = ID_ONLY_ITEM,
				   .id = id};
}

/* Appends "event", which is counted, anonymous or id-only, to "buffer". */
void
encode_event(StringInfo buffer, const Event *event)
{
	Assert(event->status <= EVENT_ANONYMOUS || event->status == EVENT_ID_ONLY);
	write_prefixed_bytes(buffer, event->id);
	write_signed(buffer, event->time);
	write_signed(buffer, event->weight);
	write_unsigned(buffer, event->slice_count * 2 + (event->status != EVENT_COUNTED) +
							   (event->form == EVENT_FORM_LIST ? LIST_FLAG : 0));
	write_prefixed_bytes(buffer, event->status == EVENT_ANONYMOUS ? EMPTY_BYTES : event->item);
	for (int i = 0; i < event->slice_count; i++)
		write_prefixed_bytes(buffer, event->slice_keys[i]);
	for (int i = 0; i < event->measure_count; i++)
	{
		write_prefixed_bytes(buffer, event->measures[i].key);
		write_signed(buffer, event->measures[i].weight);
	}
}

/* Fills "event", which then points into "record".  A malformed record is an error. */
void
decode_event(Bytes record, Event *event)
{
	ByteReader reader = make_byte_reader(record);

	event->id = read_prefixed_bytes(&reader);
	event->time = read_signed(&reader);
	event->weight = read_signed(&reader);

	uint64 header = read_unsigned(&reader);

	event->item = read_prefixed_bytes(&reader);
	event->form = header & LIST_FLAG ? EVENT_FORM_LIST : EVENT_FORM_PLAIN;
	header &= ~LIST_FLAG;
	if (header / 2 > MAX_DIMENSIONS ||
		(event->item.length > TOPK_MAX_ITEM_BYTES && event->form == EVENT_FORM_PLAIN))
		raise_sketch_error(SKETCH_CORRUPT, "A queued event is too large.");
	event->status = header % 2 == 0			? EVENT_COUNTED :
					event->item.length == 0 ? EVENT_ANONYMOUS :
											  EVENT_ID_ONLY;
	event->slice_count = (int) (header / 2);
	for (int i = 0; i < event->slice_count; i++)
		event->slice_keys[i] = read_prefixed_bytes(&reader);
	for (event->measure_count = 0; has_remaining_bytes(&reader); event->measure_count++)
	{
		if (event->measure_count == MAX_MEASURES)
			raise_sketch_error(SKETCH_CORRUPT, "A queued event has too many measures.");
		event->measures[event->measure_count].key = read_prefixed_bytes(&reader);
		event->measures[event->measure_count].weight = read_signed(&reader);
	}
}

/* Appends "event" of any status.  Two rows count alike if their encodings are equal. */
void
encode_row_event(StringInfo buffer, const Event *event)
{
	write_unsigned(buffer, event->status);
	if (event->status <= EVENT_ANONYMOUS)
		encode_event(buffer, event);
	else
		write_signed(buffer, event->time);
}

/* The inverse of encode_row_event(), with the contract of decode_event(). */
void
decode_row_event(Bytes record, Event *event)
{
	ByteReader reader = make_byte_reader(record);
	uint64 status = read_unsigned(&reader);

	if (status <= EVENT_ANONYMOUS)
		decode_event(read_bytes(&reader, reader.end - reader.position), event);
	else
	{
		event->status = status == EVENT_IGNORED ? EVENT_IGNORED : EVENT_SKIPPED;
		event->form = EVENT_FORM_PLAIN;
		event->time = read_signed(&reader);
		event->item = event->id = EMPTY_BYTES;
		event->weight = event->slice_count = event->measure_count = 0;
	}
}
