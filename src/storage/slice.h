/*
 * slice.h
 *		The rows of topk_internal.slice: one for each value of each dimension.
 */
#ifndef TOPK_SLICE_H
#define TOPK_SLICE_H

#include "storage/measure_slice.h"
#include "storage/stream_state.h"

/* The slice with the empty key, which counts every event. */
constexpr int64 OVERALL_SLICE_ID = 0;

typedef struct Slice
{
	int64 id;
	EpochSeconds due_time; /* a refresh with this end time must process it, even without events */
	EpochSeconds rolled_up_until; /* its buckets that end by this time exist */
	EpochSeconds truncated_until; /* its buckets that end by this time have their closed size */
	EpochSeconds last_event_time;
	int64 event_count;
	EpochSeconds incomplete_until; /* max_slices may have refused its events before this time */
	bool is_stored;				   /* it was loaded, and not made by find_slice() */
	Bytes key;					   /* the dimension's name, a zero byte and the value */
} Slice;

extern Bytes make_slice_key(const char *dimension, Bytes value);
extern Bytes get_slice_value(Bytes key);
extern int64 hash_slice_key(Bytes key);

extern bool find_slice(const StreamState *state, Bytes key, Slice *slice);
[[nodiscard]] extern bool load_slice(int64 stream_id, int64 slice_id, Slice *slice);
[[nodiscard]] extern bool load_next_slice(int64 stream_id, Slice *slice);
extern int64 count_slices(int64 stream_id);
extern EpochSeconds find_next_due_time(const StreamState *state);
extern int list_due_slices(const StreamState *state, int64 *ids, int max_count);
extern void ensure_slice_count(StreamState *state);
extern void save_slice(StreamStorage *storage, Slice *slice);
extern void erase_slice(StreamStorage *storage, Slice *slice);
extern void delete_slice(StreamStorage *storage, Slice *slice);
extern void delete_slice_counts(StreamStorage *storage, int64 slice_id);
extern void mark_all_slices_due(StreamStorage *storage);

#endif
