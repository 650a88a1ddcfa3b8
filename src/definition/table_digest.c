/*
 * table_digest.c
 *		Describing the rows of a source, so that a restore can tell whether it has loaded them.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "definition/table_digest.h"
#include "common/compat.h"
#include "definition/trigger_lookup.h"

/* Removes the rows "loaded", which are the first of "digest", from it. */
void
subtract_table_digest(TableDigest *digest, TableDigest loaded)
{
	digest->row_count -= loaded.row_count;
	digest->checksum -= loaded.checksum;
	if (loaded.row_count > 0)
		digest->first_row_checksum = 0;
}

/* Locks a source and its partitions in "mode", and returns the OIDs of those that hold its rows. */
List *
list_source_tables(Oid source_id, LOCKMODE mode)
{
	List *table_ids = NIL;

	LockRelationOid(source_id, mode);
	foreach_oid(table_id, get_rel_relkind(source_id) == RELKIND_PARTITIONED_TABLE ?
							  find_all_inheritors(source_id, mode, nullptr) :
							  list_make1_oid(source_id))
		if (get_rel_relkind(table_id) == RELKIND_RELATION)
			table_ids = lappend_oid(table_ids, table_id);
	return table_ids;
}

/*
 * Returns the numbers of the columns that the stream's trigger reads.  Those of other than built-in
 * types are left out, because their values may contain OIDs.
 */
static List *
list_checksum_columns(const StreamDefinition *definition, Relation table)
{
	const Trigger *trigger = find_stream_trigger(table, definition, TRIGGER_TYPE_INSERT);
	List *columns = NIL;

	foreach_ptr(Var, column, trigger ? pull_var_clause(stringToNode(trigger->tgqual), 0) : NIL)
		if (column->varattno > 0 && column->vartype < FirstGenbkiObjectId)
			columns = list_append_unique_int(columns, column->varattno);
	return columns;
}

static bool
is_inserted_by(TupleTableSlot *slot, const RowSelection *selection)
{
	bool is_null;
	TransactionId xid =
		DatumGetTransactionId(slot_getsysattr(slot, MinTransactionIdAttributeNumber, &is_null));

	return bsearch(&xid, selection->xids, selection->xid_count, sizeof(xid), xidComparator);
}

/*
 * Scans a locked result of list_source_tables(), and checks no privilege.  If "selection" is null,
 * it reads all rows in the active snapshot.  Otherwise it also sees those of the running statement.
 */
TableDigest
compute_table_digest(const StreamDefinition *definition, Oid table_id,
					 const RowSelection *selection)
{
	Relation table = table_open(table_id, NoLock);
	List *columns = list_checksum_columns(definition, table);
	TupleTableSlot *slot = table_slot_create(table, nullptr);
	TableScanDesc scan = table_beginscan_strat(
		table, selection ? SnapshotSelf : GetActiveSnapshot(), 0, nullptr, true, false);
	TableDigest digest = {.table_id = table_id};

	while (!(selection && digest.row_count == selection->max_row_count) &&
		   table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		CHECK_FOR_INTERRUPTS();
		if (selection && !is_inserted_by(slot, selection))
			continue;
		digest.row_count++;
		foreach_int(number, columns)
		{
			Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), number - 1);
			bool is_null;
			Datum value = slot_getattr(slot, number, &is_null);

			if (!is_null)
				digest.checksum += datum_image_hash(value, column->attbyval, column->attlen);
		}
		if (digest.row_count == 1)
			digest.first_row_checksum = digest.checksum;
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	table_close(table, NoLock);
	return digest;
}
