/*
 * canonical_value.c
 *		The canonical text of a value of any type, which is what a stream stores.
 *
 * Two values get the same text exactly when GROUP BY puts them together, and no
 * setting of the writer's connection changes it.  Composites and arrays read
 * as JSON arrays.
 */
#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/pg_range.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "common/canonical_value.h"
#include "common/byte_buffer.h"
#include "common/compat.h"
#include "common/normalize_value.h"

/* Formatting stops past these limits, long before it would exhaust a buffer or the stack. */
constexpr size_t MAX_CANONICAL_BYTES = (size_t) 16 * 1024 * 1024;
constexpr int MAX_JSON_DEPTH = TOPK_MAX_ITEM_BYTES / 2;

/* These and the other append_ functions return false if the value has no canonical text. */
[[nodiscard]] static bool append_canonical_text(StringInfo out, ValueFormat *format, Datum value);
[[nodiscard]] static bool append_json_element(StringInfo out, ValueFormat *format, Datum value,
											  bool isnull);

/* A range compares its bounds with its own operator class and collation. */
static void
check_range_type(Oid type)
{
	HeapTuple tuple = SearchSysCache1(RANGETYPE, ObjectIdGetDatum(type));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for range type %u", type);

	FormData_pg_range range = *(Form_pg_range) GETSTRUCT(tuple);
	Oid input_type = get_opclass_input_type(range.rngsubopc);

	ReleaseSysCache(tuple);
	if (get_opfamily_member(get_opclass_family(range.rngsubopc), input_type, input_type,
							BTEqualStrategyNumber) !=
		lookup_type_cache(range.rngsubtype, TYPECACHE_EQ_OPR)->eq_opr)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("values of type %s that are equal may be spelled differently",
					   format_type_be(type)),
				errdetail("Its operator class does not have the equality of type %s.",
						  format_type_be(range.rngsubtype)),
				errhint("Count its bounds, as in (lower(x), upper(x))."));
	check_value_type(range.rngsubtype, range.rngcollation);
}

/*
 * Raises an error if equal values of "type" under "collation" could get different
 * canonical texts.  Needs a transaction.
 */
void
check_value_type(Oid type, Oid collation)
{
	Oid base = getBaseType(type);
	Oid output;
	bool is_varlena;
	char *output_name;

	check_stack_depth();
	getTypeOutputInfo(base, &output, &is_varlena);
	output_name = get_func_name(output);

	if ((OidIsValid(collation) && !get_collation_isdeterministic(collation)) ||
		strcmp(output_name, "citextout") == 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("values of %s that are equal may be spelled differently",
					   strcmp(output_name, "citextout") == 0 ? "type citext" :
															   "a nondeterministic collation"),
				errhint("Count one spelling, such as lower(x) COLLATE \"C\"."));
	if (base < FirstGenbkiObjectId && strncmp(output_name, "reg", 3) == 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the text of type %s depends on the search_path", format_type_be(base)),
				errhint("Cast it to oid, or store the name as text."));

	if (type_is_array(base))
		check_value_type(get_element_type(base), collation);
	else if (type_is_range(base))
		check_range_type(base);
	else if (type_is_multirange(base))
		check_range_type(get_multirange_range(base));
	else if (get_typtype(base) == TYPTYPE_COMPOSITE)
	{
		TupleDesc desc = lookup_rowtype_tupdesc_copy(base, -1);

		for (int i = 0; i < desc->natts; i++)
			if (!TupleDescAttr(desc, i)->attisdropped)
				check_value_type(TupleDescAttr(desc, i)->atttypid,
								 TupleDescAttr(desc, i)->attcollation);
	}
}

/*
 * Prepares the formatting of "type".  Needs a transaction.  The result, and what it
 * caches later, is allocated in the current memory context.
 */
