/*
 * source_scan.c
 *		Reading a stream's events from its source.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "aggregate/calendar.h"
#include "capture/event_reader.h"
#include "capture/negative_weights.h"
#include "capture/sink_am.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/expressions.h"
#include "definition/search_path.h"
#include "maintenance/source_scan.h"
#include "scan/batch_query.h"
#include "storage/lock_conflict.h"

/* The per-row memory is reset, and cancellation checked, after this many rows or bytes. */
constexpr uint64 RESET_INTERVAL_ROWS = 8192;
constexpr size_t RESET_INTERVAL_BYTES = (size_t) 1024 * 1024;

/* Converts the rows of the source query into events. */
typedef struct SourceReceiver
{
	pg_tz *time_zone;
	int64 stream_id;
	bool has_filter; /* its result is the first column */
	EventReader *reader;
	MemoryContext scan_context;
	MemoryContext row_context;
	uint64 row_count;
	EventReceiver receive;
	void *argument;
} SourceReceiver;

/*
 * Acquires AccessShareLock on the source, if any, and its partitions.  Call it before
 * taking the snapshot, because TRUNCATE and table rewrites hide rows from older ones.
 */
void
lock_source(const StreamDefinition *definition)
{
	if (!OidIsValid(definition->source_id))
		return;
	LockRelationOid(definition->source_id, AccessShareLock);
	if (get_rel_relkind(definition->source_id) == RELKIND_PARTITIONED_TABLE)
		list_free(find_all_inheritors(definition->source_id, AccessShareLock, nullptr));
}

/*
 * Returns whether a definition that was reloaded after lock_source() has another source than the
 * one that was locked.  A job then does nothing, and its next run locks the new source.
 */
bool
has_stream_moved(const StreamDefinition *definition, Oid locked_id)
{
	return OidIsValid(definition->source_id) && definition->source_id != locked_id;
}

static inline void
get_row_values(const SourceReceiver *receiver, const RowBatch *batch, int row, int value_count,
			   NullableDatum *values)
{
	const BatchColumn **columns = batch->columns + receiver->has_filter;

	for (int i = 0; i < value_count; i++)
	{
		values[i].value = columns[i]->values[row];
		values[i].isnull = columns[i]->nulls[row];
	}
}

static void
receive_batch(void *argument, TupleDesc descriptor, const RowBatch *batch)
{
	SourceReceiver *receiver = argument;
	const BatchColumn *filter = receiver->has_filter ? batch->columns[0] : nullptr;
	int value_count = descriptor->natts - receiver->has_filter;
	MemoryContext oldcontext = MemoryContextSwitchTo(receiver->scan_context);
	NullableDatum values[FUNC_MAX_ARGS];
	Event event;

	if (unlikely(receiver->reader == nullptr))
	{
		Oid types[FUNC_MAX_ARGS];

		for (int i = 0; i < value_count; i++)
			types[i] = TupleDescAttr(descriptor, receiver->has_filter + i)->atttypid;
		get_row_values(receiver, batch, 0, value_count, values);
		receiver->reader = create_event_reader(receiver->time_zone, value_count, types, values);
	}

	for (int row = 0; row < batch->row_count; row++)
	{
		row_batch_prefetch(batch, row, row + 1);
		get_row_values(receiver, batch, row, value_count, values);
		MemoryContextSwitchTo(receiver->row_context);
		read_event(receiver->reader, values,
				   !filter || (!filter->nulls[row] && DatumGetBool(filter->values[row])), &event);
		MemoryContextSwitchTo(receiver->scan_context);
		note_event_weight(receiver->stream_id, &event);
		receiver->receive(receiver->argument, &event);

		if (++receiver->row_count % RESET_INTERVAL_ROWS == 0 ||
			receiver->row_context->mem_allocated > RESET_INTERVAL_BYTES)
		{
			MemoryContextReset(receiver->row_context);
			check_worker_cancellation();
		}
	}
	MemoryContextSwitchTo(oldcontext);
}

/*
 * Appends a condition that the expression "time" is before or from "bound".  For a
 * local time it has a margin, since the UTC offset may change near the bound.
 */
static void
append_time_bound(StringInfo sql, const StreamDefinition *definition, Node *time,
				  EpochSeconds bound, bool is_upper)
{
	if (!is_finite_time(bound))
		return;

	bool is_local = getBaseType(exprType(time)) != TIMESTAMPTZOID;

	if (is_local)
	{
		int64 before = get_utc_offset(definition->time_zone, bound - SECS_PER_DAY);
		int64 after = get_utc_offset(definition->time_zone, bound + SECS_PER_DAY);

		bound +=
			is_upper ? Max(before, after) + SECS_PER_MINUTE : Min(before, after) - SECS_PER_MINUTE;
	}
	if (IS_VALID_TIMESTAMP(bound * USECS_PER_SEC))
		appendStringInfo(sql, " AND (%s) %s '%s'::%s",
						 deparse_stream_expression(definition->source_id, time, "source"),
						 is_upper ? "<" : ">=",
						 DatumGetCString(DirectFunctionCall1(
							 timestamp_out, TimestampGetDatum(bound * USECS_PER_SEC))),
						 is_local ? "timestamp" : "timestamptz");
}

