/*
 * queue.c
 *		The tables through which events reach a refresh.
 *
 * Writers only insert, in the transaction that inserts their events.  A refresh
 * deletes in the transaction that writes the buckets.  Each event is therefore
 * counted exactly once.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "storage/locks.h"
#include "storage/queue.h"

static void
insert_chunk(StreamStorage *storage, PrivateIndex table, int64 position, int64 id, Bytes chunk,
			 int64 event_count)
{
	Datum values[QUEUE_COLUMN_COUNT] = {[QUEUE_COLUMN_POSITION] = Int64GetDatum(position),
										[QUEUE_COLUMN_ID] = Int64GetDatum(id),
										[QUEUE_COLUMN_EVENTS] = Int64GetDatum(event_count),
										[QUEUE_COLUMN_CHUNK] = make_bytea_datum(chunk)};

	insert_row(storage, table, values, nullptr);
	pfree(DatumGetPointer(values[QUEUE_COLUMN_CHUNK]));
}

/* Inserts "chunk" into the queue under this transaction's id.  Needs a snapshot, but no lock. */
void
enqueue_chunk(void *storage, Bytes chunk, int64 event_count, EpochSeconds first_time)
{
	static int64 last_xid;
	static TimestampTz last_time;
	int64 xid = (int64) U64FromFullTransactionId(GetTopFullTransactionId());

	/* Within a transaction the times must increase, even if the clock does not. */
	last_time = Max(GetCurrentTimestamp(), xid == last_xid ? last_time + 1 : 0);
	last_xid = xid;
	insert_chunk(storage, TABLE_QUEUE, xid, last_time, chunk, event_count);
}

/*
 * Returns a time before which the current row of a scan of TABLE_QUEUE was not committed.  That
 * is -infinity for a row of version 1.0.0, whose id is random.
 */
TimestampTz
get_queue_time(const RowScan *scan)
{
	TimestampTz time = get_int64_column(scan, QUEUE_COLUMN_ID);

	/* The primary's clock may be ahead of a standby's. */
	return time < GetCurrentTimestamp() + USECS_PER_MINUTE ? time : TIME_NEG_INFINITY;
}

/* Returns the lowest transaction id that "cursor" selects. */
int64
get_first_queued_xid(const QueueCursor *cursor)
{
	int64 xid = cursor->first_xid;

	for (int i = 0; i < cursor->running_count; i++)
		xid = Min(xid, cursor->running_xids[i]);
	return xid;
}

/* Stores "chunk" for the first refresh that passes "first_time".  Needs LOCK_REFRESH. */
void
defer_chunk(void *storage, Bytes chunk, int64 event_count, EpochSeconds first_time)
{
	insert_chunk(storage, TABLE_WAITING, first_time, generate_unique_id(), chunk, event_count);
}

/*
 * Extends "xid" to 64 bits.  Any xid in a snapshot is within 2^31 of nextXid, so
 * the signed difference gives its epoch.
 */
static int64
extend_xid(TransactionId xid)
{
	FullTransactionId next = ReadNextFullTransactionId();

	return (int64) U64FromFullTransactionId(next) + (int32) (xid - XidFromFullTransactionId(next));
}

/* Sets "cursor" to the transactions that "snapshot" does not see, or a superset of them. */
static void
advance_cursor(QueueCursor *cursor, Snapshot snapshot)
{
	bool fits = snapshot->xcnt <= MAX_CURSOR_TRANSACTIONS;

	cursor->first_xid = extend_xid(fits ? snapshot->xmax : snapshot->xmin);
	cursor->running_count = fits ? (int) snapshot->xcnt : 0;
	for (int i = 0; i < cursor->running_count; i++)
		cursor->running_xids[i] = extend_xid(snapshot->xip[i]);
}

/*
 * Prepares to consume the chunks deferred to a time in "due_range", and the
 * queued chunks that "cursor" selects.  The caller holds LOCK_REFRESH.
 */
