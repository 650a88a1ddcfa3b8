/*
 * refresh.c
 *		topk_refresh() and topk_reconcile(): the workers' jobs, in the caller's transaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "commands/command.h"
#include "common/arguments.h"
#include "common/compat.h"
#include "federation/coordinator.h"
#include "federation/sync.h"
#include "maintenance/backfill.h"
#include "maintenance/jobs.h"
#include "maintenance/source_scan.h"
#include "query/row_writer.h"
#include "refresh/refresh.h"

PG_FUNCTION_INFO_V1(topk_refresh);
PG_FUNCTION_INFO_V1(topk_reconcile);

/* Any interval option, which is at most 100 years, can be subtracted from this time. */
constexpr TimestampTz MIN_AS_OF = MIN_EVENT_TIME + 101 * 366 * USECS_PER_DAY;

/* Opens the stream in the first argument, and completes its backfill if that is pending. */
static const StreamDefinition *
open_backfilled_stream(FunctionCallInfo fcinfo)
{
	/* With an older snapshot, the caller would read a mix of this refresh and an earlier one. */
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("%s needs the isolation level READ COMMITTED", get_command_name(fcinfo)),
				errhint("Call it after BEGIN ISOLATION LEVEL READ COMMITTED."));

	const StreamDefinition *definition = open_owned_stream(fcinfo, AccessShareLock);
	StreamState state = make_stream_state(definition->id);

	push_latest_snapshot();

	bool is_backfilling = load_stream_state(&state) && state.is_backfilling;

	pop_latest_snapshot();
	if (is_backfilling)
		backfill_stream(definition);
	return definition;
}

/* Returns the validated argument as_of, or else the latest time at which a refresh may run. */
static TimestampTz
get_as_of_argument(FunctionCallInfo fcinfo, const char *stream_name, const StreamState *state,
				   TimestampTz now)
{
	TimestampTz earliest = get_min_refresh_time(state);
	TimestampTz as_of = PG_ARGISNULL(1) ? Max(now, earliest) : PG_GETARG_TIMESTAMPTZ(1);

	if (as_of > Max(now, earliest))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("as_of is in the future"),
				errhint("Leave it out to use the clock."));
	if (as_of < MIN_AS_OF)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("as_of is out of range"), errhint("Leave it out to use the clock."));
	if (as_of < earliest)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("as_of is before the last refresh of stream \"%s\"", stream_name),
				errdetail("That refresh was at %s.", timestamptz_to_str(earliest)),
				errhint("To replay a log, create the stream with refresh_every => NULL."));
	return as_of;
}

/*
 * topk_refresh(stream, as_of) refreshes a stream and runs its due maintenance jobs.  A coordinator
 * first refreshes the nodes that it manages, and synchronizes with all.  Holds LOCK_REFRESH until
 * the transaction ends.
 */
Datum
topk_refresh(PG_FUNCTION_ARGS)
{
	const StreamDefinition *definition = open_backfilled_stream(fcinfo);
	TimestampTz now = GetCurrentTimestamp();
	StreamState state = make_stream_state(definition->id);

	definition = lock_stream_state(definition, &state);

	TimestampTz as_of = get_as_of_argument(fcinfo, definition->name, &state, now);

	push_latest_snapshot();
	if (get_stream_traits(definition)->is_coordinator)
	{
		List *nodes = update_node_list(definition);

		repeat_command_on_nodes(fcinfo, definition, WARNING);
		foreach_ptr(RemoteNode, node, nodes)
			sync_node_or_warn(definition, node);

		/* Without an argument, the nodes have refreshed at later times than "now". */
		refresh_coordinator(definition,
							PG_ARGISNULL(1) ? Max(as_of, GetCurrentTimestamp()) : as_of);
	}
	else
	{
		refresh_stream(definition, &state, as_of, nullptr);
		run_compaction_job(definition, false);
		run_repair_job(definition, false, true);
		run_reconcile_job(definition, false);
	}
	pop_latest_snapshot();
	PG_RETURN_VOID();
}

/*
 * topk_reconcile(stream, since, until, trust_source) reconciles the closed hours and days that
 * overlap the range, and returns a row for each.  Holds LOCK_MAINTENANCE until the transaction
 * ends.
 */
Datum
topk_reconcile(PG_FUNCTION_ARGS)
{
	TimeRange range = get_range_arguments(fcinfo, 1);
	const StreamDefinition *definition = open_backfilled_stream(fcinfo);
	const char *obstacle = get_reconcile_obstacle(definition);

	require_argument(fcinfo, 3, "trust_source");
	if (obstacle)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("stream \"%s\" cannot be reconciled", definition->name),
			errdetail_internal("%s", obstacle),
			errhint("Its windows are final once they close. An exact stream keeps all counts."));

	List *reconciliations = run_requested_reconcile(definition, range, PG_GETARG_BOOL(3));
	RowWriter writer;

	/* An UPDATE before the call also concerns the rest of its day, which the ledger waits for. */
	run_repair_job(definition, true, true);
	if (definition->is_exact && reconciliations != NIL)
		run_reconcile_job(definition, true);

	if (reconciliations == NIL)
		ereport(
			NOTICE,
			errmsg("stream \"%s\" has no closed hour with rows in that range", definition->name),
			errhint("An hour closes when the watermark in topk_streams passes its end."));

	init_function_result(&writer, fcinfo);
	set_schema_column(&writer, definition);
	append_string_column(&writer, definition->name);
	foreach_ptr(Reconciliation, reconciliation, reconciliations)
	{
		append_reconciliation_columns(&writer, definition, reconciliation);
		finish_row(&writer, 1);
	}
	return (Datum) 0;
}
