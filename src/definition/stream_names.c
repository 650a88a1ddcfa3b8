/*
 * stream_names.c
 *		The names of streams, which are unique within a schema.
 *
 * A stream is in the schema of its source; see get_stream_schema().  One that has no schema
 * conflicts with every stream of its name, so its bare name always finds it.  A name may contain
 * dots.  Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "common/arguments.h"
#include "common/compat.h"
#include "definition/privileges.h"
#include "definition/stream_names.h"
#include "definition/trigger_lookup.h"
#include "sketch/hash.h"
#include "storage/locks.h"

/* Two quoted identifiers that consist of double quotes, and a dot. */
constexpr size_t MAX_QUALIFIED_BYTES = 4 * NAMEDATALEN + 1;

/* Returns "text" without its quotes if it is one quoted identifier, and else as it is. */
static char *
remove_quotes(char *text)
{
	List *identifiers;

	return text[0] == '"' && SplitIdentifierString(pstrdup(text), '.', &identifiers) &&
				   list_length(identifiers) == 1 ?
			   linitial(identifiers) :
			   text;
}

/* Returns the QualifiedNames that "text" can stand for: one for each of its dots. */
List *
list_name_splits(const char *text)
{
	List *splits = NIL;

	if (strlen(text) > MAX_QUALIFIED_BYTES)
		return NIL;
	for (const char *dot = strchr(text, '.'); dot; dot = strchr(dot + 1, '.'))
	{
		QualifiedName *split = palloc_object(QualifiedName);

		*split = (QualifiedName){remove_quotes(pnstrdup(text, dot - text)),
								 remove_quotes(pstrdup(dot + 1))};
		splits = lappend(splits, split);
	}
	return splits;
}

/* Returns the text that find_stream() resolves to the stream.  "schema_name" may be null. */
char *
format_stream_name(const char *schema_name, const char *name)
{
	return schema_name ? quote_qualified_identifier(schema_name, name) : pstrdup(name);
}

static const StreamDefinition *
select_by_schema(const List *definitions, const char *schema_name)
{
	foreach_ptr(StreamDefinition, definition, definitions)
	{
		const char *candidate = get_stream_schema(definition);

		if (candidate && schema_name && strcmp(candidate, schema_name) == 0)
			return definition;
	}
	return nullptr;
}

static const StreamDefinition *
select_by_search_path(const List *definitions)
{
	foreach_oid(schema_id, definitions ? fetch_search_path(false) : NIL)
	{
		const StreamDefinition *found =
			select_by_schema(definitions, get_namespace_name(schema_id));

		if (found)
			return found;
	}
	return nullptr;
}

static const StreamDefinition *
find_qualified_name(const char *text, NameLookup lookup, const char **name)
{
	foreach_ptr(QualifiedName, split, list_name_splits(text))
	{
		const StreamDefinition *found = select_by_schema(lookup(split->name), split->schema_name);

		*name = split->name;
		if (found)
			return found;
	}
	return nullptr;
}

[[noreturn]] static void
report_ambiguous_name(const char *noun, const char *name, const List *definitions)
{
	List *visible_names = NIL;

	foreach_ptr(StreamDefinition, definition, definitions)
		if (may_see_stream(definition))
			visible_names =
				lappend(visible_names, format_stream_name(get_stream_schema(definition), name));
	ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_ALIAS),
			errmsg("%s name \"%s\" is ambiguous", noun, name),
			visible_names ? errdetail("You may read %s.", format_name_list(visible_names)) : 0,
			errhint("Write it as schema.name, or add the schema to search_path."));
}

/*
 * Returns the stream, in the active snapshot, of the object that "text" names as "name" or
 * "schema.name", and sets *name; or returns null.  "lookup" lists the streams that have an object
 * of a name.  Raises an error if several do, and none of them is on the search_path.
 */
const StreamDefinition *
resolve_name(const char *text, const char *noun, NameLookup lookup, const char **name)
{
	List *named = lookup(text);
	const StreamDefinition *qualified = find_qualified_name(text, lookup, name);
	const StreamDefinition *found = qualified == nullptr && list_length(named) == 1 ?
										linitial(named) :
										select_by_search_path(named);

	/* A name with a dot hides another schema's object only from the search_path. */
	if (found == nullptr && qualified)
		found = select_by_schema(named, get_stream_schema(qualified));
	else if (found == nullptr && named != NIL)
		report_ambiguous_name(noun, text, named);
	if (found == nullptr)
		return qualified;
	*name = text;
	return found;
}

/* Returns resolve_name() for the name of a stream. */
const StreamDefinition *
find_stream(const char *text)
{
	return resolve_name(text, "stream", list_definitions_by_name, &(const char *){nullptr});
}

/* Locks a name, in any spelling that callers agree on, until the transaction ends. */
void
lock_name_text(const char *text, LOCKMODE mode)
{
	lock_stream((int64) hash_item(text, strlen(text)), LOCK_NAME, mode);
}

/*
 * Keeps other transactions from taking the name in the schema until this one ends.  Returns the
 * stream other than "ignored_id" that has it, as last committed; or null.
 */
const StreamDefinition *
lock_stream_name(const char *schema_name, const char *name, int64 ignored_id)
{
	lock_name_text(name, schema_name ? ShareLock : ExclusiveLock);
	if (schema_name)
		lock_name_text(format_stream_name(schema_name, name), ExclusiveLock);
	push_latest_snapshot();

	List *definitions = list_definitions_by_name(name);

	pop_latest_snapshot();
	foreach_ptr(StreamDefinition, definition, definitions)
	{
		const char *other_schema = get_stream_schema(definition);

		if (definition->id != ignored_id &&
			(!schema_name || !other_schema || strcmp(schema_name, other_schema) == 0))
			return definition;
	}
	return nullptr;
}

/* A partition has its parents' triggers too, and tells their streams from its own by name. */
static void
check_partition_streams(const StreamDefinition *definition, const char *name)
{
	if (!OidIsValid(definition->source_id))
		return;
	push_latest_snapshot();
	foreach_ptr(StreamDefinition, other, list_definitions_by_name(name))
		if (other->id != definition->id && OidIsValid(other->source_id) &&
			(is_part_of_source(definition->source_id, other) ||
			 is_part_of_source(other->source_id, definition)))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("stream \"%s\" already exists", name),
					errdetail("A table and its partition cannot have streams of one name."),
					errhint("Choose another name."));
	pop_latest_snapshot();
}

/* Sets and locks the name, which must be free in the schema that "definition" has by now. */
void
set_stream_name(StreamDefinition *definition, const char *name)
{
	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("a stream's name must have 1 to %d bytes", NAMEDATALEN - 1),
				errhint("Choose a name such as 'pages'."));

	const StreamDefinition *other =
		lock_stream_name(get_stream_schema(definition), name, definition->id);

	if (other)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("stream \"%s\" already exists", name),
				get_stream_schema(other) ?
					errdetail("It is in schema \"%s\".", get_stream_schema(other)) :
					errdetail("It has no schema, so no other stream can have its name."),
				errhint("Change it with topk_alter(), or remove it with topk_drop()."));
	check_partition_streams(definition, name);
	definition->name = pstrdup(name);
}
