/*
 * arguments.c
 *		Reading the arguments of SQL functions.
 *
 * "index" is an argument's position, and "name" its name for error messages.  Results
 * are allocated in the current memory context.
 */
#include "postgres.h"

#include "funcapi.h"
#include "lib/stringinfo.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "common/arguments.h"

/* Returns the position of the called function's argument "name", or -1 if it has none. */
int
find_argument(FunctionCallInfo fcinfo, const char *name)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
	Oid *types;
	char **names;
	char *modes;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", fcinfo->flinfo->fn_oid);
	get_func_arg_info(tuple, &types, &names, &modes);
	ReleaseSysCache(tuple);
	for (int i = 0; names && i < PG_NARGS(); i++)
		if (strcmp(names[i], name) == 0)
			return i;
	return -1;
}

/* Returns the argument "name".  It is NULL if an older SQL declaration lacks it. */
NullableDatum
get_named_argument(FunctionCallInfo fcinfo, const char *name)
{
	int index = find_argument(fcinfo, name);

	return index < 0 ? (NullableDatum){.isnull = true} : fcinfo->args[index];
}

/* Returns a boolean argument, which must not be NULL; false if an older declaration lacks it. */
bool
get_flag_argument(FunctionCallInfo fcinfo, const char *name)
{
	int index = find_argument(fcinfo, name);

	if (index < 0)
		return false;
	require_argument(fcinfo, index, name);
	return PG_GETARG_BOOL(index);
}

/* Raises the error for an argument that must not be NULL. */
void
report_null_argument(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be NULL", name),
			errhint("Pass a value for it."));
}

/* Raises an error if the argument is NULL. */
void
require_argument(FunctionCallInfo fcinfo, int index, const char *name)
{
	if (PG_ARGISNULL(index))
		report_null_argument(name);
}

/* Returns a text argument, or null if it is NULL. */
char *
get_optional_text(FunctionCallInfo fcinfo, int index)
{
	return PG_ARGISNULL(index) ? nullptr : text_to_cstring(PG_GETARG_TEXT_PP(index));
}

/* Returns a text argument, which must not be NULL. */
char *
get_required_text(FunctionCallInfo fcinfo, int index, const char *name)
{
	require_argument(fcinfo, index, name);
	return get_optional_text(fcinfo, index);
}

/* Returns the strings of a text[] argument, or NIL if it is NULL.  A NULL element is an error. */
List *
get_text_list(FunctionCallInfo fcinfo, int index, const char *name)
{
	return convert_to_text_list(fcinfo->args[index], name);
}

/* The same for the argument's value. */
List *
convert_to_text_list(NullableDatum array, const char *name)
{
	List *strings = NIL;
	Datum element;
	bool isnull;

	if (array.isnull)
		return NIL;
	for (ArrayIterator elements =
			 array_create_iterator(DatumGetArrayTypeP(array.value), 0, nullptr);
		 array_iterate(elements, &element, &isnull);)
	{
		if (isnull)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("%s must not contain NULL", name), errhint("Leave that element out."));
		strings = lappend(strings, TextDatumGetCString(element));
	}
	return strings;
}

/* Returns the whole seconds that cover the argument "since" and the next one, "until". */
TimeRange
get_range_arguments(FunctionCallInfo fcinfo, int since_index)
{
	require_argument(fcinfo, since_index, "since");
	require_argument(fcinfo, since_index + 1, "until");

	TimestampTz since = PG_GETARG_TIMESTAMPTZ(since_index);
	TimestampTz until = PG_GETARG_TIMESTAMPTZ(since_index + 1);

	if (since > until)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("since is later than until"),
				errhint("A range runs from since up to, but not including, until."));
	if (since == until)
		return (TimeRange){convert_to_epoch_seconds(since), convert_to_epoch_seconds(since)};
	return (TimeRange){since < MIN_EVENT_TIME ? TIME_NEG_INFINITY : convert_to_epoch_seconds(since),
					   until == TIME_POS_INFINITY ? until : compute_end_time(until - 1)};
}

/* Returns the strings "names" as in "a, b and c". */
char *
format_name_list(const List *names)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < list_length(names); i++)
		appendStringInfo(&text, "%s%s",
						 i == 0						 ? "" :
						 i == list_length(names) - 1 ? " and " :
													   ", ",
						 (char *) list_nth(names, i));
	return text.data;
}
