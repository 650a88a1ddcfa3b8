/*
 * day_block.c
 *		Stored sums of 16 days, which make long ranges quick to merge.
 *
 * A block is derived data: a row of LEVEL_DAY_BLOCK with the sum of its days' parts up to some
 * refresh, and a fingerprint of their ids.  Whatever replaces, compacts or deletes a part changes
 * the fingerprint, and a reader then ignores the block, so no writer has to know of it.  Checking
 * reads the days' rows, but not their summaries.  Parts of later refreshes are added by the reader.
 *
 * The columns source_rows and revisions hold the fingerprint and the last refresh.  The row's own
 * refresh number is negative, so that it is never exported.  Functions use the active snapshot.
 */
#include "postgres.h"

#include "aggregate/day_block.h"
#include "common/compat.h"
#include "sketch/hash.h"
#include "storage/lock_conflict.h"

/* Precedes the first page of an export. */
constexpr int64 BLOCK_REFRESH_NUMBER = -2;

/* A block is built once this many bytes of parts are not in it.  Fewer are quick to merge. */
constexpr int64 MIN_UNMERGED_BYTES = (int64) 48 * 1024;

typedef struct DayScanResult
{
	DayBlock merged; /* the parts up to a given refresh */
	DayBlock all;	 /* all parts */
	int64 merged_bytes;
	int64 unmerged_bytes;
} DayScanResult;

static DayScanResult
scan_days(int64 stream_id, int64 slice_id, EpochSeconds start, int64 max_refresh_number)
{
	BucketRange days = {LEVEL_DAY, start, start + DAY_BLOCK_SECONDS};
	DayScanResult result = {.merged = {days, max_refresh_number}, .all = {days}};
	RowScan scan;

	begin_bucket_scan(&scan, stream_id, slice_id, days);
	while (fetch_next_row(&scan))
	{
		int64 refresh_number = get_int64_column(&scan, BUCKET_COLUMN_REFRESH_NUMBER);
		int64 identity[] = {get_int64_column(&scan, BUCKET_COLUMN_ID),
							get_int64_column(&scan, BUCKET_COLUMN_START), refresh_number};
		uint64 hash = hash_item((const char *) identity, sizeof(identity));
		bool is_merged = refresh_number <= max_refresh_number;

		result.all.fingerprint += hash;
		result.all.max_refresh_number = Max(result.all.max_refresh_number, refresh_number);
		result.merged.fingerprint += is_merged ? hash : 0;
		*(is_merged ? &result.merged_bytes : &result.unmerged_bytes) +=
			get_bytea_column_size(&scan, BUCKET_COLUMN_SUMMARY);
	}
	end_row_scan(&scan);
	return result;
}

static bool
matches_scanned_block(const RowScan *scan, const DayBlock *block)
{
	return block->fingerprint == (uint64) get_int64_column(scan, BUCKET_COLUMN_SOURCE_ROWS);
}

/* Sets *block from the current row of a scan of LEVEL_DAY_BLOCK.  Returns whether it is valid. */
bool
read_scanned_day_block(int64 stream_id, const RowScan *scan, DayBlock *block)
{
	BucketKey bucket = get_scanned_bucket(scan);

	Assert(bucket.level == LEVEL_DAY_BLOCK);
	*block = scan_days(stream_id, bucket.slice_id, bucket.start,
					   get_int64_column(scan, BUCKET_COLUMN_REVISIONS))
				 .merged;
	return matches_scanned_block(scan, block);
}

static void
build_day_block(StreamStorage *storage, int k, BucketKey bucket, const DayBlock *block)
{
	BucketState sum = make_bucket_state(k, bucket.slice_id);

	merge_buckets(&sum, storage->stream_id, bucket.slice_id, block->days, ANY_REFRESH);
	sum.refresh_number = BLOCK_REFRESH_NUMBER;
	sum.source_row_count = (int64) block->fingerprint;
	sum.revision_count = block->max_refresh_number;
	append_bucket_part(storage, bucket, &sum, 2 * summary_get_stored_capacity(k));
	summary_free(sum.summary);
}

/* Deletes the block if it is invalid, and builds it if that pays and "may_build".  Returns if it
 * did. */
static bool
update_day_block(StreamStorage *storage, int k, BucketKey bucket, bool may_build)
{
	RowScan scan;

	begin_bucket_scan(&scan, storage->stream_id, bucket.slice_id, get_bucket_range(bucket));

	bool is_stored = fetch_next_row(&scan);
	DayScanResult days =
		scan_days(storage->stream_id, bucket.slice_id, bucket.start,
				  is_stored ? get_int64_column(&scan, BUCKET_COLUMN_REVISIONS) : -1);
	bool is_valid = is_stored && matches_scanned_block(&scan, &days.merged);
	bool builds =
		may_build && days.unmerged_bytes + (is_valid ? 0 : days.merged_bytes) >= MIN_UNMERGED_BYTES;

	if (is_stored && (builds || !is_valid))
		delete_current_row(storage, &scan);
	end_row_scan(&scan);
	if (builds)
		build_day_block(storage, k, bucket, &days.all);
	return builds;
}

/*
 * Brings the slice's blocks that overlap "range" and end in it up to date, building at most
 * *remaining_builds, which it decreases.  To be called in the final step of a refresh, while no
 * maintenance job replaces buckets.
 */
void
update_day_blocks(StreamStorage *storage, int k, int64 slice_id, TimeRange range,
				  int *remaining_builds)
{
	BucketRange days = {LEVEL_DAY, range.start, round_down(range.end, DAY_BLOCK_SECONDS)};

	make_writes_visible();
	while ((days.start = find_first_bucket(storage->stream_id, slice_id, days)) !=
		   TIME_POS_INFINITY)
	{
		BucketKey bucket = {slice_id, LEVEL_DAY_BLOCK, round_down(days.start, DAY_BLOCK_SECONDS)};

		*remaining_builds -= update_day_block(storage, k, bucket, *remaining_builds > 0);
		days.start = bucket.start + DAY_BLOCK_SECONDS;
		check_worker_cancellation();
	}
	make_writes_visible();
}
