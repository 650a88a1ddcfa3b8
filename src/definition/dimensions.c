/*
 * dimensions.c
 *		Multi-column dimensions: their names, their fields, and what covers their slices.
 *
 * A dimension whose expression is a ROW() has fields.  Filters, grants and
 * topk_forget() address a field by its name, which is the first of these that exists:
 *
 * 1. The name of a dimension that has the field's expression.
 * 2. Its entry in any dimension's default name, such as "(site_id, country)".
 * 3. The name of its column.
 *
 * The first two survive the renaming of the column.  Results are allocated in the
 * current memory context.
 */
#include "postgres.h"

#include "nodes/parsenodes.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "common/arguments.h"
#include "common/compat.h"
#include "definition/dimensions.h"
#include "storage/key_projection.h"
#include "storage/slice.h"

/* Returns the default name of a column or a list of columns, or null for another expression. */
char *
make_dimension_name(Oid source_id, Node *expression)
{
	StringInfoData name;

	if (IsA(expression, Var))
		return get_attname(source_id, ((Var *) expression)->varattno, false);
	if (!IsA(expression, RowExpr) || list_length(((RowExpr *) expression)->args) < 2)
		return nullptr;

	initStringInfo(&name);
	foreach_ptr(Node, field, ((RowExpr *) expression)->args)
	{
		if (!IsA(field, Var))
			return nullptr;
		appendStringInfo(&name, "%s%s", name.len == 0 ? "(" : ", ",
						 quote_identifier(make_dimension_name(source_id, field)));
	}
	appendStringInfoChar(&name, ')');
	return name.data;
}

/* Returns the dimension "name", or raises an error that lists the stream's dimensions. */
const Dimension *
require_dimension(const StreamDefinition *definition, const char *name)
{
	const Dimension *dimension = find_dimension(definition, name);
	List *names = NIL;

	if (dimension)
		return dimension;
	for (int i = 0; i < definition->dimension_count; i++)
		names = lappend(names, definition->dimensions[i].name);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("stream \"%s\" has no dimension \"%s\"", definition->name, name),
			names ? errdetail("Its dimensions are %s.", format_name_list(names)) :
					errdetail("It has no dimensions."),
			errhint("Add the dimension with topk_alter()."));
}

/* Returns whether the dimension's expression, as the server deparses it, starts with a ROW(). */
bool
is_multi_column_dimension(const Dimension *dimension)
{
	return strncmp(dimension->expression, "ROW(", strlen("ROW(")) == 0;
}

static Node *
parse_raw_dimension(const Dimension *dimension)
{
	RawStmt *statement = linitial(raw_parser(dimension->expression, RAW_PARSE_PLPGSQL_EXPR));

	return linitial_node(ResTarget, castNode(SelectStmt, statement->stmt)->targetList)->val;
}

/* Returns the entries of a name in the form that make_dimension_name() gives a list; else NIL. */
static List *
split_default_name(const char *name)
{
	size_t length = strlen(name);
	List *entries;

	return length > 2 && name[0] == '(' && name[length - 1] == ')' &&
				   SplitIdentifierString(pnstrdup(name + 1, length - 2), ',', &entries) ?
			   entries :
			   NIL;
}

/* "trees" are the raw expressions of all dimensions. */
static char *
get_field_name(const StreamDefinition *definition, const List *trees, Node *field)
{
	char *name = IsA(field, ColumnRef) ? strVal(llast(((ColumnRef *) field)->fields)) : nullptr;

	foreach_ptr(Node, tree, trees)
	{
		char *dimension_name = definition->dimensions[foreach_current_index(tree)].name;
		List *default_names = split_default_name(dimension_name);
		List *fields = IsA(tree, RowExpr) ? ((RowExpr *) tree)->args : NIL;

		if (equal(tree, field))
			return dimension_name;
		for (int i = 0; i < Min(list_length(fields), list_length(default_names)); i++)
			if (equal(list_nth(fields, i), field))
				name = list_nth(default_names, i);
	}

	/* A dimension of this name has another expression, so its grants must not cover the field. */
	return name && !find_dimension(definition, name) ? name : nullptr;
}

