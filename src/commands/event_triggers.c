/*
 * event_triggers.c
 *		Keeping streams consistent with DDL on their sources, and protecting the private tables.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "tcop/pquery.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "parser/parse_func.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "capture/capture_target.h"
#include "capture/sink_am.h"
#include "capture/transaction_buffer.h"
#include "commands/node_local.h"
#include "commands/shard.h"
#include "commands/source_changes.h"
#include "commands/type_changes.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/expressions.h"
#include "definition/privileges.h"
#include "definition/trigger_lookup.h"
#include "refresh/refresh.h"
#include "storage/locks.h"
#include "commands/dump/read.h"
#include "commands/dump/register.h"
#include "federation/citus.h"

PG_FUNCTION_INFO_V1(topk_before_ddl);
PG_FUNCTION_INFO_V1(topk_after_ddl);
PG_FUNCTION_INFO_V1(topk_before_drop);
PG_FUNCTION_INFO_V1(topk_after_drop);

/* Returns the statement that fired the event trigger, and raises an error for any other call. */
static Node *
get_event_statement(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not fired by the event trigger manager");
	return ((EventTriggerData *) fcinfo->context)->parsetree;
}

/* Acquires LOCK_REFRESH and returns a copy of the current definition, or null if it is gone. */
static StreamDefinition *
lock_definition_for_update(int64 stream_id)
{
	StreamState state = make_stream_state(stream_id);
	const StreamDefinition *definition = try_lock_stream_state(&state, true);

	return definition ? copy_definition(definition) : nullptr;
}

/* Updates the stored text of expressions from the triggers, in which the server renames columns. */
static void
handle_column_rename(Oid table_id)
{
	List *table_ids = find_all_inheritors(table_id, NoLock, nullptr);

	foreach_ptr(StreamDefinition, listed, list_latest_definitions())
	{
		StreamDefinition *definition = list_member_oid(table_ids, listed->source_id) ?
										   lock_definition_for_update(listed->id) :
										   nullptr;
		StreamExpressions expressions;

		if (definition == nullptr || !read_trigger_expressions(definition, &expressions))
			continue;
		set_expression_texts(definition, &expressions);
		push_latest_snapshot();
		save_definition(definition);
		pop_latest_snapshot();
	}
}

/* Calls check_sink_triggers() for each sink among the table and its descendants. */
static void
check_sink_tables(Oid table_id)
{
	foreach_oid(member_id, find_all_inheritors(table_id, NoLock, nullptr))
		if (is_sink_table(member_id))
		{
			Relation sink = table_open(member_id, AccessShareLock);

			check_sink_triggers(sink);
			table_close(sink, AccessShareLock);
		}
}

/*
 * Only the table's owner may create a stream's trigger, because backfills and reconciliations run
 * its expressions as that owner.
 */
