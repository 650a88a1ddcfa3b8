/*
 * stream_state.c
 *		How far a stream has been refreshed: its row of topk_internal.progress.
 */
#include "postgres.h"

#include "storage/stream_state.h"

enum
{
	STATE_COLUMN_AS_OF = 1,
	STATE_COLUMN_FIRST_EVENT,
	STATE_COLUMN_LAST_EVENT,
	STATE_COLUMN_RESUMED_AT,
	STATE_COLUMN_EDGE,
	STATE_COLUMN_PASS,
	STATE_COLUMN_STEP,
	STATE_COLUMN_UNFINISHED,
	STATE_COLUMN_BACKFILLING,
	STATE_COLUMN_WATERMARK,
	STATE_COLUMN_REDEFINED_AT,
	STATE_COLUMN_SCANNED_AT,
	STATE_COLUMN_REWRITTEN_IN,
	STATE_COLUMN_REWRITTEN_FROM,
	STATE_COLUMN_REWRITTEN_BEFORE,
	STATE_COLUMN_EVENTS,
	STATE_COLUMN_EVENTS_LATE,
	STATE_COLUMN_EVENTS_SKIPPED,
	STATE_COLUMN_EVENTS_DUPLICATE,
	STATE_COLUMN_BYTES,
	STATE_COLUMN_SECONDS_FROM, /* followed by one for each coarser level */
	STATE_COLUMN_PASS_ERROR = STATE_COLUMN_SECONDS_FROM + LEVEL_ALL,
	STATE_COLUMN_CHORE_ERROR,

	/* The table lacks these until ALTER EXTENSION UPDATE from 1.0.0. */
	STATE_COLUMN_SLICE_COUNT,
	STATE_COLUMN_SWEEP_SLICE,
	STATE_COLUMN_EXPIRY_CURSOR,
	STATE_COLUMN_RETENTION_HELD_UNTIL,
	STATE_COLUMN_SLICES_REFUSED_UNTIL,
	STATE_COLUMN_COUNT
};

/* The bigint and timestamptz columns that are stored as they are, with their fields. */
#define INT64_COLUMNS(COPY)                                                                        \
	COPY(STATE_COLUMN_AS_OF, as_of);                                                               \
	COPY(STATE_COLUMN_FIRST_EVENT, first_event);                                                   \
	COPY(STATE_COLUMN_LAST_EVENT, last_event);                                                     \
	COPY(STATE_COLUMN_RESUMED_AT, resumed_at);                                                     \
	COPY(STATE_COLUMN_EDGE, end_time);                                                             \
	COPY(STATE_COLUMN_PASS, refresh_number);                                                       \
	COPY(STATE_COLUMN_STEP, version);                                                              \
	COPY(STATE_COLUMN_UNFINISHED, is_refresh_unfinished);                                          \
	COPY(STATE_COLUMN_BACKFILLING, is_backfilling);                                                \
	COPY(STATE_COLUMN_WATERMARK, watermark);                                                       \
	COPY(STATE_COLUMN_REDEFINED_AT, redefined_at);                                                 \
	COPY(STATE_COLUMN_SCANNED_AT, last_full_scan_time);                                            \
	COPY(STATE_COLUMN_REWRITTEN_IN, rewrite_refresh_number);                                       \
	COPY(STATE_COLUMN_REWRITTEN_FROM, rewrite_start);                                              \
	COPY(STATE_COLUMN_REWRITTEN_BEFORE, previous_rewrite_refresh_number);                          \
	COPY(STATE_COLUMN_EVENTS, events.counted);                                                     \
	COPY(STATE_COLUMN_EVENTS_LATE, events.late);                                                   \
	COPY(STATE_COLUMN_EVENTS_SKIPPED, events.skipped);                                             \
	COPY(STATE_COLUMN_EVENTS_DUPLICATE, events.duplicate);                                         \
	COPY(STATE_COLUMN_BYTES, size_bytes);                                                          \
	for (int level = LEVEL_SECOND; level < LEVEL_ALL; level++)                                     \
	COPY(STATE_COLUMN_SECONDS_FROM + level, retention.start[level])

