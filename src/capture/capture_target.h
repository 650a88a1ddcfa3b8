/*
 * capture_target.h
 *		What a writer needs to know about a table whose rows a stream counts.
 */
#ifndef TOPK_CAPTURE_TARGET_H
#define TOPK_CAPTURE_TARGET_H

#include "definition/stream_definition.h"

typedef struct CaptureTarget
{
	int64 stream_id;
	int64 trigger_key;
	Oid table_id;
	NameData stream_name;
	pg_tz *time_zone;
	bool is_sink;
	bool has_worker;
	bool awaits_rows; /* a restore may have yet to load rows that the stream has counted */
	bool is_partition;
	bool is_source_partitioned;
	bool captures_changes; /* see does_stream_capture_changes() */
	bool ignores_updates;
	bool subtracts_deletes;
	bool is_repairable;
	bool awaits_scan; /* the source may have rows whose expressions were never evaluated */
} CaptureTarget;

extern void init_capture_targets(void);
[[nodiscard]] extern bool find_capture_target(int64 trigger_key, Oid table_id,
											  CaptureTarget *target);
extern uint64 get_capture_generation(void);
extern bool is_sink_table(Oid table_id);
[[noreturn]] extern void report_invalid_event(const CaptureTarget *target, const Event *event);

#endif
