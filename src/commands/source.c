/*
 * source.c
 *		Validating and locking the table that becomes a stream's source.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/pg_inherits.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "commands/source.h"
#include "common/canonical_value.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/stream_names.h"
#include "federation/citus.h"
#include "storage/source_lock.h"

/* Raises an error unless the user may define a stream on the table.  Keeps no lock. */
void
check_new_source(Oid source_id)
{
	Oid owner_id = get_relation_owner(source_id);

	if (OidIsValid(owner_id) && !has_privs_of_role(GetUserId(), owner_id))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of table %s", get_rel_name(source_id)),
				errhint("The owner of a table manages its streams."));

	Relation table = table_open(source_id, AccessShareLock);
	char kind = table->rd_rel->relkind;

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		table->rd_rel->relpersistence == RELPERSISTENCE_TEMP || IsSystemRelation(table) ||
		strcmp(get_namespace_name(RelationGetNamespace(table)), PRIVATE_SCHEMA) == 0)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" cannot be the source of a stream", RelationGetRelationName(table)),
			errdetail("A source is a plain or partitioned table of yours that is not temporary."),
			errhint("For a view, define the stream on its table, with a filter."));
	table_close(table, AccessShareLock);
}

/* Raises an error if the locked table has a partition whose rows no trigger here would see. */
void
check_source_partitions(Oid source_id)
{
	if (get_rel_relkind(source_id) != RELKIND_PARTITIONED_TABLE)
		return;
	foreach_oid(partition_id, find_all_inheritors(source_id, NoLock, nullptr))
		if (get_rel_relkind(partition_id) == RELKIND_FOREIGN_TABLE)
			ereport(
				ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("partition \"%s\" is a foreign table", get_rel_name(partition_id)),
				errhint("Define the stream on each server, and sum them with topk_federate()."));
}

/*
 * Checks that the stream, which the user owns, can move to a table.  Locks that table, the present
 * source and their partitions in AccessExclusiveLock mode, until the transaction ends.
 */
void
lock_both_sources(const StreamDefinition *definition, Oid new_source_id)
{
	List *table_ids = list_make1_oid(new_source_id);

	check_new_source(new_source_id);
	if (definition->kind != STREAM_PLAIN || is_citus_table(definition->source_id) ||
		is_citus_table(new_source_id))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change source of stream \"%s\"", definition->name),
				errdetail("A stream that spans several servers cannot move, and none can move to "
						  "a Citus table."),
				definition->kind == STREAM_FEDERATED ?
					errhint("Change the source of the stream on each node.") :
					errhint("Define a new stream on that table."));

	lock_stream_name(get_namespace_name(get_rel_namespace(new_source_id)), definition->name, 0);
	if (OidIsValid(definition->source_id))
		table_ids = lappend_oid(table_ids, definition->source_id);
	lock_table_trees(table_ids, AccessExclusiveLock);
	check_new_source(new_source_id);
	check_source_partitions(new_source_id);
}

/* Raises an error if "expressions", over a new source, give items unlike those in the history. */
void
check_item_type_kept(const StreamDefinition *definition, const StreamExpressions *expressions)
{
	Oid item_type = get_summary_item_type(exprType(expressions->by_role[EXPRESSION_ITEM]));

	if (item_type != definition->item_type)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("cannot change source of stream \"%s\" to table %s", definition->name,
					   get_qualified_relation_name(definition->source_id)),
				errdetail("Its history holds items of type %s, but item would be of type %s.",
						  format_type_be(definition->item_type), format_type_be(item_type)),
				errhint("Define a new stream on that table."));
}
