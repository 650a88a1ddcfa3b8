/*
 * write.c
 *		Producing the records that pg_dump saves as the contents of topk_internal.dump.
 *
 * No role but a superuser reads the private tables, so this function decides what a dump holds: the
 * streams whose sources the role may read.  It returns one row per call, and so spools nothing.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "commands/dump/records.h"
#include "definition/table_digest.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/privileges.h"
#include "definition/restore_state.h"
#include "federation/nodes.h"
#include "storage/grantee.h"

PG_FUNCTION_INFO_V1(topk_dump_streams);

/* One given record, or the records of one stream's rows in one private table. */
typedef struct DumpStep
{
	List *fields;
	int64 stream_id;
	PrivateIndex table;
} DumpStep;

typedef struct DumpState
{
	List *steps;
	int step_index;
	bool is_scanning;
	RowScan scan;
} DumpState;

static void
add_step(DumpState *dump, DumpStep step)
{
	dump->steps = lappend(dump->steps, memcpy(palloc_object(DumpStep), &step, sizeof(step)));
}

/*
 * A worker of pg_dump -j must not wait: it would queue behind DDL that waits for its leader, and
 * the server cannot detect that deadlock.
 */
static void
lock_source_without_waiting(Oid source_id)
{
	foreach_oid(table_id, find_all_inheritors(source_id, NoLock, nullptr))
		if (!ConditionalLockRelationOid(table_id, AccessShareLock))
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("could not obtain lock on table \"%s\"", get_rel_name(table_id)),
					errdetail("It is the source of a stream, and a dump counts its rows."),
					errhint("Dump again once the command that locks it has ended."));
}

static void
add_source_steps(DumpState *dump, const StreamDefinition *definition)
{
	if (definition->kind != STREAM_PLAIN || !OidIsValid(definition->source_id))
		return;
	lock_source_without_waiting(definition->source_id);
	foreach_oid(table_id, list_source_tables(definition->source_id, AccessShareLock))
	{
		TableDigest digest = compute_table_digest(definition, table_id, nullptr);

		if (digest.row_count > 0)
			add_step(dump, (DumpStep){.fields = list_make5(
										  RECORD_SOURCE_ROWS, get_qualified_relation_name(table_id),
										  psprintf(INT64_FORMAT, digest.row_count),
										  psprintf("%u", digest.checksum),
										  psprintf("%u", digest.first_row_checksum))});
	}
}

static void
add_history_steps(DumpState *dump, int64 stream_id)
{
	for (int table = 0; table < PRIVATE_TABLE_COUNT; table++)
		if (table != TABLE_STREAM && table != TABLE_PROGRESS && table != TABLE_AWAITED_ROWS)
			add_step(dump, (DumpStep){.stream_id = stream_id, .table = table});
}

static void
add_stream_steps(DumpState *dump, const StreamDefinition *definition)
{
	add_step(dump, (DumpStep){.fields = list_make2(RECORD_BEGIN, DUMP_VERSION)});
	add_source_steps(dump, definition);
	add_step(dump, (DumpStep){.stream_id = definition->id, .table = TABLE_STREAM});
	add_history_steps(dump, definition->id);
	foreach_ptr(RemoteNode, node, list_nodes(definition->id))
	{
		add_history_steps(dump, get_node_id(node));
		add_step(dump, (DumpStep){.stream_id = get_node_id(node), .table = TABLE_PROGRESS});
	}
	add_step(dump, (DumpStep){.stream_id = definition->id, .table = TABLE_PROGRESS});
	add_step(dump, (DumpStep){.fields = list_make1(RECORD_END)});
}

/*
 * pg_dump fails on a table that it may not read, so such a source is excluded from the dump, and
 * its streams are too.  Nothing else would reveal the omission of a stream that has no source.
 */
static void
plan_dump(DumpState *dump)
{
	foreach_ptr(StreamDefinition, definition, list_definitions())
	{
		StreamState state = make_stream_state(definition->id);
		bool is_readable = may_dump_stream(definition);

		if (!is_readable && !OidIsValid(definition->source_id))
			ereport(
				ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to dump a stream that has no source"),
				errhint("Have its owner call topk_grant() for this role, or exclude the data of "
						"table \"%s.%s\" to dump no history.",
						PRIVATE_SCHEMA, DUMP_TABLE_NAME));
		if (!is_readable)
			continue;
		if (!is_stream_restored(definition) || !load_stream_state(&state))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("stream \"%s\" is not yet fully restored", definition->name),
					errhint("Wait for the restore to end. If it has failed, drop the stream."));
		add_stream_steps(dump, definition);
	}
}

