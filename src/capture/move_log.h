/*
 * move_log.h
 *		Finding the rows that a transaction moves by deleting and inserting them.
 */
#ifndef TOPK_MOVE_LOG_H
#define TOPK_MOVE_LOG_H

#include "access/xact.h"
#include "pgtime.h"

#include "storage/event.h"

typedef struct MoveLog MoveLog;

/* Which transaction inserted a deleted row. */
typedef enum RowOrigin
{
	ROW_FROM_EARLIER_TRANSACTION,
	ROW_FROM_THIS_TRANSACTION,
	ROW_FROM_EITHER /* this transaction has updated it */
} RowOrigin;

/* Takes an event that was counted twice. */
typedef void (*MoveReceiver)(int64 stream_id, const Event *event);

extern MoveLog *get_move_log(int64 stream_id, const pg_tz *purge_zone);
extern void log_inserted_row(MoveLog *log, const Event *event);
extern void log_deleted_row(MoveLog *log, Bytes encoded_row, RowOrigin origin);
extern void log_retracted_row(MoveLog *log, const Event *event);
extern void resolve_row_moves(MoveReceiver receive);
extern void end_move_subtransaction(SubTransactionId id, SubTransactionId parent, bool is_commit);
extern void discard_move_logs(bool closes_files);

#endif
