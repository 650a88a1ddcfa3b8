/*
 * replicated_moves.c
 *		Rows that may have changed partition on a publisher.
 *
 * A publisher sends such a row as a delete directly followed by an insert.  If its stream values
 * stay, move_log.c finds the move.  If they change, nothing tells it from a purge and a new row,
 * which on_delete => 'keep' counts differently.  So the likelier one is counted, and the hours
 * that depend on the choice are logged as mismatches.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "aggregate/calendar.h"
#include "capture/replicated_moves.h"
#include "common/compat.h"
#include "storage/invalidation_log.h"
#include "capture/purge_log.h"

/* A stream's last deleted row in this transaction. */
typedef struct LastDelete
{
	int64 stream_id;
	Oid table_id; /* invalid once a row has been inserted */
	SubTransactionId subtransaction_id;
	RowOrigin origin;
	StringInfoData row;
} LastDelete;

static List *last_deletes;

static void
reset_last_deletes(void *argument)
{
	last_deletes = NIL;
}

static LastDelete *
get_last_delete(int64 stream_id)
{
	static MemoryContextCallback reset_callback = {.func = reset_last_deletes};

	foreach_ptr(LastDelete, last, last_deletes)
		if (last->stream_id == stream_id)
			return last;

	MemoryContext oldcontext = MemoryContextSwitchTo(TopTransactionContext);
	LastDelete *last = palloc0_object(LastDelete);
	bool is_first = last_deletes == NIL;

	last->stream_id = stream_id;
	initStringInfo(&last->row);
	last_deletes = lappend(last_deletes, last);
	if (is_first)
		MemoryContextRegisterResetCallback(TopTransactionContext, &reset_callback);
	MemoryContextSwitchTo(oldcontext);
	return last;
}

/* Copies a row that a subscription has deleted, and that is in the move log. */
void
remember_replicated_delete(const CaptureTarget *target, Bytes encoded_row, RowOrigin origin)
{
	LastDelete *last = get_last_delete(target->stream_id);

	last->table_id = target->table_id;
	last->subtransaction_id = GetCurrentSubTransactionId();
	last->origin = origin;
	last->row.len = 0;
	write_bytes(&last->row, encoded_row);
}

/* Records that the stream's last deleted row cannot be part of a later move. */
void
forget_replicated_delete(const CaptureTarget *target)
{
	get_last_delete(target->stream_id)->table_id = InvalidOid;
}

/* A unique key includes the partition key, so with one column a move would change all of it. */
static bool
has_single_column_key(Oid table_id)
{
	Relation table = RelationIdGetRelation(table_id);
	int column_count =
		bms_num_members(RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_IDENTITY_KEY));

	RelationClose(table);
	return column_count == 1;
}

/* The purge keeps a reconciliation from choosing for the user. */
static void
log_uncertain_hour(const CaptureTarget *target, const Event *event)
{
	EpochSeconds time = convert_to_epoch_seconds(event->time);

	if (event->status != EVENT_COUNTED)
		return;

	TimeRange hour = {get_bucket_start(target->time_zone, LEVEL_HOUR, time),
					  get_bucket_end(target->time_zone, LEVEL_HOUR, time)};

	log_purged_hour(target->stream_id, hour);
	push_fresh_snapshot();
	invalidate_range_once(target->stream_id, hour, INVALIDATION_MISMATCH, UNKNOWN_ERROR);
	PopActiveSnapshot();
}

/*
 * Returns whether the "event" of a row that a subscription has inserted is taken for the second
 * half of an UPDATE.  Then "old_event" is the first, until the next delete.  It may leave garbage
 * in the current memory context.
 */
bool
find_replicated_move(const CaptureTarget *target, const Event *event, Event *old_event)
{
	LastDelete *last = get_last_delete(target->stream_id);
	Oid old_table_id = last->table_id;
	bool is_likely = old_table_id != target->table_id;
	StringInfoData new_row;

	last->table_id = InvalidOid;
	if (!OidIsValid(old_table_id) || last->subtransaction_id != GetCurrentSubTransactionId() ||
		(!is_likely &&
		 (last->origin == ROW_FROM_THIS_TRANSACTION || has_single_column_key(target->table_id))))
		return false;
	initStringInfo(&new_row);
	encode_row_event(&new_row, event);
	if (are_bytes_equal(get_buffer_bytes(&new_row), get_buffer_bytes(&last->row)))
		return false;

	decode_row_event(get_buffer_bytes(&last->row), old_event);
	log_uncertain_hour(target, target->ignores_updates ? event : old_event);
	return is_likely;
}
