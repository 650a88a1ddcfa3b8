/*
 * id_retraction.c
 *		Retracting the event ids of rows that may have left the source without a row trigger.
 *
 * A stream that subtracts deleted rows must count a row that repeats the id of one that is gone.
 * Which rows are gone is unknown, so each id of their range is retracted, as a DELETE retracts one.
 * refresh/deduplicate.c then invalidates the rows that repeat it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "capture/id_retraction.h"
#include "capture/transaction_buffer.h"
#include "storage/chunk.h"
#include "storage/id_block.h"
#include "storage/locks.h"
#include "storage/queue.h"

/* Writes a retraction of "id", if "run" overlaps "range" and has none yet. */
static void
retract_id_run(ChunkWriter *writer, Bytes id, const IdRun *run, TimeRange range)
{
	Event event = make_id_only_event(id, run->last_time, ID_RETRACTED);

	if (run->refresh_number != ID_RETRACTED &&
		convert_to_epoch_seconds(run->first_time) < range.end &&
		convert_to_epoch_seconds(run->last_time) >= range.start)
		write_chunk_event(writer, &event);
}

static void
retract_queued_ids(ChunkWriter *writer, int64 stream_id, TimeRange range)
{
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_QUEUE, NO_KEYS);
	while (fetch_next_row(&scan))
	{
		ChunkReader reader = make_chunk_reader(get_bytea_column(&scan, QUEUE_COLUMN_CHUNK));
		Bytes record;
		Event event;

		CHECK_FOR_INTERRUPTS();
		while (reader.kind == CHUNK_EVENTS && read_chunk_event(&reader, &record))
		{
			decode_event(record, &event);
			retract_id_run(
				writer, event.id,
				&(IdRun){.first_time = event.time,
						 .last_time = event.time,
						 .refresh_number = event.status == EVENT_ID_ONLY ? event.weight : 0},
				range);
		}
	}
	end_row_scan(&scan);
}

static void
retract_remembered_ids(ChunkWriter *writer, const StreamDefinition *definition, TimeRange range)
{
	StringInfo next_id = makeStringInfo();
	IdBlockReader reader;

	do
	{
		CHECK_FOR_INTERRUPTS();
		open_id_block(&reader, definition->id, get_buffer_bytes(next_id),
					  get_option_seconds(definition, OPTION_DEDUPE_FOR));
		for (; reader.has_entry; read_id_entry(&reader))
			retract_id_run(writer, get_entry_id(&reader.entry), &reader.entry.run, range);

		/* The lowest id after those of this block. */
		next_id->len = 0;
		if (reader.has_block)
			write_bytes(next_id, get_block_last_id(&reader));
		appendStringInfoChar(next_id, '\0');
		end_row_scan(&reader.scan);
	} while (reader.has_block);
}

/*
 * If the stream has an event_id and subtracts deleted rows, queues a retraction of each queued or
 * remembered id in "range".  Returns the range whose counts a removal of rows in "range" may
 * change.  The caller's lock keeps writers from those rows.  It takes its own snapshot, and leaves
 * garbage in the current memory context.
 */
TimeRange
retract_event_ids(const StreamDefinition *definition, TimeRange range)
{
	StreamStorage storage = {.stream_id = definition->id};
	ChunkWriter writer;

	if (!definition->subtracts_deletes || !definition->expressions[EXPRESSION_ID])
		return range;

	init_chunk_writer(&writer, enqueue_chunk, &storage);
	writer.arrival_time = convert_to_epoch_seconds(GetCurrentTimestamp());
	flush_transaction_buffers();

	/* A refresh moves ids from the queue to the blocks, so both are read in one snapshot. */
	push_latest_snapshot();
	retract_queued_ids(&writer, definition->id, range);
	retract_remembered_ids(&writer, definition, range);
	flush_chunk_writer(&writer);
	pop_latest_snapshot();

	/* A later row may have been the duplicate of one whose id is forgotten. */
	if (is_finite_time(range.end))
		range.end += get_option_seconds(definition, OPTION_DEDUPE_FOR) + 1;
	return range;
}
