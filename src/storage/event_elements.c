/*
 * event_elements.c
 *		The list of elements that is the item of an unnested row.
 *
 * Each element is a varint and its text.  The varint has the text's length above two bits of
 * status.  Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "storage/event_elements.h"

constexpr int STATUS_BITS = 2;

static_assert(EVENT_COUNTED == 0 && EVENT_ANONYMOUS == 1 && EVENT_SKIPPED == 3,
			  "the status of an element is stored");

/* Appends "element" to a list. */
void
write_event_element(StringInfo list, EventElement element)
{
	write_unsigned(list, (uint64) element.item.length << STATUS_BITS | element.status);
	write_bytes(list, element.item);
}

/* Reads the next element, which points into the list.  Returns false at the end. */
bool
read_event_element(ByteReader *list, EventElement *element)
{
	if (!has_remaining_bytes(list))
		return false;

	uint64 header = read_unsigned(list);

	if (header >> STATUS_BITS > TOPK_MAX_ITEM_BYTES)
		raise_sketch_error(SKETCH_CORRUPT, "A queued event's element is too long.");
	element->status = (EventStatus) (header & ((1 << STATUS_BITS) - 1));
	element->item = read_bytes(list, header >> STATUS_BITS);
	return true;
}

/* Prepares for expand_next_event().  "row" must outlive the expansion. */
void
begin_event_expansion(EventExpander *expander, const Event *row)
{
	Assert(has_event_elements(row) && row->item.length > 0);
	*expander = (EventExpander){make_byte_reader(row->item), *row};
}

/* Sets expander->event to that of the next element.  Returns false at the end. */
bool
expand_next_event(EventExpander *expander)
{
	Event *event = &expander->event;
	EventElement element;

	CHECK_FOR_INTERRUPTS();
	if (!read_event_element(&expander->elements, &element))
		return false;
	event->form = event->form == EVENT_FORM_LIST ? EVENT_FORM_PLAIN : EVENT_FORM_LATER_ELEMENT;
	event->status = element.status;
	event->item = element.item;
	return true;
}

static int
compare_elements(const void *left, const void *right)
{
	const EventElement *a = left;
	const EventElement *b = right;

	return a->status != b->status ? (int) a->status - (int) b->status :
									compare_bytes(a->item, b->item);
}

/* Returns the sorted elements of "event", and sets *count. */
static EventElement *
sort_elements(const Event *event, size_t *count)
{
	ByteReader list = make_byte_reader(event->item);
	EventElement *elements =
		palloc_array(EventElement, Min(event->item.length, MAX_EVENT_ELEMENTS));

	*count = 0;
	while (*count < MAX_EVENT_ELEMENTS && read_event_element(&list, &elements[*count]))
		++*count;
	qsort(elements, *count, sizeof(EventElement), compare_elements);
	return elements;
}

static Bytes
encode_without_item(Event event)
{
	StringInfo buffer = makeStringInfo();

	event.item = EMPTY_BYTES;
	encode_event(buffer, &event);
	return get_buffer_bytes(buffer);
}

static void
replace_elements(Event *event, StringInfo list)
{
	event->item = get_buffer_bytes(list);
	if (list->len == 0)
		event->status = EVENT_IGNORED;
}

/* If an UPDATE changes only the elements of a row without an id, leaves only those that differ. */
void
remove_unchanged_elements(Event *old_event, Event *new_event)
{
	if (!has_event_elements(old_event) || !has_event_elements(new_event) ||
		old_event->id.length > 0 ||
		!are_bytes_equal(encode_without_item(*old_event), encode_without_item(*new_event)))
		return;

	size_t old_count;
	size_t new_count;
	const EventElement *old = sort_elements(old_event, &old_count);
	const EventElement *new = sort_elements(new_event, &new_count);
	StringInfo removed = makeStringInfo();
	StringInfo added = makeStringInfo();

	for (size_t i = 0, j = 0; i < old_count || j < new_count;)
	{
		int order = i == old_count ? 1 : j == new_count ? -1 : compare_elements(&old[i], &new[j]);

		if (order != 0)
			write_event_element(order < 0 ? removed : added, order < 0 ? old[i] : new[j]);
		i += order <= 0;
		j += order >= 0;
	}
	replace_elements(old_event, removed);
	replace_elements(new_event, added);
}
