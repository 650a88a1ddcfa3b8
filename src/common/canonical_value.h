/*
 * canonical_value.h
 *		The canonical text of a value of any type, which is what a stream stores.
 */
#ifndef TOPK_CANONICAL_VALUE_H
#define TOPK_CANONICAL_VALUE_H

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "lib/stringinfo.h"

#include "common/byte_buffer.h"
#include "common/type_output.h"
#include "common/compat.h"

typedef struct ValueFormat
{
	Oid type; /* never a domain */
	char typtype;
	bool is_array;
	bool is_varlena;
	TypeOutput *output; /* for a scalar */
	MemoryContext context;

	/* Made on first use: a composite's fields, or the one kind of element. */
	TupleDesc fields;
	struct ValueFormat **parts;
} ValueFormat;

/* In place of a text that cannot be built.  Its length exceeds every limit, and it has no data. */
#define UNFORMATTABLE_VALUE ((Bytes) {nullptr, PG_INT32_MAX})

extern void check_value_type(Oid type, Oid collation);
extern ValueFormat *create_value_format(Oid type);
extern Bytes format_canonical_value_slow(ValueFormat *format, Datum value, StringInfo scratch);
extern void append_canonical_json(StringInfo out, ValueFormat *format, Datum value, bool isnull);
[[noreturn]] extern void report_unformattable_value(const ValueFormat *format);
extern Oid get_summary_item_type(Oid type);

/*
 * Returns the canonical text of a non-null value, or UNFORMATTABLE_VALUE if it is too
 * large.  The result points into the value, or into "scratch", which is overwritten.
 * May leak memory in the current memory context.
 */
static pg_attribute_always_inline Bytes
format_canonical_value(ValueFormat *format, Datum value, StringInfo scratch)
{
	const char *text = DatumGetPointer(value);

	if (format->type != TEXTOID || unlikely(VARATT_IS_COMPRESSED(text) || VARATT_IS_EXTERNAL(text)))
		return format_canonical_value_slow(format, value, scratch);
	return (Bytes) {VARDATA_ANY(text), VARSIZE_ANY_EXHDR(text)};
}

#endif
