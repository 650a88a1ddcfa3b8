/*
 * jsonb_builder.h
 *		Building jsonb values.  They point to their arguments until JsonbValueToJsonb() copies them.
 */
#ifndef TOPK_JSONB_BUILDER_H
#define TOPK_JSONB_BUILDER_H

#include "common/byte_buffer.h"
#include "common/compat.h"

/* Returns "text" as a JSON string. */
static inline JsonbValue
make_json_string(Bytes text)
{
	return (JsonbValue) {
		.type = jbvString,
		.val.string = {.len = (int) text.length, .val = unconstify(char *, text.data)}};
}

/* Returns "value" as a JSON number. */
static inline JsonbValue
make_json_number(Numeric value)
{
	return (JsonbValue) {.type = jbvNumeric, .val.numeric = value};
}

/* Returns "value" as a JSON number, allocated in the current memory context. */
static inline JsonbValue
make_json_integer(int64 value)
{
	return make_json_number(int64_to_numeric(value));
}

/* Returns "value" as a JSON boolean. */
static inline JsonbValue
make_json_boolean(bool value)
{
	return (JsonbValue) {.type = jbvBool, .val.boolean = value};
}

/* Adds a key, whose value must be pushed next, to the open object. */
static inline void
push_json_key(JsonbInState *state, const char *key)
{
	pushJsonbValue(state, WJB_KEY, (JsonbValue[]) {make_json_string(get_string_bytes(key))});
}

/* Adds a key and a scalar value to the open object. */
static inline void
push_json_member(JsonbInState *state, const char *key, JsonbValue value)
{
	push_json_key(state, key);
	pushJsonbValue(state, WJB_VALUE, &value);
}

#endif
