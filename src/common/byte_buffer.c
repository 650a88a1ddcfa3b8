/*
 * byte_buffer.c
 *		Copying byte strings.
 */
#include "postgres.h"

#include "common/byte_buffer.h"
#include "common/compat.h"

/* Returns "bytes" as a bytea or text in the current memory context. */
Datum
make_bytea_datum(Bytes bytes)
{
	bytea *value = palloc(VARHDRSZ + bytes.length);

	SET_VARSIZE(value, VARHDRSZ + bytes.length);
	memcpy(VARDATA(value), bytes.data, bytes.length);
	return PointerGetDatum(value);
}

/* Returns a copy of "bytes" in the current memory context. */
Bytes
copy_bytes(Bytes bytes)
{
	return (Bytes){memcpy(palloc(bytes.length), bytes.data, bytes.length), bytes.length};
}
