/*
 * get_definition.c
 *		topk_get_definition().
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"

#include "commands/command.h"
#include "common/arguments.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/option_table.h"
#include "definition/privileges.h"
#include "definition/stream_arguments.h"
#include "definition/stream_names.h"
#include "federation/nodes.h"

PG_FUNCTION_INFO_V1(topk_get_definition);

/* Returns the qualified name of a function in the schema of the called one. */
static char *
get_sibling_function_name(FunctionCallInfo fcinfo, const char *name)
{
	return quote_qualified_identifier(
		get_namespace_name(get_func_namespace(fcinfo->flinfo->fn_oid)), name);
}

static char *
format_text_array(const List *strings)
{
	StringInfo sql = makeStringInfo();

	foreach_ptr(char, string, strings)
		appendStringInfo(sql, "%s%s", sql->len > 0 ? ", " : "", quote_literal_cstr(string));
	return strings ? psprintf("ARRAY[%s]", sql->data) : pstrdup("'{}'");
}

static const char *
format_option_literal(const StreamDefinition *definition, const StreamOption *option)
{
	const char *text = format_option(definition, option);

	if (text == nullptr)
		return "NULL";
	if (option->type == TEXTARRAYOID)
		return format_text_array(
			convert_to_text_list(option->get(definition, option), option->name));
	if (option->type == BOOLOID)
		return text[0] == 't' ? "true" : "false";
	return option->type == INT4OID ? text : quote_literal_cstr(text);
}

static void
append_option(StringInfo sql, const StreamDefinition *definition, const StreamOption *option)
{
	appendStringInfo(sql, ",\n    %s => %s", option->name,
					 format_option_literal(definition, option));
}

/* Appends the calls that federate the stream, and that set the options a coordinator may change. */
static void
append_federate_calls(StringInfo sql, FunctionCallInfo fcinfo, const StreamDefinition *definition)
{
	const char *name =
		quote_literal_cstr(format_stream_name(get_stream_schema(definition), definition->name));
	List *server_names = NIL;
	List *null_names = NIL;

	foreach_ptr(RemoteNode, node, list_active_nodes(definition->id))
		server_names = lappend(server_names, get_node_name(node));
	appendStringInfo(sql, "SELECT %s(%s, %s);\nSELECT %s(%s",
					 get_sibling_function_name(fcinfo, "topk_federate"), name,
					 format_text_array(server_names),
					 get_sibling_function_name(fcinfo, "topk_alter"), name);

	/* It starts with the options of its first node, so the defaults are written too. */
	foreach_ptr(StreamOption, option, list_stream_options())
	{
		if (option->flags & (OPTION_FIXED | OPTION_IN_TRIGGER))
			continue;
		if (!option->get(definition, option).isnull)
			append_option(sql, definition, option);
		else if (option->flags & OPTION_RESETTABLE)
			null_names = lappend(null_names, (void *) option->name);
	}
	appendStringInfo(sql, ",\n    reset => %s);", format_text_array(null_names));
}

static void
append_create_call(StringInfo sql, FunctionCallInfo fcinfo, const StreamDefinition *definition)
{
	if (OidIsValid(definition->source_id))
		LockRelationOid(definition->source_id, AccessShareLock);
	check_has_source(definition);
	appendStringInfo(sql, "SELECT %s(%s, %s", get_sibling_function_name(fcinfo, "topk_create"),
					 quote_literal_cstr(definition->name),
					 quote_literal_cstr(get_qualified_relation_name(definition->source_id)));
	definition = copy_with_current_texts(definition);
	foreach_ptr(StreamOption, option, list_stream_options())
		if ((option->flags & OPTION_HAS_NO_DEFAULT) ||
			!has_option_text(definition, option, option->default_text))
			append_option(sql, definition, option);
	appendStringInfoString(sql, ");");
}

/*
 * topk_get_definition(stream) returns the SQL that defines the stream, for a user who may read all
 * of it or manage it.  Holds AccessShareLock on the source until the transaction ends.
 */
Datum
topk_get_definition(PG_FUNCTION_ARGS)
{
	const StreamDefinition *definition = open_stream(get_required_text(fcinfo, 0, "stream"));
	StringInfo sql = makeStringInfo();

	if (!may_read_stream(definition) && !may_manage_stream(definition))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for stream \"%s\"", definition->name),
				errhint("It needs the SELECT privilege on the source, or a topk_grant() of the "
						"whole stream."));
	check_not_node_local(definition);
	if (definition->kind == STREAM_FEDERATED)
		append_federate_calls(sql, fcinfo, definition);
	else
		append_create_call(sql, fcinfo, definition);
	PG_RETURN_TEXT_P(cstring_to_text(sql->data));
}
