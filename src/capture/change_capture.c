/*
 * change_capture.c
 *		Turning updated, deleted and moved rows into signed events.
 *
 * A row that no longer counts with its old values is retracted: its event is queued with the
 * opposite weight.  An UPDATE is a retraction and an event.  The server reports one that changes a
 * row's partition as a delete and an insert, so the delete retracts, and the insert counts.
 *
 * As in row_capture.c, the functions run in WHEN clauses, and return false.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/tableam.h"
#include "replication/logicalworker.h"
#include "capture/measure_reader.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "capture/change_capture.h"
#include "capture/source_traits.h"
#include "capture/clause_cache.h"
#include "capture/leftover_rows.h"
#include "capture/negative_weights.h"
#include "capture/replicated_moves.h"
#include "common/compat.h"
#include "storage/event_elements.h"
#include "storage/invalidation_log.h"
#include "storage/worker_control.h"

PG_FUNCTION_INFO_V1(topk_has_changed);
PG_FUNCTION_INFO_V1(topk_capture_update);
PG_FUNCTION_INFO_V1(topk_capture_deleted_row);
PG_FUNCTION_INFO_V1(topk_capture_delete);

enum
{
	ARGUMENT_OLD_EVENT = ARGUMENT_VALUES,
	ARGUMENT_NEW_EVENT
};

enum
{
	ARGUMENT_DELETED_TID = ARGUMENT_VALUES,
	ARGUMENT_DELETED_XMIN,
	ARGUMENT_DELETED_EVENT
};

/*
 * A row that has left its partition.  Both triggers run in the executor's per-tuple memory
 * context.  This is allocated there too, so it ends with its row even if the insert never
 * happens, and is not confused with a row of a nested statement.
 */
typedef struct MovingRow
{
	dlist_node node;
	int64 stream_id; /* 0 once the row has been inserted */
	Bytes kept_row;	 /* if the delete was logged as any other: its encoded row */
	MemoryContext tuple_context;
	MemoryContextCallback on_reset;
} MovingRow;

typedef struct ColumnType
{
	int16 length;
	bool is_by_value;
} ColumnType;

dlist_head moving_rows = DLIST_STATIC_INIT(moving_rows);

/*
 * Any user may execute the capture functions.  Only a trigger's WHEN clause passes tableoid as
 * a Var of the executor's old or new tuple, which also authenticates the table that it names.
 */
static void
check_called_by_trigger(FunctionCallInfo fcinfo)
{
	Node *call = fcinfo->flinfo ? fcinfo->flinfo->fn_expr : nullptr;
	List *arguments = call && IsA(call, FuncExpr) ? ((FuncExpr *) call)->args : NIL;
	Var *table =
		list_length(arguments) > ARGUMENT_VALUES ? list_nth(arguments, ARGUMENT_TABLE_ID) : nullptr;

	if (table == nullptr || !IsA(linitial(arguments), Const) || PG_ARGISNULL(ARGUMENT_STREAM_ID) ||
		!IsA(table, Var) || ((int) table->varno != OUTER_VAR && (int) table->varno != INNER_VAR) ||
		table->varattno != TableOidAttributeNumber)
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("only a stream's trigger may capture rows"),
				errhint("Insert into the stream's source, or call topk_ingest()."));
}

/*
 * Creates the result of get_capture_state().  For a row that changes partition, the server may
 * also evaluate the UPDATE trigger of the topmost table.  That passes no table, and is inactive.
 */
CaptureState *
begin_capture(FunctionCallInfo fcinfo)
{
	check_called_by_trigger(fcinfo);

	CaptureState *state = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(CaptureState));
	const CaptureTarget *target = &state->target;

	state->is_active = find_capture_target(PG_GETARG_INT64(ARGUMENT_STREAM_ID),
										   PG_GETARG_OID(ARGUMENT_TABLE_ID), &state->target);
	state->buffer.stream_id = target->stream_id;
	state->is_shard_copy = state->is_active && is_copying_shard();
	state->is_active &= !state->is_shard_copy;
	if (state->is_active)
	{
		state->retractions = (BufferHandle){.stream_id = target->stream_id, .is_retraction = true};
		if (target->captures_changes && !target->subtracts_deletes && !target->is_sink)
			state->move_log = get_move_log(target->stream_id,
										   target->is_repairable ? target->time_zone : nullptr);
		state->has_leftovers = inserts_only_leftovers(target, fcinfo->flinfo->fn_mcxt);
		state->is_replicated = IsLogicalWorker();
		state->awaited_rows = find_awaited_rows(target);
		enable_clause_cache();
		if (target->has_worker && state->awaited_rows == nullptr)
			ensure_worker_running();
	}
	fcinfo->flinfo->fn_extra = state;
	return state;
}