/*
 * Calls "receive" for each row of "table_id", the source or a partition of it, that the
 * active snapshot sees: for all rows in "range", and possibly for some outside it.
 * The expressions run as the source's owner.  The caller has locked the table.
 */
void
scan_source(const StreamDefinition *definition, Oid table_id, TimeRange range,
			EventReceiver receive, void *argument)
{
	SourceReceiver receiver = {
		.time_zone = definition->time_zone,
		.stream_id = definition->id,
		.scan_context = CurrentMemoryContext,
		.row_context =
			AllocSetContextCreate(CurrentMemoryContext, "topk_window rows", ALLOCSET_DEFAULT_SIZES),
		.receive = receive,
		.argument = argument};
	StreamExpressions expressions;
	StringInfoData sql;
	char *filter = nullptr;

	Assert(ActiveSnapshotSet());
	load_stream_expressions(definition, &expressions);

	SavedSecurityContext saved =
		enter_restricted_context(get_relation_owner(definition->source_id));

	set_restricted_option("jit", "off");
	set_restricted_option("max_parallel_workers_per_gather", "0");

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SELECT ");
	receiver.has_filter = expressions.by_role[EXPRESSION_FILTER] != nullptr;
	if (receiver.has_filter)
	{
		filter = deparse_stream_expression(definition->source_id,
										   expressions.by_role[EXPRESSION_FILTER], "source");
		appendStringInfo(&sql, "%s, ", filter);
	}
	append_event_values(&sql, definition, &expressions, "source", filter);

	/* An inheritance child fires none of its parent's triggers, so it is no part of the source. */
	appendStringInfo(&sql, " FROM %s%s AS source WHERE true",
					 get_rel_relkind(table_id) == RELKIND_PARTITIONED_TABLE ? "" : "ONLY ",
					 get_qualified_relation_name(table_id));
	append_time_bound(&sql, definition, expressions.by_role[EXPRESSION_TIME], range.start, false);
	append_time_bound(&sql, definition, expressions.by_role[EXPRESSION_TIME], range.end, true);

	ErrorContextCallback callback = {error_context_stack, add_search_path_hint, nullptr};

	error_context_stack = &callback;
	run_batch_query(sql.data, receive_batch, &receiver);
	error_context_stack = callback.previous;
	leave_restricted_context(saved);
	MemoryContextDelete(receiver.row_context);
}

/* Returns a sentence on why the source cannot supply a bucket's events again, or null if it can. */
const char *
get_reconcile_obstacle(const StreamDefinition *definition)
{
	if (get_stream_traits(definition)->reconcile_obstacle)
		return get_stream_traits(definition)->reconcile_obstacle;
	if (!OidIsValid(definition->source_id))
		return "It has no source table.";
	if (definition->expressions[EXPRESSION_TIME] == nullptr)
		return "It counts by time of arrival, which its source does not store.";
	return has_sink_table(definition->source_id) ? "Its source is a sink, which stores no rows." :
												   nullptr;
}

/* Returns whether a key is "time".  Column 0 stands for expressions[(*next_expression)++]. */
static bool
is_time_key(Node *time, AttrNumber column, const List *expressions, int *next_expression)
{
	if (column == 0)
		return equal(time, list_nth(expressions, (*next_expression)++));
	return IsA(time, Var) && ((Var *) time)->varattno == column;
}

/* Returns whether the locked index finds a range of "time", and releases its lock. */
static bool
is_time_index(Oid index_id, Node *time)
{
	Relation index = index_open(index_id, NoLock);
	Oid method = index->rd_rel->relam;
	int usable_count = method == BTREE_AM_OID ? 1 :
					   method == BRIN_AM_OID  ? index->rd_index->indnkeyatts :
												0;
	bool found = false;
	int next_expression = 0;

	if (index->rd_index->indisvalid && RelationGetIndexPredicate(index) == NIL)
		for (int i = 0; i < usable_count; i++)
			found |= is_time_key(time, index->rd_index->indkey.values[i],
								 RelationGetIndexExpressions(index), &next_expression);
	index_close(index, AccessShareLock);
	return found;
}

/*
 * Returns whether an index or the partitioning finds a range of event time.  The
 * caller has locked the source.  It never waits: a locked index is assumed to do so.
 */
bool
is_event_time_indexed(const StreamDefinition *definition)
{
	Relation source = table_open(definition->source_id, NoLock);
	PartitionKey key = RelationGetPartitionKey(source);
	StreamExpressions expressions;

	load_stream_expressions(definition, &expressions);

	SavedSecurityContext saved = enter_restricted_context(source->rd_rel->relowner);
	Node *time = (Node *) expression_planner((Expr *) expressions.by_role[EXPRESSION_TIME]);
	bool is_indexed = key && key->strategy != PARTITION_STRATEGY_HASH &&
					  is_time_key(time, key->partattrs[0], key->partexprs, &(int){0});

	foreach_oid(index_id, RelationGetIndexList(source))
		is_indexed = is_indexed || !ConditionalLockRelationOid(index_id, AccessShareLock) ||
					 is_time_index(index_id, time);
	leave_restricted_context(saved);
	table_close(source, NoLock);
	return is_indexed;
}
