/*
 * bucket_writer.h
 *		Writing a slice's new events to its buckets, rolling them up, and truncating them.
 */
#ifndef TOPK_BUCKET_WRITER_H
#define TOPK_BUCKET_WRITER_H

#include "refresh/refresh_context.h"

/* A bucket that reaches this many parts is compacted. */
constexpr int MAX_PARTS = 8;

extern void compact_parts(const RefreshContext *context, BucketKey bucket, uint32 capacity,
						  const Summary *pins);
extern void write_batch_to_buckets(SliceRefreshState *refresh);
extern EpochSeconds get_next_rollup_time(const SliceRefreshState *refresh);
extern void roll_up_buckets(SliceRefreshState *refresh, EpochSeconds until);
extern void truncate_closed_buckets(SliceRefreshState *refresh);

#endif
