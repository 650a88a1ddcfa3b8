/*
 * count_segment.h
 *		The stored counts of exact mode: topk_internal.run and topk_internal.run_block.
 */
#ifndef TOPK_COUNT_SEGMENT_H
#define TOPK_COUNT_SEGMENT_H

#include "storage/bucket.h"

enum
{
	SEGMENT_COLUMN_SLICE = 1,
	SEGMENT_COLUMN_LEVEL,
	SEGMENT_COLUMN_STATE,
	SEGMENT_COLUMN_START,
	SEGMENT_COLUMN_ID,
	SEGMENT_COLUMN_REFRESH_NUMBER,
	SEGMENT_COLUMN_WRITTEN_AT,
	SEGMENT_COLUMN_COUNT
};

/* These numbers are stored. */
typedef enum SegmentState
{
	SEGMENT_UNMERGED, /* as a refresh wrote it */
	SEGMENT_MERGED,	  /* by a maintenance job */
	SEGMENT_ROLLED_UP /* merged, and also counted in the next level */
} SegmentState;

/*
 * Counts for one slice and one minute, hour or day, in blocks that are ordered by the item's hash.
 * A bucket's counts are its own segments plus those of finer buckets that are not rolled up.
 */
typedef struct CountSegment
{
	BucketKey bucket;
	SegmentState state;
	int64 id;
	int64 refresh_number; /* for a merged LEVEL_LEDGER, the day's version */
	TimestampTz written_at;
} CountSegment;

typedef struct SegmentWriter
{
	StreamStorage *storage;
	CountSegment segment;
	StringInfoData block;
	uint64 last_hash;
	int64 entry_count;
} SegmentWriter;

extern BucketLevel get_segment_level(BucketLevel level);
extern BucketLevel get_finer_segment_level(BucketLevel level);

extern void begin_segment(SegmentWriter *writer, StreamStorage *storage, BucketKey bucket,
						  SegmentState state, int64 refresh_number);
extern void write_segment_count(void *writer, Bytes item, uint64 hash, int64 count);
extern void end_segment(SegmentWriter *writer);

extern CountSegment get_scanned_segment(const RowScan *scan);
extern List *append_segments_in_state(List *segments, const StreamState *state, int64 slice_id,
									  BucketRange range, SegmentState segment_state);
extern List *list_segments(const StreamState *state, int64 slice_id, BucketRange range);
extern void begin_segment_block_scan(RowScan *scan, int64 stream_id, const CountSegment *segment);
extern Bytes get_segment_block_entries(RowScan *scan);
extern bool look_up_exact_count(int64 stream_id, const List *segments, Bytes item, int64 *count);

extern void set_segment_state(StreamStorage *storage, const CountSegment *segment,
							  SegmentState state);
extern void delete_segment(StreamStorage *storage, const CountSegment *segment);
extern void delete_scanned_segment(StreamStorage *storage, RowScan *scan);
extern void erase_item_from_segments(StreamStorage *storage, Bytes item);

#endif
