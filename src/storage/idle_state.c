/*
 * idle_state.c
 *		Deriving the state of a stream whose refreshes are skipped because they change nothing.
 *
 * An idle stream takes no transaction id and writes no WAL, so its stored as_of stays behind.
 * A refresh to time T would change nothing but as_of if no slice and no deferred chunk is due
 * by T, and no chunk was queued before T.  Whoever loads the state checks that in the tables,
 * and advances it in memory.  That holds without a worker, in any snapshot, and on a standby.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "replication/walreceiver.h"
#include "tcop/pquery.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "storage/idle_state.h"
#include "storage/queue.h"
#include "storage/slice.h"
#include "storage/worker_control.h"

/* A refresh of a busy stream ends this soon after its period, so its readers check nothing. */
constexpr int64 REFRESH_DELAY_USEC = USECS_PER_SEC / 10;

/* With a larger backlog, the stored as_of stands. */
constexpr int MAX_EXAMINED_CHUNKS = 10'000;

/* A heartbeat of the launcher has this size, and any commit record is larger. */
constexpr XLogRecPtr HEARTBEAT_RECORD_BYTES = 32;

/* The as_of that a transaction with a single snapshot has read. */
typedef struct ReadTime
{
	int64 stream_id;
	TimestampTz as_of;
} ReadTime;

/* A stream was idle from one of its states until "as_of".  That never stops being true. */
typedef struct IdlePeriod
{
	int64 stream_id;
	int64 state_version;
	TimestampTz as_of;
} IdlePeriod;

/* With these, a backend checks the tables once in a period, and not in each read. */
static IdlePeriod idle_periods[64];

static HTAB *read_times; /* in TopTransactionContext */

/* Returns false if the stored state itself shows that the stream needs a refresh. */
bool
can_be_idle(const StreamState *state)
{
	return state->as_of != TIME_NEG_INFINITY && !state->is_backfilling &&
		   !state->is_refresh_unfinished && state->refresh_error == nullptr &&
		   state->sweep_slice_id == NO_SWEEP &&
		   state->expiry_cursor >= state->retention.start[LEVEL_SECOND];
}

/* Returns the earliest time at which the rows of TABLE_WAITING or of a slice need a refresh. */
static TimestampTz
find_due_time(const StreamState *state)
{
	int64 stream_id = state->storage.stream_id;
	EpochSeconds horizon = convert_to_epoch_seconds(END_EVENT_TIME);

	/* A slice is due once the end time reaches its column, which is a second before as_of does. */
	EpochSeconds due_time = Max(Min(find_next_due_time(state), horizon), state->end_time) - 1;
	RowScan scan;

	begin_range_scan(&scan, stream_id, TABLE_WAITING, NO_KEYS, state->end_time, due_time);
	if (fetch_next_row(&scan))
		due_time = get_int64_column(&scan, QUEUE_COLUMN_POSITION);
	end_row_scan(&scan);
	return convert_to_timestamp(due_time);
}

/* Returns when the oldest chunk was queued, or a time up to "min_time" if it was by then. */
static TimestampTz
find_first_queue_time(const StreamState *state, TimestampTz min_time)
{
	PoolStatus status = get_pool_status(state->storage.stream_id);
	TimestampTz first_time = TIME_POS_INFINITY;
	RowScan scan;

	/* The hint skips the index entries of consumed chunks, which an old snapshot retains. */
	begin_range_scan(&scan, state->storage.stream_id, TABLE_QUEUE, NO_KEYS,
					 status.state_version == state->version ? status.first_queued_xid : 0,
					 PG_INT64_MAX);
	for (int count = 0; first_time > min_time && fetch_next_row(&scan); count++)
		first_time = count < MAX_EXAMINED_CHUNKS ? Min(first_time, get_queue_time(&scan)) :
												   TIME_NEG_INFINITY;
	end_row_scan(&scan);
	return first_time;
}

/*
 * Returns the first time at which a refresh would have work that the active snapshot sees, or
 * -infinity if it has work already.  "state" was loaded in that snapshot.
 */
TimestampTz
find_idle_end(const StreamState *state)
{
	if (!can_be_idle(state) || find_first_queue_time(state, END_EVENT_TIME) != TIME_POS_INFINITY)
		return TIME_NEG_INFINITY;
	return find_due_time(state);
}

/* Advances "state" to the last refresh that was due by "time".  The stream was idle until then. */
void
set_idle_time(StreamState *state, RefreshTiming timing, TimestampTz time)
{
	if (time <= state->as_of || round_down(time, timing.period_usec) <= state->as_of)
		return;
	state->as_of = round_down(time, timing.period_usec);
	state->end_time = compute_end_time(state->as_of);
	state->watermark =
		Max(state->watermark, convert_to_epoch_seconds(state->as_of - timing.close_after_usec));
}

/* Advances "state" towards "time".  The active snapshot sees every commit before that. */
static void
advance_in_snapshot(StreamState *state, RefreshTiming timing, TimestampTz time)
{
	time = Min(time, find_first_queue_time(state, state->as_of));
	if (time > state->as_of)
		set_idle_time(state, timing, Min(time, find_due_time(state) - 1));
}

/*
 * The same for any "time" that has passed.  Returns false, and leaves "state" unchanged, if
 * another transaction has saved a later state.
 */
