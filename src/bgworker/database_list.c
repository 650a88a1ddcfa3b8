/*
 * database_list.c
 *		Reading pg_database in the launcher, which is connected to no database.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "utils/fmgroids.h"

#include "bgworker/database_list.h"
#include "common/compat.h"

/*
 * Returns the OIDs of the databases that accept connections, in the current memory context:
 * "database_id" only, or if that is invalid, all but the templates.  Call it outside a transaction.
 */
List *
list_open_databases(Oid database_id)
{
	MemoryContext oldcontext = CurrentMemoryContext;
	List *database_ids = NIL;
	ScanKeyData key;
	HeapTuple tuple;

	StartTransactionCommand();
	MemoryContextSwitchTo(oldcontext);
	ScanKeyInit(&key, Anum_pg_database_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(database_id));

	/* A process without a database cannot open the indexes. */
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(catalog, InvalidOid, false, nullptr, OidIsValid(database_id), &key);

	while ((tuple = systable_getnext(scan)) != nullptr)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		/* An interrupted DROP DATABASE leaves a connection limit of -2. */
		if (database->datallowconn && database->datconnlimit >= -1 &&
			(OidIsValid(database_id) || !database->datistemplate))
			database_ids = lappend_oid(database_ids, database->oid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(oldcontext);
	return database_ids;
}
