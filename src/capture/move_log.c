/*
 * move_log.c
 *		Finding the rows that a transaction moves by deleting and inserting them.
 *
 * With on_delete => 'keep', a delete changes no count.  But if the transaction also inserts a row
 * with the same stream values, before or after, that row would count twice.  So inserts and
 * deletes are logged, in memory and then in a temporary file.  If their times overlap, the log is
 * sorted before commit, and each move is retracted once.
 *
 * Two rows have the same stream values if they agree in the microsecond of their time, and in a
 * 62-bit hash of the rest.  The other deletes are purges, whose hours go to the purge log.
 */
#include "postgres.h"

#include "commands/tablespace.h"
#include "storage/fd.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/wait_event.h"

#include "aggregate/calendar.h"
#include "capture/move_log.h"
#include "common/compat.h"
#include "common/record_sorter.h"
#include "sketch/hash.h"
#include "capture/purge_log.h"

constexpr int MAX_MEMORY_BYTES = 1024 * 1024;

/* More than the largest record. */
constexpr int READ_BLOCK_BYTES = (MAX_DIMENSIONS + 2) * (TOPK_MAX_ITEM_BYTES + 2 * NAMEDATALEN);

/* In the two low bits of a record's hash. */
typedef enum RecordKind
{
	RECORD_INSERT,
	RECORD_RETRACTION, /* of an earlier move */
	RECORD_DELETE,	   /* a length and the encoded row follow this and the next */
	RECORD_OWN_DELETE  /* of a row version that this transaction wrote */
} RecordKind;

constexpr uint64 KIND_MASK = 3;

typedef struct RecordHeader
{
	TimestampTz time;
	uint64 hash_and_kind; /* a deleted row is not hashed until it is sorted */
} RecordHeader;

/* Where the records of an open subtransaction start. */
typedef struct LogMark
{
	SubTransactionId id;
	int64 offset;
	struct LogMark *outer;
} LogMark;

struct MoveLog
{
	int64 stream_id;
	const pg_tz *purge_zone; /* of the hours in the purge log; null if that is not needed */
	bool has_deletes;
	File file; /* 0 until memory overflows */
	int64 file_bytes;
	StringInfoData tail; /* the records after those in the file */
	LogMark *mark;
	bool is_resolved;	/* nothing has changed since resolve_row_moves() */
	TimeRange inserted; /* in microseconds, with an inclusive end */
	TimeRange deleted;	/* the same, for rows that may be from an earlier transaction */
};

/* The records of one set of stream values, replayed in the order of their commands. */
typedef struct MatchState
{
	RecordHeader key;
	int64 inserted_count; /* of rows that are new so far, and not deleted */
	int64 deleted_count;  /* of counted rows that no insert has matched */
	int64 move_count;	  /* that are not retracted */
	StringInfoData row;
} MatchState;

typedef struct PurgedHour
{
	EpochSeconds start;
	EpochSeconds end;
	int64 row_count; /* deleted, and not moved */
} PurgedHour;

typedef struct PurgeCounter
{
	HTAB *hours;
	PurgedHour *last;
} PurgeCounter;

/* Takes the record at "offset".  "row" is empty unless it is that of a delete. */
typedef void (*RecordVisitor)(void *argument, const MoveLog *log, RecordHeader header, Bytes row,
							  int64 offset);

static List *logs;

/* Returns the stream's log, which lasts until the transaction ends. */
MoveLog *
get_move_log(int64 stream_id, const pg_tz *purge_zone)
{
	foreach_ptr(MoveLog, log, logs)
		if (log->stream_id == stream_id)
			return log;

	MemoryContext oldcontext = MemoryContextSwitchTo(TopTransactionContext);
	MoveLog *log = palloc_object(MoveLog);
	TimeRange empty = {TIME_POS_INFINITY, TIME_NEG_INFINITY};

	*log = (MoveLog){
		.stream_id = stream_id, .purge_zone = purge_zone, .inserted = empty, .deleted = empty};
	initStringInfo(&log->tail);
	logs = lappend(logs, log);
	MemoryContextSwitchTo(oldcontext);
	return log;
}

