/*
 * bucket_state.h
 *		Merging the parts of buckets in memory, and writing the result back.
 */
#ifndef TOPK_BUCKET_STATE_H
#define TOPK_BUCKET_STATE_H

#include "aggregate/bucket_sum.h"
#include "aggregate/calendar.h"
#include "definition/stream_definition.h"
#include "storage/ranking.h"
#include "storage/slice.h"

extern Summary *create_stream_summary(int k, uint32 capacity);
extern BucketState make_bucket_state(int k, int64 slice_id);
extern BucketState make_distinct_state(int k);
extern BucketState make_state_for_bucket(int k, BucketKey bucket);
extern BucketState make_bucket_counters(void);
extern uint32 get_bucket_capacity(int k, BucketKey bucket, bool is_closed);

extern void merge_part_counters(BucketState *sum, const RowScan *scan);
extern void merge_buckets(BucketState *sum, int64 stream_id, int64 slice_id, BucketRange range,
						  int64 max_refresh_number);
extern void merge_decomposed_range(BucketState *sum, int64 stream_id, int64 slice_id,
								   const RangeDecomposition *decomposition,
								   int64 max_refresh_number);

extern void merge_raw_events(BucketState *sum, int64 stream_id, int64 slice_id, TimeRange range,
							 int64 max_refresh_number);

extern void append_bucket_part(StreamStorage *storage, BucketKey bucket, const BucketState *part,
							   uint32 capacity);
extern void replace_bucket(StreamState *state, BucketKey bucket, const BucketState *replacement,
						   uint32 capacity);
extern void replace_encoded_bucket(StreamState *state, BucketKey bucket,
								   const BucketState *counters, Bytes summary);
extern void compact_bucket(StreamStorage *storage, int k, BucketKey bucket, int64 first_refresh,
						   int64 last_refresh, uint32 capacity, const Summary *pins);
extern bool continue_expiry(StreamState *state, int k, int64 max_rows);
extern void delete_expired_buckets(StreamState *state, int k);

extern bool is_ranking_exact(Summary *summary, const Ranking *ranking, uint32 limit);
extern void pin_items_of_other_measures(const StreamDefinition *definition,
										const StreamState *state, const Slice *slice,
										Summary *pins);
extern void pin_ranked_items(const StreamDefinition *definition, int64 slice_id, Summary *pins);

#endif
