/*
 * type_output.c
 *		A type's text output, independent of the session's settings.
 *
 * The text equals that of the type's output function under DateStyle ISO,
 * IntervalStyle postgres, TimeZone UTC, bytea_output hex and a positive
 * extra_float_digits.  Streams store this text, so it must never change.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/rangetypes.h"
#include "utils/typcache.h"

#include "common/byte_buffer.h"
#include "common/type_output.h"
#include "common/compat.h"

typedef void (*AppendFunction)(StringInfo out, TypeOutput *output, Datum value);

struct TypeOutput
{
	AppendFunction append;
	Oid type; /* never a domain */
	FmgrInfo function;
	TypeOutput *element; /* a range's subtype, or a multirange's range type */
};

static void
append_date(StringInfo out, TypeOutput *output, Datum value)
{
	DateADT date = DatumGetDateADT(value);
	char text[MAXDATELEN + 1];
	struct pg_tm fields;

	if (DATE_NOT_FINITE(date))
		EncodeSpecialDate(date, text);
	else
	{
		j2date(date + POSTGRES_EPOCH_JDATE, &fields.tm_year, &fields.tm_mon, &fields.tm_mday);
		EncodeDateOnly(&fields, USE_ISO_DATES, text);
	}
	appendStringInfoString(out, text);
}

/* For timestamp and timestamptz. */
static void
append_timestamp(StringInfo out, TypeOutput *output, Datum value)
{
	Timestamp timestamp = DatumGetTimestamp(value);
	char text[MAXDATELEN + 1];
	struct pg_tm fields;
	fsec_t microseconds;

	if (TIMESTAMP_NOT_FINITE(timestamp))
		EncodeSpecialTimestamp(timestamp, text);
	else
	{
		if (timestamp2tm(timestamp, nullptr, &fields, &microseconds, nullptr, nullptr) != 0)
			ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
					errmsg("timestamp out of range"));

		/* EncodeDateTime() omits the offset if tm_isdst is negative. */
		fields.tm_isdst = 0;
		EncodeDateTime(&fields, microseconds, output->type == TIMESTAMPTZOID, 0, nullptr,
					   USE_ISO_DATES, text);
	}
	appendStringInfoString(out, text);
}

static void
append_interval(StringInfo out, TypeOutput *output, Datum value)
{
	char text[MAXDATELEN + 1];

	compat_encode_interval(DatumGetIntervalP(value), INTSTYLE_POSTGRES, text);
	appendStringInfoString(out, text);
}

/* For float4 and float8. */
static void
append_float(StringInfo out, TypeOutput *output, Datum value)
{
	char *text = reserve_bytes(out, DOUBLE_SHORTEST_DECIMAL_LEN);

	out->len += output->type == FLOAT4OID ?
					float_to_shortest_decimal_buf(DatumGetFloat4(value), text) :
					double_to_shortest_decimal_buf(DatumGetFloat8(value), text);
}

static void
append_bytea(StringInfo out, TypeOutput *output, Datum value)
{
	bytea *bytes = DatumGetByteaPP(value);
	size_t length = VARSIZE_ANY_EXHDR(bytes);

	appendStringInfoString(out, "\\x");
	out->len += (int) hex_encode(VARDATA_ANY(bytes), length, reserve_bytes(out, 2 * length));
}

/* Quotes the bound by the rules of a range literal. */
static void
append_range_bound(StringInfo out, TypeOutput *subtype, const RangeBound *bound)
{
	int start = out->len;

	if (bound->infinite)
		return;
	append_type_output(out, subtype, bound->val);

	char *text = pnstrdup(out->data + start, out->len - start);

	if (text[0] != '\0' && strpbrk(text, "\"\\()[], \t\n\v\f\r") == nullptr)
		return;
	out->len = start;
	appendStringInfoChar(out, '"');
	for (const char *character = text; *character; character++)
	{
		if (*character == '"' || *character == '\\')
			appendStringInfoChar(out, *character);
		appendStringInfoChar(out, *character);
	}
	appendStringInfoChar(out, '"');
}

static void
append_range(StringInfo out, TypeOutput *output, Datum value)
{
	RangeBound lower;
	RangeBound upper;
	bool is_empty;

	check_stack_depth();
	range_deserialize(lookup_type_cache(output->type, TYPECACHE_RANGE_INFO),
					  DatumGetRangeTypeP(value), &lower, &upper, &is_empty);
	if (is_empty)
	{
		appendStringInfoString(out, "empty");
		return;
	}
	appendStringInfoChar(out, lower.inclusive ? '[' : '(');
	append_range_bound(out, output->element, &lower);
	appendStringInfoChar(out, ',');
	append_range_bound(out, output->element, &upper);
	appendStringInfoChar(out, upper.inclusive ? ']' : ')');
}