static void
check_trigger_creator(const CreateTrigStmt *statement, Oid table_id)
{
	Oid function_id = LookupFuncName(statement->funcname, 0, nullptr, false);

	if (get_func_namespace(function_id) == get_namespace_oid(PRIVATE_SCHEMA, false) &&
		!has_privs_of_role(GetUserId(), get_relation_owner(table_id)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of table %s", get_rel_name(table_id)),
				errhint("Only topk_create() and topk_alter() should make a stream's trigger."));
}

/* Returns whether Citus may be running this CREATE TRIGGER, which then is not the client's own. */
static bool
may_be_citus_command(void)
{
	return is_citus_backend() ||
		   (is_citus_installed() &&
			!(ActivePortal && ActivePortal->commandTag == CMDTAG_CREATE_TRIGGER));
}

/* Creates or changes the stream that a new trigger defines. */
static void
handle_create_trigger(const CreateTrigStmt *statement, Oid table_id)
{
	Relation table = table_open(table_id, AccessShareLock);
	TriggerDesc *triggers = CopyTriggerDesc(table->trigdesc);

	table_close(table, NoLock);
	check_trigger_creator(statement, table_id);
	for (int i = 0; triggers && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (strcmp(trigger->tgname, statement->trigname) != 0 ||
			get_trigger_stream_id(trigger) == 0)
			continue;
		if (may_be_citus_command())
		{
			apply_trigger_argument(trigger, table_id);
			handle_shard_trigger(trigger, table_id);
		}

		/* This extension's own DDL is restricted, and its stream has a row. */
		if (!InSecurityRestrictedOperation() && !is_citus_backend() &&
			!(is_citus_installed() && parse_shard_id(trigger->tgname) != 0))
			register_trigger_stream(trigger, table_id);
	}
}

static void
handle_attach_partition(const AlterTableStmt *statement, Oid table_id)
{
	const AlterTableCmd *action = linitial(statement->cmds);

	if (action->subtype == AT_AttachPartition)
		handle_shard_partition(
			table_id, RangeVarGetRelid(((PartitionCmd *) action->def)->name, NoLock, false));
}

/* DROP OWNED revokes the privileges of its roles, which includes those on streams. */
static void
handle_drop_owned(const DropOwnedStmt *statement)
{
	foreach_ptr(StreamDefinition, definition, list_latest_definitions())
	{
		lock_stream(definition->id, LOCK_GRANTS, ExclusiveLock);
		foreach_node(RoleSpec, role, statement->roles)
		{
			push_latest_snapshot();
			revoke_read_privilege(definition->id, get_rolespec_oid(role, false), EMPTY_BYTES);
			pop_latest_snapshot();
		}
	}
}

/* Returns whether the index needs the executor to evaluate a predicate or an expression. */
static bool
has_index_expression(const IndexStmt *statement)
{
	foreach_node(IndexElem, element, statement->indexParams)
		if (element->expr)
			return true;
	return statement->whereClause != nullptr;
}

/*
 * The ddl_command_start trigger for CREATE INDEX and CREATE RULE, which refuses what direct writes
 * to a private table would ignore.  Refusing CREATE INDEX CONCURRENTLY at its end would leave the
 * index behind.  For CREATE TRIGGER, it only takes a lock.
 */
Datum
topk_before_ddl(PG_FUNCTION_ARGS)
{
	Node *statement = get_event_statement(fcinfo);
	bool is_rule = IsA(statement, RuleStmt);

	if (IsA(statement, CreateTrigStmt))
	{
		lock_stream_registration((CreateTrigStmt *) statement);
		PG_RETURN_VOID();
	}
	if (!is_rule && !has_index_expression(castNode(IndexStmt, statement)))
		PG_RETURN_VOID();

	RangeVar *table_name =
		is_rule ? ((RuleStmt *) statement)->relation : ((IndexStmt *) statement)->relation;
	Oid table_id = RangeVarGetRelid(table_name, NoLock, true);

	if (OidIsValid(table_id) && is_private_table(table_id))
		report_unsupported_feature(table_id, is_rule ? "a rule" : "an expression or partial index");
	PG_RETURN_VOID();
}

/*
 * Checks the private tables that a command on "table_id" may have changed: the table itself, and
 * those that it references.  An upgrade script is exempt, since it passes through other layouts.
 */
static void
check_affected_private_tables(Oid table_id)
{
	if (creating_extension)
		return;
	check_private_table(table_id);

	Relation table = try_relation_open(table_id, AccessShareLock);

	if (table == nullptr)
		return;

	List *foreign_keys = copyObjectImpl(RelationGetFKeyList(table));

	relation_close(table, AccessShareLock);
	foreach_node(ForeignKeyCacheInfo, foreign_key, foreign_keys)
		check_private_table(foreign_key->confrelid);
}

/* The ddl_command_end trigger for ALTER TABLE, CREATE TABLE, CREATE TRIGGER and DROP OWNED. */
Datum
topk_after_ddl(PG_FUNCTION_ARGS)
{
	Node *statement = get_event_statement(fcinfo);
	bool renames_column =
		IsA(statement, RenameStmt) && ((RenameStmt *) statement)->renameType == OBJECT_COLUMN;
	RangeVar *table_name =
		renames_column				   ? ((RenameStmt *) statement)->relation :
		IsA(statement, CreateStmt)	   ? ((CreateStmt *) statement)->relation :
		IsA(statement, AlterTableStmt) ? ((AlterTableStmt *) statement)->relation :
		IsA(statement, CreateTrigStmt) ? ((CreateTrigStmt *) statement)->relation :
										 nullptr;
	Oid table_id = table_name ? RangeVarGetRelid(table_name, NoLock, true) : InvalidOid;

	if (((EventTriggerData *) fcinfo->context)->tag == CMDTAG_ALTER_TYPE)
	{
		handle_type_change(statement);
		PG_RETURN_VOID();
	}
	if (IsA(statement, DropOwnedStmt))
		handle_drop_owned((DropOwnedStmt *) statement);
	if (!OidIsValid(table_id))
		PG_RETURN_VOID();

	check_affected_private_tables(table_id);
	if (renames_column)
		handle_column_rename(table_id);
	else
		check_sink_tables(table_id);
	if (IsA(statement, CreateTrigStmt))
		handle_create_trigger((CreateTrigStmt *) statement, table_id);
	if (IsA(statement, AlterTableStmt))
	{
		handle_attach_partition((AlterTableStmt *) statement, table_id);
		handle_row_type_change((AlterTableStmt *) statement, table_id);
		save_node_local_owners(table_id);
		keep_dump_trigger_enabled(table_id);
	}
	follow_table_command(statement, table_id);
	PG_RETURN_VOID();
}

/*
 * The ddl_command_start trigger for DROP EXTENSION.  That command would lock the queue and then the
 * sources, while a writer locks them in the opposite order, so this locks the sources first.  It
 * also flushes this transaction's events, which are then dropped with the queue.
 */
Datum
topk_before_drop(PG_FUNCTION_ARGS)
{
	DropStmt *statement = castNode(DropStmt, get_event_statement(fcinfo));

	if (statement->behavior != DROP_CASCADE || !superuser() ||
		!list_member(statement->objects, makeString(EXTENSION_NAME)))
		PG_RETURN_VOID();

	LockDatabaseObject(ExtensionRelationId, get_extension_oid(EXTENSION_NAME, false), 0,
					   AccessExclusiveLock);
	foreach_ptr(StreamDefinition, definition, list_latest_definitions())
		if (OidIsValid(definition->source_id))
		{
			LockRelationOid(definition->source_id, AccessExclusiveLock);
			find_all_inheritors(definition->source_id, AccessExclusiveLock, nullptr);
		}
	flush_transaction_buffers();
	PG_RETURN_VOID();
}

/* Returns the owner in the pg_class row that this transaction has deleted, or InvalidOid. */
static Oid
get_dropped_table_owner(Oid table_id)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	Oid owner_id = InvalidOid;
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table_id));

	SysScanDesc scan = systable_beginscan(catalog, ClassOidIndexId, true, SnapshotAny, 1, &key);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != nullptr;)
		if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(tuple->t_data)) &&
			ItemPointerEquals(&tuple->t_self, &tuple->t_data->t_ctid))
			owner_id = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return owner_id;
}

