/*
 * backfill_progress.h
 *		Publishing how many rows a running backfill has read.
 */
#ifndef TOPK_BACKFILL_PROGRESS_H
#define TOPK_BACKFILL_PROGRESS_H

extern void report_backfill_progress(int64 stream_id, int64 row_count);
extern int64 get_backfill_progress(int64 stream_id);

#endif
