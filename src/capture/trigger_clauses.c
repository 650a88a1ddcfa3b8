/*
 * trigger_clauses.c
 *		The SQL of the WHEN clauses of a stream's triggers.
 *
 * The caller has locked the source.  Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "capture/trigger_clauses.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/trigger_lookup.h"

/* A call of has_changed() takes two arguments for each, after two others. */
constexpr int MAX_COLUMNS_PER_CALL = FUNC_MAX_ARGS / 2 - 1;

/* Returns the SQL of the leading arguments of a capture function, for the row "alias". */
static char *
format_capture_arguments(const StreamDefinition *definition, const char *alias)
{
	return psprintf("'" INT64_FORMAT "'::bigint, %s.tableoid", get_trigger_key(definition), alias);
}

/*
 * Returns SQL that calls "function" with the values of the row "alias", or with only its time if it
 * fails the filter.  Needs a restricted context.
 */
static char *
format_event_call(const StreamDefinition *definition, const StreamExpressions *expressions,
				  const char *function, const char *alias)
{
	const char *call =
		psprintf(PRIVATE_SCHEMA ".%s(%s, ", function, format_capture_arguments(definition, alias));
	Node *filter = expressions->by_role[EXPRESSION_FILTER];
	StringInfo sql = makeStringInfo();

	if (filter)
		appendStringInfo(sql, "CASE WHEN %s THEN ",
						 deparse_stream_expression(definition->source_id, filter, alias));
	appendStringInfoString(sql, call);
	append_event_values(sql, definition, expressions, alias, nullptr);
	appendStringInfoChar(sql, ')');
	if (filter)
		appendStringInfo(sql, " ELSE %s%s) END", call,
						 deparse_event_time(definition, expressions, alias));
	return sql->data;
}

/* Appends a condition that a column of the expressions has changed.  Needs a restricted context. */
static void
append_change_condition(StringInfo sql, const StreamDefinition *definition,
						const StreamExpressions *expressions)
{
	Bitmapset *columns = nullptr;
	int count = 0;

	for (ExpressionRole role = 0; role < EXPRESSION_COUNT; role++)
		pull_varattnos(expressions->by_role[role], 1, &columns);
	for (int i = 0; i < definition->dimension_count; i++)
		pull_varattnos(expressions->dimensions[i], 1, &columns);
	for (int i = 0; i < definition->measure_count; i++)
	{
		pull_varattnos(expressions->measures[i].value, 1, &columns);
		pull_varattnos(expressions->measures[i].filter, 1, &columns);
	}

	for (int member = -1; (member = bms_next_member(columns, member)) >= 0; count++)
	{
		AttrNumber column = (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);
		const char *name =
			column ? quote_identifier(get_attname(definition->source_id, column, false)) : "*";

		if (count % MAX_COLUMNS_PER_CALL == 0)
			appendStringInfo(sql, "%s" PRIVATE_SCHEMA ".has_changed(%s", count ? ") OR " : "",
							 format_capture_arguments(definition, "new"));
		appendStringInfo(sql, ", old.%s, new.%s", name, name);
	}
	appendStringInfoString(sql, count ? ")" : "false");
}

/* Returns the clause of the INSERT trigger. */
char *
build_insert_clause(const StreamDefinition *definition, const StreamExpressions *expressions)
{
	SavedSecurityContext saved = enter_restricted_context(InvalidOid);
	char *sql = format_event_call(definition, expressions, "capture", "new");

	leave_restricted_context(saved);
	return sql;
}

/* Returns the clause of the UPDATE trigger.  A column list would miss what BEFORE triggers change.
 */
char *
build_update_clause(const StreamDefinition *definition, const StreamExpressions *expressions)
{
	SavedSecurityContext saved = enter_restricted_context(InvalidOid);
	StringInfo sql = makeStringInfo();

	appendStringInfoString(sql, "CASE WHEN ");
	append_change_condition(sql, definition, expressions);
	appendStringInfo(sql, " THEN " PRIVATE_SCHEMA ".capture_update(%s, %s, %s) END",
					 format_capture_arguments(definition, "new"),
					 format_event_call(definition, expressions, "make_event", "old"),
					 format_event_call(definition, expressions, "make_event", "new"));
	leave_restricted_context(saved);
	return sql->data;
}

/* Returns the clause of the DELETE trigger. */
char *
build_delete_clause(const StreamDefinition *definition, const StreamExpressions *expressions)
{
	const char *arguments = format_capture_arguments(definition, "old");

	if (!does_stream_capture_changes(definition))
		return psprintf(PRIVATE_SCHEMA ".capture_delete(%s, old.ctid)", arguments);

	SavedSecurityContext saved = enter_restricted_context(InvalidOid);
	char *sql = psprintf(
		"CASE WHEN " PRIVATE_SCHEMA ".has_changed(%s, true, false) THEN " PRIVATE_SCHEMA
		".capture_delete(%s, old.ctid, old.xmin, %s) END",
		arguments, arguments, format_event_call(definition, expressions, "make_event", "old"));

	leave_restricted_context(saved);
	return sql;
}