static pg_noinline void
spill_records(MoveLog *log)
{
	if (log->file == 0)
	{
		ResourceOwner old_owner = CurrentResourceOwner;

		PrepareTempTablespaces();
		CurrentResourceOwner = TopTransactionResourceOwner;
		log->file = OpenTemporaryFile(false);
		CurrentResourceOwner = old_owner;
	}
	if (FileWrite(log->file, log->tail.data, log->tail.len, log->file_bytes,
				  WAIT_EVENT_BUFFILE_WRITE) != log->tail.len)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", FilePathName(log->file)));
	log->file_bytes += log->tail.len;
	log->tail.len = 0;
}

static pg_noinline void
push_mark(MoveLog *log, SubTransactionId id)
{
	LogMark *mark = MemoryContextAlloc(TopTransactionContext, sizeof(LogMark));

	*mark = (LogMark){id, log->file_bytes + log->tail.len, log->mark};
	log->mark = mark;
}

static inline uint64
mix_hash(uint64 hash, uint64 value)
{
	hash = (hash ^ value) * UINT64CONST(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

static inline uint64
hash_event(const Event *event)
{
	if (event->status != EVENT_COUNTED)
		return mix_hash(0, event->status);

	uint64 hash = mix_hash(hash_item(event->item.data, event->item.length), event->weight);

	if (event->id.length > 0)
		hash = mix_hash(hash, hash_item(event->id.data, event->id.length));
	for (int i = 0; i < event->slice_count; i++)
		hash = mix_hash(hash, hash_item(event->slice_keys[i].data, event->slice_keys[i].length));
	for (int i = 0; i < event->measure_count; i++)
		hash = mix_hash(mix_hash(hash, event->measures[i].weight),
						hash_item(event->measures[i].key.data, event->measures[i].key.length));
	return hash;
}

static inline void
append_header(MoveLog *log, const Event *event, RecordKind kind)
{
	SubTransactionId current = GetCurrentSubTransactionId();
	RecordHeader header = {event->time,
						   kind >= RECORD_DELETE ? kind : (hash_event(event) & ~KIND_MASK) | kind};

	if (unlikely(log->tail.len >= MAX_MEMORY_BYTES))
		spill_records(log);
	if (unlikely(current != TopSubTransactionId) && (!log->mark || log->mark->id != current))
		push_mark(log, current);
	write_bytes(&log->tail, (Bytes){(char *) &header, sizeof(header)});
	log->is_resolved = false;
}

static inline void
extend_range(TimeRange *range, TimestampTz time)
{
	*range = (TimeRange){Min(range->start, time), Max(range->end, time)};
}

/* Logs the event of an inserted row, which the caller counts. */
void
log_inserted_row(MoveLog *log, const Event *event)
{
	append_header(log, event, RECORD_INSERT);
	extend_range(&log->inserted, event->time);
}

/* Logs a deleted row, as encode_row_event() gives it, which stays counted. */
void
log_deleted_row(MoveLog *log, Bytes encoded_row, RowOrigin origin)
{
	Event event;

	decode_row_event(encoded_row, &event);
	append_header(log, &event,
				  origin == ROW_FROM_EARLIER_TRANSACTION ? RECORD_DELETE : RECORD_OWN_DELETE);
	write_bytes(&log->tail, (Bytes){(char *) &encoded_row.length, sizeof(encoded_row.length)});
	write_bytes(&log->tail, encoded_row);
	log->has_deletes = true;
	if (origin != ROW_FROM_THIS_TRANSACTION)
		extend_range(&log->deleted, event.time);
}

/* Logs that a deleted row has been inserted again, and that the caller has dealt with both. */
void
log_retracted_row(MoveLog *log, const Event *event)
{
	append_header(log, event, RECORD_INSERT);
	append_header(log, event, RECORD_RETRACTION);
}

/* Visits each whole record of "records", and returns their size.  They start at "offset". */
static int
visit_records(const MoveLog *log, Bytes records, int64 offset, RecordVisitor visit, void *argument)
{
	uint32 position = 0;

	while (position + sizeof(RecordHeader) <= records.length)
	{
		RecordHeader header;
		Bytes row = EMPTY_BYTES;
		uint32 end = position + sizeof(header);

		memcpy(&header, records.data + position, sizeof(header));
		if ((header.hash_and_kind & KIND_MASK) >= RECORD_DELETE)
		{
			if (end + sizeof(row.length) > records.length)
				break;
			memcpy(&row.length, records.data + end, sizeof(row.length));
			row.data = records.data + end + sizeof(row.length);
			end += sizeof(row.length) + row.length;
			if (end > records.length)
				break;
		}
		visit(argument, log, header, row, offset + position);
		position = end;
	}
	return (int) position;
}

static void
visit_log(const MoveLog *log, RecordVisitor visit, void *argument)
{
	char *block = log->file_bytes > 0 ? palloc(READ_BLOCK_BYTES) : nullptr;

	for (int64 offset = 0; offset < log->file_bytes;)
	{
		int size = (int) Min(READ_BLOCK_BYTES, log->file_bytes - offset);

		if (FileRead(log->file, block, size, offset, WAIT_EVENT_BUFFILE_READ) != size)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not read file \"%s\": %m", FilePathName(log->file)));
		offset += visit_records(log, (Bytes){block, size}, offset, visit, argument);
		CHECK_FOR_INTERRUPTS();
	}
	visit_records(log, get_buffer_bytes(&log->tail), log->file_bytes, visit, argument);
	if (block)
		pfree(block);
}