/* Looks again under a lock, since the caches may lack a table whose creation has just committed. */
static bool
is_table_dropped(Oid table_id)
{
	if (!OidIsValid(table_id) || OidIsValid(get_relation_owner(table_id)))
		return false;
	LockRelationOid(table_id, AccessShareLock);
	return !OidIsValid(get_relation_owner(table_id));
}

/*
 * The sql_drop trigger.  A stream outlives its source, so this stores the source's owner, and
 * clears the source's OID, which another table could reuse.
 */
Datum
topk_after_drop(PG_FUNCTION_ARGS)
{
	Node *statement = get_event_statement(fcinfo);

	foreach_ptr(StreamDefinition, listed, list_latest_definitions())
	{
		if (!is_table_dropped(listed->source_id))
			continue;

		Oid owner_id = get_dropped_table_owner(listed->source_id);

		lock_stream(listed->id, LOCK_MAINTENANCE, ExclusiveLock);

		StreamDefinition *definition = lock_definition_for_update(listed->id);

		if (definition == nullptr)
			continue;
		definition->source_id = InvalidOid;
		push_latest_snapshot();
		save_definition(definition);
		if (OidIsValid(owner_id))
			save_stream_owner(definition->id, owner_id);
		pop_latest_snapshot();
	}
	follow_drop_command(statement);
	PG_RETURN_VOID();
}
