/*
 * alert_log.c
 *		The items for which an alert is triggered, and the log of changes to that.
 *
 * Event ids increase in commit order across all streams, so that a client can ask for
 * those after the last that it saw.  An event is therefore inserted with a negative id,
 * and gets its final one just before commit, under a lock that is held through the commit.
 * A refresh in a long transaction thus delays no other stream.
 *
 * Functions use the active snapshot.  Those that write need LOCK_REFRESH.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "storage/alert_log.h"
#include "storage/locks.h"

/* The two tables have their first columns in common. */
enum
{
	ALERT_COLUMN_ID = 1,
	ALERT_COLUMN_NAME,
	ALERT_COLUMN_SLICE_KEY,
	ALERT_COLUMN_ITEM,
	STATE_COLUMN_SLICE,
	EVENT_COLUMN_IS_TRIGGERED = STATE_COLUMN_SLICE,
	EVENT_COLUMN_VALUE,
	EVENT_COLUMN_AS_OF,
	EVENT_COLUMN_COUNT
};

/* The event table has one row under this stream id, whose id is the greatest ever assigned. */
constexpr int64 ID_COUNTER_STREAM = 0;

/* The streams for which this transaction has recorded events, in TopTransactionContext. */
static List *pending_stream_ids;

static AlertEvent
read_common_columns(RowScan *scan)
{
	return (AlertEvent){.id = get_int64_column(scan, ALERT_COLUMN_ID),
						.alert_name = get_text_column(scan, ALERT_COLUMN_NAME),
						.slice_key = copy_bytes(get_bytea_column(scan, ALERT_COLUMN_SLICE_KEY)),
						.item = copy_bytes(get_bytea_column(scan, ALERT_COLUMN_ITEM))};
}

static AlertEvent *
copy_event(AlertEvent event)
{
	return memcpy(palloc_object(AlertEvent), &event, sizeof(event));
}

static void
set_event_columns(Datum *values, const AlertEvent *event)
{
	values[ALERT_COLUMN_ID] = Int64GetDatum(event->id);
	values[ALERT_COLUMN_NAME] = CStringGetTextDatum(event->alert_name);
	values[ALERT_COLUMN_SLICE_KEY] = make_bytea_datum(event->slice_key);
	values[ALERT_COLUMN_ITEM] = make_bytea_datum(event->item);
	values[EVENT_COLUMN_IS_TRIGGERED] = BoolGetDatum(event->is_triggered);
	values[EVENT_COLUMN_VALUE] = CStringGetTextDatum(event->value);
	values[EVENT_COLUMN_AS_OF] = TimestampTzGetDatum(event->as_of);
}

static void
insert_pending_event(StreamStorage *storage, AlertEvent event)
{
	static int64 next_pending_id = PG_INT64_MIN + 1;
	Datum values[EVENT_COLUMN_COUNT];

	Assert(holds_stream_lock(storage->stream_id, LOCK_REFRESH, ExclusiveLock));
	event.id = next_pending_id++;
	set_event_columns(values, &event);
	insert_row(storage, TABLE_ALERT_EVENT, values, nullptr);

	foreach_ptr(int64, stream_id, pending_stream_ids)
		if (*stream_id == storage->stream_id)
			return;

	MemoryContext oldcontext = MemoryContextSwitchTo(TopTransactionContext);

	pending_stream_ids = lappend(pending_stream_ids,
								 memcpy(palloc_object(int64), &storage->stream_id, sizeof(int64)));
	MemoryContextSwitchTo(oldcontext);
}

/* Returns the states of an alert in one slice, as AlertEvents in the current memory context. */
List *
list_triggered_items(int64 stream_id, int64 slice_id, const char *alert_name)
{
	List *states = NIL;
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_ALERT_STATE, KEYS(slice_id));
	while (fetch_next_row(&scan))
		if (strcmp(get_text_column(&scan, ALERT_COLUMN_NAME), alert_name) == 0)
			states = lappend(states, copy_event(read_common_columns(&scan)));
	end_row_scan(&scan);
	return states;
}

/*
 * Logs "event", and inserts or deletes the item's state.  To resolve an item, event->id
 * is the id of that state.
 */
void
record_alert_event(StreamStorage *storage, int64 slice_id, const AlertEvent *event)
{
	Datum values[EVENT_COLUMN_COUNT];

	insert_pending_event(storage, *event);
	if (!event->is_triggered)
	{
		delete_rows(storage, TABLE_ALERT_STATE, KEYS(slice_id, event->id));
		return;
	}
	set_event_columns(values, event);
	values[ALERT_COLUMN_ID] = Int64GetDatum(generate_unique_id());
	values[STATE_COLUMN_SLICE] = Int64GetDatum(slice_id);
	insert_row(storage, TABLE_ALERT_STATE, values, nullptr);
}

/* Resolves, with the value 0, every item of an alert; or if "alert_name" is null, of all. */
void
resolve_triggered_items(StreamStorage *storage, const char *alert_name, TimestampTz as_of)
{
	RowScan scan;

	begin_prefix_scan(&scan, storage->stream_id, TABLE_ALERT_STATE, NO_KEYS);
	while (fetch_next_row(&scan))
	{
		AlertEvent event = read_common_columns(&scan);

		if (alert_name && strcmp(event.alert_name, alert_name) != 0)
			continue;
		event.value = "0";
		event.as_of = as_of;
		insert_pending_event(storage, event);
		delete_current_row(storage, &scan);
	}
	end_row_scan(&scan);
	make_writes_visible();
}

