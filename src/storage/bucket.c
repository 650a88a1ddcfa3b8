/*
 * bucket.c
 *		The rows of topk_internal.bucket.  A bucket is the sum of its rows, called parts.
 *
 * Functions read in the active snapshot, and allocate in the current memory context.
 */
#include "postgres.h"

#include "lib/qunique.h"

#include "common/compat.h"
#include "sketch/summary_format.h"
#include "storage/bucket.h"

/* Returns the range that consists of "bucket" alone. */
BucketRange
get_bucket_range(BucketKey bucket)
{
	return (BucketRange){bucket.level, bucket.start, bucket.start + 1};
}

/* Starts to scan the parts of one slice in "range", by start. */
void
begin_bucket_scan(RowScan *scan, int64 stream_id, int64 slice_id, BucketRange range)
{
	begin_range_scan(scan, stream_id, TABLE_BUCKET, KEYS(slice_id, range.level), range.start,
					 range.end);
}

/* Returns the bucket of the current row of a scan of TABLE_BUCKET. */
BucketKey
get_scanned_bucket(const RowScan *scan)
{
	Assert(scan->table_id == TABLE_BUCKET);
	return (BucketKey){get_int64_column(scan, BUCKET_COLUMN_SLICE),
					   (BucketLevel) get_int64_column(scan, BUCKET_COLUMN_LEVEL),
					   get_int64_column(scan, BUCKET_COLUMN_START)};
}

/* Returns the start of the slice's first bucket in "range", or +infinity if it has none. */
EpochSeconds
find_first_bucket(int64 stream_id, int64 slice_id, BucketRange range)
{
	RowScan scan;

	if (range.start >= range.end)
		return TIME_POS_INFINITY;
	begin_bucket_scan(&scan, stream_id, slice_id, range);

	EpochSeconds start =
		fetch_next_row(&scan) ? get_scanned_bucket(&scan).start : TIME_POS_INFINITY;

	end_row_scan(&scan);
	return start;
}

static int
compare_bucket_keys(const void *left, const void *right)
{
	const BucketKey *a = left;
	const BucketKey *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->slice_id > b->slice_id) - (a->slice_id < b->slice_id);
}

/* Returns the distinct buckets of all slices in "range", by start and slice, and sets *count. */
BucketKey *
list_buckets(int64 stream_id, BucketRange range, int *count)
{
	StringInfoData keys;
	RowScan scan;

	initStringInfo(&keys);
	begin_range_scan(&scan, stream_id, INDEX_BUCKET_TIME, KEYS(range.level), range.start,
					 range.end);
	for (*count = 0; fetch_next_row(&scan); (*count)++)
		write_bytes(&keys,
					(Bytes){(char *) (BucketKey[]){get_scanned_bucket(&scan)}, sizeof(BucketKey)});
	end_row_scan(&scan);

	qsort(keys.data, *count, sizeof(BucketKey), compare_bucket_keys);
	*count = (int) qunique(keys.data, *count, sizeof(BucketKey), compare_bucket_keys);
	return (BucketKey *) keys.data;
}

/* Returns the total number of entries in the parts of "bucket". */
int64
count_bucket_entries(int64 stream_id, BucketKey bucket)
{
	int64 entry_count = 0;
	RowScan scan;

	begin_bucket_scan(&scan, stream_id, bucket.slice_id, get_bucket_range(bucket));
	while (fetch_next_row(&scan))
	{
		Bytes part = get_bytea_column(&scan, BUCKET_COLUMN_SUMMARY);

		entry_count += summary_get_encoded_capacity(part.data, part.length);
	}
	end_row_scan(&scan);
	return entry_count;
}

/* Returns "summary" as a bytea, truncated to "capacity" entries and its pins. */
Datum
encode_bucket_summary(Summary *summary, uint32 capacity)
{
	size_t size;
	char *value = summary_encode(summary, capacity, CurrentMemoryContext, VARHDRSZ, &size);

	SET_VARSIZE(value, size);
	return PointerGetDatum(value);
}

/* Replaces the summary of the current row of "scan".  The caller holds LOCK_MAINTENANCE. */
void
update_scanned_part(StreamStorage *storage, RowScan *scan, Summary *summary, uint32 capacity)
{
	Datum values[BUCKET_COLUMN_COUNT];

	memcpy(values, scan->values, sizeof(values));
	values[BUCKET_COLUMN_SUMMARY] = encode_bucket_summary(summary, capacity);
	update_current_row(storage, scan, values, nullptr);
	pfree(DatumGetPointer(values[BUCKET_COLUMN_SUMMARY]));
}
