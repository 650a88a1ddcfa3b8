/*
 * change_capture.h
 *		Turning updated, deleted and moved rows into signed events.
 */
#ifndef TOPK_CHANGE_CAPTURE_H
#define TOPK_CHANGE_CAPTURE_H

#include "fmgr.h"
#include "lib/ilist.h"

#include "capture/capture_target.h"
#include "capture/move_log.h"
#include "capture/restored_rows.h"
#include "capture/transaction_buffer.h"

/* The leading arguments of the functions in WHEN clauses. */
enum
{
	ARGUMENT_STREAM_ID,
	ARGUMENT_TABLE_ID,
	ARGUMENT_VALUES
};

/* The state of one call in a WHEN clause, for one statement and table. */
typedef struct CaptureState
{
	bool is_active;		/* the stream counts this statement's rows */
	bool is_shard_copy; /* not active, because Citus is moving these rows here */
	bool has_leftovers; /* the inserted rows come from FOR PORTION OF, and do not count */
	bool is_replicated; /* a subscription writes the rows */
	CaptureTarget target;
	AwaitedRows *awaited_rows; /* null unless a restore is loading the table */
	struct EventReader *reader;
	StringInfoData encoded_event;	 /* the result of topk_make_event() */
	struct ColumnType *column_types; /* of the arguments of topk_has_changed() */
	BufferHandle buffer;
	BufferHandle retractions;
	MoveLog *move_log; /* null unless the stream matches deletes with inserts */
} CaptureState;

/* Rows that have left their partition, and that the current UPDATE may insert into another. */
extern dlist_head moving_rows;

extern CaptureState *begin_capture(FunctionCallInfo fcinfo);
extern bool complete_replicated_move(CaptureState *state, const Event *event);
extern bool complete_row_move(CaptureState *state, const Event *event);

/* Returns the state of the calling WHEN clause, which lives as long as its FmgrInfo. */
static inline CaptureState *
get_capture_state(FunctionCallInfo fcinfo)
{
	return likely(fcinfo->flinfo && fcinfo->flinfo->fn_extra) ? fcinfo->flinfo->fn_extra :
																begin_capture(fcinfo);
}

#endif
