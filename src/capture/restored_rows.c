/*
 * restored_rows.c
 *		Skipping the inserted rows that a stream's restored history has counted.
 *
 * One session loads a table, with one COPY or with many INSERTs.  Whether its rows are the dump's
 * is known only with the last one, from their checksum.  So the trigger predicts it: it skips the
 * rows of a session that has the settings of a dump's script and begins with the dump's first row,
 * and counts all others.  A wrong prediction, in either direction, logs an invalidation of all
 * time.  So does committing skipped rows before the last, whose checksum may delete that entry.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "capture/restored_rows.h"
#include "common/compat.h"
#include "definition/restore_state.h"
#include "storage/invalidation_log.h"
#include "storage/worker_control.h"

struct AwaitedRows
{
	int64 stream_id;
	TableDigest expected;  /* as stored */
	bool is_dump_session;  /* otherwise this lasts for one transaction */
	bool is_skipping;	   /* otherwise the rows count */
	int64 inserted_count;  /* by this session */
	int64 committed_count; /* the part of inserted_count that is from committed transactions */
	StringInfoData xids;   /* the TransactionIds that inserted them */
	TimestampTz logged_at; /* of the invalidation for the committed rows; 0 if there is none */
};

/* The AwaitedRows of the tables that this session is loading, in TopMemoryContext. */
static List *tables_in_progress;

/* Logs an invalidation for each table whose first, but not last, rows this transaction skipped. */
static void
log_unverified_rows(void)
{
	foreach_ptr(AwaitedRows, rows, tables_in_progress)
		if (rows->is_skipping && rows->committed_count == 0 && rows->inserted_count > 0 &&
			rows->inserted_count < rows->expected.row_count)
		{
			rows->logged_at = GetCurrentTimestamp();
			insert_invalidation(rows->stream_id,
								&(Invalidation){INVALIDATION_UNCOUNTED, ALL_TIME, UNKNOWN_ERROR,
												rows->logged_at, 0});
		}
}

static void
handle_transaction_end(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		log_unverified_rows();
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_PREPARE && event != XACT_EVENT_ABORT)
		return;
	foreach_ptr(AwaitedRows, rows, tables_in_progress)
	{
		if (event == XACT_EVENT_ABORT)
			rows->inserted_count = rows->committed_count;
		rows->committed_count = rows->inserted_count;
		if (!rows->is_dump_session || rows->inserted_count == 0 ||
			(rows->is_skipping && rows->inserted_count == rows->expected.row_count))
		{
			tables_in_progress = foreach_delete_current(tables_in_progress, rows);
			pfree(rows->xids.data);
			pfree(rows);
		}
	}
}

/* Returns whether this session has the settings that pg_dump and pg_restore begin with. */
static bool
has_dump_settings(void)
{
	return !check_function_bodies && namespace_search_path[0] == '\0';
}

/*
 * Returns the rows that history has counted and that the target's table lacks, or null if there are
 * none.  The result is valid until the transaction ends.  It takes its own snapshot.
 */
AwaitedRows *
find_awaited_rows(const CaptureTarget *target)
{
	static bool is_registered;

	if (likely(!target->awaits_rows))
		return nullptr;
	push_fresh_snapshot();

	const StreamDefinition *definition = load_definition(target->stream_id);
	TableDigest expected =
		definition ? load_awaited_digest(definition, target->table_id) : (TableDigest){};
	bool is_dump_session = has_dump_settings();

	PopActiveSnapshot();
	if (expected.row_count == 0)
		return nullptr;
	if (target->has_worker && !is_dump_session)
		ensure_worker_running();
	foreach_ptr(AwaitedRows, rows, tables_in_progress)
		if (rows->stream_id == target->stream_id && rows->expected.table_id == target->table_id &&
			rows->is_dump_session == is_dump_session)
			return rows;

	if (!is_registered)
		RegisterXactCallback(handle_transaction_end, nullptr);
	is_registered = true;

	MemoryContext oldcontext = MemoryContextSwitchTo(TopMemoryContext);
	AwaitedRows *rows = palloc_object(AwaitedRows);

	*rows = (AwaitedRows){
		.stream_id = target->stream_id, .expected = expected, .is_dump_session = is_dump_session};
	initStringInfo(&rows->xids);
	tables_in_progress = lappend(tables_in_progress, rows);
	MemoryContextSwitchTo(oldcontext);
	return rows;
}

/* Scans for the checksum of the first "row_count" inserted rows.  Returns -1 if some are gone. */
static int64
compute_inserted_checksum(const StreamDefinition *definition, AwaitedRows *rows, int64 row_count)
{
	RowSelection selection = {(TransactionId *) rows->xids.data,
							  rows->xids.len / sizeof(TransactionId), row_count};

	qsort(selection.xids, selection.xid_count, sizeof(TransactionId), xidComparator);

	TableDigest inserted = compute_table_digest(definition, rows->expected.table_id, &selection);

	return inserted.row_count == row_count ? (int64) inserted.checksum : -1;
}