/* Returns the scan's current row as a record; or NIL if it names a role that has been dropped. */
static List *
format_current_row(const RowScan *scan)
{
	List *fields = list_make1(RelationGetRelationName(scan->table));
	int column_count =
		Min(get_private_column_count(scan->table_id), RelationGetNumberOfAttributes(scan->table));

	for (int i = 0; i < column_count; i++)
	{
		Oid type = TupleDescAttr(RelationGetDescr(scan->table), i)->atttypid;
		Oid output_function;
		bool is_varlena;

		if (is_grantee_type(type) && !scan->nulls[i] &&
			!SearchSysCacheExists1(AUTHOID, scan->values[i]))
			return NIL;
		getTypeOutputInfo(type, &output_function, &is_varlena);
		fields = lappend(fields, scan->nulls[i] ?
									 nullptr :
									 OidOutputFunctionCall(output_function, scan->values[i]));
	}
	return fields;
}

static void
end_dump_scan(Datum argument)
{
	DumpState *dump = (DumpState *) DatumGetPointer(argument);

	if (dump->is_scanning)
		end_row_scan(&dump->scan);
	dump->is_scanning = false;
}

/* Returns the next record, or NIL at the end.  The scan is kept in "scan_context". */
static List *
get_next_record(DumpState *dump, MemoryContext scan_context)
{
	while (dump->step_index < list_length(dump->steps))
	{
		const DumpStep *step = list_nth(dump->steps, dump->step_index);

		if (step->fields)
		{
			dump->step_index++;
			return step->fields;
		}

		MemoryContext oldcontext = MemoryContextSwitchTo(scan_context);

		if (!dump->is_scanning)
			begin_prefix_scan(&dump->scan, step->stream_id, step->table, NO_KEYS);
		dump->is_scanning = true;

		bool has_row = fetch_next_row(&dump->scan);

		MemoryContextSwitchTo(oldcontext);

		List *fields = has_row ? format_current_row(&dump->scan) : NIL;

		if (fields)
			return fields;
		if (!has_row)
		{
			end_dump_scan(PointerGetDatum(dump));
			dump->step_index++;
		}
	}
	return NIL;
}

static Datum
make_record_datum(const List *fields)
{
	int count = list_length(fields);
	Datum *values = palloc_array(Datum, count);
	bool *nulls = palloc_array(bool, count);

	for (int i = 0; i < count; i++)
		set_text_column(values, nulls, i, list_nth(fields, i));
	return PointerGetDatum(
		construct_md_array(values, nulls, 1, &count, (int[]){1}, TEXTOID, -1, false, TYPALIGN_INT));
}

/*
 * topk_internal.dump_streams() returns the records of every stream that the user may dump, in the
 * statement's snapshot.  It scans each of their sources, and locks it with AccessShareLock.
 */
Datum
topk_dump_streams(PG_FUNCTION_ARGS)
{
	if (SRF_IS_FIRSTCALL())
	{
		FuncCallContext *call = SRF_FIRSTCALL_INIT();
		MemoryContext oldcontext = MemoryContextSwitchTo(call->multi_call_memory_ctx);

		call->user_fctx = palloc0_object(DumpState);
		plan_dump(call->user_fctx);
		MemoryContextSwitchTo(oldcontext);

		/* Callbacks run in reverse order, so this one runs before the state is freed. */
		RegisterExprContextCallback(((ReturnSetInfo *) fcinfo->resultinfo)->econtext, end_dump_scan,
									PointerGetDatum(call->user_fctx));
	}

	FuncCallContext *call = SRF_PERCALL_SETUP();
	List *fields = get_next_record(call->user_fctx, call->multi_call_memory_ctx);

	if (fields)
		SRF_RETURN_NEXT(call, make_record_datum(fields));
	UnregisterExprContextCallback(((ReturnSetInfo *) fcinfo->resultinfo)->econtext, end_dump_scan,
								  PointerGetDatum(call->user_fctx));
	SRF_RETURN_DONE(call);
}
