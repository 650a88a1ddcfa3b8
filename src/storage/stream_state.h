/*
 * stream_state.h
 *		How far a stream has been refreshed: its row of topk_internal.progress.
 */
#ifndef TOPK_STREAM_STATE_H
#define TOPK_STREAM_STATE_H

#include "common/time_units.h"
#include "storage/table_access.h"

/* The granularities of buckets.  These numbers are stored. */
typedef enum BucketLevel
{
	LEVEL_SECOND,
	LEVEL_MINUTE,
	LEVEL_QUARTER, /* of an hour */
	LEVEL_HOUR,
	LEVEL_DAY,
	LEVEL_ALL,		 /* the sum of every day that has ended, and of LEVEL_EXPIRED */
	LEVEL_EXPIRED,	 /* the sum of expired days and of events without a time */
	LEVEL_LEDGER,	 /* no bucket: the count segments that hold a day's adjustments */
	LEVEL_DAY_BLOCK, /* derived from days: see day_block.c */
	LEVEL_RAW		 /* events that are in no other level: see raw_events.c */
} BucketLevel;

/* For each level, the time from which its buckets are complete. */
typedef struct Retention
{
	EpochSeconds start[LEVEL_ALL];
} Retention;

typedef struct EventCounters
{
	int64 counted;
	int64 late;
	int64 skipped;
	int64 duplicate;
} EventCounters;

constexpr int64 UNKNOWN_SLICE_COUNT = -1;
constexpr int64 NO_SWEEP = -1;

typedef struct StreamState
{
	StreamStorage storage;		/* not stored, and preserved by load_stream_state() */
	TimestampTz as_of;			/* of the last finished refresh; -infinity before the first */
	TimestampTz first_event;	/* +infinity while there is none */
	TimestampTz last_event;		/* -infinity while there is none */
	TimestampTz resumed_at;		/* when a restore loaded it, or a node created it */
	EpochSeconds end_time;		/* the end of as_of's second, or that of an unfinished refresh */
	int64 refresh_number;		/* readers see the rows of refreshes up to this one */
	int64 version;				/* increases with every save, to validate caches */
	bool is_refresh_unfinished; /* a refresh has committed some of its steps */
	bool is_backfilling;		/* the source's initial rows are not queued yet */
	EpochSeconds watermark;		/* buckets that end by this time are closed */
	EpochSeconds redefined_at;	/* earlier events were counted under another definition */
	EpochSeconds last_full_scan_time; /* end_time at the last automatic scan of the whole source */
	int64 rewrite_refresh_number; /* the last refresh before which counts were replaced or erased */
	EpochSeconds rewrite_start;	  /* the earliest time that this rewrite affected */
	int64 previous_rewrite_refresh_number;
	EventCounters events;
	int64 size_bytes;
	Retention retention;
	char *refresh_error;
	char *job_error;
	int64 slice_count;	  /* without the overall one; may be UNKNOWN_SLICE_COUNT until a refresh */
	int64 sweep_slice_id; /* the last that the running sweep has visited, or NO_SWEEP */
	EpochSeconds expiry_cursor; /* earlier seconds are deleted; expiry is done once it reaches their
								   retention */
	EpochSeconds retention_held_until; /* retention does not advance before this end time */
	EpochSeconds slices_refused_until; /* max_slices has kept earlier events out of their slices */
} StreamState;

extern StreamState make_stream_state(int64 stream_id);
[[nodiscard]] extern bool load_stream_state(StreamState *state);
extern void save_stream_state(StreamState *state);
extern void record_rewrite(StreamState *state, EpochSeconds start);
extern BucketLevel get_retained_level(const Retention *retention, BucketLevel finest,
									  EpochSeconds time);

#endif