static ColumnType *
load_column_types(FunctionCallInfo fcinfo)
{
	ColumnType *types = MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, PG_NARGS() * sizeof(*types));

	for (int i = ARGUMENT_VALUES; i < PG_NARGS(); i += 2)
	{
		Oid type = get_fn_expr_argtype(fcinfo->flinfo, i);

		if (type != get_fn_expr_argtype(fcinfo->flinfo, i + 1))
			elog(ERROR, "argument %d is not followed by one of its type", i + 1);
		get_typlenbyval(type, &types[i].length, &types[i].is_by_value);
	}
	return types;
}

/*
 * A scan of the source fails on a row for which an expression raises an error, and the user must be
 * able to correct or delete that row.  So until a scan succeeds, changes only ask for another.
 */
static bool
is_source_scan_failing(const CaptureTarget *target)
{
	StreamState state = make_stream_state(target->stream_id);

	push_fresh_snapshot();

	bool is_failing = load_stream_state(&state) &&
					  (state.job_error || (state.is_backfilling && !target->has_worker));

	PopActiveSnapshot();
	return is_failing;
}

/*
 * Takes pairs of a column's old and new value, and returns whether the row's events are needed.
 * They are not if the values are stored alike, which spares most updates the stream's expressions.
 */
Datum
topk_has_changed(PG_FUNCTION_ARGS)
{
	CaptureState *state = get_capture_state(fcinfo);
	bool has_changed = false;

	if (unlikely(state->column_types == nullptr))
		state->column_types = load_column_types(fcinfo);
	for (int i = ARGUMENT_VALUES; state->is_active && !has_changed && i < PG_NARGS(); i += 2)
		has_changed =
			PG_ARGISNULL(i) || PG_ARGISNULL(i + 1) ?
				PG_ARGISNULL(i) != PG_ARGISNULL(i + 1) :
				!datumIsEqual(PG_GETARG_DATUM(i), PG_GETARG_DATUM(i + 1),
							  state->column_types[i].is_by_value, state->column_types[i].length);
	if (unlikely(has_changed && state->target.awaits_scan))
	{
		state->target.awaits_scan = false;
		state->is_active = !is_source_scan_failing(&state->target);
		if (!state->is_active)
			invalidate_range(state->target.stream_id, ALL_TIME, INVALIDATION_UNCOUNTED);
	}
	PG_RETURN_BOOL(has_changed && state->is_active);
}

/* Returns an argument that topk_make_event() has computed. */
static Bytes
get_row_argument(FunctionCallInfo fcinfo, int index)
{
	if (PG_ARGISNULL(index))
		elog(ERROR, "a changed row has no event");

	const bytea *row = PG_GETARG_BYTEA_PP(index);

	return (Bytes){VARDATA_ANY(row), VARSIZE_ANY_EXHDR(row)};
}

static void
buffer_row(BufferHandle *buffer, Bytes encoded_row)
{
	Event event;

	decode_row_event(encoded_row, &event);
	buffer_event(buffer, &event);
}

/* Moves the counts of an updated row from its old values to its new ones. */
Datum
topk_capture_update(PG_FUNCTION_ARGS)
{
	CaptureState *state = get_capture_state(fcinfo);

	if (!state->is_active || state->target.ignores_updates)
		PG_RETURN_BOOL(false);

	Bytes old_row = get_row_argument(fcinfo, ARGUMENT_OLD_EVENT);
	Bytes new_row = get_row_argument(fcinfo, ARGUMENT_NEW_EVENT);
	Event old_event;
	Event new_event;

	if (are_bytes_equal(old_row, new_row))
		PG_RETURN_BOOL(false);
	decode_row_event(old_row, &old_event);
	decode_row_event(new_row, &new_event);
	remove_unchanged_members(&old_event, &new_event);
	remove_unchanged_elements(&old_event, &new_event);
	note_event_weight(state->buffer.stream_id, &new_event);
	buffer_event(&state->retractions, &old_event);
	buffer_event(&state->buffer, &new_event);
	PG_RETURN_BOOL(false);
}

/* Copies the header of the row that this command has just deleted, if it is in a heap. */
static void
read_deleted_header(FunctionCallInfo fcinfo, HeapTupleHeader header)
{
	Relation table = RelationIdGetRelation(PG_GETARG_OID(ARGUMENT_TABLE_ID));

	if (table->rd_tableam == GetHeapamTableAmRoutine() && !PG_ARGISNULL(ARGUMENT_DELETED_TID))
	{
		ItemPointer tid = (ItemPointer) PG_GETARG_POINTER(ARGUMENT_DELETED_TID);
		Buffer buffer = ReadBuffer(table, ItemPointerGetBlockNumber(tid));
		Page page = BufferGetPage(buffer);
		OffsetNumber offset = ItemPointerGetOffsetNumber(tid);

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		if (offset <= PageGetMaxOffsetNumber(page) && ItemIdIsNormal(PageGetItemId(page, offset)))
			memcpy(header, PageGetItem(page, PageGetItemId(page, offset)), SizeofHeapTupleHeader);
		UnlockReleaseBuffer(buffer);
	}
	RelationClose(table);
}

