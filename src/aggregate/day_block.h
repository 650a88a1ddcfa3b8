/*
 * day_block.h
 *		Stored sums of 16 days, which make long ranges quick to merge.
 */
#ifndef TOPK_DAY_BLOCK_H
#define TOPK_DAY_BLOCK_H

#include "aggregate/bucket_state.h"

/* A block has the days that start in [n * DAY_BLOCK_SECONDS, (n + 1) * DAY_BLOCK_SECONDS). */
constexpr int64 DAY_BLOCK_SECONDS = (int64) 16 * SECS_PER_DAY;

/* Which parts of its days a stored block is the sum of. */
typedef struct DayBlock
{
	BucketRange days;
	int64 max_refresh_number;
	uint64 fingerprint;
} DayBlock;

[[nodiscard]] extern bool read_scanned_day_block(int64 stream_id, const RowScan *scan,
												 DayBlock *block);
extern void update_day_blocks(StreamStorage *storage, int k, int64 slice_id, TimeRange range,
							  int *remaining_builds);

#endif
