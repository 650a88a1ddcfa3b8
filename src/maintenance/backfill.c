/*
 * backfill.c
 *		Counting the rows that a source held before its stream was created.
 *
 * No refresh runs until the backfill is done.  In one snapshot, it replaces the
 * contents of the queue by the contents of the source.  That snapshot sees both the
 * rows and the chunks of a writer, or neither, so each row is counted once.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "capture/combiner.h"
#include "capture/sink_am.h"
#include "capture/transaction_buffer.h"
#include "common/compat.h"
#include "common/count_math.h"
#include "maintenance/backfill.h"
#include "maintenance/source_scan.h"
#include "storage/backfill_progress.h"
#include "storage/locks.h"
#include "storage/measure_slice.h"
#include "storage/queue.h"

/* A source up to this size is read in a few milliseconds. */
constexpr int64 MAX_IMMEDIATE_BYTES = (int64) 1024 * 1024;

constexpr int64 PROGRESS_INTERVAL_ROWS = 1024;

typedef struct BackfillState
{
	StreamStorage storage;
	bool has_event_time;
	Combiner *combiner;
	ChunkWriter sum_writer;
	ChunkWriter event_writer;
	int64 row_count;
} BackfillState;

/* Returns the bytes in the main forks of a table and its descendants, which it locks. */
int64
get_table_size(Oid table_id)
{
	int64 size = 0;

	foreach_oid(member_id, find_all_inheritors(table_id, AccessShareLock, nullptr))
		if (get_rel_relkind(member_id) == RELKIND_RELATION)
		{
			Relation table = table_open(member_id, AccessShareLock);

			size += (int64) RelationGetNumberOfBlocks(table) * BLCKSZ;
			table_close(table, NoLock);
		}
	return size;
}

/*
 * Returns whether topk_create() must backfill in its own transaction: if that is quick,
 * or if the queue would later hold rows of a sink, which the source cannot supply.
 */
bool
is_backfill_immediate(const StreamDefinition *definition)
{
	return get_table_size(definition->source_id) <= MAX_IMMEDIATE_BYTES ||
		   has_sink_table(definition->source_id);
}

static void
begin_backfill(BackfillState *backfill, const StreamDefinition *definition)
{
	*backfill =
		(BackfillState){.storage.stream_id = definition->id,
						.has_event_time = definition->expressions[EXPRESSION_TIME] != nullptr,
						.combiner = create_combiner()};
	init_chunk_writer(&backfill->sum_writer, enqueue_chunk, &backfill->storage);
	init_chunk_writer(&backfill->event_writer, enqueue_chunk, &backfill->storage);
	backfill->event_writer.arrival_time = convert_to_epoch_seconds(GetCurrentTimestamp());
	report_backfill_progress(definition->id, 0);
}

/*
 * Queues the negation of a chunk of sums, as events without a time.
 *
 * The source of a stream by time of arrival does not store that time, so its rows add
 * only to the window "all", and the queued sums must stay for the other windows.  Their
 * rows are in the source too, and "all" would otherwise count them twice.
 */
static void
negate_chunk(BackfillState *backfill, ChunkReader *reader)
{
	EventGroup group;

	while (read_chunk_group(reader, &group))
	{
		ByteReader entries = make_byte_reader(group.entries);
		ItemEntry entry;

		/* A member that is added twice counts once. */
		if (is_distinct_key(group.slice_key))
			continue;
		begin_chunk_group(&backfill->sum_writer,
						  &(EventGroup){.slice_key = group.slice_key,
										.time = TIME_NEG_INFINITY,
										.event_count = -group.event_count,
										.skipped_count = -group.skipped_count});
		while (read_item_entry(&entries, &entry))
		{
			entry.weight = subtract_counts(0, entry.weight);
			write_chunk_entry(&backfill->sum_writer, entry);
		}
		end_chunk_group(&backfill->sum_writer);
	}
}

static void
cancel_queued_events(BackfillState *backfill)
{
	RowScan scan;

	begin_prefix_scan(&scan, backfill->storage.stream_id, TABLE_QUEUE, NO_KEYS);
	while (fetch_next_row(&scan))
	{
		ChunkReader reader = make_chunk_reader(get_bytea_column(&scan, QUEUE_COLUMN_CHUNK));

		if (!backfill->has_event_time && reader.kind == CHUNK_SUMS)
			negate_chunk(backfill, &reader);
		else
			delete_current_row(&backfill->storage, &scan);
	}
	end_row_scan(&scan);
}

