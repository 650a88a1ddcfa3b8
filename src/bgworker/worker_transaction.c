/*
 * worker_transaction.c
 *		Transactions, error handling and waiting in a background worker.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "bgworker/worker_transaction.h"
#include "common/compat.h"
#include "refresh/refresh.h"
#include "storage/lock_conflict.h"

/* Handles pending interrupts and SIGHUP.  Call it outside a transaction. */
void
handle_process_signals(void)
{
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

/*
 * Sleeps until the latch is set or the timeout ends, and then handles signals.  "wait_event"
 * is a string constant that names the wait in pg_stat_activity.
 */
void
wait_on_latch(long timeout_ms, const char *wait_event)
{
	static const char *last_name;
	static uint32 last_event;

	if (wait_event != last_name)
		last_event = WaitEventExtensionNew(wait_event);
	last_name = wait_event;
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, timeout_ms,
					 last_event);
	ResetLatch(MyLatch);
	handle_process_signals();
}

/* Starts a transaction, without a snapshot. */
void
begin_worker_transaction(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
}

/* Commits, switches to TopMemoryContext, and reports the dead rows that autovacuum must see. */
void
commit_worker_transaction(void)
{
	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	pgstat_report_stat(false);
}

/* Stores "message" for topk_streams in a new transaction, unless the stream is locked or gone. */
static void
record_job_error(int64 stream_id, char *message, bool is_refresh)
{
	StreamState state = make_stream_state(stream_id);

	begin_worker_transaction();
	if (lock_extension() && try_lock_stream_state(&state, false))
	{
		*(is_refresh ? &state.refresh_error : &state.job_error) = message;
		push_latest_snapshot();
		save_stream_state(&state);
		pop_latest_snapshot();
	}
	commit_worker_transaction();
}

static void
add_stream_context(void *name)
{
	errcontext("stream \"%s\"", (char *) name);
}

static void
run_job(int64 stream_id, StreamJob job, void *argument, const char *activity)
{
	StreamState state = make_stream_state(stream_id);

	push_latest_snapshot();

	const StreamDefinition *definition = load_definition(stream_id);

	if (definition && load_stream_state(&state))
	{
		ErrorContextCallback callback = {error_context_stack, add_stream_context, definition->name};

		pgstat_report_activity(STATE_RUNNING, psprintf("%s stream %s", activity, definition->name));
		error_context_stack = &callback;
		job(definition, &state, argument);
		error_context_stack = callback.previous;
	}
	pop_latest_snapshot();
}

/*
 * Runs "job" in a transaction and a snapshot of its own, unless the stream is gone.
 * Returns 0, or the SQLSTATE of an error.  That is logged, and stored as the stream's
 * refresh error or job error unless it is a cancellation or a serialization failure.
 */
int
run_job_in_transaction(int64 stream_id, StreamJob job, void *argument, const char *activity,
					   bool is_refresh)
{
	ErrorData *volatile error = nullptr;

	Assert(am_topk_worker && !IsTransactionState());
	PG_TRY();
	{
		begin_worker_transaction();
		if (lock_extension())
			run_job(stream_id, job, argument, activity);
		commit_worker_transaction();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(TopMemoryContext);
		error = CopyErrorData();
		if (error->sqlerrcode != ERRCODE_QUERY_CANCELED)
			EmitErrorReport();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();

	int sqlstate = error ? error->sqlerrcode : 0;

	if (error)
	{
		if (error->sqlerrcode != ERRCODE_QUERY_CANCELED &&
			ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_TRANSACTION_ROLLBACK)
			record_job_error(stream_id, error->message, is_refresh);
		FreeErrorData(error);
	}
	pgstat_report_activity(STATE_IDLE, nullptr);
	return sqlstate;
}