/* Called with the first row of a dump's session.  Decides whether its rows are skipped. */
static void
begin_awaited_rows(const StreamDefinition *definition, AwaitedRows *rows)
{
	rows->is_skipping =
		rows->expected.first_row_checksum == 0 ||
		compute_inserted_checksum(definition, rows, 1) == rows->expected.first_row_checksum;
	if (rows->is_skipping)
		resume_restore(definition);
}

/* Returns whether a scan of the table reads at most one page for each expected row. */
static bool
is_verification_cheap(const AwaitedRows *rows)
{
	Relation table = table_open(rows->expected.table_id, NoLock);
	BlockNumber page_count = RelationGetNumberOfBlocks(table);

	table_close(table, NoLock);
	return page_count <= rows->expected.row_count;
}

/* Called with the last expected row.  Settles the log by the checksum, and ends the wait. */
static void
complete_awaited_rows(const StreamDefinition *definition, AwaitedRows *rows)
{
	const char *table_name = get_rel_name(rows->expected.table_id);
	bool is_from_dump = (rows->is_skipping || is_verification_cheap(rows)) &&
						compute_inserted_checksum(definition, rows, rows->expected.row_count) ==
							rows->expected.checksum;

	if (!rows->is_skipping && !is_from_dump)
		return;
	if (!rows->is_skipping)
	{
		invalidate_range(rows->stream_id, ALL_TIME, INVALIDATION_STALE);
		ereport(WARNING,
				errmsg("stream \"%s\" has counted these rows of \"%s\" twice", definition->name,
					   table_name),
				errdetail("Its restored history has the same rows."),
				errhint("Load them with pg_restore or a dump's script, or call topk_reset()."));
	}
	else if (!is_from_dump)
	{
		invalidate_range(rows->stream_id, ALL_TIME, INVALIDATION_UNCOUNTED);
		ereport(WARNING,
				errmsg("the rows loaded into \"%s\" are not those in the history of stream \"%s\"",
					   table_name, definition->name),
				errdetail("Its counts are not exact until they have been read from the source."),
				errhint("To discard the history, call topk_reset()."));
	}
	else if (definition->subtracts_deletes)
		/* It may have been reconciled with the source before these rows came. */
		invalidate_range(rows->stream_id, ALL_TIME, INVALIDATION_UNCOUNTED);
	else
		/* No job deletes from the log of a stream that awaits a running restore. */
		foreach_ptr(
			Invalidation, invalidation,
			list_invalidations(rows->stream_id, INVALIDATION_UNCOUNTED, INVALIDATION_UNCOUNTED))
			if (invalidation->logged_at == rows->logged_at)
			{
				delete_invalidation(rows->stream_id, invalidation);
				break;
			}
	set_awaited_rows(rows->stream_id, (TableDigest){.table_id = rows->expected.table_id});
	CacheInvalidateRelcacheByRelid(rows->expected.table_id);
}

/* Accounts for the row that is being inserted, and returns whether it must not be counted. */
bool
skip_awaited_row(AwaitedRows *rows)
{
	/* A dump of version 1.0.0 has no checksum. */
	if (rows->expected.row_count == UNKNOWN_ROW_COUNT)
		return rows->is_dump_session;
	if (rows->inserted_count == rows->expected.row_count)
		return false;

	TransactionId xid = GetCurrentTransactionId();

	if (rows->xids.len == 0 ||
		memcmp(rows->xids.data + rows->xids.len - sizeof(xid), &xid, sizeof(xid)) != 0)
		appendBinaryStringInfo(&rows->xids, (char *) &xid, sizeof(xid));

	bool is_first = ++rows->inserted_count == 1 && rows->is_dump_session;
	bool is_last = rows->inserted_count == rows->expected.row_count;

	if (!is_first && !is_last)
		return rows->is_skipping;
	push_fresh_snapshot();

	const StreamDefinition *definition = load_definition(rows->stream_id);

	if (definition && is_first)
		begin_awaited_rows(definition, rows);
	if (definition && is_last)
		complete_awaited_rows(definition, rows);
	PopActiveSnapshot();
	return rows->is_skipping;
}

/*
 * Called when the stream's trigger has been created or enabled on "table_id", to account for the
 * rows that were loaded without it.  pg_restore -j may do so while it loads a partition.  Takes
 * ShareRowExclusiveLock on the tables, and its own snapshot.
 */
void
subtract_uncaptured_rows(const StreamDefinition *definition, Oid table_id)
{
	if (definition->restore_id == 0 || is_from_version_1_dump(definition))
		return;

	List *member_ids = list_source_tables(table_id, ShareRowExclusiveLock);

	push_latest_snapshot();
	foreach_oid(member_id, member_ids)
	{
		TableDigest awaited = load_awaited_digest(definition, member_id);

		if (awaited.row_count == 0)
			continue;

		TableDigest loaded = compute_table_digest(definition, member_id, nullptr);

		if (loaded.row_count > awaited.row_count)
			invalidate_range(definition->id, ALL_TIME, INVALIDATION_UNCOUNTED);
		subtract_table_digest(&awaited, loaded);
		set_awaited_rows(definition->id, awaited);
	}
	pop_latest_snapshot();
}
