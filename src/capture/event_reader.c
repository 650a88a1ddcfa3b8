/*
 * event_reader.c
 *		Converting the values of a source row into an event.
 */
#include "postgres.h"

#include <stdckdint.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "capture/event_reader.h"
#include "capture/measure_reader.h"
#include "common/canonical_value.h"
#include "common/digest.h"
#include "definition/expressions.h"
#include "storage/event_elements.h"

/* A longer id is stored as its digest. */
constexpr uint32 MAX_PLAIN_ID_BYTES = 64;

/* The fixed values of a row.  Pairs of a label and a value follow. */
enum
{
	VALUE_TIME,
	VALUE_ITEM,
	VALUE_FIRST_LABEL
};

/* An item, id or dimension among a row's values. */
typedef struct ValueReader
{
	int index; /* 0 if the stream has no such value */
	ValueFormat *format;
	StringInfoData text;
	StringInfoData key;
	int key_prefix_length; /* of a dimension's name and its terminator */
} ValueReader;

struct EventReader
{
	Oid time_type;
	pg_tz *zone;
	int64 cached_local_second; /* the last local time read */
	int64 cached_offset_usec;  /* what converts that to UTC */
	ValueReader item;		   /* if it is unnested, of an element, and its key is the list */
	bool is_unnested;
	ArrayMetaState element_type;
	ValueReader id;
	int weight_index; /* 0 if the stream has no weight */
	Oid weight_type;
	List *measures;
	int dimension_count;
	ValueReader dimensions[FLEXIBLE_ARRAY_MEMBER];
};

static void
init_value_reader(ValueReader *reader, int index, Oid type)
{
	reader->index = index;
	reader->format = create_value_format(type);
	initStringInfo(&reader->text);
}

static void
init_element_reader(EventReader *reader, Oid array_type)
{
	ArrayMetaState *type = &reader->element_type;

	type->element_type = get_base_element_type(array_type);
	if (!OidIsValid(type->element_type))
		elog(ERROR, "unexpected type of an unnested item: %u", array_type);
	get_typlenbyvalalign(type->element_type, &type->typlen, &type->typbyval, &type->typalign);
	init_value_reader(&reader->item, VALUE_ITEM, type->element_type);
	initStringInfo(&reader->item.key);
	reader->is_unnested = true;
}

/*
 * Returns a reader, in the current memory context, for rows of these "types".  It takes
 * the labels from "values", which is any such row.  Local times are read in "zone".
 */
EventReader *
create_event_reader(pg_tz *zone, int value_count, const Oid *types, const NullableDatum *values)
{
	EventReader *reader = palloc0(sizeof(EventReader) + value_count / 2 * sizeof(ValueReader));

	reader->zone = zone;
	reader->cached_local_second = TIME_NEG_INFINITY;
	reader->time_type =
		types[VALUE_TIME] == TIMESTAMPTZOID ? TIMESTAMPTZOID : getBaseType(types[VALUE_TIME]);
	if (reader->time_type != TIMESTAMPTZOID && reader->time_type != TIMESTAMPOID &&
		reader->time_type != DATEOID)
		elog(ERROR, "unexpected type of event time: %u", types[VALUE_TIME]);

	for (int i = VALUE_FIRST_LABEL + 1; i < value_count; i += 2)
	{
		if (types[i - 1] != TEXTOID || values[i - 1].isnull)
			elog(ERROR, "an event's value has no label");

		char *label = TextDatumGetCString(values[i - 1].value);
		Measure measure;

		if (strcmp(label, LABEL_WEIGHT) == 0)
		{
			reader->weight_index = i;
			reader->weight_type = getBaseType(types[i]);
		}
		else if (strcmp(label, LABEL_UNNEST) == 0)
			init_element_reader(reader, types[VALUE_ITEM]);
		else if (strcmp(label, LABEL_ID) == 0)
		{
			init_value_reader(&reader->id, i, types[i]);
			initStringInfo(&reader->id.key);
		}
		else if (strncmp(label, LABEL_DIMENSION, strlen(LABEL_DIMENSION)) == 0 &&
				 reader->dimension_count < MAX_DIMENSIONS)
		{
			ValueReader *dimension = &reader->dimensions[reader->dimension_count++];

			init_value_reader(dimension, i, types[i]);
			initStringInfo(&dimension->key);
			appendStringInfoString(&dimension->key, label + strlen(LABEL_DIMENSION));
			dimension->key_prefix_length = dimension->key.len + 1;
		}
		else if (list_length(reader->measures) < MAX_MEASURES &&
				 parse_measure_label(label, &measure))
			reader->measures = append_measure_reader(reader->measures, &measure, i, types[i]);
		else
			elog(ERROR, "unexpected label of an event's value: \"%s\"", label);
	}
	if (value_count > VALUE_ITEM && !reader->is_unnested)
		init_value_reader(&reader->item, VALUE_ITEM, types[VALUE_ITEM]);
	return reader;
}

