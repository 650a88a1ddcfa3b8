/*
 * table_access.c
 *		Reading and writing the rows of the private tables by index, without SQL.
 *
 * A refresh may touch tens of thousands of rows, and a writer's commit must not pay for
 * a plan.  Direct access also depends on no search_path and no privilege.
 *
 * Every function works in the active snapshot, and keeps its table locks until the
 * transaction ends.  A write is invisible to later scans until make_writes_visible().
 * The writing functions fill in values[STREAM_ID_COLUMN], and accept null for "nulls".
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "storage/heap_update.h"
#include "storage/table_access.h"

/* The estimated size of a row beyond its variable-length values, with its index entries. */
constexpr int64 ROW_OVERHEAD_BYTES = 128;

constexpr int MAX_SCAN_KEYS = 8;

/*
 * Returns a positive number that no other process, server or restored dump uses.
 * Unlike a sequence, it writes no WAL and does not depend on the order of a restore.
 */
int64
generate_unique_id(void)
{
	static uint64 last_id;

	if (last_id == 0)
	{
		if (!pg_strong_random(&last_id, sizeof(last_id)))
			elog(ERROR, "could not generate a random number");
		last_id >>= 2;
	}
	return (int64) ++last_id;
}

static void
open_scan_relations(RowScan *scan, PrivateIndex index)
{
	scan->table_id = get_indexed_table(index);
	scan->table = open_private_table(scan->table_id, AccessShareLock);
	scan->index = open_private_index(index);
	scan->detoasted_count = 0;
	scan->is_unique_lookup = false;
	scan->tuple = nullptr;
}

static void
init_scan_key(RowScan *scan, ScanKey key, int key_column, StrategyNumber strategy, Oid function,
			  Datum value)
{
	ScanKeyInit(key, scan->index->rd_index->indkey.values[key_column], strategy, function, value);
}

/*
 * Like a catalog scan, a scan takes no predicate locks, which would make serializable
 * writers of unrelated rows fail.  The server takes them for every MVCC scan, so a
 * serializable transaction fetches all row versions that are not yet removable, and
 * fetch_next_row() tests their visibility.
 */
static void
start_index_scan(RowScan *scan, int key_count, ScanKey keys)
{
	Assert(ActiveSnapshotSet());
	scan->index_snapshot = GetActiveSnapshot();
	scan->visibility_snapshot = nullptr;
	if (IsolationIsSerializable())
	{
		scan->visibility_snapshot = scan->index_snapshot;
		scan->index_snapshot = palloc0_object(SnapshotData);
		InitNonVacuumableSnapshot(*scan->index_snapshot, GlobalVisTestFor(scan->table));
	}
	scan->descriptor =
		systable_beginscan_ordered(scan->table, scan->index, scan->index_snapshot, key_count, keys);
}

/*
 * Starts to scan, in index order, the stream's rows with the key prefix "keys" whose
 * next key column is in [start, end).  An "end" of PG_INT64_MAX is no limit.
 */
void
begin_range_scan(RowScan *scan, int64 stream_id, PrivateIndex index, KeyPrefix keys, int64 start,
				 int64 end)
{
	ScanKeyData scan_keys[MAX_SCAN_KEYS];
	ScanKey next = scan_keys;

	Assert(keys.count + 3 <= MAX_SCAN_KEYS);
	open_scan_relations(scan, index);
	for (int i = 0; i <= keys.count; i++)
		init_scan_key(scan, next++, i, BTEqualStrategyNumber, F_INT8EQ,
					  Int64GetDatum(i == 0 ? stream_id : keys.values[i - 1]));
	if (start != PG_INT64_MIN)
		init_scan_key(scan, next++, keys.count + 1, BTGreaterEqualStrategyNumber, F_INT8GE,
					  Int64GetDatum(start));
	if (end != PG_INT64_MAX)
		init_scan_key(scan, next++, keys.count + 1, BTLessStrategyNumber, F_INT8LT,
					  Int64GetDatum(end));
	scan->is_unique_lookup = scan->index->rd_index->indisunique &&
							 keys.count + 1 == IndexRelationGetNumberOfKeyAttributes(scan->index);
	start_index_scan(scan, next - scan_keys, scan_keys);
}

/* Starts to scan all of the stream's rows with the key prefix "keys". */
void
begin_prefix_scan(RowScan *scan, int64 stream_id, PrivateIndex index, KeyPrefix keys)
{
	begin_range_scan(scan, stream_id, index, keys, PG_INT64_MIN, PG_INT64_MAX);
}

/* Starts to scan the stream's rows whose second key column, a bytea, is at least "start". */
void
begin_bytea_scan(RowScan *scan, int64 stream_id, PrivateIndex index, Bytes start)
{
	ScanKeyData keys[2];

	open_scan_relations(scan, index);
	init_scan_key(scan, &keys[0], 0, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(stream_id));
	init_scan_key(scan, &keys[1], 1, BTGreaterEqualStrategyNumber, F_BYTEAGE,
				  make_bytea_datum(start));
	start_index_scan(scan, lengthof(keys), keys);
}

