/*
 * record_sorter.h
 *		Sorting byte strings, on disk if they exceed maintenance_work_mem.
 */
#ifndef TOPK_RECORD_SORTER_H
#define TOPK_RECORD_SORTER_H

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/tuplesort.h"

#include "common/byte_buffer.h"
#include "common/compat.h"

typedef struct RecordSorter
{
	Tuplesortstate *state;
	StringInfoData record; /* the next input record, after space for a varlena header */
	void *last_output;
} RecordSorter;

/* Starts a sort in the current memory context.  End it with tuplesort_end(sorter->state). */
static inline void
init_record_sorter(RecordSorter *sorter)
{
	*sorter =
		(RecordSorter) {.state = tuplesort_begin_datum(BYTEAOID, ByteaLessOperator, InvalidOid,
													   false, maintenance_work_mem, nullptr, 0)};
	initStringInfo(&sorter->record);
	sorter->record.len = VARHDRSZ;
}

/* Appends "value" to the next record, in an encoding whose byte order is its numeric order. */
static inline void
write_sort_key(RecordSorter *sorter, int64 value)
{
	uint64 key = pg_hton64((uint64) value ^ (UINT64CONST(1) << 63));

	write_bytes(&sorter->record, (Bytes) {(char *) &key, sizeof(key)});
}

/* Reads a value that write_sort_key() wrote. */
static inline int64
read_sort_key(ByteReader *record)
{
	uint64 key;

	memcpy(&key, read_bytes(record, sizeof(key)).data, sizeof(key));
	return (int64) (pg_ntoh64(key) ^ (UINT64CONST(1) << 63));
}

/* Adds sorter->record to the sort, and empties it. */
static inline void
add_sort_record(RecordSorter *sorter)
{
	SET_VARSIZE(sorter->record.data, sorter->record.len);
	tuplesort_putdatum(sorter->state, PointerGetDatum(sorter->record.data), false);
	sorter->record.len = VARHDRSZ;
}

/* After tuplesort_performsort(), returns the next record, which is valid until the next call. */
static inline bool
read_sorted_record(RecordSorter *sorter, ByteReader *record)
{
	Datum value;
	bool isnull;

	if (sorter->last_output)
		pfree(sorter->last_output);
	sorter->last_output = nullptr;
	if (!tuplesort_getdatum(sorter->state, true, true, &value, &isnull, nullptr))
		return false;
	sorter->last_output = DatumGetPointer(value);
	*record = make_byte_reader(
		(Bytes) {VARDATA_ANY(sorter->last_output), VARSIZE_ANY_EXHDR(sorter->last_output)});
	return true;
}

#endif
