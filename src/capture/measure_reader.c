/*
 * measure_reader.c
 *		Converting the values of a row's measures into weights.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "capture/measure_reader.h"
#include "common/canonical_value.h"
#include "common/compat.h"
#include "scan/scaled_numeric.h"
#include "sketch/hash.h"

/* The greatest magnitude of one value, in units of the measure's scale. */
constexpr int64 MAX_MEASURE_WEIGHT = INT64CONST(1000000000000000000);

/* Stands for a value that is NaN, infinite or too large. */
constexpr int64 INVALID_WEIGHT = PG_INT64_MAX;

typedef struct MeasureReader
{
	int index; /* among the row's values */
	Bytes key; /* of the measure's overall slice */
	Oid type;
	int scale;
	double multiplier;	 /* 10^scale */
	ValueFormat *format; /* null unless it is a distinct count */
	StringInfoData text;
} MeasureReader;

/* Appends a reader, in the current memory context, for the value of "type" at "index". */
List *
append_measure_reader(List *readers, const Measure *measure, int index, Oid type)
{
	MeasureReader *reader = palloc_object(MeasureReader);

	*reader = (MeasureReader){.index = index,
							  .key = {measure->prefix, strlen(measure->prefix) + 1},
							  .type = getBaseType(type),
							  .scale = measure->scale,
							  .multiplier = pow(10, measure->scale)};
	if (is_distinct_measure(measure))
	{
		reader->format = create_value_format(type);
		initStringInfo(&reader->text);
	}
	return lappend(readers, reader);
}

static int64
convert_float(const MeasureReader *reader, double value)
{
	double units = round(value * reader->multiplier);

	/* The comparison is false for NaN. */
	return fabs(units) <= (double) MAX_MEASURE_WEIGHT ? (int64) units : INVALID_WEIGHT;
}

static int64
convert_numeric(const MeasureReader *reader, Datum value)
{
	int64 weight;

	if (likely(convert_numeric_to_scaled(value, reader->scale, &weight, &(int){})))
		return weight;

	Datum limit = NumericGetDatum(int64_div_fast_to_numeric(MAX_MEASURE_WEIGHT, reader->scale));

	/* NaN sorts after every number. */
	if (DatumGetBool(
			DirectFunctionCall2(numeric_gt, DirectFunctionCall1(numeric_abs, value), limit)))
		return INVALID_WEIGHT;
	value = DirectFunctionCall2(numeric_round, value, Int32GetDatum(reader->scale));
	value = DirectFunctionCall2(numeric_mul, value,
								NumericGetDatum(int64_to_numeric((int64) reader->multiplier)));
	return DatumGetInt64(DirectFunctionCall1(numeric_int8, value));
}

static int64
convert_summand(const MeasureReader *reader, Datum value)
{
	switch (reader->type)
	{
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
			return DatumGetInt32(value);
		case INT8OID:
		case MONEYOID:
			return DatumGetInt64(value);
		case FLOAT4OID:
			return convert_float(reader, DatumGetFloat4(value));
		case FLOAT8OID:
			return convert_float(reader, DatumGetFloat8(value));
		case NUMERICOID:
			return convert_numeric(reader, value);
		default:
			elog(ERROR, "unexpected type of a measure's value: %u", reader->type);
	}
}

static MeasureValue
read_measure_value(MeasureReader *reader, Datum value)
{
	if (reader->format)
	{
		Bytes member = format_canonical_value(reader->format, value, &reader->text);

		return member.data ?
				   (MeasureValue){reader->key, (int64) hash_item(member.data, member.length)} :
				   (MeasureValue){EMPTY_BYTES, 0};
	}

	int64 weight = convert_summand(reader, value);

	return weight >= -MAX_MEASURE_WEIGHT && weight <= MAX_MEASURE_WEIGHT ?
			   (MeasureValue){reader->key, weight} :
			   (MeasureValue){EMPTY_BYTES, 0};
}

/*
 * Sets the measures of "event" from the row's "values" that are not NULL.  They point into
 * "readers".  It may leave garbage in the current memory context.
 */
void
read_measure_values(const List *readers, const NullableDatum *values, Event *event)
{
	event->measure_count = 0;
	foreach_ptr(MeasureReader, reader, readers)
		if (!values[reader->index].isnull)
			event->measures[event->measure_count++] =
				read_measure_value(reader, values[reader->index].value);
}

static bool
are_counted_in_same_groups(const Event *a, const Event *b)
{
	if (a->status != EVENT_COUNTED || b->status != EVENT_COUNTED || a->id.length > 0 ||
		b->id.length > 0 || a->slice_count != b->slice_count ||
		convert_to_epoch_seconds(a->time) != convert_to_epoch_seconds(b->time) ||
		!are_bytes_equal(a->item, b->item))
		return false;
	for (int i = 0; i < a->slice_count; i++)
		if (!are_bytes_equal(a->slice_keys[i], b->slice_keys[i]))
			return false;
	return true;
}

/*
 * Removes from both events of an UPDATE the members that it leaves where they were.  Retracting a
 * member would invalidate its distinct count.
 */
void
remove_unchanged_members(Event *old_event, Event *new_event)
{
	if (old_event->measure_count == 0 || !are_counted_in_same_groups(old_event, new_event))
		return;
	for (int i = old_event->measure_count - 1; i >= 0; i--)
		for (int j = 0; j < new_event->measure_count; j++)
		{
			MeasureValue *old_value = &old_event->measures[i];
			MeasureValue *new_value = &new_event->measures[j];

			if (!is_distinct_key(old_value->key) || old_value->weight != new_value->weight ||
				!are_bytes_equal(old_value->key, new_value->key))
				continue;
			*old_value = old_event->measures[--old_event->measure_count];
			*new_value = new_event->measures[--new_event->measure_count];
			break;
		}
}
