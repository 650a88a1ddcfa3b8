/*
 * bucket.h
 *		The rows of topk_internal.bucket.  A bucket is the sum of its rows, called parts.
 */
#ifndef TOPK_BUCKET_H
#define TOPK_BUCKET_H

#include "sketch/summary.h"
#include "storage/stream_state.h"

enum
{
	BUCKET_COLUMN_SLICE = 1,
	BUCKET_COLUMN_LEVEL,
	BUCKET_COLUMN_START,
	BUCKET_COLUMN_ID,
	BUCKET_COLUMN_REFRESH_NUMBER,
	BUCKET_COLUMN_SOURCE_ROWS,
	BUCKET_COLUMN_REVISIONS,
	BUCKET_COLUMN_SUMMARY,
	BUCKET_COLUMN_COUNT
};

typedef struct BucketKey
{
	int64 slice_id;
	BucketLevel level;
	EpochSeconds start;
} BucketKey;

/* The buckets of one level that start in [start, end). */
typedef struct BucketRange
{
	BucketLevel level;
	EpochSeconds start;
	EpochSeconds end;
} BucketRange;

/* As a maximum refresh number: includes the parts of an unfinished refresh. */
constexpr int64 ANY_REFRESH = PG_INT64_MAX;

/* As a number of entries: no raw event is ever evicted. */
constexpr uint32 RAW_BUCKET_CAPACITY = (uint32) 1 << 28;

extern BucketRange get_bucket_range(BucketKey bucket);
extern void begin_bucket_scan(RowScan *scan, int64 stream_id, int64 slice_id, BucketRange range);
extern BucketKey get_scanned_bucket(const RowScan *scan);
extern EpochSeconds find_first_bucket(int64 stream_id, int64 slice_id, BucketRange range);
extern BucketKey *list_buckets(int64 stream_id, BucketRange range, int *count);
extern int64 count_bucket_entries(int64 stream_id, BucketKey bucket);
extern Datum encode_bucket_summary(Summary *summary, uint32 capacity);
extern void update_scanned_part(StreamStorage *storage, RowScan *scan, Summary *summary,
								uint32 capacity);

#endif