static void
enqueue_event(void *argument, Event *event)
{
	BackfillState *backfill = argument;

	if (!backfill->has_event_time)
		event->time = TIME_NEG_INFINITY;
	if (event->id.length > 0)
		write_chunk_event(&backfill->event_writer, event);
	else
		combine_event_and_spill(backfill->combiner, event, convert_to_epoch_seconds(event->time),
								&backfill->sum_writer);
	if (++backfill->row_count % PROGRESS_INTERVAL_ROWS == 0)
		report_backfill_progress(backfill->storage.stream_id, backfill->row_count);
}

static void
enqueue_tables(BackfillState *backfill, const StreamDefinition *definition, const List *table_ids)
{
	foreach_oid(table_id, table_ids)
		scan_source(definition, table_id, (TimeRange){TIME_NEG_INFINITY, TIME_POS_INFINITY},
					enqueue_event, backfill);
	write_combined_groups(backfill->combiner, &backfill->sum_writer);
	flush_chunk_writer(&backfill->sum_writer);
	flush_chunk_writer(&backfill->event_writer);
}

/*
 * Queues the rows that the active snapshot sees in one partition, and returns how
 * many.  The caller holds LOCK_MAINTENANCE, and knows that they are not counted yet.
 */
int64
backfill_partition(const StreamDefinition *definition, Oid table_id)
{
	BackfillState backfill;

	Assert(holds_stream_lock(definition->id, LOCK_MAINTENANCE, ExclusiveLock));
	begin_backfill(&backfill, definition);
	enqueue_tables(&backfill, definition, list_make1_oid(table_id));
	return backfill.row_count;
}

static void
enqueue_id_only_event(void *writer, Event *event)
{
	Event id_only = make_id_only_event(event->id, event->time, 0);

	if (event->id.length > 0)
		write_chunk_event(writer, &id_only);
}

/*
 * For a locked shard whose rows another node has counted: queues all their ids, since
 * any may have arrived late.  It does not lock the source, which another connection of the
 * same distributed transaction may hold.
 */
void
backfill_event_ids(const StreamDefinition *definition, Oid table_id)
{
	if (!definition->expressions[EXPRESSION_ID] || !definition->expressions[EXPRESSION_TIME])
		return;

	StreamDefinition *on_shard = copy_definition(definition);
	StreamStorage storage = {.stream_id = definition->id};
	ChunkWriter writer;

	on_shard->source_id = table_id;
	init_chunk_writer(&writer, enqueue_chunk, &storage);
	writer.arrival_time = convert_to_epoch_seconds(GetCurrentTimestamp());
	push_latest_snapshot();
	scan_source(on_shard, table_id, (TimeRange){TIME_NEG_INFINITY, TIME_POS_INFINITY},
				enqueue_id_only_event, &writer);
	flush_chunk_writer(&writer);
	pop_latest_snapshot();
}

/*
 * Backfills the stream from its source, unless that has been done.  It takes its own
 * snapshot, and locks the source, LOCK_MAINTENANCE and LOCK_REFRESH.
 */
void
backfill_stream(const StreamDefinition *definition)
{
	backfill_from_tables(definition, list_make1_oid(definition->source_id));
}

/* The same, for a source whose rows are in the locked tables "table_ids". */
void
backfill_from_tables(const StreamDefinition *definition, const List *table_ids)
{
	StreamState state = make_stream_state(definition->id);
	Oid locked_id = definition->source_id;

	lock_source(definition);
	lock_stream(definition->id, LOCK_MAINTENANCE, ExclusiveLock);
	lock_stream(definition->id, LOCK_REFRESH, ExclusiveLock);
	flush_transaction_buffers();
	push_latest_snapshot();
	definition = reload_stream(&state);
	if (definition && state.is_backfilling && !has_stream_moved(definition, locked_id))
	{
		if (OidIsValid(definition->source_id))
		{
			BackfillState backfill;

			begin_backfill(&backfill, definition);
			cancel_queued_events(&backfill);
			enqueue_tables(&backfill, definition, table_ids);
		}
		state.is_backfilling = false;
		state.job_error = nullptr;
		save_stream_state(&state);
	}
	pop_latest_snapshot();
}