ValueFormat *
create_value_format(Oid type)
{
	ValueFormat *format = palloc0(sizeof(ValueFormat));

	format->context = CurrentMemoryContext;
	format->type = type;
	format->is_varlena = true;
	if (type == TEXTOID)
		return format;
	format->type = getBaseType(type);
	format->is_varlena = get_typlen(format->type) == -1;
	format->typtype = format->type == RECORDOID ? TYPTYPE_COMPOSITE : get_typtype(format->type);
	format->is_array = type_is_array(format->type) || format->type == RECORDARRAYOID;
	if (!format->is_array && format->typtype != TYPTYPE_COMPOSITE)
		format->output = create_type_output(format->type);
	return format;
}

static ValueFormat *
get_element_format(ValueFormat *format, Oid type)
{
	if (format->parts == NULL)
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(format->context);
		ValueFormat *element = create_value_format(type);

		format->parts = palloc_object(ValueFormat *);
		format->parts[0] = element;
		MemoryContextSwitchTo(oldcontext);
	}
	return format->parts[0];
}

static void
append_integer(StringInfo out, int64 value)
{
	char *at = reserve_bytes(out, MAXINT8LEN + 1);

	out->len += pg_lltoa(value, at);
}

static bool
append_composite(StringInfo out, ValueFormat *format, Datum value)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	const char *separator = "";

	if (format->fields == NULL || format->fields->tdtypmod != HeapTupleHeaderGetTypMod(header))
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(format->context);
		TupleDesc desc = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(header),
													 HeapTupleHeaderGetTypMod(header));

		format->parts = palloc0_array(ValueFormat *, desc->natts);
		for (int i = 0; i < desc->natts; i++)
			if (!TupleDescAttr(desc, i)->attisdropped)
				format->parts[i] = create_value_format(TupleDescAttr(desc, i)->atttypid);
		format->fields = desc;
		MemoryContextSwitchTo(oldcontext);
	}

	appendStringInfoChar(out, '[');
	for (int i = 0; i < format->fields->natts; i++)
	{
		bool isnull;
		Datum field;

		if (format->parts[i] == NULL)
			continue;
		field = heap_getattr(&tuple, i + 1, format->fields, &isnull);
		appendStringInfoString(out, separator);
		if (!append_json_element(out, format->parts[i], field, isnull))
			return false;
		separator = ", ";
	}
	appendStringInfoChar(out, ']');
	return true;
}

static bool
append_dimension(StringInfo out, ValueFormat *element, ArrayIterator elements, const int *sizes,
				 int depth)
{
	appendStringInfoChar(out, '[');
	for (int i = 0; depth > 0 && i < sizes[0]; i++)
	{
		Datum value;
		bool isnull;

		if (i > 0)
			appendStringInfoString(out, ", ");
		if (depth > 1 ? !append_dimension(out, element, elements, sizes + 1, depth - 1) :
						array_iterate(elements, &value, &isnull) &&
							!append_json_element(out, element, value, isnull))
			return false;
	}
	appendStringInfoChar(out, ']');
	return true;
}

static bool
append_array(StringInfo out, ValueFormat *format, Datum value)
{
	ArrayType *array = DatumGetArrayTypeP(value);

	return append_dimension(out, get_element_format(format, ARR_ELEMTYPE(array)),
							array_create_iterator(array, 0, NULL), ARR_DIMS(array),
							ARR_NDIM(array));
}

/* A number of a few bytes can have 147,000 digits, and nesting costs stack. */
static bool
is_jsonb_within_limits(Datum value)
{
	JsonbIterator *iterator = JsonbIteratorInit(&DatumGetJsonbP(value)->root);
	JsonbIteratorToken token;
	JsonbValue part;
	size_t digit_count = 0;
	int depth = 0;

	while ((token = JsonbIteratorNext(&iterator, &part, false)) != WJB_DONE)
	{
		depth += (token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT) -
				 (token == WJB_END_ARRAY || token == WJB_END_OBJECT);
		if ((token == WJB_VALUE || token == WJB_ELEM) && part.type == jbvNumeric)
			digit_count += strlen(numeric_normalize(part.val.numeric));
		if (depth > MAX_JSON_DEPTH || digit_count > MAX_CANONICAL_BYTES)
			return false;
	}
	return true;
}

