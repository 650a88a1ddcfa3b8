/*
 * type_changes.c
 *		Following a change of a type that changes the text of the values that a stream stores.
 *
 * After an enum label is renamed, or a composite gains or loses a field, old and new rows with
 * one value would count as two items.  A stream is rebuilt from its source, or the command fails.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_type.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "capture/source_traits.h"
#include "commands/command.h"
#include "commands/type_changes.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/expressions.h"
#include "definition/measures.h"
#include "maintenance/redefinition.h"
#include "refresh/refresh.h"
#include "storage/locks.h"

static bool
contains_type(Oid type, Oid changed_type) /* NOLINT(misc-no-recursion) */
{
	check_stack_depth();
	type = getBaseType(type);
	if (type == changed_type)
		return true;
	if (type_is_array(type))
		return contains_type(get_element_type(type), changed_type);
	if (type_is_multirange(type))
		return contains_type(get_multirange_range(type), changed_type);
	if (type_is_range(type))
		return contains_type(get_range_subtype(type), changed_type);
	if (get_typtype(type) != TYPTYPE_COMPOSITE)
		return false;

	TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);

	for (int i = 0; i < fields->natts; i++)
		if (!TupleDescAttr(fields, i)->attisdropped &&
			contains_type(TupleDescAttr(fields, i)->atttypid, changed_type))
			return true;
	return false;
}

/* Returns whether the text of the value of "expression", which may be null, depends on the type. */
static bool
is_value_affected(Node *expression, Oid changed_type) /* NOLINT(misc-no-recursion) */
{
	if (expression && IsA(expression, RowExpr))
		foreach_ptr(Node, field, ((RowExpr *) expression)->args)
			if (is_value_affected(field, changed_type))
				return true;
	return expression && contains_type(exprType(expression), changed_type);
}

/*
 * Returns the names of the affected dimensions and the prefixes of the affected distinct counts; or
 * one null if the item or the id is affected.
 */
static List *
list_affected_dimensions(const StreamDefinition *definition, Oid changed_type)
{
	StreamExpressions expressions;
	List *names = NIL;

	if (!OidIsValid(definition->source_id))
		return NIL;
	LockRelationOid(definition->source_id, AccessShareLock);
	if (OidIsValid(get_relation_owner(definition->source_id)) &&
		read_trigger_expressions(definition, &expressions))
	{
		for (int i = 0; i < definition->dimension_count; i++)
			if (is_value_affected(expressions.dimensions[i], changed_type))
				names = lappend(names, definition->dimensions[i].name);
		for (int i = 0; i < definition->measure_count; i++)
			if (is_distinct_measure(&definition->measures[i]) &&
				is_value_affected(expressions.measures[i].value, changed_type))
				names = lappend(names, definition->measures[i].prefix);
		if (is_value_affected(expressions.by_role[EXPRESSION_ITEM], changed_type) ||
			is_value_affected(expressions.by_role[EXPRESSION_ID], changed_type))
			names = list_make1(nullptr);
	}
	UnlockRelationOid(definition->source_id, AccessShareLock);
	return names;
}

static void
check_rebuild_possible(const StreamDefinition *definition, Oid changed_type)
{
	/* A tombstone is a digest of the old text, so a rebuild would restore what it has erased. */
	bool has_tombstones =
		has_rows_in_range(definition->id, TABLE_TOMBSTONE, NO_KEYS, PG_INT64_MIN, PG_INT64_MAX);

	if (has_tombstones || !can_reread_source(definition))
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot alter type %s because stream \"%s\" stores its values as text",
					   format_type_be(changed_type), definition->name),
				has_tombstones ?
					errdetail("A rebuild would restore what topk_forget() has erased.") :
					errdetail("The stream cannot be rebuilt from its source."),
				errhint("Add a new label or type instead, or drop the stream first."));
}

static void
invalidate_streams_of_type(Oid changed_type, Oid only_source_id)
{
	foreach_ptr(StreamDefinition, listed, list_latest_definitions())
	{
		if ((OidIsValid(only_source_id) && listed->source_id != only_source_id) ||
			list_affected_dimensions(listed, changed_type) == NIL)
			continue;

		/* Open writers have formatted the old text, and later ones see the new one. */
		LockRelationOid(listed->source_id, ShareRowExclusiveLock);
		find_all_inheritors(listed->source_id, ShareRowExclusiveLock, nullptr);
		lock_stream(listed->id, LOCK_MAINTENANCE, ExclusiveLock);

		StreamState state = make_stream_state(listed->id);
		const StreamDefinition *definition = try_lock_stream_state(&state, true);

		if (definition == nullptr)
			continue;
		push_latest_snapshot();
		check_rebuild_possible(definition, changed_type);
		refresh_after_change(definition, &state);
		foreach_ptr(char, name, list_affected_dimensions(definition, changed_type))
			invalidate_stream_counts(definition, &state, name);
		save_stream_state(&state);
		pop_latest_snapshot();
		request_stream_worker(definition);
	}
}

/* Called at the end of a DDL command.  Locks the affected streams, and blocks their writers. */
void
handle_type_change(const Node *statement)
{
	if (IsA(statement, AlterEnumStmt) && ((const AlterEnumStmt *) statement)->oldVal)
		invalidate_streams_of_type(
			typenameTypeId(nullptr,
						   makeTypeNameFromNameList(((const AlterEnumStmt *) statement)->typeName)),
			InvalidOid);
	if (!IsA(statement, AlterTableStmt) ||
		((const AlterTableStmt *) statement)->objtype != OBJECT_TYPE)
		return;

	Oid relation_id =
		RangeVarGetRelid(((const AlterTableStmt *) statement)->relation, NoLock, true);

	if (OidIsValid(relation_id))
		invalidate_streams_of_type(get_rel_type_id(relation_id), InvalidOid);
}

/* Returns whether a column, a function, a trigger or another type names "type". */
static bool
is_type_used(Oid type)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	bool is_used = false;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(TypeRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));

	SysScanDesc scan = systable_beginscan(catalog, DependReferenceIndexId, true, nullptr, 2, keys);

	for (HeapTuple tuple; !is_used && (tuple = systable_getnext(scan)) != nullptr;)
		is_used = ((Form_pg_depend) GETSTRUCT(tuple))->deptype == DEPENDENCY_NORMAL;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return is_used;
}

/*
 * As handle_type_change(), for the row type of the locked "table_id".  If nothing names that type,
 * no other table is locked.
 */
void
handle_row_type_change(const AlterTableStmt *statement, Oid table_id)
{
	Oid type = get_rel_type_id(table_id);
	bool changes_fields = false;

	foreach_node(AlterTableCmd, action, statement->cmds)
		changes_fields |= action->subtype == AT_AddColumn || action->subtype == AT_DropColumn;
	if (changes_fields && OidIsValid(type))
		invalidate_streams_of_type(
			type, is_type_used(type) || is_type_used(get_array_type(type)) ? InvalidOid : table_id);
}
