/*
 * sketch_platform.c
 *		The server's implementation of sketch/platform.h.
 */
#include "postgres.h"

#include "sketch/item.h"
#include "sketch/platform.h"
#include "utils/memutils.h"

/* Allocate in the MemoryContext "pool".  "size" may exceed MaxAllocSize. */
void *
sketch_alloc(void *pool, size_t size)
{
	Assert(MemoryContextIsValid((MemoryContext) pool));

	return MemoryContextAllocHuge(pool, size);
}

/* Free a result of sketch_alloc(). */
void
sketch_free(void *pointer)
{
	pfree(pointer);
}

/* Raise an ERROR for error_code.  "detail" is required for SKETCH_CORRUPT and ignored otherwise. */
void
raise_sketch_error(SketchErrorCode error_code, const char *detail)
{
	Assert(error_code != SKETCH_CORRUPT || detail != nullptr);

	if (error_code == SKETCH_OVERFLOW)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("count is out of range for type bigint"),
				errhint("Use smaller weights, for example in a larger unit."));
	if (error_code == SKETCH_NEGATIVE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a conservative cms cannot take a negative weight"),
				errhint("Use a plain cms, by passing false as \"conservative\"."));
	if (error_code == SKETCH_TOO_LONG)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("item is longer than %d bytes", TOPK_MAX_ITEM_BYTES),
				errhint("Rank a prefix or a digest of it, such as left(x, 1000) or md5(x)."));
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("stored summary or sketch is not valid"),
			errdetail_internal("%s", detail));
}
