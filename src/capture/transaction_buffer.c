/*
 * transaction_buffer.c
 *		The events that this transaction has not written to the queue yet.
 *
 * A buffer belongs to the subtransaction that filled it: it is discarded if that aborts,
 * and passes to the parent if it commits.  A flush in a deeper subtransaction writes it
 * too, but that write can be rolled back alone, so the buffer is kept until the write
 * can only be rolled back together with its events.
 *
 * Subtransactions are numbered in the order they begin.  The buffers of an open one and
 * of its committed children therefore have its number or a higher one, and are at the
 * head of the list.  Thousands of nested savepoints cost no scans.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/extension.h"
#include "lib/ilist.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "capture/capture_target.h"
#include "capture/combiner.h"
#include "capture/move_log.h"
#include "capture/transaction_buffer.h"
#include "storage/event_elements.h"
#include "storage/id_block.h"
#include "storage/queue.h"

/* For all streams and subtransactions together. */
constexpr size_t MAX_BUFFERED_BYTES = (size_t) 16 * 1024 * 1024;
constexpr int MAX_BUFFERS = 256;

typedef struct EventBuffer
{
	dlist_node node;
	MemoryContext context;
	int64 stream_id;
	bool is_retraction;
	uint64 capture_generation; /* at its creation, when the stream existed */
	SubTransactionId owner;
	SubTransactionId written_in; /* invalid if it has not been written */
	Combiner *combiner;
	size_t combined_bytes;
	StringInfoData events_with_id; /* each a length and an encoded event */
} EventBuffer;

static dlist_head buffers = DLIST_STATIC_INIT(buffers);
static int unwritten_buffer_count;
static size_t unwritten_bytes;
static SubTransactionId max_written_in; /* an upper bound on every buffer's written_in */

/* Increases whenever a BufferHandle may no longer use its buffer. */
static uint64 handle_generation = 1;

static bool
is_written(const EventBuffer *buffer)
{
	return buffer->written_in != InvalidSubTransactionId;
}

static void
discard_buffer(EventBuffer *buffer)
{
	dlist_delete(&buffer->node);
	MemoryContextDelete(buffer->context);
}

static void
recompute_unwritten_totals(void)
{
	dlist_iter iter;

	unwritten_buffer_count = 0;
	unwritten_bytes = 0;
	dlist_foreach(iter, &buffers)
	{
		EventBuffer *buffer = dlist_container(EventBuffer, node, iter.cur);

		if (is_written(buffer))
			continue;
		unwritten_buffer_count++;
		unwritten_bytes += buffer->combined_bytes + buffer->events_with_id.len;
	}
	handle_generation++;
}

static void
write_buffer(EventBuffer *buffer, ChunkWriter *writer)
{
	ByteReader reader = make_byte_reader(get_buffer_bytes(&buffer->events_with_id));
	Event event;

	if (buffer->events_with_id.len > 0)
		writer->arrival_time = convert_to_epoch_seconds(GetCurrentTimestamp());
	write_combined_groups(buffer->combiner, writer);
	while (has_remaining_bytes(&reader))
	{
		decode_event(read_prefixed_bytes(&reader), &event);
		write_chunk_event(writer, &event);
	}
}

/*
 * Returns whether this transaction has dropped the buffer's stream, or the extension.
 * Either invalidates a relation, so the common case needs no lookup.
 */
static bool
is_stream_dropped(const EventBuffer *buffer)
{
	if (buffer->capture_generation == get_capture_generation())
		return false;
	if (!OidIsValid(get_extension_oid(EXTENSION_NAME, true)))
		return true;
	push_fresh_snapshot();

	bool exists =
		has_rows_in_range(buffer->stream_id, TABLE_STREAM, NO_KEYS, PG_INT64_MIN, PG_INT64_MAX);

	PopActiveSnapshot();
	return !exists;
}

/*
 * Writes one stream's buffers, which share chunks.  Those of a dropped stream are only
 * marked as written, so a rollback of the drop makes them unwritten again.
 */
