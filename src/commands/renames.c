/*
 * renames.c
 *		Following the renaming of objects that streams use, and their moves between schemas.
 *
 * The server follows these in a stream's trigger.  The stored text of the expressions is what
 * remains when the trigger is dropped, so it must not keep an old name.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "storage/lmgr.h"

#include "commands/command.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/option_table.h"
#include "definition/stream_names.h"
#include "refresh/refresh.h"

PG_FUNCTION_INFO_V1(topk_follow_renames);

/* Returns the unqualified name of the object of a RENAME or SET SCHEMA. */
static const char *
get_object_name(const RangeVar *relation, Node *object)
{
	if (relation)
		return relation->relname;
	if (object && IsA(object, ObjectWithArgs))
		object = (Node *) ((ObjectWithArgs *) object)->objname;
	if (object && IsA(object, List))
		object = llast((List *) object);
	return object && IsA(object, String) ? strVal(object) : "";
}

/*
 * Returns whether the text of an expression may refer to an object whose name was "old_name".  Any
 * object outside pg_catalog is written with its schema, and a quote in a name is doubled.
 */
static bool
may_refer_to(const char *text, const char *old_name)
{
	return text && strchr(text, '.') && (strstr(text, old_name) || strpbrk(old_name, "\"'"));
}

static bool
may_use_object(const StreamDefinition *definition, const char *old_name)
{
	for (int i = 0; i < EXPRESSION_COUNT; i++)
		if (may_refer_to(definition->expressions[i], old_name))
			return true;
	for (int i = 0; i < definition->dimension_count; i++)
		if (may_refer_to(definition->dimensions[i].expression, old_name))
			return true;
	for (int i = 0; i < definition->measure_count; i++)
		if (may_refer_to(definition->measures[i].text, old_name))
			return true;
	return false;
}

/* Acquires LOCK_REFRESH and returns a copy of the current definition, or null if it is gone. */
static StreamDefinition *
lock_definition(const StreamDefinition *listed)
{
	StreamState state = make_stream_state(listed->id);
	const StreamDefinition *definition = try_lock_stream_state(&state, true);

	return definition ? copy_definition(definition) : nullptr;
}

static void
save_in_latest_snapshot(const StreamDefinition *definition)
{
	push_latest_snapshot();
	save_definition(definition);
	pop_latest_snapshot();
}

/* Stores the trigger's text of the expressions.  Keeps no lock if that is the stored text. */
static void
update_expression_texts(const StreamDefinition *listed)
{
	if (!OidIsValid(listed->source_id))
		return;
	LockRelationOid(listed->source_id, AccessShareLock);
	if (!OidIsValid(get_relation_owner(listed->source_id)) ||
		list_changed_options(listed, copy_with_current_texts(listed)) == NIL)
	{
		UnlockRelationOid(listed->source_id, AccessShareLock);
		return;
	}

	const StreamDefinition *definition = lock_definition(listed);

	if (definition && definition->source_id == listed->source_id)
		save_in_latest_snapshot(copy_with_current_texts(definition));
}

/* Stores the stream's new schema, and raises an error if its name is taken there. */
static void
move_to_schema(const StreamDefinition *listed, char *schema_name)
{
	StreamDefinition *definition = lock_definition(listed);

	if (definition == nullptr)
		return;
	definition->schema_name = schema_name;
	set_stream_name(definition, definition->name);
	save_in_latest_snapshot(definition);
}

/* A federated stream's schema names that of its nodes' streams, so it is not renamed. */
static void
follow_schema_rename(const RenameStmt *statement)
{
	foreach_ptr(StreamDefinition, definition, list_latest_definitions())
	{
		const char *schema_name = get_stream_schema(definition);

		if (schema_name && definition->kind != STREAM_FEDERATED &&
			strcmp(schema_name, OidIsValid(get_relation_owner(definition->source_id)) ?
									statement->newname :
									statement->subname) == 0)
			move_to_schema(definition, statement->newname);
	}
}

static void
follow_table_move(const AlterObjectSchemaStmt *statement)
{
	Oid table_id = get_relname_relid(statement->relation->relname,
									 get_namespace_oid(statement->newschema, true));

	foreach_ptr(StreamDefinition, definition,
				OidIsValid(table_id) ? list_latest_definitions() : NIL)
		if (definition->source_id == table_id)
			move_to_schema(definition, statement->newschema);
}

/* Covers a rename that no event trigger saw, such as one under version 1.0.0. */
static void
handle_drop_trigger(const DropStmt *statement)
{
	foreach_node(List, names, statement->objects)
	{
		List *table_names = list_truncate(list_copy(names), list_length(names) - 1);
		Oid table_id = RangeVarGetRelid(makeRangeVarFromNameList(table_names), NoLock, true);

		if (OidIsValid(table_id) && has_privs_of_role(GetUserId(), get_relation_owner(table_id)))
			foreach_ptr(StreamDefinition, definition, list_latest_definitions())
				if (definition->source_id == table_id && may_use_object(definition, ""))
					update_expression_texts(definition);
	}
}

/* Returns part of the old name of what "statement" renames or moves; or null if it does neither. */
static const char *
get_old_name(Node *statement)
{
	if (IsA(statement, RenameStmt))
	{
		RenameStmt *rename = (RenameStmt *) statement;

		return rename->subname ? rename->subname :
								 get_object_name(rename->relation, rename->object);
	}
	if (IsA(statement, AlterObjectSchemaStmt))
	{
		AlterObjectSchemaStmt *move = (AlterObjectSchemaStmt *) statement;

		return move->objectType == OBJECT_EXTENSION ? "" :
													  get_object_name(move->relation, move->object);
	}
	return IsA(statement, AlterEnumStmt) ? ((AlterEnumStmt *) statement)->oldVal : nullptr;
}

/* The event trigger for the end of commands that can rename, and the start of DROP TRIGGER. */
Datum
topk_follow_renames(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not fired by the event trigger manager");

	Node *statement = ((EventTriggerData *) fcinfo->context)->parsetree;
	const char *old_name = get_old_name(statement);

	if (IsA(statement, DropStmt))
		handle_drop_trigger((DropStmt *) statement);
	if (IsA(statement, RenameStmt) && ((RenameStmt *) statement)->renameType == OBJECT_SCHEMA)
		follow_schema_rename((RenameStmt *) statement);
	if (IsA(statement, AlterObjectSchemaStmt) &&
		((AlterObjectSchemaStmt *) statement)->objectType == OBJECT_TABLE)
		follow_table_move((AlterObjectSchemaStmt *) statement);
	foreach_ptr(StreamDefinition, definition, old_name ? list_latest_definitions() : NIL)
		if (may_use_object(definition, old_name))
			update_expression_texts(definition);
	PG_RETURN_VOID();
}
