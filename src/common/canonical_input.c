/*
 * canonical_input.c
 *		Converting a user's spelling of a value to its canonical text.
 *
 * A spelling is anything that the type's input function accepts under the
 * session's settings, or the canonical text, which maps to itself under all
 * settings.  An array or a composite may be an SQL literal or a JSON array.
 *
 * Containers are split as text, and only scalars reach an input function, so no
 * domain constraint is evaluated.  As in a comparison with a literal, no type
 * modifier applies: 1.505 does not name the numeric(3, 2) value 1.51.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"

#include "common/canonical_input.h"
#include "common/canonical_value.h"
#include "common/compat.h"

typedef struct ScalarInput
{
	FmgrInfo function;
	Oid parameter;
	ValueFormat *format;
} ScalarInput;

static void append_literal(StringInfo out, TypeTree *type, char *literal);
static void append_json_element(StringInfo out, TypeTree *type, JsonbValue *json);

static void
prepare_scalars(TypeTree *type)
{
	Oid function;

	check_stack_depth();
	foreach_ptr(TypeTree, child, type->children)
		prepare_scalars(child);
	if (type->kind != TYPE_KIND_SCALAR)
		return;
	type->input = palloc_object(ScalarInput);
	getTypeInputInfo(type->scalar_type, &function, &type->input->parameter);
	fmgr_info(function, &type->input->function);
	type->input->format = create_value_format(type->scalar_type);
}

/*
 * Returns a parser for the type that "descriptor" describes, or nullptr if every
 * string is its own canonical text.  The other functions accept nullptr.  Needs
 * a transaction.  The result is allocated in the current memory context.
 */
TypeTree *
create_input_parser(const char *descriptor)
{
	if (strcmp(descriptor, TEXT_DESCRIPTOR) == 0)
		return nullptr;

	TypeTree *parser = parse_type_descriptor(descriptor);

	prepare_scalars(parser);
	return parser;
}

static Datum
call_input_function(TypeTree *type, char *text)
{
	return InputFunctionCall(&type->input->function, text, type->input->parameter, -1);
}

/* The canonical text of money is an integer in the smallest unit, so that reading comes first. */
static Datum
parse_scalar(TypeTree *type, char *text)
{
	const char *digits = text + (text[0] == '-');

	if (type->scalar_type == MONEYOID && digits[0] != '\0' &&
		digits[strspn(digits, "0123456789")] == '\0')
		return DirectFunctionCall1(int8in, CStringGetDatum(text));
	return call_input_function(type, text);
}

static void
append_separator(StringInfo out, int index)
{
	if (index > 0)
		appendStringInfoString(out, ", ");
}

static void
append_literal_part(StringInfo out, TypeTree *type, Datum part, bool isnull)
{
	append_literal(out, type, isnull ? nullptr : TextDatumGetCString(part));
}

static void
append_array_dimension(StringInfo out, TypeTree *element_type, ArrayIterator elements,
					   const int *lengths, int dimension_count)
{
	appendStringInfoChar(out, '[');
	for (int i = 0; dimension_count > 0 && i < lengths[0]; i++)
	{
		Datum element;
		bool isnull;

		append_separator(out, i);
		if (dimension_count > 1)
			append_array_dimension(out, element_type, elements, lengths + 1, dimension_count - 1);
		else if (array_iterate(elements, &element, &isnull))
			append_literal_part(out, element_type, element, isnull);
	}
	appendStringInfoChar(out, ']');
}

static void
append_array_literal(StringInfo out, TypeTree *type, char *literal)
{
	ArrayType *array = DatumGetArrayTypeP(OidInputFunctionCall(F_ARRAY_IN, literal, TEXTOID, -1));

	append_array_dimension(out, linitial(type->children), array_create_iterator(array, 0, nullptr),
						   ARR_DIMS(array), ARR_NDIM(array));
}

static void
append_composite_literal(StringInfo out, TypeTree *type, char *literal)
{
	TupleDesc fields = CreateTemplateTupleDesc(list_length(type->children));

	for (int i = 0; i < fields->natts; i++)
		TupleDescInitEntry(fields, (AttrNumber) (i + 1), nullptr, TEXTOID, -1, 0);
	TupleDescFinalize(fields);

	HeapTupleHeader row = DatumGetHeapTupleHeader(
		OidInputFunctionCall(F_RECORD_IN, literal, RECORDOID, BlessTupleDesc(fields)->tdtypmod));
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row), .t_data = row};

	appendStringInfoChar(out, '[');
	for (int i = 0; i < fields->natts; i++)
	{
		bool isnull;
		Datum field = heap_getattr(&tuple, i + 1, fields, &isnull);

		append_separator(out, i);
		append_literal_part(out, list_nth(type->children, i), field, isnull);
	}
	appendStringInfoChar(out, ']');
}

/* Appends, as JSON, the value of an SQL literal.  "literal" is nullptr for NULL. */
static void
append_literal(StringInfo out, TypeTree *type, char *literal)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (literal == nullptr)
		appendStringInfoString(out, "null");
	else if (type->kind == TYPE_KIND_ARRAY)
		append_array_literal(out, type, literal);
	else if (type->kind == TYPE_KIND_COMPOSITE)
		append_composite_literal(out, type, literal);
	else
		append_canonical_json(out, type->input->format, call_input_function(type, literal), false);
}

static bool
is_json_array(const JsonbValue *json)
{
	return json->type == jbvBinary && JsonContainerIsArray(json->val.binary.data);
}

static int
get_json_length(const JsonbValue *array)
{
	return (int) JsonContainerSize(array->val.binary.data);
}