/* Returns the current row of a scan of TABLE_ALERT_EVENT, in the current memory context. */
AlertEvent
read_alert_event(RowScan *scan)
{
	AlertEvent event = read_common_columns(scan);

	event.is_triggered = DatumGetBool(scan->values[EVENT_COLUMN_IS_TRIGGERED]);
	event.value = get_text_column(scan, EVENT_COLUMN_VALUE);
	event.as_of = get_int64_column(scan, EVENT_COLUMN_AS_OF);
	return event;
}

/* Deletes the states and events that "matches" accepts.  It gets their name, slice and item. */
void
delete_alert_rows(StreamStorage *storage, AlertRowPredicate matches, const void *argument)
{
	for (PrivateIndex table = TABLE_ALERT_STATE; table <= TABLE_ALERT_EVENT; table++)
	{
		RowScan scan;

		begin_prefix_scan(&scan, storage->stream_id, table, NO_KEYS);
		while (fetch_next_row(&scan))
		{
			AlertEvent row = read_common_columns(&scan);

			if (matches(&row, argument))
				delete_current_row(storage, &scan);
		}
		end_row_scan(&scan);
	}
	make_writes_visible();
}

/* Transfers the states and events of all alerts from one stream to another. */
void
move_alert_rows(int64 from_stream_id, int64 to_stream_id)
{
	for (PrivateIndex table = TABLE_ALERT_STATE; table <= TABLE_ALERT_EVENT; table++)
	{
		RowScan scan;

		begin_prefix_scan(&scan, from_stream_id, table, NO_KEYS);
		while (fetch_next_row(&scan))
		{
			delete_current_row(&(StreamStorage){.stream_id = from_stream_id}, &scan);
			insert_row(&(StreamStorage){.stream_id = to_stream_id}, table, scan.values, scan.nulls);
		}
		end_row_scan(&scan);
	}
	foreach_ptr(int64, stream_id, pending_stream_ids)
		*stream_id = *stream_id == from_stream_id ? to_stream_id : *stream_id;
}

/* Deletes the oldest events, up to the first whose as_of is at "start" or later. */
void
delete_expired_alert_events(StreamStorage *storage, EpochSeconds start)
{
	RowScan scan;

	begin_range_scan(&scan, storage->stream_id, TABLE_ALERT_EVENT, NO_KEYS, 0, PG_INT64_MAX);
	while (fetch_next_row(&scan) &&
		   convert_to_epoch_seconds(get_int64_column(&scan, EVENT_COLUMN_AS_OF)) < start)
		delete_current_row(storage, &scan);
	end_row_scan(&scan);
}

/* Returns and resets the list of ids, as int64s, of the streams that may have pending events. */
List *
take_streams_with_new_events(void)
{
	List *stream_ids = pending_stream_ids;

	pending_stream_ids = NIL;
	return stream_ids;
}

/*
 * Returns the first of "count" new ids.  They are at least the current time in microseconds,
 * so that they also exceed the ids in a restored dump, which lacks the counter.
 */
static int64
reserve_event_ids(int64 count)
{
	StreamStorage storage = {.stream_id = ID_COUNTER_STREAM};
	int64 first_id = GetCurrentTimestamp();
	Datum values[EVENT_COLUMN_COUNT];
	RowScan scan;

	lock_stream(ID_COUNTER_STREAM, LOCK_ALERT_IDS, ExclusiveLock);
	push_latest_snapshot();
	begin_prefix_scan(&scan, ID_COUNTER_STREAM, TABLE_ALERT_EVENT, NO_KEYS);
	while (fetch_next_row(&scan))
	{
		first_id = Max(first_id, get_int64_column(&scan, ALERT_COLUMN_ID) + 1);
		delete_current_row(&storage, &scan);
	}
	end_row_scan(&scan);
	set_event_columns(
		values, &(AlertEvent){first_id + count - 1, "", EMPTY_BYTES, EMPTY_BYTES, .value = ""});
	insert_row(&storage, TABLE_ALERT_EVENT, values, nullptr);
	pop_latest_snapshot();
	return first_id;
}

/*
 * Gives the stream's pending events their ids, and holds LOCK_ALERT_IDS until the transaction
 * ends.  Returns the last event of each alert, with its id and name, in the order of their ids.
 */
List *
assign_alert_event_ids(int64 stream_id)
{
	StreamStorage storage = {.stream_id = stream_id};
	List *last_events = NIL;
	int64 count = 0;
	RowScan scan;

	begin_range_scan(&scan, stream_id, TABLE_ALERT_EVENT, NO_KEYS, PG_INT64_MIN, 0);
	while (fetch_next_row(&scan))
		count++;
	end_row_scan(&scan);
	if (count == 0)
		return NIL;

	int64 next_id = reserve_event_ids(count);

	begin_range_scan(&scan, stream_id, TABLE_ALERT_EVENT, NO_KEYS, PG_INT64_MIN, 0);
	for (; fetch_next_row(&scan); next_id++)
	{
		char *name = get_text_column(&scan, ALERT_COLUMN_NAME);

		scan.values[ALERT_COLUMN_ID] = Int64GetDatum(next_id);
		update_current_row(&storage, &scan, scan.values, scan.nulls);
		foreach_ptr(AlertEvent, earlier, last_events)
			if (strcmp(earlier->alert_name, name) == 0)
			{
				last_events = list_delete_ptr(last_events, earlier);
				break;
			}
		last_events =
			lappend(last_events, copy_event((AlertEvent){.id = next_id, .alert_name = name}));
	}
	end_row_scan(&scan);
	return last_events;
}
