/*
 * type_io.c
 *		Text and binary input and output, shared by topk_summary and cms.
 *
 * The binary form is the name of the encoding of the value's text, a zero byte, and the stored
 * bytes.  The name is empty if all text is ASCII.  The text form is the binary form in base64.
 * Text is converted on input only, so that output, and therefore a dump, cannot fail.
 */
#include "postgres.h"

#include "types/type_io.h"

#include "common/base64.h"
#include "common/compat.h"
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"

/* The largest value whose base64 form fits in MaxAllocSize. */
#define MAX_VALUE_BYTES (MaxAllocSize / 4 * 3 - 128)

/*
 * Set the varlena header of an encoder's result in place.  "size" includes a prefix of VARHDRSZ
 * bytes.  Raises an error if it exceeds MAX_VALUE_BYTES.
 */
struct varlena *
finish_varlena(char *bytes, size_t size)
{
	Assert(size >= VARHDRSZ);

	if (size > MAX_VALUE_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("summary of %zu bytes is too large to store", size),
				errhint("Use a smaller k or shorter items."));
	SET_VARSIZE(bytes, size);
	return (struct varlena *) bytes;
}

/* Return a varlena with a copy of "bytes", allocated in CurrentMemoryContext. */
struct varlena *
copy_to_varlena(const char *bytes, size_t size)
{
	char *copy = palloc(VARHDRSZ + size);

	memcpy(copy + VARHDRSZ, bytes, size);
	SET_VARSIZE(copy, VARHDRSZ + size);
	return (struct varlena *) copy;
}

/*
 * Convert the binary form to a stored value.  Returns nullptr, with *problem set, if it is invalid.
 */
static struct varlena *
import_binary(const TypeIoMethods *type, const char *bytes, size_t size, const char **problem)
{
	size_t name_length = strnlen(bytes, size);
	int encoding = PG_SQL_ASCII;

	*problem = "It is cut short, or is not a value of this type.";
	if (name_length == size)
		return nullptr;
	if (name_length > 0)
		encoding = pg_valid_server_encoding(bytes);
	*problem = "It does not start with the name of a known encoding.";
	if (encoding < 0)
		return nullptr;
	return type->import(bytes + name_length + 1, size - name_length - 1, encoding, problem);
}

/* Return the binary form of "datum", allocated in CurrentMemoryContext. */
static bytea *
export_binary(const TypeIoMethods *type, Datum datum)
{
	struct varlena *value = PG_DETOAST_DATUM_PACKED(datum);
	const char *bytes = VARDATA_ANY(value);
	int size = (int) VARSIZE_ANY_EXHDR(value);
	bool has_encoding_name = type->needs_encoding && type->needs_encoding(bytes, size);
	const char *encoding = has_encoding_name ? GetDatabaseEncodingName() : "";
	StringInfoData buffer;

	pq_begintypsend(&buffer);
	pq_sendbytes(&buffer, encoding, (int) strlen(encoding) + 1);
	pq_sendbytes(&buffer, bytes, size);
	return pq_endtypsend(&buffer);
}

/*
 * Implement a type's input function.  Invalid input is a soft error where the server supports that.
 */
Datum
parse_sketch_text(FunctionCallInfo fcinfo, const TypeIoMethods *type)
{
	const char *input = PG_GETARG_CSTRING(0);
	int length = (int) strlen(input);
	int size = length / 4 * 3 + 3;
	void *bytes = palloc(size);
	const char *problem = "It is not valid base64.";

	size = pg_b64_decode(input, length, bytes, size);

	struct varlena *value = size < 0 ? nullptr : import_binary(type, bytes, size, &problem);

	pfree(bytes);
	if (value == nullptr)
		ereturn(fcinfo->context, (Datum) 0, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid input syntax for type %s", type->name),
				errdetail_internal("%s", problem));
	PG_RETURN_POINTER(value);
}

/* Implement a type's output function.  The string is allocated in CurrentMemoryContext. */
Datum
format_sketch_text(FunctionCallInfo fcinfo, const TypeIoMethods *type)
{
	bytea *binary = export_binary(type, PG_GETARG_DATUM(0));
	int size = (int) (VARSIZE(binary) - VARHDRSZ);
	int length = (size + 2) / 3 * 4;
	char *output = palloc(length + 1);

	output[pg_b64_encode((void *) VARDATA(binary), size, output, length)] = '\0';
	pfree(binary);
	PG_RETURN_CSTRING(output);
}

/* Implement a type's receive function.  Consumes the rest of the message, and validates it. */
Datum
receive_sketch_binary(FunctionCallInfo fcinfo, const TypeIoMethods *type)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int size = message->len - message->cursor;
	const char *problem;
	struct varlena *value = import_binary(type, pq_getmsgbytes(message, size), size, &problem);

	if (value == nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("invalid binary data for type %s", type->name),
				errdetail_internal("%s", problem));
	PG_RETURN_POINTER(value);
}

/* Implement a type's send function.  The bytea is allocated in CurrentMemoryContext. */
Datum
send_sketch_binary(FunctionCallInfo fcinfo, const TypeIoMethods *type)
{
	PG_RETURN_BYTEA_P(export_binary(type, PG_GETARG_DATUM(0)));
}
