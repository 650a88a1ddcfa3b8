/*
 * key_projection.c
 *		Deriving, from a slice of a multi-column dimension, the keys that cover it.
 *
 * The slice (site_id, country) = [1, "US"] is covered by site_id = 1 and by
 * country = US.  A grant or a tombstone on a covering key applies to the slice.
 */
#include "postgres.h"

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"

#include "common/compat.h"
#include "storage/key_projection.h"
#include "storage/slice.h"

typedef struct Field
{
	Bytes json;
	Bytes value; /* its canonical text; the data is null for NULL */
} Field;

/*
 * Splits a canonical JSON array into Fields.  Returns NIL for any other text, which an
 * earlier dimension of the same name may have left.
 */
static List *
split_fields(Bytes array)
{
	JsonLexContext *lexer = makeJsonLexContextCstringLen(nullptr, array.data, array.length,
														 GetDatabaseEncoding(), true);
	List *fields = NIL;
	Field *field = nullptr;
	int depth = 1;

	if (json_lex(lexer) != JSON_SUCCESS || lexer->token_type != JSON_TOKEN_ARRAY_START)
		return NIL;
	while (json_lex(lexer) == JSON_SUCCESS && lexer->token_type != JSON_TOKEN_END)
	{
		JsonTokenType token = lexer->token_type;

		if (depth == 1 && token == JSON_TOKEN_ARRAY_END)
			return fields;
		if (depth == 1 && token == JSON_TOKEN_COMMA)
			continue;
		if (depth == 1)
		{
			field = palloc0_object(Field);
			field->json.data = lexer->token_start;
			fields = lappend(fields, field);
		}
		depth += (token == JSON_TOKEN_ARRAY_START) - (token == JSON_TOKEN_ARRAY_END);
		field->json.length = lexer->token_terminator - field->json.data;
		if (token != JSON_TOKEN_NULL)
			field->value = token == JSON_TOKEN_STRING ?
							   copy_bytes(get_buffer_bytes(lexer->strval)) :
							   field->json;
	}
	return NIL;
}

/* Returns the value that "projection" makes of "fields".  Its data is null if there is none. */
static Bytes
project_fields(const KeyProjection *projection, const List *fields)
{
	StringInfoData array;

	initStringInfo(&array);
	foreach_int(index, projection->field_indexes)
	{
		if (index >= list_length(fields))
			return (Bytes){};

		const Field *field = list_nth(fields, index);

		if (list_length(projection->field_indexes) == 1)
			return field->value;
		appendStringInfoString(&array, array.len == 0 ? "[" : ", ");
		write_bytes(&array, field->json);
	}
	appendStringInfoChar(&array, ']');
	return get_buffer_bytes(&array);
}

/* Appends "key" to a list of Bytes, without copying its data. */
List *
append_key(List *keys, Bytes key)
{
	Bytes *element = palloc_object(Bytes);

	*element = key;
	return lappend(keys, element);
}

/*
 * Returns the slice key "key", which is not empty, and then the keys that cover it, as a
 * list of Bytes in the current memory context.
 */
List *
list_covering_keys(const List *projections, Bytes key)
{
	List *keys = append_key(NIL, key);
	List *fields = NIL;

	foreach_ptr(KeyProjection, projection, projections)
	{
		if (strcmp(projection->dimension, key.data) != 0)
			continue;
		fields = fields ? fields : split_fields(get_slice_value(key));

		Bytes value = project_fields(projection, fields);

		if (value.data)
			keys = append_key(keys, make_slice_key(projection->target, value));
	}
	return keys;
}