void
init_queue_reader(QueueReader *reader, StreamStorage *storage, QueueCursor *cursor,
				  TimeRange due_range)
{
	Assert(holds_stream_lock(storage->stream_id, LOCK_REFRESH, ExclusiveLock));
	*reader = (QueueReader){.storage = storage,
							.cursor = cursor,
							.due_range = due_range,
							.range_index = -1,
							.position = PG_INT64_MIN};
}

static void
begin_queue_scan(QueueReader *reader)
{
	const QueueCursor *cursor = reader->cursor;
	int index = reader->range_index;
	int64 start = index < 0 ? reader->due_range.start : cursor->first_xid;
	int64 end = index < 0 ? reader->due_range.end : PG_INT64_MAX;

	if (index >= 0 && index < cursor->running_count)
	{
		start = cursor->running_xids[index];
		end = start + 1;
	}
	begin_range_scan(&reader->scan, reader->storage->stream_id,
					 index < 0 ? TABLE_WAITING : TABLE_QUEUE, NO_KEYS, Max(start, reader->position),
					 end);
	reader->is_scanning = true;
}

/*
 * Deletes the next chunk that the active snapshot sees, and returns a copy of it
 * in the current memory context.  After the last one it advances the cursor and
 * returns false, and must not be called again.
 */
bool
consume_next_chunk(QueueReader *reader, Bytes *chunk)
{
	while (reader->range_index <= reader->cursor->running_count)
	{
		if (!reader->is_scanning)
			begin_queue_scan(reader);
		if (fetch_next_row(&reader->scan))
		{
			*chunk = copy_bytes(get_bytea_column(&reader->scan, QUEUE_COLUMN_CHUNK));
			reader->position = get_int64_column(&reader->scan, QUEUE_COLUMN_POSITION);
			delete_current_row(reader->storage, &reader->scan);
			return true;
		}
		suspend_queue_reader(reader);
		reader->range_index++;
		reader->position = PG_INT64_MIN;
	}
	advance_cursor(reader->cursor, GetActiveSnapshot());
	return false;
}

/*
 * Closes the reader's scan, which lives in the memory context of the last call.
 * Call make_writes_visible() before consuming more.
 */
void
suspend_queue_reader(QueueReader *reader)
{
	if (reader->is_scanning)
		end_row_scan(&reader->scan);
	reader->is_scanning = false;
}

/* Returns the size of the stream's rows in TABLE_QUEUE or TABLE_WAITING, in a fresh snapshot. */
QueueSize
measure_queue(int64 stream_id, PrivateIndex table)
{
	QueueSize size = {};
	RowScan scan;

	push_fresh_snapshot();
	begin_prefix_scan(&scan, stream_id, table, NO_KEYS);
	while (fetch_next_row(&scan))
	{
		size.event_count += get_int64_column(&scan, QUEUE_COLUMN_EVENTS);
		size.size_bytes += get_bytea_column_size(&scan, QUEUE_COLUMN_CHUNK);
	}
	end_row_scan(&scan);
	PopActiveSnapshot();
	return size;
}

static bool
is_time_covered(const List *ranges, EpochSeconds time)
{
	return is_finite_time(time) && is_range_covered(ranges, time, time + 1);
}

/* Returns whether the active snapshot sees a queued event in one of the TimeRanges "ranges". */
bool
has_queued_events(int64 stream_id, const List *ranges)
{
	bool found = false;
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_QUEUE, NO_KEYS);
	while (!found && fetch_next_row(&scan))
	{
		ChunkReader reader = make_chunk_reader(get_bytea_column(&scan, QUEUE_COLUMN_CHUNK));
		Bytes record;
		Event event;
		EventGroup group;

		while (!found && reader.kind == CHUNK_SUMS && read_chunk_group(&reader, &group))
			found = is_time_covered(ranges, group.time);
		while (!found && reader.kind == CHUNK_EVENTS && read_chunk_event(&reader, &record))
		{
			decode_event(record, &event);
			found = is_time_covered(ranges, convert_to_epoch_seconds(event.time));
		}
	}
	end_row_scan(&scan);
	return found;
}