static void
append_multirange(StringInfo out, TypeOutput *output, Datum value)
{
	RangeType **ranges;
	int32 range_count;

	multirange_deserialize(lookup_type_cache(output->element->type, TYPECACHE_RANGE_INFO),
						   DatumGetMultirangeTypeP(value), &range_count, &ranges);
	appendStringInfoChar(out, '{');
	for (int i = 0; i < range_count; i++)
	{
		if (i > 0)
			appendStringInfoChar(out, ',');
		append_range(out, output->element, RangeTypePGetDatum(ranges[i]));
	}
	appendStringInfoChar(out, '}');
}

/* For a type whose output function reads no setting. */
static void
append_function_result(StringInfo out, TypeOutput *output, Datum value)
{
	appendStringInfoString(out, OutputFunctionCall(&output->function, value));
}

static void
override_setting(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/*
 * Assigns session_timezone directly.  Many servers do not run in UTC, and
 * set_config_option() for each value would triple the cost of an insert there.
 */
static void
append_in_utc(StringInfo out, TypeOutput *output, Datum value)
{
	static pg_tz *utc;
	pg_tz *saved_timezone = session_timezone;

	if (utc == nullptr)
		utc = pg_tzset("GMT");
	session_timezone = utc;
	PG_TRY();
	{
		append_function_result(out, output, value);
	}
	PG_FINALLY();
	{
		session_timezone = saved_timezone;
	}
	PG_END_TRY();
}

/*
 * For any other type.  Overrides only the output settings that differ from their
 * defaults.  After an error, the abort restores them.
 */
static void
append_with_fixed_settings(StringInfo out, TypeOutput *output, Datum value)
{
	if (DateStyle == USE_ISO_DATES && IntervalStyle == INTSTYLE_POSTGRES &&
		extra_float_digits > 0 && bytea_output == BYTEA_OUTPUT_HEX)
	{
		append_in_utc(out, output, value);
		return;
	}

	int nest_level = NewGUCNestLevel();

	if (DateStyle != USE_ISO_DATES)
		override_setting("DateStyle", "ISO");
	if (IntervalStyle != INTSTYLE_POSTGRES)
		override_setting("IntervalStyle", "postgres");
	if (extra_float_digits <= 0)
		override_setting("extra_float_digits", "1");
	if (bytea_output != BYTEA_OUTPUT_HEX)
		override_setting("bytea_output", "hex");
	append_in_utc(out, output, value);
	AtEOXact_GUC(false, nest_level);
}

static AppendFunction
choose_append_function(Oid type)
{
	switch (type)
	{
		case DATEOID:
			return append_date;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return append_timestamp;
		case INTERVALOID:
			return append_interval;
		case FLOAT4OID:
		case FLOAT8OID:
			return append_float;
		case BYTEAOID:
			return append_bytea;
		default:
			break;
	}

	char typtype = get_typtype(type);
	char category;
	bool is_preferred;

	if (typtype == TYPTYPE_RANGE)
		return append_range;
	if (typtype == TYPTYPE_MULTIRANGE)
		return append_multirange;

	/* Of the other built-in base types, only geometric types and arrays depend on a setting. */
	get_type_category_preferred(type, &category, &is_preferred);
	if (typtype == TYPTYPE_ENUM ||
		(type < FirstGenbkiObjectId && typtype == TYPTYPE_BASE &&
		 category != TYPCATEGORY_GEOMETRIC && category != TYPCATEGORY_ARRAY))
		return append_function_result;
	return append_with_fixed_settings;
}

/*
 * Prepares the output of "type", or of its base type if it is a domain.  Needs a
 * transaction.  The result is allocated in the current memory context.
 */
TypeOutput *
create_type_output(Oid type)
{
	TypeOutput *output = palloc0_object(TypeOutput);
	Oid function;
	bool is_varlena;

	check_stack_depth();
	output->type = getBaseType(type);
	output->append = choose_append_function(output->type);
	if (output->append == append_range)
		output->element = create_type_output(get_range_subtype(output->type));
	else if (output->append == append_multirange)
		output->element = create_type_output(get_multirange_range(output->type));
	getTypeOutputInfo(output->type, &function, &is_varlena);
	fmgr_info(function, &output->function);
	return output;
}

/*
 * Appends the text of a non-null value to "out", which may be left without a
 * terminating zero byte.  May leak memory in the current memory context.
 */
void
append_type_output(StringInfo out, TypeOutput *output, Datum value)
{
	output->append(out, output, value);
}
