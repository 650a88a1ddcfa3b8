/*
 * summary_type.c
 *		The SQL type topk_summary: conversion to and from datums, input and output.
 */
#include "postgres.h"

#include "types/summary_type.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "sketch/summary_format.h"
#include "types/type_io.h"
#include "types/item_datum.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

/* Encode the "keep" heaviest entries and the pins as a flat value in CurrentMemoryContext. */
struct varlena *
summary_to_varlena(Summary *summary, uint32 keep)
{
	size_t size;
	char *bytes = summary_encode(summary, keep, CurrentMemoryContext, VARHDRSZ, &size);

	return finish_varlena(bytes, size);
}

/* Encode the summary at its stored capacity, as a flat value in CurrentMemoryContext. */
Datum
summary_to_datum(Summary *summary)
{
	return PointerGetDatum(
		summary_to_varlena(summary, summary_get_stored_capacity(summary_get_k(summary))));
}

/* Create an empty summary in "context", with the working capacity for k and a byte limit. */
Summary *
summary_create_for_k(MemoryContext context, ItemKind kind, int k)
{
	Summary *summary = summary_create(context, kind, k, summary_get_working_capacity(k));

	summary_limit_bytes(summary);
	return summary;
}

/* Decode a topk_summary into "context".  Any detoasted copy is left in CurrentMemoryContext. */
Summary *
summary_from_datum(MemoryContext context, Datum datum)
{
	struct varlena *value = detoast_packed(datum);
	SummaryHeader header = summary_get_header(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
	Summary *summary = summary_create_for_k(context, header.kind, header.k);

	summary_merge_encoded(summary, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
	return summary;
}

/*
 * Merge a topk_summary into "summary", whose k becomes the smaller of the two.  Raises a datatype
 * mismatch error if the item kinds differ.
 */
void
summary_merge_datum(Summary *summary, Datum datum)
{
	struct varlena *value = detoast_packed(datum);
	SummaryHeader header = summary_get_header(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));

	item_check_kind("topk_summary", summary_get_kind(summary), header.kind);
	summary_set_k(summary, Min(summary_get_k(summary), header.k));
	summary_merge_encoded(summary, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
}

static bool
needs_encoding(const char *bytes, size_t size)
{
	SummaryReader reader;

	if (!summary_reader_open(&reader, bytes, size) || reader.header.kind != ITEM_TEXT)
		return false;
	while (summary_reader_next(&reader))
	{
		if (!item_is_ascii(reader.item, reader.length))
			return true;
	}
	return false;
}

/* Validate an encoded summary whose text is in "encoding".  Returns an error detail, or nullptr. */
static const char *
validate_summary(const char *bytes, size_t size, int encoding)
{
	SummaryReader reader;
	size_t item_bytes = 0;

	if (!summary_reader_open(&reader, bytes, size))
		return reader.problem;
	while (summary_reader_next(&reader))
	{
		int length = (int) reader.length;

		/* Prefix compression lets a small value expand to a very large one. */
		item_bytes += reader.length;
		if (item_bytes > MaxAllocSize)
			return "Its items exceed 1 GB.";
		if (reader.header.kind == ITEM_TEXT &&
			pg_encoding_verifymbstr(encoding, reader.item, length) != length)
			return psprintf("An item is not valid in encoding \"%s\".",
							pg_encoding_to_char(encoding));
		CHECK_FOR_INTERRUPTS();
	}
	return reader.problem;
}

/* Writes the converted item to "buffer" and returns its length, or -1 if it has no conversion. */
typedef int (*ItemConverter)(const char *item, int length, char *buffer, int argument);

#define CONVERSION_BUFFER_BYTES (TOPK_MAX_ITEM_BYTES * MAX_CONVERSION_GROWTH + 1)

/*
 * Re-encode a valid summary as "kind", passing each item and "argument" to "convert".  Returns
 * nullptr if an item has no conversion or becomes too long, or if two items become equal.
 */
static struct varlena *
convert_items(const char *bytes, size_t size, ItemKind kind, ItemConverter convert, int argument)
{
	char *buffer = palloc(CONVERSION_BUFFER_BYTES);
	struct varlena *result = nullptr;
	SummaryHeader header = summary_get_header(bytes, size);
	Summary *summary = summary_create(CurrentMemoryContext, kind, header.k, header.entries);
	SummaryReader reader;
	bool convertible = summary_reader_open(&reader, bytes, size);

	header.kind = kind;
	summary_merge_header(summary, &header);
	while (convertible && summary_reader_next(&reader))
	{
		int length = convert(reader.item, (int) reader.length, buffer, argument);

		convertible = length >= 0 && length <= TOPK_MAX_ITEM_BYTES &&
					  !summary_is_tracked(summary, buffer, length);
		if (convertible)
			summary_merge_entry(summary, &reader, buffer, length);
		CHECK_FOR_INTERRUPTS();
	}
	if (convertible)
		result = summary_to_varlena(summary, header.entries);
	summary_free(summary);
	pfree(buffer);
	return result;
}

/* An ItemConverter that parses text with the input function of "kind". */
static int
parse_item_as_kind(const char *item, int length, char *buffer, int kind)
{
	PGFunction input = kind == ITEM_BIGINT ? int8in : kind == ITEM_UUID ? uuid_in : inet_in;
	ItemBytes parsed;

	memcpy(buffer, item, length);
	buffer[length] = '\0';
	item_from_datum(&parsed, kind, DirectFunctionCall1(input, CStringGetDatum(buffer)));
	memcpy(buffer, parsed.bytes, parsed.length);
	return (int) parsed.length;
}

/*
 * Like summary_to_datum(), but converts the summary's text items to "kind".  Each item must be the
 * output text of a distinct value of that type.
 */
Datum
summary_to_datum_as(Summary *summary, ItemKind kind)
{
	Assert(kind != ITEM_NONE);

	struct varlena *value = (struct varlena *) DatumGetPointer(summary_to_datum(summary));

	if (kind != ITEM_TEXT)
		value = convert_items(VARDATA(value), VARSIZE(value) - VARHDRSZ, kind, parse_item_as_kind,
							  kind);
	if (value == nullptr)
		elog(ERROR, "two items of a summary are spellings of one value");
	return PointerGetDatum(value);
}

/* An ItemConverter from "encoding" to the database encoding. */
static int
convert_item_encoding(const char *item, int length, char *buffer, int encoding)
{
	Oid conversion = FindDefaultConversionProc(encoding, GetDatabaseEncoding());

	buffer[0] = '\0';
	if (!OidIsValid(conversion) ||
		pg_do_encoding_conversion_buf(conversion, encoding, GetDatabaseEncoding(),
									  (unsigned char *) item, length, (unsigned char *) buffer,
									  CONVERSION_BUFFER_BYTES, true) != length)
		return -1;
	return (int) strlen(buffer);
}

/* TypeIoMethods.import: validate a summary, and convert its items to the database encoding. */
static struct varlena *
import_summary(const char *bytes, size_t size, int encoding, const char **problem)
{
	int database_encoding = GetDatabaseEncoding();

	/* As everywhere in the server, SQL_ASCII on either side means no conversion. */
	if (encoding == PG_SQL_ASCII)
		encoding = database_encoding;
	*problem = validate_summary(bytes, size, encoding);
	if (*problem)
		return nullptr;
	if (encoding == database_encoding || database_encoding == PG_SQL_ASCII ||
		!needs_encoding(bytes, size))
		return copy_to_varlena(bytes, size);

	struct varlena *value = convert_items(bytes, size, ITEM_TEXT, convert_item_encoding, encoding);

	if (value == nullptr)
		*problem = psprintf("An item in encoding \"%s\" has no equivalent in encoding \"%s\".",
							pg_encoding_to_char(encoding), GetDatabaseEncodingName());
	return value;
}

static const TypeIoMethods summary_io_methods = {"topk_summary", needs_encoding, import_summary};

DEFINE_IO_FUNCTIONS(topk_summary, summary_io_methods);
