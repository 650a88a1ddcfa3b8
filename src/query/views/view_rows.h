/*
 * view_rows.h
 *		The ViewProducers of the views over a stream's own data.
 */
#ifndef TOPK_VIEW_ROWS_H
#define TOPK_VIEW_ROWS_H

#include "query/views/view.h"

/* view_alerts.c */
extern void produce_alert_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter);
extern void produce_alert_event_rows(RowWriter *writer, StreamReader *reader,
									 const ViewFilter *filter);

/* view_counts.c */
extern void produce_ranking_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter);
extern void produce_history_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter);
extern void produce_exact_count_rows(RowWriter *writer, StreamReader *reader,
									 const ViewFilter *filter);
extern void produce_ledger_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter);
extern void produce_reconciliation_rows(RowWriter *writer, StreamReader *reader,
										const ViewFilter *filter);

/* view_measures.c */
extern void produce_measure_ranking_rows(RowWriter *writer, StreamReader *reader,
										 const ViewFilter *filter);
extern void produce_measure_exact_count_rows(RowWriter *writer, StreamReader *reader,
											 const ViewFilter *filter);
extern void produce_measure_ledger_rows(RowWriter *writer, StreamReader *reader,
										const ViewFilter *filter);

typedef struct HealthSummary
{
	const char *state;
	int64 lag_usec;
	int64 replica_bytes;
	bool has_error;
} HealthSummary;

/* view_health.c */
extern HealthSummary summarize_stream_health(const StreamReader *reader);
extern void produce_health_row(RowWriter *writer, StreamReader *reader, const ViewFilter *filter);

#endif
