/*
 * queue.h
 *		The tables through which events reach a refresh.
 */
#ifndef TOPK_QUEUE_H
#define TOPK_QUEUE_H

#include "storage/chunk.h"
#include "storage/table_access.h"

/* The columns of TABLE_QUEUE and TABLE_WAITING. */
enum
{
	QUEUE_COLUMN_POSITION = 1, /* the writer's transaction id, or the time that the row waits for */
	QUEUE_COLUMN_ID,		   /* unique; in TABLE_QUEUE, the time of the insert */
	QUEUE_COLUMN_EVENTS,
	QUEUE_COLUMN_CHUNK,
	QUEUE_COLUMN_COUNT
};

constexpr int MAX_CURSOR_TRANSACTIONS = 64;

/*
 * The transactions whose queue rows may be unconsumed.  It lets a refresh skip the index entries
 * of consumed rows, which one old snapshot retains.  A zeroed cursor selects all transactions.
 */
typedef struct QueueCursor
{
	int64 first_xid; /* this and every later transaction */
	int running_count;
	int64 running_xids[MAX_CURSOR_TRANSACTIONS]; /* and these earlier ones */
} QueueCursor;

/* Consumes the deferred chunks that are due, and then the chunks that a cursor selects. */
typedef struct QueueReader
{
	StreamStorage *storage;
	QueueCursor *cursor;
	TimeRange due_range;
	int range_index; /* -1 for the deferred chunks, then an index into running_xids, then the rest
					  */
	int64 position;	 /* of the last chunk consumed in that range */
	bool is_scanning;
	RowScan scan;
} QueueReader;

typedef struct QueueSize
{
	int64 event_count;
	int64 size_bytes;
} QueueSize;

/* Both are ChunkReceivers whose argument is a StreamStorage. */
extern void enqueue_chunk(void *storage, Bytes chunk, int64 event_count, EpochSeconds first_time);
extern void defer_chunk(void *storage, Bytes chunk, int64 event_count, EpochSeconds first_time);

extern TimestampTz get_queue_time(const RowScan *scan);
extern int64 get_first_queued_xid(const QueueCursor *cursor);
extern QueueSize measure_queue(int64 stream_id, PrivateIndex table);
extern bool has_queued_events(int64 stream_id, const List *ranges);

extern void init_queue_reader(QueueReader *reader, StreamStorage *storage, QueueCursor *cursor,
							  TimeRange due_range);
extern bool consume_next_chunk(QueueReader *reader, Bytes *chunk);
extern void suspend_queue_reader(QueueReader *reader);

#endif