/* The added columns, with the values of a row that lacks them. */
#define OPTIONAL_COLUMNS(COPY)                                                                     \
	COPY(STATE_COLUMN_SLICE_COUNT, slice_count,                                                    \
		 has_column(&scan, STATE_COLUMN_SLICE_COUNT) ? UNKNOWN_SLICE_COUNT : 0);                   \
	COPY(STATE_COLUMN_SWEEP_SLICE, sweep_slice_id,                                                 \
		 has_column(&scan, STATE_COLUMN_SWEEP_SLICE) ? 0 : NO_SWEEP);                              \
	COPY(STATE_COLUMN_EXPIRY_CURSOR, expiry_cursor, TIME_NEG_INFINITY);                            \
	COPY(STATE_COLUMN_RETENTION_HELD_UNTIL, retention_held_until, TIME_NEG_INFINITY);              \
	COPY(STATE_COLUMN_SLICES_REFUSED_UNTIL, slices_refused_until, TIME_NEG_INFINITY)

#define LOAD_OPTIONAL_COLUMN(column, field, default_value)                                         \
	state->field = get_optional_int64_column(&scan, column, default_value)
#define LOAD_COLUMN(column, field) state->field = get_int64_column(&scan, column)
#define SAVE_COLUMN(column, field, ...) values[column] = Int64GetDatum(state->field)

/* Returns the state of a stream that has never been refreshed, to save or to load into. */
StreamState
make_stream_state(int64 stream_id)
{
	StreamState state = {.storage.stream_id = stream_id, .first_event = TIME_POS_INFINITY};

	state.as_of = state.last_event = state.resumed_at = TIME_NEG_INFINITY;
	state.end_time = state.watermark = state.redefined_at = TIME_NEG_INFINITY;
	state.last_full_scan_time = state.expiry_cursor = TIME_NEG_INFINITY;
	state.retention_held_until = state.slices_refused_until = TIME_NEG_INFINITY;
	state.sweep_slice_id = NO_SWEEP;
	for (BucketLevel level = LEVEL_SECOND; level < LEVEL_ALL; level++)
		state.retention.start[level] = TIME_NEG_INFINITY;
	return state;
}

/*
 * Loads the state of stream state->storage.stream_id in the active snapshot.  Returns false,
 * and changes nothing, if the stream is dropped or a restore has not loaded its state yet.
 */
bool
load_stream_state(StreamState *state)
{
	RowScan scan;

	begin_prefix_scan(&scan, state->storage.stream_id, TABLE_PROGRESS, NO_KEYS);

	bool found = fetch_next_row(&scan);

	if (found)
	{
		INT64_COLUMNS(LOAD_COLUMN);
		OPTIONAL_COLUMNS(LOAD_OPTIONAL_COLUMN);
		state->refresh_error = get_text_column(&scan, STATE_COLUMN_PASS_ERROR);
		state->job_error = get_text_column(&scan, STATE_COLUMN_CHORE_ERROR);
	}
	end_row_scan(&scan);
	return found;
}

/*
 * Stores "state" under a new version, with the size of what was written through its
 * storage.  The caller has loaded it under LOCK_REFRESH, which for a replica is its
 * coordinator's; or this transaction has created the stream.
 */
void
save_stream_state(StreamState *state)
{
	Datum values[STATE_COLUMN_COUNT];
	bool nulls[STATE_COLUMN_COUNT] = {};

	state->version++;
	state->size_bytes += state->storage.size_delta;
	state->storage.size_delta = 0;
	if (state->slice_count != UNKNOWN_SLICE_COUNT)
		state->slice_count = Max(0, state->slice_count + state->storage.slice_delta);
	state->storage.slice_delta = 0;

	INT64_COLUMNS(SAVE_COLUMN);
	OPTIONAL_COLUMNS(SAVE_COLUMN);
	set_text_column(values, nulls, STATE_COLUMN_PASS_ERROR, state->refresh_error);
	set_text_column(values, nulls, STATE_COLUMN_CHORE_ERROR, state->job_error);
	upsert_row(&state->storage, TABLE_PROGRESS, NO_KEYS, values, nulls);
	make_writes_visible();
}

/*
 * Records that counts from "start" on were replaced or erased, so that a coordinator
 * fetches those buckets again, and not only the ones that the next refresh writes.
 */
void
record_rewrite(StreamState *state, EpochSeconds start)
{
	if (state->rewrite_refresh_number == state->refresh_number + 1)
		start = Min(start, state->rewrite_start);
	else
		state->previous_rewrite_refresh_number = state->rewrite_refresh_number;
	state->rewrite_refresh_number = state->refresh_number + 1;
	state->rewrite_start = start;
}

/* Returns the first level from "finest" on that is retained at "time", or LEVEL_ALL. */
BucketLevel
get_retained_level(const Retention *retention, BucketLevel finest, EpochSeconds time)
{
	BucketLevel level = finest;

	while (level < LEVEL_ALL && time < retention->start[level])
		level++;
	return level;
}
