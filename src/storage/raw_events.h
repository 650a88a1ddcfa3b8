/*
 * raw_events.h
 *		The events that a small slice keeps with their times, outside the time buckets.
 */
#ifndef TOPK_RAW_EVENTS_H
#define TOPK_RAW_EVENTS_H

#include "sketch/summary_format.h"
#include "storage/bucket.h"
#include "storage/item_entry.h"

/* The sum of one item's events in one second. */
typedef struct RawEvent
{
	EpochSeconds time;
	ItemEntry entry;
} RawEvent;

/* Longer items and greater weights are not kept as raw events. */
constexpr uint32 MAX_RAW_ITEM_BYTES = 2048;
constexpr int64 MAX_RAW_WEIGHT = (int64) 1 << 40;

/* A scan of the raw events of one slice. */
typedef struct RawEventScan
{
	RowScan parts;
	int64 max_refresh_number;
	bool has_part;
	SummaryReader reader;
} RawEventScan;

typedef enum RawEventAction
{
	RAW_EVENT_KEEP,
	RAW_EVENT_ANONYMIZE,
	RAW_EVENT_DELETE
} RawEventAction;

typedef RawEventAction (*RawEventFilter)(void *argument, const RawEvent *event);

extern BucketKey get_raw_bucket(int64 slice_id);
extern Summary *create_raw_summary(int k);
extern void add_raw_event(Summary *raw, RawEvent event);

extern void begin_raw_event_scan(RawEventScan *scan, int64 stream_id, int64 slice_id,
								 int64 max_refresh_number);
extern bool fetch_raw_event(RawEventScan *scan, RawEvent *event);
extern TimeRange find_raw_event_times(int64 stream_id, int64 slice_id, TimeRange range);

extern Summary *filter_raw_events(Bytes part, RawEventFilter filter, void *argument);
extern bool filter_scanned_raw_part(StreamStorage *storage, RowScan *scan, RawEventFilter filter,
									void *argument);

#endif