static TimestampTz
read_time(EventReader *reader, Datum value)
{
	Timestamp local;

	if (reader->time_type == TIMESTAMPTZOID)
		return DatumGetTimestampTz(value);

	/* An infinite date overflows. */
	if (reader->time_type != DATEOID)
		local = DatumGetTimestamp(value);
	else if (ckd_mul(&local, DatumGetDateADT(value), USECS_PER_DAY))
		return TIME_NEG_INFINITY;
	if (!is_valid_event_time(local))
		return TIME_NEG_INFINITY;
	if (convert_to_epoch_seconds(local) != reader->cached_local_second)
	{
		struct pg_tm fields;
		fsec_t fraction;

		timestamp2tm(local, nullptr, &fields, &fraction, nullptr, nullptr);
		reader->cached_local_second = convert_to_epoch_seconds(local);
		reader->cached_offset_usec = DetermineTimeZoneOffset(&fields, reader->zone) * USECS_PER_SEC;
	}
	return local + reader->cached_offset_usec;
}

static int64
read_weight(Oid type, Datum value)
{
	return type == INT2OID ? DatumGetInt16(value) :
		   type == INT4OID ? DatumGetInt32(value) :
							 DatumGetInt64(value);
}

/* An id starts with its length, so that increasing numbers sort in their numeric order. */
static Bytes
read_id(ValueReader *reader, Datum value)
{
	Bytes id = format_canonical_value(reader->format, value, &reader->text);
	Digest digest;

	if (id.data == nullptr)
		return UNFORMATTABLE_VALUE;
	reader->key.len = 0;
	write_unsigned(&reader->key, Min(id.length, MAX_PLAIN_ID_BYTES + 1));
	if (id.length > MAX_PLAIN_ID_BYTES)
	{
		digest = compute_digest(0, id);
		id = (Bytes){digest.bytes, sizeof(digest.bytes)};
	}
	write_bytes(&reader->key, id);
	return get_buffer_bytes(&reader->key);
}

/* Makes the elements of "array" the item of a counted event.  Without any, it is ignored. */
static pg_noinline void
read_elements(EventReader *reader, NullableDatum array, Event *event)
{
	StringInfo list = &reader->item.key;
	int count = 0;

	list->len = 0;
	if (!array.isnull)
	{
		ArrayIterator iterator =
			array_create_iterator(DatumGetArrayTypeP(array.value), 0, &reader->element_type);
		Datum value;
		bool is_null;

		while (array_iterate(iterator, &value, &is_null))
		{
			if (is_null)
				continue;
			if (++count > MAX_EVENT_ELEMENTS)
			{
				event->status = EVENT_SKIPPED;
				event->skip_reason =
					"Its array has more than " CppAsString2(MAX_EVENT_ELEMENTS) " elements.";
				return;
			}

			Bytes item = format_canonical_value(reader->item.format, value, &reader->item.text);

			write_event_element(list, item.length > TOPK_MAX_ITEM_BYTES ?
										  (EventElement){EVENT_SKIPPED, EMPTY_BYTES} :
										  (EventElement){EVENT_COUNTED, item});
		}
	}
	event->status = count > 0 ? EVENT_COUNTED : EVENT_IGNORED;
	event->form = EVENT_FORM_LIST;
	event->item = get_buffer_bytes(list);
}

/*
 * Fills "event" from a row's "values", of which only the time is read unless it
 * "passes_filter".  The event points into the values and the reader, and is valid until
 * the next call.  It may leave garbage in the current memory context.
 */
void
read_event(EventReader *reader, const NullableDatum *values, bool passes_filter, Event *event)
{
	const NullableDatum *weight = reader->weight_index ? &values[reader->weight_index] : nullptr;
	bool has_item = passes_filter && !values[VALUE_ITEM].isnull && !reader->is_unnested;

	event->time =
		values[VALUE_TIME].isnull ? TIME_NEG_INFINITY : read_time(reader, values[VALUE_TIME].value);
	event->weight = weight && !weight->isnull ? read_weight(reader->weight_type, weight->value) : 1;
	event->item = has_item ? format_canonical_value(reader->item.format, values[VALUE_ITEM].value,
													&reader->item.text) :
							 EMPTY_BYTES;
	event->form = EVENT_FORM_PLAIN;
	event->id = EMPTY_BYTES;
	event->slice_count = event->measure_count = 0;

	/* The weight is a measure too, and its NULL must leave the others counted. */
	if (unlikely(weight && weight->isnull))
		event->weight = 0;
	validate_event(event, has_item || reader->is_unnested,
				   !weight || !weight->isnull || reader->measures != NIL);
	if (!passes_filter)
		event->status = EVENT_IGNORED;
	if (unlikely(reader->is_unnested) && event->status == EVENT_COUNTED)
		read_elements(reader, values[VALUE_ITEM], event);
	if (event->status != EVENT_COUNTED)
		return;

	for (int i = 0; i < reader->dimension_count; i++)
	{
		ValueReader *dimension = &reader->dimensions[i];

		if (values[dimension->index].isnull)
			continue;

		Bytes value = format_canonical_value(dimension->format, values[dimension->index].value,
											 &dimension->text);

		/* No slice can have this value, so as for NULL the event counts in the others only. */
		if (value.length > TOPK_MAX_ITEM_BYTES)
			continue;
		dimension->key.len = dimension->key_prefix_length;
		write_bytes(&dimension->key, value);
		event->slice_keys[event->slice_count++] = get_buffer_bytes(&dimension->key);
	}
	if (reader->measures != NIL)
		read_measure_values(reader->measures, values, event);
	if (reader->id.index && !values[reader->id.index].isnull)
		event->id = read_id(&reader->id, values[reader->id.index].value);
	if (unlikely(event->id.data == nullptr))
	{
		event->id = EMPTY_BYTES;
		event->status = EVENT_SKIPPED;
		event->skip_reason = "Its event_id is too large.";
	}
}
