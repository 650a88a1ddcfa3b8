/*
 * search_path.c
 *		Detecting functions that work only under their caller's search_path.
 *
 * Scans of a source evaluate a stream's expressions with search_path set to pg_catalog, because
 * they run as the source's owner.  So do restores and subscriptions.  A function whose body is
 * parsed at run time then fails if it names another schema's object without that schema.
 *
 * PL/pgSQL has no interface to its queries, so bodies are examined by their tokens.  That misses
 * dynamic SQL and other languages, whose errors get a hint when they occur.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/scanner.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "common/arguments.h"
#include "common/compat.h"
#include "definition/search_path.h"

typedef struct FunctionSearch
{
	const char *argument_name;
	List *function_ids; /* all that were found, in the order in which they are checked */
} FunctionSearch;

/* The number that parser/scanner.h guarantees for an identifier. */
constexpr int IDENTIFIER_TOKEN = 258;

typedef struct Token
{
	const char *identifier; /* null for any other token */
	const char *source;		/* the body's text from this token on */
} Token;

static bool
add_function(Oid function_id, void *context)
{
	FunctionSearch *search = context;

	if (function_id >= FirstNormalObjectId)
		search->function_ids = list_append_unique_oid(search->function_ids, function_id);
	return false;
}

static bool
add_called_functions(Node *node, void *search)
{
	if (node == nullptr)
		return false;
	check_functions_in_node(node, add_function, search);
	return IsA(node, Query) ? query_tree_walker((Query *) node, add_called_functions, search, 0) :
							  expression_tree_walker(node, add_called_functions, search);
}

/* Returns the Tokens of "body". */
static List *
split_into_tokens(const char *body)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner = scanner_init(body, &extra, &ScanKeywords, ScanKeywordTokens);
	List *tokens = NIL;
	core_YYSTYPE value;
	YYLTYPE location;

	for (int type; (type = core_yylex(&value, &location, scanner)) != 0;)
	{
		Token *token = palloc_object(Token);

		*token = (Token){type == IDENTIFIER_TOKEN ? value.str : nullptr, body + location};
		tokens = lappend(tokens, token);
	}
	scanner_finish(scanner);
	return tokens;
}

/* Returns whether there is a token at "index", and it is the punctuation or keyword "text". */
static bool
is_token(const List *tokens, int index, const char *text)
{
	const Token *token =
		index >= 0 && index < list_length(tokens) ? list_nth(tokens, index) : nullptr;
	size_t length = strlen(text);

	return token && !token->identifier && pg_strncasecmp(token->source, text, length) == 0 &&
		   !(isalpha((unsigned char) text[0]) && isalpha((unsigned char) token->source[length]));
}

/* Returns whether the token at "index" is a JOIN, or the FROM of a query. */
static bool
is_before_table_name(const List *tokens, int index)
{
	int depth = 0;

	if (is_token(tokens, index, "join"))
		return true;
	if (!is_token(tokens, index, "from") || is_token(tokens, index - 1, "distinct"))
		return false;
	for (int i = index; i >= 0 && depth >= 0 && !is_token(tokens, i, ";"); i--)
	{
		depth += is_token(tokens, i, ")") - is_token(tokens, i, "(");
		if (depth == 0 && is_token(tokens, i, "select"))
			return true;
	}
	return false;
}

/*
 * For a call of "name" in "schema_id", adds the functions that it may mean to "search".  Without a
 * schema, returns one that has such a function if pg_catalog has none.
 */
static Oid
find_function_schema(FunctionSearch *search, Oid schema_id, const char *name)
{
	CatCList *functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid found_id = InvalidOid;

	for (int i = 0; i < functions->n_members; i++)
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(&functions->members[i]->tuple);

		if (function->pronamespace == schema_id)
			add_function(function->oid, search);
		if (found_id != PG_CATALOG_NAMESPACE &&
			(!OidIsValid(found_id) || function->pronamespace == PG_CATALOG_NAMESPACE ||
			 FunctionIsVisible(function->oid)))
			found_id = function->pronamespace;
	}
	ReleaseSysCacheList(functions);
	return OidIsValid(schema_id) ? InvalidOid : found_id;
}

static Oid
get_type_schema(Oid type_id)
{
	return OidIsValid(type_id) ?
			   GetSysCacheOid1(TYPEOID, Anum_pg_type_typnamespace, ObjectIdGetDatum(type_id)) :
			   InvalidOid;
}