static void
flush_stream_buffers(int64 stream_id)
{
	MemoryContext context =
		AllocSetContextCreate(CurTransactionContext, "topk_window flush", ALLOCSET_DEFAULT_SIZES);
	MemoryContext oldcontext = MemoryContextSwitchTo(context);
	SubTransactionId current = GetCurrentSubTransactionId();
	StreamStorage storage = {.stream_id = stream_id};
	ChunkWriter writer;
	dlist_mutable_iter iter;

	max_written_in = Max(max_written_in, current);
	init_chunk_writer(&writer, enqueue_chunk, &storage);
	dlist_foreach_modify(iter, &buffers)
	{
		EventBuffer *buffer = dlist_container(EventBuffer, node, iter.cur);

		if (buffer->stream_id != stream_id || is_written(buffer))
			continue;
		if (!is_stream_dropped(buffer))
			write_buffer(buffer, &writer);
		buffer->written_in = current;
		if (buffer->owner >= current)
			discard_buffer(buffer);
	}
	flush_chunk_writer(&writer);

	MemoryContextSwitchTo(oldcontext);
	MemoryContextDelete(context);
	recompute_unwritten_totals();
}

static void
flush_unwritten_buffers(void)
{
	if (unwritten_buffer_count == 0)
		return;

	/* Storing a toasted value needs a snapshot, and at commit there is none. */
	PushActiveSnapshot(GetTransactionSnapshot());
	while (unwritten_buffer_count > 0)
	{
		dlist_node *node = dlist_head_node(&buffers);

		while (is_written(dlist_container(EventBuffer, node, node)))
			node = dlist_next_node(&buffers, node);
		flush_stream_buffers(dlist_container(EventBuffer, node, node)->stream_id);
	}
	PopActiveSnapshot();
}

/* Returns the current subtransaction's unwritten buffer for the stream, creating it if needed. */
static EventBuffer *
get_current_buffer(int64 stream_id, bool is_retraction)
{
	SubTransactionId current = GetCurrentSubTransactionId();
	EventBuffer *buffer;
	dlist_iter iter;

	dlist_foreach(iter, &buffers)
	{
		buffer = dlist_container(EventBuffer, node, iter.cur);
		if (buffer->owner < current)
			break;
		if (buffer->stream_id == stream_id && buffer->is_retraction == is_retraction &&
			!is_written(buffer))
			return buffer;
	}

	MemoryContext context =
		AllocSetContextCreate(TopTransactionContext, "topk_window buffer", ALLOCSET_SMALL_SIZES);
	MemoryContext oldcontext = MemoryContextSwitchTo(context);

	buffer = palloc(sizeof(EventBuffer));
	*buffer =
		(EventBuffer){.context = context,
					  .stream_id = stream_id,
					  .is_retraction = is_retraction,
					  .capture_generation = get_capture_generation(),
					  .owner = current,
					  .combiner = is_retraction ? create_negating_combiner() : create_combiner()};
	MemoryContextSwitchTo(oldcontext);

	dlist_push_head(&buffers, &buffer->node);
	unwritten_buffer_count++;
	return buffer;
}

/* Stores an event that cannot be summed before deduplication.  Returns the bytes added. */
static pg_noinline size_t
add_event_with_id(EventBuffer *buffer, const Event *event)
{
	static StringInfoData record;
	int old_size = buffer->events_with_id.len;

	if (record.data == nullptr || buffer->events_with_id.data == nullptr)
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(TopMemoryContext);

		if (record.data == nullptr)
			initStringInfo(&record);
		MemoryContextSwitchTo(buffer->context);
		if (buffer->events_with_id.data == nullptr)
			initStringInfo(&buffer->events_with_id);
		MemoryContextSwitchTo(oldcontext);
	}
	record.len = 0;
	encode_event(&record, event);
	write_prefixed_bytes(&buffer->events_with_id, get_buffer_bytes(&record));
	return buffer->events_with_id.len - old_size;
}

static pg_noinline void
buffer_elements(BufferHandle *handle, const Event *row)
{
	EventExpander expander;

	for (begin_event_expansion(&expander, row); expand_next_event(&expander);)
		buffer_event(handle, &expander.event);
}

/*
 * Copies "event" into the stream's buffer, which is queued when it is full or the
 * transaction commits.  The caller's lock on the source keeps the stream from changing.
 */
