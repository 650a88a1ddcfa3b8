/*
 * released_grants.c
 *		Restoring privileges on functions that have gained arguments since a dump was made.
 *
 * pg_dump writes a GRANT or REVOKE on an extension's function with all its argument types.
 */
#include "postgres.h"

#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "parser/parse_func.h"
#include "parser/parse_type.h"

#include "common/compat.h"
#include "common/extension.h"

PG_FUNCTION_INFO_V1(topk_extend_signatures);

/* The functions whose arguments in version 1.0.0 are a prefix of their current ones. */
static const struct
{
	const char *name;
	int argument_count;
} released_functions[] = {{"topk_create", 19},
						  {"topk_alter", 13},
						  {"topk_drop", 1},
						  {"topk_grant", 4},
						  {"topk_revoke", 4}};

/* Returns whether "function" has a released signature that only one of ours continues. */
static bool
is_released_signature(const ObjectWithArgs *function)
{
	bool is_listed = false;

	for (size_t i = 0; i < lengthof(released_functions); i++)
		is_listed |= strcmp(strVal(llast(function->objname)), released_functions[i].name) == 0 &&
					 list_length(function->objargs) == released_functions[i].argument_count;
	if (!is_listed || OidIsValid(LookupFuncWithArgs(OBJECT_ROUTINE,
													unconstify(ObjectWithArgs *, function), true)))
		return false;

	Oid function_id = LookupFuncName(function->objname, -1, nullptr, true);
	Oid *types;
	int type_count;

	if (!OidIsValid(function_id) || getExtensionOfObject(ProcedureRelationId, function_id) !=
										get_extension_oid(EXTENSION_NAME, false))
		return false;
	get_func_signature(function_id, &types, &type_count);
	foreach_node(TypeName, type_name, function->objargs)
		if (foreach_current_index(type_name) >= type_count ||
			LookupTypeNameOid(nullptr, type_name, true) != types[foreach_current_index(type_name)])
			return false;
	return true;
}

/* The ddl_command_start trigger for GRANT and REVOKE, which removes released argument lists. */
Datum
topk_extend_signatures(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not fired by the event trigger manager");

	GrantStmt *statement = (GrantStmt *) ((EventTriggerData *) fcinfo->context)->parsetree;

	if (!IsA(statement, GrantStmt) || statement->targtype != ACL_TARGET_OBJECT ||
		(statement->objtype != OBJECT_FUNCTION && statement->objtype != OBJECT_ROUTINE))
		PG_RETURN_VOID();
	foreach_node(ObjectWithArgs, function, statement->objects)
		if (is_released_signature(function))
			*function = (ObjectWithArgs){
				.type = T_ObjectWithArgs, .objname = function->objname, .args_unspecified = true};
	PG_RETURN_VOID();
}