static JsonbValue *
get_json_element(const JsonbValue *array, int index)
{
	return getIthJsonbValueFromContainer(array->val.binary.data, index);
}

/*
 * Returns true if the nesting of "json" fits "type".  "depth" counts the
 * enclosing dimensions of the same array.
 */
static bool
matches_structure(const TypeTree *type, const JsonbValue *json, int depth)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (json->type == jbvNull)
		return true;
	if (type->kind == TYPE_KIND_SCALAR)
		return json->type != jbvBinary || (type->scalar_type == JSONBOID && !is_json_array(json));
	if (!is_json_array(json) || depth >= MAXDIM ||
		(type->kind == TYPE_KIND_COMPOSITE && get_json_length(json) != list_length(type->children)))
		return false;

	for (int i = 0; i < get_json_length(json); i++)
	{
		JsonbValue *element = get_json_element(json, i);
		bool is_array = type->kind == TYPE_KIND_ARRAY;

		if (!matches_structure(list_nth(type->children, is_array ? 0 : i), element, 0) &&
			!(is_array && matches_structure(type, element, depth + 1)))
			return false;
	}
	return true;
}

static char *
get_json_text(JsonbValue *json)
{
	if (json->type == jbvString)
		return pnstrdup(json->val.string.val, json->val.string.len);

	Jsonb *document = JsonbValueToJsonb(json);

	return JsonbToCString(nullptr, &document->root, (int) VARSIZE(document));
}

/* Appends the canonical form of "json", for which matches_structure() holds. */
static void
append_json_element(StringInfo out, TypeTree *type, JsonbValue *json)
{
	check_stack_depth();
	if (json->type == jbvNull)
	{
		appendStringInfoString(out, "null");
		return;
	}
	if (type->kind == TYPE_KIND_SCALAR)
	{
		append_canonical_json(out, type->input->format, parse_scalar(type, get_json_text(json)),
							  false);
		return;
	}

	appendStringInfoChar(out, '[');
	for (int i = 0; i < get_json_length(json); i++)
	{
		JsonbValue *element = get_json_element(json, i);
		TypeTree *child = list_nth(type->children, type->kind == TYPE_KIND_ARRAY ? 0 : i);

		append_separator(out, i);
		if (matches_structure(child, element, 0))
			append_json_element(out, child, element);
		else
			append_json_element(out, type, element);
	}
	appendStringInfoChar(out, ']');
}

static void
append_json_array(StringInfo out, TypeTree *type, char *text)
{
	Jsonb *document = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));
	JsonbValue json = {.type = jbvBinary, .val.binary.data = &document->root};

	if (!matches_structure(type, &json, 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("JSON array \"%s\" does not have the structure of the value's type", text),
				type->kind == TYPE_KIND_COMPOSITE ?
					errhint("Give one element for each field; the type has %d.",
							list_length(type->children)) :
					errhint("Give each element the structure of the array's element type."));
	append_json_element(out, type, &json);
}

/* An array literal with explicit bounds also starts with a bracket, but ends with a brace. */
static bool
is_json_spelling(Bytes spelling)
{
	const char *first = spelling.data;
	const char *end = first + spelling.length;

	while (first < end && scanner_isspace(*first))
		first++;
	while (first < end && scanner_isspace(end[-1]))
		end--;
	return first < end && *first == '[' && end[-1] != '}';
}

/*
 * Returns the canonical text of the value that "spelling" names, and raises the
 * type's error if it is invalid.  The result is "spelling" itself or is
 * allocated in the current memory context, where this also leaks memory.
 */
Bytes
canonicalize_input(TypeTree *parser, Bytes spelling)
{
	if (parser == nullptr)
		return spelling;

	char *text = pnstrdup(spelling.data, spelling.length);
	StringInfoData out;

	initStringInfo(&out);
	if (parser->kind == TYPE_KIND_SCALAR)
	{
		Bytes canonical =
			format_canonical_value(parser->input->format, parse_scalar(parser, text), &out);

		if (canonical.data == nullptr)
			report_unformattable_value(parser->input->format);
		return canonical;
	}
	if (is_json_spelling(spelling))
		append_json_array(&out, parser, text);
	else
		append_literal(&out, parser, text);
	return get_buffer_bytes(&out);
}

/* Input functions report invalid text with these SQLSTATEs. */
static bool
is_input_error(int sqlstate)
{
	return ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_DATA_EXCEPTION ||
		   sqlstate == ERRCODE_SYNTAX_ERROR || sqlstate == ERRCODE_PROGRAM_LIMIT_EXCEEDED;
}

/*
 * As canonicalize_input(), but returns false for an invalid spelling.  It uses a
 * subtransaction, because not every input function can report a soft error.
 * Where the server allows none, in parallel mode, it raises the error instead.
 */
bool
try_canonicalize_input(TypeTree *parser, Bytes spelling, Bytes *canonical)
{
	if (parser == nullptr || !compat_can_begin_subtransaction())
	{
		*canonical = canonicalize_input(parser, spelling);
		return true;
	}

	MemoryContext oldcontext = CurrentMemoryContext;
	ResourceOwner oldowner = CurrentResourceOwner;
	ErrorData *volatile error = nullptr;

	BeginInternalSubTransaction(nullptr);
	MemoryContextSwitchTo(oldcontext);
	PG_TRY();
	{
		*canonical = canonicalize_input(parser, spelling);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(oldcontext);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(oldcontext);
	CurrentResourceOwner = oldowner;

	if (error && !is_input_error(error->sqlerrcode))
		ReThrowError(error);
	return error == nullptr;
}
