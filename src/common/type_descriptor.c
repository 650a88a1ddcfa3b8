/*
 * type_descriptor.c
 *		The structure of a type, as text that is valid in any database.
 *
 *		descriptor = name | schema.name | [descriptor] | (descriptor,...)
 *
 * These are a built-in scalar type, another scalar type, an array and a
 * composite.  A domain is described as its base type.  A descriptor has no OID
 * and no dependency, so it survives a dump, a DROP TYPE and the transfer to
 * another server.  Descriptors are stored, so the grammar may only be extended.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#include "common/type_descriptor.h"
#include "common/compat.h"

static bool append_type(StringInfo out, Oid type);

static void
append_type_name(StringInfo out, Oid type)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", type);

	Form_pg_type form = (Form_pg_type) GETSTRUCT(tuple);
	char *schema = form->typnamespace == PG_CATALOG_NAMESPACE ?
					   nullptr :
					   get_namespace_name(form->typnamespace);

	appendStringInfoString(out, quote_qualified_identifier(schema, NameStr(form->typname)));
	ReleaseSysCache(tuple);
}

/* This and the next two return false if the type contains a record of unknown structure. */
static bool
append_fields(StringInfo out, TupleDesc fields)
{
	const char *separator = "";

	appendStringInfoChar(out, '(');
	for (int i = 0; i < fields->natts; i++)
	{
		if (TupleDescAttr(fields, i)->attisdropped)
			continue;
		appendStringInfoString(out, separator);
		if (!append_type(out, TupleDescAttr(fields, i)->atttypid))
			return false;
		separator = ",";
	}
	appendStringInfoChar(out, ')');
	return true;
}

static bool
append_type(StringInfo out, Oid type)
{
	check_stack_depth();
	type = getBaseType(type);
	if (type == RECORDOID || type == RECORDARRAYOID)
		return false;
	if (get_typtype(type) == TYPTYPE_COMPOSITE)
		return append_fields(out, lookup_rowtype_tupdesc_copy(type, -1));
	if (type_is_array(type))
	{
		appendStringInfoChar(out, '[');
		if (!append_type(out, get_element_type(type)))
			return false;
		appendStringInfoChar(out, ']');
	}
	else if (type == VARCHAROID || type == XMLOID) /* xml_in() depends on xmloption */
		appendStringInfoString(out, TEXT_DESCRIPTOR);
	else
		append_type_name(out, type);
	return true;
}

static bool
append_expression_type(StringInfo out, Node *expression)
{
	check_stack_depth();
	if (exprType(expression) != RECORDOID)
		return append_type(out, exprType(expression));
	if (!IsA(expression, RowExpr))
	{
		TupleDesc fields =
			IsA(expression, FuncExpr) ? get_expr_result_tupdesc(expression, true) : nullptr;

		return fields && append_fields(out, fields);
	}

	appendStringInfoChar(out, '(');
	foreach_ptr(Node, field, castNode(RowExpr, expression)->args)
	{
		if (foreach_current_index(field) > 0)
			appendStringInfoChar(out, ',');
		if (!append_expression_type(out, field))
			return false;
	}
	appendStringInfoChar(out, ')');
	return true;
}

/*
 * Returns the descriptor of "type", or TEXT_DESCRIPTOR if its structure is
 * unknown.  Needs a transaction.  Allocates in the current memory context.
 */
char *
describe_type(Oid type)
{
	StringInfoData out;

	if (type == TEXTOID)
		return pstrdup(TEXT_DESCRIPTOR);
	initStringInfo(&out);
	return append_type(&out, type) ? out.data : pstrdup(TEXT_DESCRIPTOR);
}

/* As describe_type(), for an expression, which also gives the fields of an anonymous row. */
char *
describe_expression_type(Node *expression)
{
	StringInfoData out;

	initStringInfo(&out);
	return append_expression_type(&out, expression) ? out.data : pstrdup(TEXT_DESCRIPTOR);
}

/* Returns true if no ALTER TYPE can outdate the descriptor: it has no schema and no composite. */
bool
is_descriptor_stable(const char *descriptor)
{
	return strpbrk(descriptor, ".(") == nullptr;
}

static void
check_syntax(bool is_valid, const char *descriptor)
{
	if (!is_valid)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("type descriptor \"%s\" is malformed", descriptor));
}

/*
 * Returns true if the type's input function runs only C code.  That of a domain
 * evaluates its constraints, also inside a range, an array or a composite.
 */
static bool
has_safe_input(Oid type)
{
	check_stack_depth();
	switch (get_typtype(type))
	{
		case TYPTYPE_BASE:
			return !type_is_array(type) || has_safe_input(get_element_type(type));
		case TYPTYPE_ENUM:
			return true;
		case TYPTYPE_RANGE:
			return has_safe_input(get_range_subtype(type));
		case TYPTYPE_MULTIRANGE:
			return has_safe_input(get_multirange_range(type));
		default:
			return false;
	}
}

/* Consumes a type name.  Returns TEXTOID for a type that is missing or unsafe to parse. */
static Oid
parse_scalar_type(const char **position, const char *descriptor)
{
	const char *start = *position;
	bool is_quoted = false;
	List *names;

	for (; **position && (is_quoted || !strchr(",)]", **position)); (*position)++)
		is_quoted ^= **position == '"';
	check_syntax(SplitIdentifierString(pnstrdup(start, *position - start), '.', &names) &&
					 names != NIL && list_length(names) <= 2,
				 descriptor);

	Oid schema =
		list_length(names) == 1 ? PG_CATALOG_NAMESPACE : get_namespace_oid(linitial(names), true);
	Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(llast(names)),
							   ObjectIdGetDatum(schema));

	return OidIsValid(type) && has_safe_input(type) ? type : TEXTOID;
}

static bool
consume_character(const char **position, char expected)
{
	if (**position != expected)
		return false;
	(*position)++;
	return true;
}

static TypeTree *
parse_type(const char **position, const char *descriptor)
{
	TypeTree *tree = palloc0_object(TypeTree);

	check_stack_depth();
	if (consume_character(position, '['))
	{
		tree->kind = TYPE_KIND_ARRAY;
		tree->children = list_make1(parse_type(position, descriptor));
		check_syntax(consume_character(position, ']'), descriptor);
	}
	else if (consume_character(position, '('))
	{
		tree->kind = TYPE_KIND_COMPOSITE;
		while (!consume_character(position, ')'))
		{
			check_syntax(tree->children == NIL || consume_character(position, ','), descriptor);
			tree->children = lappend(tree->children, parse_type(position, descriptor));
		}
	}
	else
		tree->scalar_type = parse_scalar_type(position, descriptor);
	return tree;
}

/*
 * Parses a descriptor, which may come from another server, and resolves its
 * names in this database.  A scalar type that is missing here, or whose input
 * function could run a user's code, resolves to text.  Needs a transaction.
 * The result is allocated in the current memory context.
 */
TypeTree *
parse_type_descriptor(const char *descriptor)
{
	const char *position = descriptor;
	TypeTree *tree = parse_type(&position, descriptor);

	check_syntax(*position == '\0', descriptor);
	return tree;
}
