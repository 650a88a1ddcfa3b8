/*
 * backfill.c
 *		topk_backfill(): counting the rows that a partition holds when it is attached.
 *
 * No trigger sees those rows.  A stream that can be reconciled counts them by itself.  For any
 * other, only the user knows whether they are new: they may have been moved out of another
 * partition, or detached earlier.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "commands/command.h"
#include "common/arguments.h"
#include "common/compat.h"
#include "definition/trigger_lookup.h"
#include "maintenance/backfill.h"
#include "maintenance/source_scan.h"
#include "storage/invalidation_log.h"
#include "storage/locks.h"

PG_FUNCTION_INFO_V1(topk_backfill);

/* Returns the command of this transaction that attached the partition, or InvalidCommandId. */
static CommandId
find_attach_command(Oid partition_id)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	CommandId command_id = InvalidCommandId;
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(partition_id));

	SysScanDesc scan =
		systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, nullptr, 1, &key);
	HeapTuple tuple = systable_getnext(scan);

	if (tuple && TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data)))
		command_id = HeapTupleHeaderGetCmin(tuple->t_data);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return command_id;
}

/*
 * Returns whether this transaction has saved the stream's state in or after "command_id", in which
 * case it may have created or reconciled the stream since.
 */
static bool
is_state_written_since(int64 stream_id, CommandId command_id)
{
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_PROGRESS, NO_KEYS);

	bool is_written = fetch_next_row(&scan) && is_row_written_since(&scan, command_id);

	end_row_scan(&scan);
	return is_written;
}

/*
 * Marks the partition and its descendants as counted, and raises an error if one already is.  The
 * mark is a lock, so that a rollback removes it together with the counts.
 */
static void
mark_partition_counted(const StreamDefinition *definition, Oid partition_id)
{
	foreach_oid(table_id, find_all_inheritors(partition_id, AccessShareLock, nullptr))
		if (!lock_stream_once(definition->id ^ (int64) table_id << 24, LOCK_PARTITION_COUNTED))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("stream \"%s\" has already counted partition \"%s\"", definition->name,
						   get_rel_name(table_id)),
					errhint("Call topk_backfill() once for each stream and partition."));
}

static void
count_row(void *row_count, Event *event)
{
	++*(int64 *) row_count;
}

/*
 * topk_backfill(stream, partition) returns the number of the partition's rows.  If the stream
 * cannot be reconciled, it queues those that the partition held when this transaction attached it,
 * and holds LOCK_MAINTENANCE until the transaction ends.
 */
Datum
topk_backfill(PG_FUNCTION_ARGS)
{
	const StreamDefinition *definition = open_owned_stream(fcinfo, AccessShareLock);
	Oid partition_id = PG_GETARG_OID(1);

	require_argument(fcinfo, 1, "partition");
	if (definition->kind != STREAM_PLAIN)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("stream \"%s\" spans several servers", definition->name),
				errhint("Insert the partition's rows through its parent instead."));
	if (partition_id == definition->source_id || !is_part_of_source(partition_id, definition))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("that is not a partition of the source of stream \"%s\"", definition->name),
				errhint("Attach it first, in the same transaction."));

	if (get_reconcile_obstacle(definition) == nullptr)
	{
		int64 row_count = 0;

		lock_source(definition);
		push_latest_snapshot();
		scan_source(definition, partition_id, ALL_TIME, count_row, &row_count);
		pop_latest_snapshot();
		PG_RETURN_INT64(row_count);
	}

	lock_stream(definition->id, LOCK_MAINTENANCE, ExclusiveLock);
	push_latest_snapshot();

	CommandId attach_command = find_attach_command(partition_id);

	if (attach_command == InvalidCommandId ||
		is_state_written_since(definition->id, attach_command))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("stream \"%s\" may have counted rows of partition \"%s\"", definition->name,
					   get_rel_name(partition_id)),
				errdetail("topk_backfill() must follow ATTACH PARTITION in its transaction, "
						  "before any other work on the stream."),
				errhint("Detach the partition, and attach it again."));
	mark_partition_counted(definition, partition_id);

	/* Hide the rows of later commands, which the trigger has captured. */
	GetActiveSnapshot()->curcid = attach_command;

	int64 row_count = backfill_partition(definition, partition_id);

	pop_latest_snapshot();
	request_stream_worker(definition);
	PG_RETURN_INT64(row_count);
}