/* A RecordVisitor that gives a RecordSorter the records that may belong to a move. */
static void
sort_record(void *argument, const MoveLog *log, RecordHeader header, Bytes row, int64 offset)
{
	RecordSorter *sorter = argument;
	uint64 hash = header.hash_and_kind;
	Event event;

	if (header.time < Max(log->inserted.start, log->deleted.start) ||
		header.time > Min(log->inserted.end, log->deleted.end))
		return;
	if (row.length > 0)
	{
		decode_row_event(row, &event);
		hash = hash_event(&event);
	}
	write_sort_key(sorter, (int64) (hash & ~KIND_MASK));
	write_sort_key(sorter, header.time);
	write_sort_key(sorter, offset);
	write_unsigned(&sorter->record, header.hash_and_kind & KIND_MASK);
	write_bytes(&sorter->record, row);
	add_sort_record(sorter);
}

/* A RecordVisitor for a PurgeCounter. */
static void
count_purged_row(void *argument, const MoveLog *log, RecordHeader header, Bytes row, int64 offset)
{
	PurgeCounter *counter = argument;
	RecordKind kind = header.hash_and_kind & KIND_MASK;
	EpochSeconds time = convert_to_epoch_seconds(header.time);

	if (kind == RECORD_INSERT || time == TIME_NEG_INFINITY)
		return;
	if (counter->last == nullptr || time < counter->last->start || time >= counter->last->end)
	{
		EpochSeconds start = get_bucket_start(log->purge_zone, LEVEL_HOUR, time);
		bool found;

		counter->last = hash_search(counter->hours, &start, HASH_ENTER, &found);
		if (!found)
			*counter->last =
				(PurgedHour){start, get_bucket_end(log->purge_zone, LEVEL_HOUR, time), 0};
	}
	counter->last->row_count += kind == RECORD_RETRACTION ? -1 : 1;
}

