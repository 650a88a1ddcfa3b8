/*
 * stream_reader.h
 *		What every read of a stream has in common.
 */
#ifndef TOPK_STREAM_READER_H
#define TOPK_STREAM_READER_H

#include "fmgr.h"
#include "utils/jsonb.h"

#include "aggregate/bucket_state.h"
#include "common/type_descriptor.h"
#include "definition/measures.h"
#include "query/item_set.h"
#include "storage/invalidation_log.h"
#include "storage/slice.h"

/* One slice of a stream, or the sum of several, as of its last finished refresh. */
typedef struct StreamReader
{
	const StreamDefinition *definition;
	const StreamState *state; /* as stored; never modified by a read */
	EpochSeconds end_time;	  /* the end of as_of's second */
	Retention retention;	  /* unlimited for a level that has lost no event */
	bool has_rows;			  /* a refresh has finished, and the slice exists */
	Slice slice;
	List *other_slices;		/* further Slices, whose counts are added */
	List *invalid_ranges;	/* for get_range_error() */
	const Measure *measure; /* null for the stream's own weight; see select_measure() */
	bool is_auxiliary;		/* it does not rank, so negative weights and overflow are no errors */
} StreamReader;

extern bool init_stream_reader(StreamReader *reader, const StreamDefinition *definition);
[[noreturn]] extern void report_incomplete_slice(const StreamDefinition *definition, Bytes key,
												 EpochSeconds until);
extern void check_missing_slice(const StreamReader *reader, Bytes key);
extern bool is_backfill_unfinished(const StreamReader *reader);
extern void report_unfinished_backfill(const StreamReader *reader);
extern void open_stream_reader(StreamReader *reader, FunctionCallInfo fcinfo);
extern void open_filtered_reader(StreamReader *reader, const char *stream_name, Jsonb *filters);
extern Bytes resolve_item(const StreamReader *reader, TypeTree *parser, const char *spelling);
extern const ItemSet *get_items_argument(const StreamReader *reader, FunctionCallInfo fcinfo,
										 int index, const char *name);
extern int find_window(const StreamDefinition *definition, const char *name);
extern int get_window_argument(const StreamReader *reader, FunctionCallInfo fcinfo, int index);
extern int get_k_argument(const StreamReader *reader, FunctionCallInfo fcinfo, int index);

extern TimeRange get_window_range(const StreamReader *reader, int window_index);
extern TimeRange widen_to_buckets(const StreamReader *reader, TimeRange range);
extern char *format_timestamp(TimestampTz time);
extern TimestampTz get_reader_watermark(const StreamReader *reader);
extern void report_empty_ranking(const StreamReader *reader, TimeRange range,
								 const Ranking *ranking);

/* Returns how many stored slices the reader sums. */
static inline int
count_reader_slices(const StreamReader *reader)
{
	return reader->has_rows ? 1 + list_length(reader->other_slices) : 0;
}

/* Returns one of those slices. */
static inline const Slice *
get_reader_slice(const StreamReader *reader, int index)
{
	return index == 0 ? &reader->slice : list_nth(reader->other_slices, index - 1);
}

#endif
