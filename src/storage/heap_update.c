/*
 * heap_update.c
 *		Updating a row whose unique keys stay the same.
 *
 * A uniqueness check visits every version of the row that some snapshot may still see.
 * For a row that each refresh updates, that cost grows for as long as a snapshot is held.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "utils/rel.h"

#include "common/compat.h"
#include "storage/heap_update.h"

static void
insert_btree_entry(Relation table, Relation index, HeapTuple tuple)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	for (int i = 0; i < IndexRelationGetNumberOfAttributes(index); i++)
		values[i] = heap_getattr(tuple, index->rd_index->indkey.values[i], RelationGetDescr(table),
								 &nulls[i]);
	index_insert(index, values, nulls, &tuple->t_self, table, UNIQUE_CHECK_NO, false, nullptr);
}

/*
 * Does what CatalogTupleUpdate() does, without checking uniqueness.  The caller holds
 * RowExclusiveLock on "table", and has checked that its indexes are on plain columns.
 */
void
update_tuple_with_same_keys(Relation table, ItemPointer old_tid, HeapTuple tuple)
{
	List *index_ids = RelationGetIndexList(table);
	List *indexes = NIL;
	bool has_only_btrees = true;

	foreach_oid(index_id, index_ids)
	{
		Relation index = index_open(index_id, RowExclusiveLock);

		has_only_btrees &= index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisready;
		indexes = lappend(indexes, index);
	}
	if (has_only_btrees)
		compat_update_heap_tuple(table, old_tid, tuple);
	else
		CatalogTupleUpdate(table, old_tid, tuple);
	foreach_ptr(RelationData, index, indexes)
	{
		if (has_only_btrees && !HeapTupleIsHeapOnly(tuple))
			insert_btree_entry(table, index, tuple);
		index_close(index, RowExclusiveLock);
	}
	list_free(indexes);
	list_free(index_ids);
}