/* Logs the hours that have more deletes than moves. */
static void
log_purges(const MoveLog *log)
{
	HASHCTL options = {.keysize = sizeof(EpochSeconds),
					   .entrysize = sizeof(PurgedHour),
					   .hcxt = CurTransactionContext};
	PurgeCounter counter = {.hours = hash_create("topk_window purges", 4, &options,
												 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	HASH_SEQ_STATUS scan;

	visit_log(log, count_purged_row, &counter);
	hash_seq_init(&scan, counter.hours);
	for (const PurgedHour *hour; (hour = hash_seq_search(&scan)) != nullptr;)
		if (hour->row_count > 0)
			log_purged_hour(log->stream_id, (TimeRange){hour->start, hour->end});
	hash_destroy(counter.hours);
}

/* A row that this transaction inserts and then deletes still counts, and completes no move. */
static void
replay_record(MatchState *match, RecordKind kind)
{
	if (kind == RECORD_RETRACTION)
		match->move_count--;
	else if (kind == RECORD_INSERT && match->deleted_count > 0)
	{
		match->deleted_count--;
		match->move_count++;
	}
	else if (kind == RECORD_INSERT)
		match->inserted_count++;
	else if (match->inserted_count > 0)
	{
		match->inserted_count--;
		match->move_count += kind == RECORD_DELETE;
	}
	else
		match->deleted_count++;
}

static void
report_moves(MoveLog *log, MatchState *match, MoveReceiver receive)
{
	Event event;

	for (; match->move_count > 0; match->move_count--)
	{
		decode_row_event(get_buffer_bytes(&match->row), &event);
		receive(log->stream_id, &event);
		append_header(log, &event, RECORD_RETRACTION);
	}
}

static void
resolve_log(MoveLog *log, MoveReceiver receive)
{
	MemoryContext context =
		AllocSetContextCreate(CurTransactionContext, "topk_window moves", ALLOCSET_DEFAULT_SIZES);
	MemoryContext oldcontext = MemoryContextSwitchTo(context);
	MatchState match = {};
	RecordSorter sorter;
	ByteReader record;

	initStringInfo(&match.row);
	init_record_sorter(&sorter);
	visit_log(log, sort_record, &sorter);
	tuplesort_performsort(sorter.state);
	while (read_sorted_record(&sorter, &record))
	{
		RecordHeader key = {.hash_and_kind = (uint64) read_sort_key(&record)};

		key.time = read_sort_key(&record);
		read_sort_key(&record);
		if (memcmp(&key, &match.key, sizeof(key)) != 0)
		{
			report_moves(log, &match, receive);
			match = (MatchState){.key = key, .row = match.row};
		}
		replay_record(&match, (RecordKind) read_unsigned(&record));
		if (has_remaining_bytes(&record))
		{
			match.row.len = 0;
			write_bytes(&match.row, read_bytes(&record, record.end - record.position));
		}
	}
	report_moves(log, &match, receive);
	tuplesort_end(sorter.state);
	MemoryContextSwitchTo(oldcontext);
	MemoryContextDelete(context);
}

/* Calls "receive" for each move that no earlier call has reported, or whose report rolled back. */
void
resolve_row_moves(MoveReceiver receive)
{
	foreach_ptr(MoveLog, log, logs)
	{
		if (!log->is_resolved && Max(log->inserted.start, log->deleted.start) <=
									 Min(log->inserted.end, log->deleted.end))
			resolve_log(log, receive);
		if (!log->is_resolved && log->has_deletes && log->purge_zone)
		{
			log_purges(log);

			/* The subtransaction may roll back what was logged, and not the deletes. */
			if (GetCurrentSubTransactionId() != TopSubTransactionId)
				continue;
		}
		log->is_resolved = true;
	}
}

/* Gives the records of a subtransaction to its parent, or discards them. */
void
end_move_subtransaction(SubTransactionId id, SubTransactionId parent, bool is_commit)
{
	foreach_ptr(MoveLog, log, logs)
	{
		LogMark *mark = log->mark;

		if (mark == nullptr || mark->id != id)
			continue;
		if (!is_commit)
		{
			log->file_bytes = Min(log->file_bytes, mark->offset);
			log->tail.len = (int) (mark->offset - log->file_bytes);
			log->is_resolved = false;
		}
		if (is_commit && parent != TopSubTransactionId &&
			(!mark->outer || mark->outer->id != parent))
			mark->id = parent;
		else
		{
			log->mark = mark->outer;
			pfree(mark);
		}
	}
}

/* Forgets the logs as the transaction ends.  After an abort, the server closes their files. */
void
discard_move_logs(bool closes_files)
{
	foreach_ptr(MoveLog, log, closes_files ? logs : NIL)
		if (log->file != 0)
			FileClose(log->file);
	logs = NIL;
}
