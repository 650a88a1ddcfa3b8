/*
 * remote_query.c
 *		Running the SQL by which a transport reaches a node, with a timeout.
 *
 * All results are allocated in the current memory context.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timeout.h"

#include "common/security_context.h"
#include "definition/privileges.h"
#include "federation/remote_query.h"

typedef void (*TimedAction)(void *argument);

typedef struct TimedQuery
{
	Oid role_id;
	const char *sql;
	List *rows;
} TimedQuery;

/* Separate from STATEMENT_TIMEOUT, so that the user's statement_timeout keeps running. */
static TimeoutId node_timeout = MAX_TIMEOUTS;

/* Requests an ordinary query cancellation, as the server's own timeouts do. */
static void
handle_node_timeout(void)
{
	kill(MyProcPid, SIGINT);
}

/* Runs "action" while node_timeout is enabled, and leaves no cancellation of it pending. */
static void
run_cancelable_action(TimedAction action, void *argument)
{
	enable_timeout_after(node_timeout, NODE_TIMEOUT_SECONDS * 1000);
	PG_TRY();
	{
		action(argument);
	}
	PG_FINALLY();
	{
		/* The timeout may have fired after the action's last check for interrupts. */
		disable_timeout(node_timeout, true);
		if (get_timeout_indicator(node_timeout, false))
			CHECK_FOR_INTERRUPTS();
	}
	PG_END_TRY();
}

/*
 * Runs "action", and cancels it after NODE_TIMEOUT_SECONDS.  The cancellation is reported as a
 * connection failure, so that callers can tell it from a user's.
 */
static void
run_with_timeout(TimedAction action, void *argument)
{
	MemoryContext oldcontext = CurrentMemoryContext;

	if (node_timeout == MAX_TIMEOUTS)
		node_timeout = RegisterTimeout(USER_TIMEOUT, handle_node_timeout);
	PG_TRY();
	{
		run_cancelable_action(action, argument);
	}
	PG_FINALLY();
	{
		if (get_timeout_indicator(node_timeout, true))
		{
			MemoryContextSwitchTo(oldcontext);
			FlushErrorState();
			ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
					errmsg("no answer within %d seconds", NODE_TIMEOUT_SECONDS),
					errhint("If the node is gone for good, call topk_retire()."));
		}
	}
	PG_END_TRY();
}

/*
 * Runs "sql" in the restricted context of "role_id", or of the current user if that is invalid,
 * in the latest snapshot.  Returns a list of rows, each a list of strings or null pointers.
 */
List *
run_restricted_query(Oid role_id, const char *sql)
{
	MemoryContext oldcontext = CurrentMemoryContext;
	SavedSecurityContext saved = enter_restricted_context(role_id);
	List *rows = NIL;

	push_latest_snapshot();
	SPI_connect();
	if (SPI_execute(sql, false, 0) < 0)
		elog(ERROR, "could not execute: %s", sql);
	MemoryContextSwitchTo(oldcontext);
	for (uint64 i = 0; SPI_tuptable && i < SPI_processed; i++)
	{
		List *row = NIL;

		for (int column = 1; column <= SPI_tuptable->tupdesc->natts; column++)
			row = lappend(row, SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, column));
		rows = lappend(rows, row);
	}
	SPI_finish();
	pop_latest_snapshot();
	leave_restricted_context(saved);
	return rows;
}

static void
run_timed_query(void *argument)
{
	TimedQuery *query = argument;

	query->rows = run_restricted_query(query->role_id, query->sql);
}

/* As run_restricted_query(), but raises an error after NODE_TIMEOUT_SECONDS. */
List *
run_query_with_timeout(Oid role_id, const char *sql)
{
	TimedQuery query = {role_id, sql, NIL};

	run_with_timeout(run_timed_query, &query);
	return query.rows;
}

static void
commit_transaction(void *argument)
{
	CommitTransactionCommand();
}

/* Commits a worker's transaction with a timeout, since postgres_fdw then commits on the node. */
void
commit_with_timeout(void)
{
	run_with_timeout(commit_transaction, nullptr);
}

/* Returns the role as which a coordinator reaches its nodes: its owner, who must still exist. */
Oid
get_sync_role(const StreamDefinition *definition)
{
	Oid owner_id = get_stream_owner(definition);

	if (!OidIsValid(owner_id))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the owner of stream \"%s\" no longer exists", definition->name),
				errhint("Drop the stream, and create it again."));
	return owner_id;
}

/* Returns the query that sends "request" through the export view, or a foreign table over it. */
char *
format_export_query(const char *relation_name, const char *stream_name, const SyncRequest *request)
{
	return psprintf("SELECT reply FROM " PRIVATE_SCHEMA ".%s WHERE stream = %s AND request = '%s'",
					relation_name, quote_literal_cstr(stream_name), encode_sync_request(request));
}

/* Decodes that query's result.  A null or empty one means that no row matched, and is an error. */
SyncReply *
decode_export_result(const char *result, const char *stream_name)
{
	if (result == nullptr || result[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("it has no stream \"%s\" that the coordinator stream's owner may read",
					   stream_name),
				errhint("Create the stream there, or grant it there with topk_grant()."));
	return decode_sync_reply(result);
}
