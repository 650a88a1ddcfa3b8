/*
 * alert_log.h
 *		The items for which an alert is triggered, and the log of changes to that.
 */
#ifndef TOPK_ALERT_LOG_H
#define TOPK_ALERT_LOG_H

#include "common/time_units.h"
#include "storage/table_access.h"

/* A row of topk_internal.alert_event, or of topk_internal.alert_state without the last three. */
typedef struct AlertEvent
{
	int64 id; /* negative until its transaction commits */
	const char *alert_name;
	Bytes slice_key;
	Bytes item;
	bool is_triggered;
	const char *value; /* the measure, as the text of a numeric */
	TimestampTz as_of;
} AlertEvent;

typedef bool (*AlertRowPredicate)(const AlertEvent *row, const void *argument);

extern List *list_triggered_items(int64 stream_id, int64 slice_id, const char *alert_name);
extern void record_alert_event(StreamStorage *storage, int64 slice_id, const AlertEvent *event);
extern void resolve_triggered_items(StreamStorage *storage, const char *alert_name,
									TimestampTz as_of);
extern AlertEvent read_alert_event(RowScan *scan);
extern void delete_alert_rows(StreamStorage *storage, AlertRowPredicate matches,
							  const void *argument);
extern void move_alert_rows(int64 from_stream_id, int64 to_stream_id);
extern void delete_expired_alert_events(StreamStorage *storage, EpochSeconds start);

extern List *take_streams_with_new_events(void);
extern List *assign_alert_event_ids(int64 stream_id);

#endif