/* Starts to scan the definition named by the NameData "name"; or if it is null, all by name. */
void
begin_stream_name_scan(RowScan *scan, const char *name)
{
	ScanKeyData key;

	open_scan_relations(scan, INDEX_STREAM_NAME);
	init_scan_key(scan, &key, 0, BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum(name));
	start_index_scan(scan, name ? 1 : 0, &key);
}

static void
free_detoasted_values(RowScan *scan)
{
	while (scan->detoasted_count > 0)
		pfree(scan->detoasted[--scan->detoasted_count]);
}

/*
 * Moves to the next row and deforms it into scan->values.  Returns false at the end.
 *
 * Equal keys are in heap order, and the heap grows while a snapshot retains old versions.
 * A lookup that scans backward therefore finds the current version without visiting those.
 */
bool
fetch_next_row(RowScan *scan)
{
	free_detoasted_values(scan);
	if (scan->is_unique_lookup && scan->tuple)
		return false;
	do
	{
		CHECK_FOR_INTERRUPTS();
		scan->tuple = systable_getnext_ordered(scan->descriptor, scan->is_unique_lookup ?
																	 BackwardScanDirection :
																	 ForwardScanDirection);
		if (scan->tuple == nullptr)
			return false;
	} while (scan->visibility_snapshot &&
			 !table_tuple_satisfies_snapshot(scan->table, scan->descriptor->slot,
											 scan->visibility_snapshot));
	heap_deform_tuple(scan->tuple, RelationGetDescr(scan->table), scan->values, scan->nulls);
	return true;
}

/* Returns whether the scanned table has "column", which ALTER EXTENSION UPDATE may yet add. */
bool
has_column(const RowScan *scan, int column)
{
	return column < RelationGetNumberOfAttributes(scan->table);
}

/* Returns a bigint column of the current row, or "default_value" if it is missing or NULL. */
int64
get_optional_int64_column(const RowScan *scan, int column, int64 default_value)
{
	return has_column(scan, column) && !scan->nulls[column] ? get_int64_column(scan, column) :
															  default_value;
}

/* Returns the contents of a bytea column, valid until the scan moves.  At most two for each row. */
Bytes
get_bytea_column(RowScan *scan, int column)
{
	bytea *value = DatumGetByteaPP(scan->values[column]);

	if ((Pointer) value != DatumGetPointer(scan->values[column]))
	{
		Assert(scan->detoasted_count < (int) lengthof(scan->detoasted));
		scan->detoasted[scan->detoasted_count++] = value;
	}
	return (Bytes){VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

/* Returns the length of a bytea column, without detoasting it. */
uint32
get_bytea_column_size(const RowScan *scan, int column)
{
	return toast_raw_datum_size(scan->values[column]) - VARHDRSZ;
}

/* Returns a copy of a text column in the current memory context, or null if it is NULL. */
char *
get_text_column(const RowScan *scan, int column)
{
	return scan->nulls[column] ? nullptr : TextDatumGetCString(scan->values[column]);
}

/* Sets a text column of a row to be written.  A null "text" is NULL. */
void
set_text_column(Datum *values, bool *nulls, int column, const char *text)
{
	nulls[column] = text == nullptr;
	values[column] = text ? CStringGetTextDatum(text) : (Datum) 0;
}

/* Returns whether this transaction wrote the current row, in "command_id" or a later command. */
bool
is_row_written_since(const RowScan *scan, CommandId command_id)
{
	HeapTupleHeader header = scan->tuple->t_data;

	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)) &&
		   HeapTupleHeaderGetCmin(header) >= command_id;
}

/* Ends a scan. */
void
end_row_scan(RowScan *scan)
{
	free_detoasted_values(scan);
	systable_endscan_ordered(scan->descriptor);
	if (scan->visibility_snapshot)
		pfree(scan->index_snapshot);
	index_close(scan->index, NoLock);
	table_close(scan->table, NoLock);
}

/* Returns whether begin_range_scan() with these arguments finds a row. */
bool
has_rows_in_range(int64 stream_id, PrivateIndex index, KeyPrefix keys, int64 start, int64 end)
{
	RowScan scan;

	begin_range_scan(&scan, stream_id, index, keys, start, end);

	bool found = fetch_next_row(&scan);

	end_row_scan(&scan);
	return found;
}

/* The tables up to the queue count as 0, because their writers do not save the stream's state. */
static int64
estimate_row_size(PrivateIndex table, Relation relation, const Datum *values, const bool *nulls)
{
	int64 size = ROW_OVERHEAD_BYTES;

	if (table <= TABLE_QUEUE)
		return 0;
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
		if (TupleDescAttr(RelationGetDescr(relation), i)->attlen == -1 && !nulls[i])
			size += (int64) toast_raw_datum_size(values[i]);
	return size;
}

/* Forms a row, with NULL in any dropped columns that follow the table's own, and accounts for it.
 */