void
buffer_event(BufferHandle *handle, const Event *event)
{
	if (has_event_elements(event) && event->id.length == 0)
	{
		buffer_elements(handle, event);
		return;
	}
	if (unlikely(handle->generation != handle_generation))
	{
		handle->buffer = get_current_buffer(handle->stream_id, handle->is_retraction);
		handle->generation = handle_generation;
	}

	EventBuffer *buffer = handle->buffer;

	Assert(buffer != nullptr);

	/* The row may have been a duplicate, so only it and its id are retracted: see retractions.c. */
	if (event->id.length > 0 && handle->is_retraction && event->status != EVENT_ID_ONLY)
	{
		Event retracted_id = make_id_only_event(event->id, event->time, ID_RETRACTED);

		buffer_event(handle, &retracted_id);
		buffer_event(handle, &(Event){.status = EVENT_IGNORED, .time = event->time});
		return;
	}
	if (event->id.length > 0)
		unwritten_bytes += add_event_with_id(buffer, event);
	else
	{
		size_t size = combine_event(buffer->combiner, event, convert_to_epoch_seconds(event->time));

		unwritten_bytes += size - buffer->combined_bytes;
		buffer->combined_bytes = size;
	}
	if (unlikely(buffer->combined_bytes + buffer->events_with_id.len >= MAX_COMBINER_BYTES ||
				 unwritten_bytes >= MAX_BUFFERED_BYTES))
		flush_unwritten_buffers();
}

static void
retract_moved_row(int64 stream_id, const Event *event)
{
	buffer_event(&(BufferHandle){.stream_id = stream_id, .is_retraction = true}, event);
}

/* Writes all of this transaction's events to the queue.  It needs no lock or snapshot. */
void
flush_transaction_buffers(void)
{
	resolve_row_moves(retract_moved_row);
	flush_unwritten_buffers();
}

static void
handle_transaction_event(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		flush_transaction_buffers();
		discard_move_logs(true);
	}
	else if (event != XACT_EVENT_PARALLEL_PRE_COMMIT)
	{
		/* The buffers are freed with TopTransactionContext. */
		dlist_init(&buffers);
		discard_move_logs(false);
		max_written_in = InvalidSubTransactionId;
		recompute_unwritten_totals();
	}
}

/* A child's writes now belong to "parent", so its written buffers are no longer needed. */
static void
discard_written_buffers(SubTransactionId parent)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &buffers)
	{
		EventBuffer *buffer = dlist_container(EventBuffer, node, iter.cur);

		if (buffer->owner < parent)
			break;
		if (is_written(buffer))
			discard_buffer(buffer);
	}
}

/* Discards the buffers of the aborted subtransaction, and marks those that it wrote as unwritten.
 */
static void
roll_back_buffers(SubTransactionId aborted)
{
	bool has_written = max_written_in >= aborted;
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &buffers)
	{
		EventBuffer *buffer = dlist_container(EventBuffer, node, iter.cur);

		if (buffer->owner >= aborted)
		{
			unwritten_buffer_count--;
			unwritten_bytes -= buffer->combined_bytes + buffer->events_with_id.len;
			discard_buffer(buffer);
		}
		else if (!has_written)
			break;
		else if (buffer->written_in >= aborted)
			buffer->written_in = InvalidSubTransactionId;
	}
	if (has_written)
	{
		max_written_in = aborted - 1;
		recompute_unwritten_totals();
	}
}

static void
handle_subtransaction_event(SubXactEvent event, SubTransactionId id, SubTransactionId parent,
							void *argument)
{
	handle_generation++;
	if (event == SUBXACT_EVENT_COMMIT_SUB || event == SUBXACT_EVENT_ABORT_SUB)
		end_move_subtransaction(id, parent, event == SUBXACT_EVENT_COMMIT_SUB);

	/* A loop of small subtransactions never fills any one buffer. */
	if (event == SUBXACT_EVENT_PRE_COMMIT_SUB && unwritten_buffer_count > MAX_BUFFERS &&
		!IsInParallelMode())
		flush_unwritten_buffers();
	else if (event == SUBXACT_EVENT_COMMIT_SUB && max_written_in >= id)
		discard_written_buffers(parent);
	else if (event == SUBXACT_EVENT_ABORT_SUB)
		roll_back_buffers(id);
}

/* Registers the transaction callbacks.  Called by _PG_init(). */
void
init_transaction_buffers(void)
{
	RegisterXactCallback(handle_transaction_event, nullptr);
	RegisterSubXactCallback(handle_subtransaction_event, nullptr);
}
