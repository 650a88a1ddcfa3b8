/*
 * command.c
 *		What the SQL functions that manage a stream have in common.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "commands/command.h"
#include "common/arguments.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/expressions.h"
#include "definition/stream_arguments.h"
#include "federation/citus.h"
#include "federation/sync.h"
#include "federation/transport.h"
#include "storage/locks.h"
#include "storage/slice.h"
#include "storage/worker_control.h"

/* Returns the called function's name with "()", for messages, in the current memory context. */
char *
get_command_name(FunctionCallInfo fcinfo)
{
	return psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid));
}

/*
 * Returns the latest definition of the stream in the first argument, and locks its source.  Raises
 * an error if the transaction is read-only or the user does not own the stream.
 */
const StreamDefinition *
open_owned_stream(FunctionCallInfo fcinfo, LOCKMODE source_lock_mode)
{
	PreventCommandIfReadOnly(get_command_name(fcinfo));
	return open_stream_with_lock(get_required_text(fcinfo, 0, "stream"), source_lock_mode,
								 REQUIRE_OWNERSHIP);
}

/* Raises an error for a stream that only its coordinator defines. */
void
check_not_node_local(const StreamDefinition *definition)
{
	if (definition->kind == STREAM_NODE_LOCAL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("stream \"%s\" is the node-local part of a distributed stream",
					   definition->name),
				errhint("Use that stream on the coordinator, and all nodes follow."));
}

/* Raises an error if the stream has no source, which must be locked if it has one. */
void
check_has_source(const StreamDefinition *definition)
{
	if (!OidIsValid(get_relation_owner(definition->source_id)))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("stream \"%s\" has no source", definition->name),
			definition->kind == STREAM_PLAIN ?
				errhint("Its table was dropped. Give it another with topk_alter(source => ...).") :
				errhint("Only its k, windows and intervals can be changed."));
}

/*
 * Returns a copy whose expression texts come from its trigger, if that exists, so that they have
 * the current names of the objects that they use.  The source must be locked.
 */
StreamDefinition *
copy_with_current_texts(const StreamDefinition *definition)
{
	StreamDefinition *copy = copy_definition(definition);
	StreamExpressions expressions;

	if (OidIsValid(definition->source_id) && read_trigger_expressions(definition, &expressions))
		set_expression_texts(copy, &expressions);
	return copy;
}

/* Acquires LOCK_MAINTENANCE, LOCK_REFRESH and LOCK_GRANTS, until the transaction ends. */
void
lock_stream_exclusively(int64 stream_id)
{
	lock_stream(stream_id, LOCK_MAINTENANCE, ExclusiveLock);
	lock_stream(stream_id, LOCK_REFRESH, ExclusiveLock);
	lock_stream(stream_id, LOCK_GRANTS, ExclusiveLock);
}

/*
 * Deletes the materialized rankings, and makes the next refresh compute them all.  Needs
 * LOCK_REFRESH and an active snapshot.
 */
void
invalidate_rankings(StreamStorage *storage)
{
	Assert(holds_stream_lock(storage->stream_id, LOCK_REFRESH, ExclusiveLock));
	delete_rows(storage, TABLE_RANKING, NO_KEYS);
	mark_all_slices_due(storage);
}

/* Makes sure that a worker sees this transaction's changes, unless the stream is paused. */
void
request_stream_worker(const StreamDefinition *definition)
{
	if (!is_stream_paused(definition))
		request_worker(definition->name);
}

/* Returns SQL that repeats this call on "stream_name", with the arguments up to the first NULL. */
static char *
deparse_function_call(FunctionCallInfo fcinfo, const char *stream_name)
{
	Oid function_id = fcinfo->flinfo->fn_oid;
	char *schema_name = get_namespace_name(get_func_namespace(function_id));
	SavedSecurityContext saved = enter_restricted_context(InvalidOid);
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "SELECT %s(%s",
					 quote_qualified_identifier(schema_name, get_func_name(function_id)),
					 quote_literal_cstr(stream_name));
	for (int i = 1; i < PG_NARGS() && !PG_ARGISNULL(i); i++)
	{
		Oid output_function;
		bool is_varlena;

		getTypeOutputInfo(get_fn_expr_argtype(fcinfo->flinfo, i), &output_function, &is_varlena);
		appendStringInfo(
			sql, ", %s",
			quote_literal_cstr(OidOutputFunctionCall(output_function, PG_GETARG_DATUM(i))));
	}
	appendStringInfoChar(sql, ')');
	leave_restricted_context(saved);
	return sql->data;
}

/*
 * If the stream is a coordinator that manages its nodes' streams, repeats the current function
 * call on each of them, and reports a node's error at "elevel".  Acquires LOCK_REFRESH then.
 */
void
repeat_command_on_nodes(FunctionCallInfo fcinfo, const StreamDefinition *definition, int elevel)
{
	if (!get_stream_traits(definition)->is_coordinator || !get_transport(definition)->run_command)
		return;

	char *sql = deparse_function_call(fcinfo, format_node_local_name(definition));

	foreach_ptr(RemoteNode, node, update_node_list(definition))
	{
		char *error = get_transport(definition)->run_command(definition, node, sql);

		if (error)
			ereport(elevel, errcode(ERRCODE_FDW_ERROR),
					errmsg("%s failed on node \"%s\": %s", get_command_name(fcinfo),
						   get_node_name(node), error),
					errhint("Call it again once the node is well."));
	}
}