static inline bool
is_string(Oid type)
{
	return type == TEXTOID || type == VARCHAROID || type == BPCHAROID;
}

static inline Bytes
string_bytes(Oid type, Datum value)
{
	text *string = (text *) DatumGetPointer(value);
	Bytes bytes;

	if (unlikely(VARATT_IS_COMPRESSED(string) || VARATT_IS_EXTERNAL(string)))
		string = DatumGetTextPP(value);
	bytes = (Bytes){VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string)};
	while (type == BPCHAROID && bytes.length > 0 && bytes.data[bytes.length - 1] == ' ')
		bytes.length--;
	return bytes;
}

static bool
append_canonical_text(StringInfo out, ValueFormat *format, Datum value)
{
	Oid type = format->type;

	if ((format->is_varlena && toast_raw_datum_size(value) > MAX_CANONICAL_BYTES) ||
		(type == JSONBOID && !is_jsonb_within_limits(value)) ||
		(type == INTERVALOID && !can_justify_interval(DatumGetIntervalP(value))))
		return false;

	if (type == INT8OID || type == MONEYOID)
		append_integer(out, DatumGetInt64(value));
	else if (type == INT4OID)
		append_integer(out, DatumGetInt32(value));
	else if (type == INT2OID)
		append_integer(out, DatumGetInt16(value));
	else if (type == BOOLOID)
		appendStringInfoString(out, DatumGetBool(value) ? "true" : "false");
	else if (is_string(type))
		write_bytes(out, string_bytes(type, value));
	else if (format->typtype == TYPTYPE_COMPOSITE)
		return append_composite(out, format, value);
	else if (format->is_array)
		return append_array(out, format, value);
	else
		append_type_output(out, format->output, normalize_value(type, value));
	return (size_t) out->len <= MAX_CANONICAL_BYTES;
}

static bool
append_json_element(StringInfo out, ValueFormat *format, Datum value, bool isnull)
{
	Oid type = format->type;
	bool is_number = type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID ||
					 type == FLOAT4OID || type == FLOAT8OID;
	int start = out->len;
	char *plain;

	check_stack_depth();
	if (isnull)
	{
		appendStringInfoString(out, "null");
		return (size_t) out->len <= MAX_CANONICAL_BYTES;
	}

	if (!append_canonical_text(out, format, value))
		return false;
	if (type == BOOLOID || format->is_array || format->typtype == TYPTYPE_COMPOSITE ||
		(is_number && isdigit((unsigned char) out->data[out->len - 1])))
		return true;

	plain = pnstrdup(out->data + start, out->len - start);
	out->len = start;
	escape_json(out, plain);
	pfree(plain);
	return true;
}

/* Raises the error for a value of format->type that has no canonical text. */
void
report_unformattable_value(const ValueFormat *format)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("value of type %s is too large for a stream", format_type_be(format->type)),
			errhint("Streams skip the rows that have such a value."));
}

/*
 * Appends a value as an element of a JSON array.  "out" may be left without a
 * terminating zero byte.  May leak memory in the current memory context.
 */
void
append_canonical_json(StringInfo out, ValueFormat *format, Datum value, bool isnull)
{
	if (!append_json_element(out, format, value, isnull))
		report_unformattable_value(format);
}

/* The out-of-line part of format_canonical_value(), with the same contract. */
Bytes
format_canonical_value_slow(ValueFormat *format, Datum value, StringInfo scratch)
{
	if (is_string(format->type))
		return string_bytes(format->type, value);
	scratch->len = 0;
	return append_canonical_text(scratch, format, value) ? get_buffer_bytes(scratch) :
														   UNFORMATTABLE_VALUE;
}

/* Returns the item type of a topk_summary that holds values of "type": int8, uuid, inet or text. */
Oid
get_summary_item_type(Oid type)
{
	type = getBaseType(type);
	if (type == INT2OID || type == INT4OID || type == INT8OID)
		return INT8OID;
	return type == UUIDOID || type == INETOID ? type : TEXTOID;
}
