/*
 * normalize_value.c
 *		Choosing one representative of the values of a type that compare equal.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/rangetypes.h"
#include "utils/typcache.h"

#include "common/compat.h"
#include "common/normalize_value.h"

static Datum
normalize_range(TypeCacheEntry *type, RangeType *range)
{
	RangeBound bounds[2];
	bool is_empty;

	range_deserialize(type, range, &bounds[0], &bounds[1], &is_empty);
	for (int i = 0; !is_empty && i < 2; i++)
		if (!bounds[i].infinite)
			bounds[i].val = normalize_value(type->rngelemtype->type_id, bounds[i].val);
	return RangeTypePGetDatum(range_serialize(type, &bounds[0], &bounds[1], is_empty, nullptr));
}

static Datum
normalize_multirange(TypeCacheEntry *type, Datum value)
{
	RangeType **ranges;
	int32 range_count;

	multirange_deserialize(type->rngtype, DatumGetMultirangeTypeP(value), &range_count, &ranges);
	for (int i = 0; i < range_count; i++)
		ranges[i] = DatumGetRangeTypeP(normalize_range(type->rngtype, ranges[i]));
	return PointerGetDatum(make_multirange(type->type_id, type->rngtype, range_count, ranges));
}

static Datum
normalize_array(Datum value)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	const TypeCacheEntry *element = lookup_type_cache(ARR_ELEMTYPE(array), 0);
	Datum *values;
	bool *nulls;
	int count;

	deconstruct_array(array, element->type_id, element->typlen, element->typbyval,
					  element->typalign, &values, &nulls, &count);
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			values[i] = normalize_value(element->type_id, values[i]);
	return PointerGetDatum(construct_md_array(values, nulls, ARR_NDIM(array), ARR_DIMS(array),
											  ARR_LBOUND(array), element->type_id, element->typlen,
											  element->typbyval, element->typalign));
}

static Datum
normalize_composite(Oid type, Datum value)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
	Datum *values = palloc_array(Datum, fields->natts);
	bool *nulls = palloc_array(bool, fields->natts);

	heap_deform_tuple(&tuple, fields, values, nulls);
	for (int i = 0; i < fields->natts; i++)
		if (!nulls[i] && !TupleDescAttr(fields, i)->attisdropped)
			values[i] = normalize_value(TupleDescAttr(fields, i)->atttypid, values[i]);
	return HeapTupleGetDatum(heap_form_tuple(fields, values, nulls));
}

static Datum
normalize_jsonb(Datum value)
{
	JsonbIterator *iterator = JsonbIteratorInit(&DatumGetJsonbP(value)->root);
	JsonbInState state = {};
	JsonbIteratorToken token;
	JsonbValue part;

	while ((token = JsonbIteratorNext(&iterator, &part, false)) != WJB_DONE)
	{
		bool is_scalar = token == WJB_KEY || token == WJB_VALUE || token == WJB_ELEM;
		bool wraps_scalar = token == WJB_BEGIN_ARRAY && part.val.array.rawScalar;

		if (is_scalar && part.type == jbvNumeric)
			part.val.numeric = DatumGetNumeric(
				DirectFunctionCall1(numeric_trim_scale, NumericGetDatum(part.val.numeric)));
		pushJsonbValue(&state, token, is_scalar || wraps_scalar ? &part : nullptr);
	}
	return PointerGetDatum(JsonbValueToJsonb(state.result));
}

/* Returns whether the months of "interval" fit their field once its days and time are carried. */
bool
can_justify_interval(const Interval *interval)
{
	int64 months =
		interval->month + (interval->day + interval->time / USECS_PER_DAY) / DAYS_PER_MONTH;

	return (months >= PG_INT32_MIN && months <= PG_INT32_MAX) || INTERVAL_NOT_FINITE(interval);
}

/*
 * Returns the same value, bit for bit, for all non-null values of "type" that compare equal.
 * Needs a transaction.  The result is "value", or is allocated in the current memory context.
 */
Datum
normalize_value(Oid type, Datum value)
{
	switch (type)
	{
		case NUMERICOID:
			return DirectFunctionCall1(numeric_trim_scale, value);
		case FLOAT4OID:
			return DatumGetFloat4(value) == 0 ? Float4GetDatum(0) : value;
		case FLOAT8OID:
			return DatumGetFloat8(value) == 0 ? Float8GetDatum(0) : value;
		case INTERVALOID:
			return can_justify_interval(DatumGetIntervalP(value)) ?
					   DirectFunctionCall1(interval_justify_interval, value) :
					   value;
		case BPCHAROID:
			return DirectFunctionCall1(rtrim1, value);
		case JSONBOID:
			return normalize_jsonb(value);
		case UUIDOID:
		case INETOID:
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return value;
		default:
			break;
	}

	const TypeCacheEntry *entry = lookup_type_cache(type, 0);

	check_stack_depth();
	switch (entry->typtype)
	{
		case TYPTYPE_DOMAIN:
			return normalize_value(getBaseType(type), value);
		case TYPTYPE_RANGE:
			return normalize_range(lookup_type_cache(type, TYPECACHE_RANGE_INFO),
								   DatumGetRangeTypeP(value));
		case TYPTYPE_MULTIRANGE:
			return normalize_multirange(lookup_type_cache(type, TYPECACHE_MULTIRANGE_INFO), value);
		case TYPTYPE_COMPOSITE:
			return normalize_composite(type, value);
		default:
			return entry->typlen == -1 && OidIsValid(entry->typelem) &&
						   get_array_type(entry->typelem) == type ?
					   normalize_array(value) :
					   value;
	}
}