/* Returns the name of each field, or null where it has none; NIL unless there are several. */
List *
list_field_names(const StreamDefinition *definition, const Dimension *dimension)
{
	List *trees = NIL;
	List *names = NIL;

	if (!is_multi_column_dimension(dimension))
		return NIL;
	for (int i = 0; i < definition->dimension_count; i++)
		trees = lappend(trees, parse_raw_dimension(&definition->dimensions[i]));

	RowExpr *row = list_nth(trees, (int) (dimension - definition->dimensions));

	if (!IsA(row, RowExpr) || list_length(row->args) < 2)
		return NIL;
	foreach_ptr(Node, field, row->args)
		names = lappend(names, get_field_name(definition, trees, field));
	return names;
}

/* Returns the index of "name" in a result of list_field_names(), or -1.  "name" may be null. */
int
find_field_name(const List *field_names, const char *name)
{
	for (int i = 0; name && i < list_length(field_names); i++)
		if (list_nth(field_names, i) && strcmp(list_nth(field_names, i), name) == 0)
			return i;
	return -1;
}

/* Returns the first dimension with a field "name", and sets *field_index; or returns null. */
const Dimension *
find_dimension_field(const StreamDefinition *definition, const char *name, int *field_index)
{
	for (int i = 0; i < definition->dimension_count; i++)
	{
		*field_index =
			find_field_name(list_field_names(definition, &definition->dimensions[i]), name);
		if (*field_index >= 0)
			return &definition->dimensions[i];
	}
	return nullptr;
}

/*
 * A tombstone cannot be renamed, so one for a field is also stored under the field's position
 * in its dimension.  The control character keeps that apart from the names of dimensions.
 */
static char *
make_position_name(const Dimension *dimension, int field_index)
{
	return psprintf("\x1f%d %s", field_index, dimension->name);
}

static List *
append_projection(List *projections, const Dimension *dimension, const char *target,
				  List *field_indexes)
{
	KeyProjection *projection = palloc_object(KeyProjection);

	*projection = (KeyProjection){dimension->name, target, field_indexes};
	return lappend(projections, projection);
}

/* Returns the index in "field_names" of each of "subset", or NIL if one is missing. */
static List *
find_field_indexes(const List *field_names, const List *subset)
{
	List *indexes = NIL;

	for (int i = 0; i < list_length(subset); i++)
		indexes = lappend_int(indexes, find_field_name(field_names, list_nth(subset, i)));
	return list_member_int(indexes, -1) ? NIL : indexes;
}

/*
 * Returns the KeyProjections from each multi-column dimension to each of its fields, and to
 * each other dimension whose fields it has.
 */
List *
list_key_projections(const StreamDefinition *definition)
{
	List *field_names[MAX_DIMENSIONS];
	List *projections = NIL;

	for (int i = 0; i < definition->dimension_count; i++)
		field_names[i] = list_field_names(definition, &definition->dimensions[i]);
	for (int i = 0; i < definition->dimension_count; i++)
	{
		const Dimension *dimension = &definition->dimensions[i];

		for (int field = 0; field < list_length(field_names[i]); field++)
		{
			const char *name = list_nth(field_names[i], field);

			if (name)
				projections =
					append_projection(projections, dimension, name, list_make1_int(field));
			projections =
				append_projection(projections, dimension, make_position_name(dimension, field),
								  list_make1_int(field));
		}
		for (int other = 0; other < definition->dimension_count; other++)
		{
			List *indexes =
				other == i ? NIL : find_field_indexes(field_names[i], field_names[other]);

			if (indexes != NIL)
				projections = append_projection(projections, dimension,
												definition->dimensions[other].name, indexes);
		}
	}
	return projections;
}

/* Returns the keys, as a list of Bytes, that get a tombstone when "key" is forgotten. */
List *
list_tombstone_keys(const StreamDefinition *definition, Bytes key)
{
	List *keys = append_key(NIL, key);

	for (int i = 0; i < definition->dimension_count; i++)
	{
		const Dimension *dimension = &definition->dimensions[i];
		int field_index = find_field_name(list_field_names(definition, dimension), key.data);

		if (field_index >= 0)
			keys = append_key(keys, make_slice_key(make_position_name(dimension, field_index),
												   get_slice_value(key)));
	}
	return keys;
}