static bool
advance_in_fresh_snapshot(StreamState *state, RefreshTiming timing, TimestampTz time)
{
	StreamState latest = make_stream_state(state->storage.stream_id);

	push_fresh_snapshot();

	bool is_latest = load_stream_state(&latest) && latest.version == state->version;

	if (is_latest)
		advance_in_snapshot(state, timing, time);
	PopActiveSnapshot();
	return is_latest;
}

static bool
has_skipped_refresh(const StreamState *state, RefreshTiming timing, TimestampTz time)
{
	return timing.period_usec > 0 && can_be_idle(state) &&
		   time - state->as_of >= timing.period_usec + REFRESH_DELAY_USEC;
}

/* Advances a state that was just loaded as far as the stream has been idle.  Not for a standby. */
void
advance_idle_state(StreamState *state, RefreshTiming timing)
{
	TimestampTz now = GetCurrentTimestamp();

	if (has_skipped_refresh(state, timing, now))
		(void) advance_in_fresh_snapshot(state, timing, now);
}

/* Returns a time on the primary's clock before which this standby has replayed every commit. */
static TimestampTz
get_replayed_time(void)
{
	static TimestampTz replayed_time;
	static TimestampTz wal_end_time;
	static XLogRecPtr wal_end;
	XLogRecPtr replay_position = GetXLogReplayRecPtr(nullptr) + HEARTBEAT_RECORD_BYTES;

	/* Replay may trail the current end of WAL, and have passed that of the last call. */
	if (replay_position >= wal_end)
		replayed_time = Max(replayed_time, wal_end_time);

	/* Until its first message, a WAL receiver has its own start time in these fields. */
	SpinLockAcquire(&WalRcv->mutex);
	if (WalRcv->lastMsgSendTime != WalRcv->lastMsgReceiptTime)
	{
		wal_end = WalRcv->latestWalEnd;
		wal_end_time = WalRcv->latestWalEndTime;
	}
	SpinLockRelease(&WalRcv->mutex);
	if (replay_position >= wal_end)
		replayed_time = Max(replayed_time, wal_end_time);
	return Max(replayed_time, GetLatestXTime());
}

static void
forget_read_times(void *argument)
{
	read_times = nullptr;
}

static ReadTime *
enter_read_time(int64 stream_id, bool *found)
{
	static MemoryContextCallback callback = {.func = forget_read_times};

	if (read_times == nullptr)
	{
		HASHCTL options = {
			.keysize = sizeof(int64), .entrysize = sizeof(ReadTime), .hcxt = TopTransactionContext};

		read_times = hash_create("topk_window read times", 8, &options,
								 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		MemoryContextRegisterResetCallback(TopTransactionContext, &callback);
	}
	return hash_search(read_times, &stream_id, HASH_ENTER, found);
}

/*
 * An imported snapshot can be older than its transaction, so a fresh one must confirm that the
 * stream was idle.  The first result is kept, because a later refresh makes that impossible.
 */
static void
advance_for_transaction(StreamState *state, RefreshTiming timing, TimestampTz time)
{
	bool found;
	ReadTime *read_time = enter_read_time(state->storage.stream_id, &found);

	if (found)
	{
		set_idle_time(state, timing, read_time->as_of);
		return;
	}
	read_time->as_of = state->as_of;
	if (has_skipped_refresh(state, timing, time))
		(void) advance_in_fresh_snapshot(state, timing, time);
	read_time->as_of = state->as_of;
}

/*
 * Advances a state that was loaded in the active snapshot as far as the stream has been idle.
 * The result is the same for all reads of a transaction with a single snapshot, and otherwise
 * for those in one second of a statement.
 */
void
advance_reader_state(StreamState *state, RefreshTiming timing)
{
	TimestampTz now = GetCurrentTimestamp();

	if (!has_skipped_refresh(state, timing, now))
		return;

	bool is_standby = RecoveryInProgress();
	TimestampTz max_time = is_standby ? get_replayed_time() : now;

	if (IsolationUsesXactSnapshot())
	{
		advance_for_transaction(state, timing,
								Min(GetCurrentTransactionStartTimestamp(), max_time));
		return;
	}

	/* No snapshot of a statement or cursor is older than its portal. */
	TimestampTz start_time =
		ActivePortal ? ActivePortal->creation_time : GetCurrentStatementStartTimestamp();
	TimestampTz time = Min(start_time + round_down(now - start_time, USECS_PER_SEC), max_time);

	if (!has_skipped_refresh(state, timing, time))
		return;

	int64 stream_id = state->storage.stream_id;
	IdlePeriod *known = &idle_periods[(uint64) stream_id % lengthof(idle_periods)];

	if (known->stream_id == stream_id && known->state_version == state->version &&
		known->as_of >= round_down(time, timing.period_usec))
		set_idle_time(state, timing, time);
	else if (is_standby)
		(void) advance_in_fresh_snapshot(state, timing, time);
	else if (time <= start_time || !advance_in_fresh_snapshot(state, timing, time))
		advance_in_snapshot(state, timing, Min(time, start_time));

	/* A state that this transaction has written may be rolled back. */
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		*known = (IdlePeriod){stream_id, state->version, state->as_of};
}