/* Returns the schema that search_path must supply for the identifier at "index", if any. */
static Oid
find_implied_schema(FunctionSearch *search, const List *tokens, int index)
{
	const char *name = ((Token *) list_nth(tokens, index))->identifier;
	bool is_call = is_token(tokens, index + 1, "(");

	if (name == nullptr || is_token(tokens, index + 1, "."))
		return InvalidOid;
	if (index >= 2 && is_token(tokens, index - 1, "."))
	{
		const char *qualifier = ((Token *) list_nth(tokens, index - 2))->identifier;
		Oid schema_id = qualifier && is_call ? get_namespace_oid(qualifier, true) : InvalidOid;

		return OidIsValid(schema_id) ? find_function_schema(search, schema_id, name) : InvalidOid;
	}
	if (is_token(tokens, index - 1, "::"))
		return get_type_schema(TypenameGetTypid(name));

	/* After these, a name with parentheses is an alias with its columns. */
	if (is_call && !is_token(tokens, index - 1, "as") && !is_token(tokens, index - 1, ")") &&
		!is_token(tokens, index - 1, "with") && !is_token(tokens, index - 1, "recursive"))
		return find_function_schema(search, InvalidOid, name);
	if (!is_before_table_name(tokens, index - 1))
		return InvalidOid;

	/* A table's name may be hidden by that of a common table expression. */
	for (int i = 0; i < index; i++)
	{
		const char *other = ((Token *) list_nth(tokens, i))->identifier;

		if (other && strcmp(other, name) == 0 &&
			(is_token(tokens, i + 1, "as") || is_token(tokens, i + 1, "(")))
			return InvalidOid;
	}
	return get_rel_namespace(RelnameGetRelid(name));
}

static void
check_function_body(FunctionSearch *search, Oid function_id, const char *body)
{
	List *tokens = split_into_tokens(body);

	for (int i = 0; i < list_length(tokens); i++)
	{
		Oid schema_id = find_implied_schema(search, tokens, i);

		CHECK_FOR_INTERRUPTS();
		if (!OidIsValid(schema_id) || schema_id == PG_CATALOG_NAMESPACE)
			continue;

		const char *function = format_procedure_qualified(function_id);
		const char *schema_name = get_namespace_name(schema_id);
		const char *name = ((Token *) list_nth(tokens, i))->identifier;

		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("%s uses function %s, which depends on search_path", search->argument_name,
					   function),
				errdetail("Its body names \"%s\" without a schema. Backfills and reconciliations "
						  "run with search_path set to pg_catalog.",
						  name),
				errhint("Write %s in it, or run ALTER FUNCTION %s SET search_path = %s, pg_temp.",
						quote_qualified_identifier(schema_name, name), function,
						quote_identifier(schema_name)));
	}
}

static NullableDatum
get_function_column(HeapTuple function, AttrNumber column)
{
	NullableDatum result;

	result.value = SysCacheGetAttr(PROCOID, function, column, &result.isnull);
	return result;
}

static void
check_function(FunctionSearch *search, Oid function_id)
{
	HeapTuple function = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function_id));

	if (!HeapTupleIsValid(function))
		return;
	foreach_ptr(char, setting,
				convert_to_text_list(get_function_column(function, Anum_pg_proc_proconfig), "SET"))
		if (pg_strncasecmp(setting, "search_path=", strlen("search_path=")) == 0)
			return;

	const char *language = get_language_name(((Form_pg_proc) GETSTRUCT(function))->prolang, false);
	NullableDatum parsed_body = get_function_column(function, Anum_pg_proc_prosqlbody);

	if (!parsed_body.isnull)
		add_called_functions(stringToNode(TextDatumGetCString(parsed_body.value)), search);
	else if (strcmp(language, "sql") == 0 || strcmp(language, "plpgsql") == 0)
		check_function_body(
			search, function_id,
			TextDatumGetCString(get_function_column(function, Anum_pg_proc_prosrc).value));
}

/*
 * Raises an error if "expression", the argument "argument_name", directly or indirectly calls a
 * function that would not find a function, type or table with search_path set to pg_catalog.
 */
void
check_search_path_independence(Node *expression, const char *argument_name)
{
	FunctionSearch search = {.argument_name = argument_name};

	add_called_functions(expression, &search);
	for (int i = 0; i < list_length(search.function_ids); i++)
		check_function(&search, list_nth_oid(search.function_ids, i));
}

/* An error context callback for evaluating a stream's expressions in a restricted context. */
void
add_search_path_hint(void *argument)
{
	int code = geterrcode();

	if (code != ERRCODE_UNDEFINED_FUNCTION && code != ERRCODE_UNDEFINED_TABLE &&
		code != ERRCODE_UNDEFINED_OBJECT)
		return;
	errcontext("a stream's expression, evaluated with search_path set to pg_catalog");
	errhint("In the functions that it calls, name objects with their schemas, or use "
			"ALTER FUNCTION ... SET search_path.");
}
