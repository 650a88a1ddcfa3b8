/*
 * truncate_trigger.c
 *		The TRUNCATE triggers of a stream that subtracts deleted rows.
 *
 * They are ordinary triggers, so dumps and pg_upgrade carry them.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "capture/capture_target.h"
#include "capture/truncate_trigger.h"
#include "common/compat.h"
#include "common/security_context.h"

#define TRUNCATE_FUNCTION_NAME "capture_truncate"

/* Sets tgenabled to a TRIGGER_FIRES_ value on one table, without firing event triggers. */
void
set_trigger_mode(Oid table_id, Oid trigger_id, char mode)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(trigger_id));

	SysScanDesc scan = systable_beginscan(catalog, TriggerOidIndexId, true, nullptr, 1, &key);
	HeapTuple tuple = heap_copytuple(systable_getnext(scan));

	if (tuple == nullptr)
		elog(ERROR, "could not find trigger %u", trigger_id);
	((Form_pg_trigger) GETSTRUCT(tuple))->tgenabled = mode;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	systable_endscan(scan);
	table_close(catalog, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(table_id);
	CommandCounterIncrement();
}

/* Returns copies of the stream's TRUNCATE triggers on one table. */
List *
list_truncate_triggers(const StreamDefinition *definition, Oid table_id)
{
	Relation table = table_open(table_id, AccessShareLock);
	TriggerDesc *all = CopyTriggerDesc(table->trigdesc);
	List *triggers = NIL;

	table_close(table, NoLock);
	for (int i = 0; all && i < all->numtriggers; i++)
	{
		Trigger *trigger = &all->triggers[i];

		if (TRIGGER_FOR_TRUNCATE(trigger->tgtype) && trigger->tgnargs == 1 &&
			strtoll(trigger->tgargs[0], nullptr, 10) == get_trigger_key(definition) &&
			strcmp(get_func_name(trigger->tgfoid), TRUNCATE_FUNCTION_NAME) == 0)
			triggers = lappend(triggers, trigger);
	}
	return triggers;
}

/* Returns the table and, if it is partitioned, its descendants, which it locks. */
static List *
lock_partition_tree(Oid table_id, LOCKMODE mode)
{
	LockRelationOid(table_id, mode);
	return get_rel_relkind(table_id) == RELKIND_PARTITIONED_TABLE ?
			   find_all_inheritors(table_id, mode, nullptr) :
			   list_make1_oid(table_id);
}

/* The name has the table's OID, so that it differs from any that a dump is about to restore. */
static void
create_truncate_trigger(const StreamDefinition *definition, Oid table_id)
{
	const char *name = makeObjectName("topk", definition->name, psprintf("truncate_%u", table_id));

	for (int i = 1; OidIsValid(get_trigger_oid(table_id, name, true)); i++)
		name = makeObjectName("topk", definition->name, psprintf("truncate%d", i));

	SavedSecurityContext saved = enter_restricted_context(get_relation_owner(table_id));
	char *sql = psprintf("CREATE TRIGGER %s AFTER TRUNCATE ON %s EXECUTE FUNCTION " PRIVATE_SCHEMA
						 "." TRUNCATE_FUNCTION_NAME "('" INT64_FORMAT "')",
						 quote_identifier(name), get_qualified_relation_name(table_id),
						 get_trigger_key(definition));

	SPI_connect();
	if (SPI_execute(sql, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not execute: %s", sql);
	SPI_finish();
	leave_restricted_context(saved);
	set_trigger_mode(table_id, get_trigger_oid(table_id, name, false), TRIGGER_FIRES_ALWAYS);
}

/*
 * Gives each table with rows, in the source or its partition "table_id", a TRUNCATE trigger unless
 * it has one.  The server does not clone such a trigger to partitions.
 */
void
create_truncate_triggers(const StreamDefinition *definition, Oid table_id)
{
	foreach_oid(member_id, lock_partition_tree(table_id, AccessShareLock))
	{
		char kind = get_rel_relkind(member_id);

		if (is_sink_table(member_id) || kind == RELKIND_FOREIGN_TABLE)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("stream \"%s\" cannot subtract the rows of \"%s\"", definition->name,
						   get_rel_name(member_id)),
					errdetail("A sink or a foreign table stores no rows here."),
					errhint("Use on_delete => 'keep', or an ordinary table."));
		if (kind == RELKIND_RELATION && list_truncate_triggers(definition, member_id) == NIL)
			create_truncate_trigger(definition, member_id);
	}
}

/* Drops the stream's TRUNCATE triggers from a table and its partitions. */
void
drop_truncate_triggers(const StreamDefinition *definition, Oid table_id)
{
	foreach_oid(member_id, lock_partition_tree(table_id, AccessShareLock))
		foreach_ptr(Trigger, trigger, list_truncate_triggers(definition, member_id))
			performDeletion(&(ObjectAddress){TriggerRelationId, trigger->tgoid, 0}, DROP_RESTRICT,
							PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}