static bool
has_row_left_partition(const CaptureState *state, FunctionCallInfo fcinfo)
{
	if (!state->target.is_partition)
		return false;

	HeapTupleHeaderData header = {};

	read_deleted_header(fcinfo, &header);
	return HeapTupleHeaderIndicatesMovedPartitions(&header);
}

static RowOrigin
get_row_origin(FunctionCallInfo fcinfo)
{
	if (!TransactionIdIsCurrentTransactionId(
			DatumGetTransactionId(PG_GETARG_DATUM(ARGUMENT_DELETED_XMIN))))
		return ROW_FROM_EARLIER_TRANSACTION;

	HeapTupleHeaderData header = {};

	read_deleted_header(fcinfo, &header);
	return header.t_infomask & HEAP_UPDATED ? ROW_FROM_EITHER : ROW_FROM_THIS_TRANSACTION;
}

static void
remove_moving_row(void *row)
{
	dlist_delete(&((MovingRow *) row)->node);
}

static void
add_moving_row(const CaptureState *state, Bytes kept_row)
{
	if (!state->target.is_source_partitioned)
		return;

	MovingRow *row = palloc_object(MovingRow);

	*row = (MovingRow){.stream_id = state->target.stream_id,
					   .kept_row = kept_row,
					   .tuple_context = CurrentMemoryContext,
					   .on_reset = {.func = remove_moving_row, .arg = row}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &row->on_reset);
	dlist_push_head(&moving_rows, &row->node);
}

/*
 * Handles the "event" of an inserted row and returns true, if that is the second half of an UPDATE.
 * It must be called in the per-tuple memory context.
 */
bool
complete_row_move(CaptureState *state, const Event *event)
{
	dlist_iter iter;

	dlist_foreach(iter, &moving_rows)
	{
		MovingRow *row = dlist_container(MovingRow, node, iter.cur);
		bool applies_update = state->target.captures_changes && !state->target.ignores_updates;
		Event old_event;

		if (row->stream_id != state->target.stream_id || row->tuple_context != CurrentMemoryContext)
			continue;
		row->stream_id = 0;
		if (row->kept_row.length > 0)
		{
			decode_row_event(row->kept_row, &old_event);
			log_retracted_row(get_move_log(state->target.stream_id, nullptr), &old_event);
			forget_replicated_delete(&state->target);
			if (applies_update)
				buffer_event(&state->retractions, &old_event);
		}
		if (applies_update)
			buffer_event(&state->buffer, event);
		return true;
	}
	return false;
}

/* As complete_row_move(), for a row that may have changed partition on a publisher. */
bool
complete_replicated_move(CaptureState *state, const Event *event)
{
	Event old_event;

	if (state->move_log == nullptr || !find_replicated_move(&state->target, event, &old_event))
		return false;
	log_retracted_row(state->move_log, &old_event);
	if (!state->target.ignores_updates)
	{
		buffer_event(&state->retractions, &old_event);
		buffer_event(&state->buffer, event);
	}
	return true;
}

/* Retracts a deleted row, or logs it in case the transaction inserts it again. */
Datum
topk_capture_deleted_row(PG_FUNCTION_ARGS)
{
	CaptureState *state = get_capture_state(fcinfo);

	if (!state->is_active)
		PG_RETURN_BOOL(false);

	Bytes row = get_row_argument(fcinfo, ARGUMENT_DELETED_EVENT);

	if (state->move_log == nullptr)
		buffer_row(&state->retractions, row);
	else if (has_row_left_partition(state, fcinfo))
	{
		if (!state->target.ignores_updates)
			buffer_row(&state->retractions, row);
		add_moving_row(state, EMPTY_BYTES);
	}
	else
	{
		RowOrigin origin = get_row_origin(fcinfo);

		log_deleted_row(state->move_log, row, origin);

		/* A subscription moves a row without marking it, but gives each change its own executor. */
		if (unlikely(state->is_replicated))
		{
			add_moving_row(state, row);
			remember_replicated_delete(&state->target, row, origin);
		}
	}
	PG_RETURN_BOOL(false);
}

/* The DELETE trigger of a stream that counts inserts only: a moved row is not one of those. */
Datum
topk_capture_delete(PG_FUNCTION_ARGS)
{
	CaptureState *state = get_capture_state(fcinfo);

	if (state->is_active && !state->target.captures_changes &&
		(IsLogicalWorker() || has_row_left_partition(state, fcinfo)))
		add_moving_row(state, EMPTY_BYTES);
	PG_RETURN_BOOL(false);
}