static HeapTuple
form_row(StreamStorage *storage, PrivateIndex table, Relation relation, Datum *values,
		 const bool *nulls)
{
	int column_count = get_private_column_count(table);
	Datum all_values[MAX_PRIVATE_COLUMNS];
	bool all_nulls[MAX_PRIVATE_COLUMNS];

	values[STREAM_ID_COLUMN] = Int64GetDatum(storage->stream_id);
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		all_nulls[i] = i >= column_count || (nulls && nulls[i]);
		all_values[i] = all_nulls[i] ? (Datum) 0 : values[i];
	}
	storage->size_delta += estimate_row_size(table, relation, all_values, all_nulls);
	return heap_form_tuple(RelationGetDescr(relation), all_values, all_nulls);
}

/* Inserts a row. */
void
insert_row(StreamStorage *storage, PrivateIndex table, Datum *values, bool *nulls)
{
	Relation relation = open_private_table(table, RowExclusiveLock);
	HeapTuple tuple = form_row(storage, table, relation, values, nulls);

	CatalogTupleInsert(relation, tuple);
	heap_freetuple(tuple);
	table_close(relation, NoLock);
}

/* Locks the scanned table for writing, and accounts for the removal of the current row. */
static void
prepare_row_removal(StreamStorage *storage, RowScan *scan)
{
	Assert(get_int64_column(scan, STREAM_ID_COLUMN) == storage->stream_id);
	LockRelation(scan->table, RowExclusiveLock);
	check_private_relation(scan->table, scan->table_id, true);
	storage->size_delta -=
		estimate_row_size(scan->table_id, scan->table, scan->values, scan->nulls);
}

/* Replaces the current row.  The caller's stream lock must exclude concurrent changes of it. */
void
update_current_row(StreamStorage *storage, RowScan *scan, Datum *values, bool *nulls)
{
	prepare_row_removal(storage, scan);

	HeapTuple tuple = form_row(storage, scan->table_id, scan->table, values, nulls);

	/* Refreshes update the rows of these tables, and never their keys. */
	if (scan->table_id == TABLE_PROGRESS || scan->table_id == TABLE_SLICE ||
		scan->table_id == TABLE_RANKING)
		update_tuple_with_same_keys(scan->table, &scan->tuple->t_self, tuple);
	else
		CatalogTupleUpdate(scan->table, &scan->tuple->t_self, tuple);
	heap_freetuple(tuple);
}

/* Deletes the current row.  The caller's stream lock must exclude concurrent changes of it. */
void
delete_current_row(StreamStorage *storage, RowScan *scan)
{
	prepare_row_removal(storage, scan);
	CatalogTupleDelete(scan->table, &scan->tuple->t_self);
}

/* Replaces the row whose primary key is "keys", or inserts it. */
void
upsert_row(StreamStorage *storage, PrivateIndex table, KeyPrefix keys, Datum *values, bool *nulls)
{
	RowScan scan;

	begin_prefix_scan(&scan, storage->stream_id, table, keys);
	if (fetch_next_row(&scan))
		update_current_row(storage, &scan, values, nulls);
	else
		insert_row(storage, table, values, nulls);
	end_row_scan(&scan);
}

/* Deletes the rows that begin_range_scan() with these arguments finds. */
void
delete_rows_in_range(StreamStorage *storage, PrivateIndex index, KeyPrefix keys, int64 start,
					 int64 end)
{
	RowScan scan;

	begin_range_scan(&scan, storage->stream_id, index, keys, start, end);
	while (fetch_next_row(&scan))
		delete_current_row(storage, &scan);
	end_row_scan(&scan);
}

/* Deletes all of the stream's rows with the key prefix "keys". */
void
delete_rows(StreamStorage *storage, PrivateIndex index, KeyPrefix keys)
{
	delete_rows_in_range(storage, index, keys, PG_INT64_MIN, PG_INT64_MAX);
}

/*
 * Starts a new command, and pushes a snapshot of the latest committed rows, whatever
 * the isolation level.  The same function must call pop_latest_snapshot().
 */
void
push_latest_snapshot(void)
{
	CommandCounterIncrement();
	PushCopiedSnapshot(GetLatestSnapshot());
}

/* Pops the snapshot of push_latest_snapshot(), and starts a new command. */
void
pop_latest_snapshot(void)
{
	PopActiveSnapshot();
	CommandCounterIncrement();
}

/*
 * Pushes a snapshot of the latest committed rows and of this transaction's earlier
 * commands, for reading only.  It starts no command and works in parallel mode, so it
 * can be used inside any statement.  The same function must call PopActiveSnapshot().
 */
void
push_fresh_snapshot(void)
{
	/* For a relation without a system cache, the catalog snapshot is always taken anew. */
	PushCopiedSnapshot(GetCatalogSnapshot(InvalidOid));
}

/* Makes this transaction's writes visible to the snapshot of push_latest_snapshot(). */
void
make_writes_visible(void)
{
	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();
}

/*
 * Deletes the stream's rows from every table, and any that a dump of version 1.0.0 has left under
 * its negated id.  The caller holds all of its locks.
 */
void
drop_stream_storage(int64 stream_id)
{
	for (int table = 0; table < PRIVATE_TABLE_COUNT; table++)
	{
		delete_rows(&(StreamStorage){.stream_id = stream_id}, table, NO_KEYS);
		delete_rows(&(StreamStorage){.stream_id = -stream_id}, table, NO_KEYS);
	}
}
