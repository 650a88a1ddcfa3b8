/*
 * value_types.c
 *		Resolving a user's spelling of an item or a dimension value of a stream.
 *
 * The definition holds a type descriptor for the item and for each dimension.  One that
 * version 1.0.0 wrote has none, and ALTER TYPE can outdate one; in both cases the trigger
 * has the current types.  With neither a descriptor nor a trigger, values are matched as
 * text.  Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "storage/lmgr.h"

#include "common/security_context.h"
#include "definition/dimensions.h"
#include "definition/expressions.h"
#include "definition/value_types.h"
#include "storage/locks.h"
#include "storage/slice.h"

/*
 * Returns a copy of "definition" with the type descriptors of its trigger.  It never
 * waits: if DDL has locked the source, or there is no trigger, it returns "definition".
 */
const StreamDefinition *
load_value_types(const StreamDefinition *definition)
{
	Oid source_id = definition->source_id;
	StreamExpressions expressions;

	if (definition->has_current_types || !OidIsValid(source_id) ||
		!ConditionalLockRelationOid(source_id, AccessShareLock))
		return definition;
	if (OidIsValid(get_relation_owner(source_id)) &&
		read_trigger_expressions(definition, &expressions))
	{
		StreamDefinition *copy = copy_definition(definition);

		set_value_types(copy, &expressions);
		definition = copy;
	}
	UnlockRelationOid(source_id, AccessShareLock);
	return definition;
}

/* Stores the descriptors of a definition that has none, to outlive the source.  Needs LOCK_REFRESH.
 */
void
store_missing_value_types(const StreamDefinition *definition)
{
	Assert(holds_stream_lock(definition->id, LOCK_REFRESH, ExclusiveLock));
	if (!definition->has_null_type_columns)
		return;
	definition = load_value_types(definition);
	if (definition->item_descriptor)
		save_definition(definition);
}

static bool
may_be_outdated(const char *descriptor)
{
	return descriptor == nullptr || !is_descriptor_stable(descriptor);
}

/* Returns the descriptor of the item's current type. */
const char *
get_item_descriptor(const StreamDefinition *definition)
{
	if (may_be_outdated(definition->item_descriptor))
		definition = load_value_types(definition);
	return definition->item_descriptor ? definition->item_descriptor :
										 describe_type(definition->item_type);
}

/* Returns create_input_parser() for the item's type. */
TypeTree *
create_item_parser(const StreamDefinition *definition)
{
	return create_input_parser(get_item_descriptor(definition));
}

/*
 * The same for a dimension, or for a field of a multi-column dimension.  It also returns
 * null if the name or its type is unknown.
 */
TypeTree *
create_dimension_parser(const StreamDefinition *definition, const char *dimension_name)
{
	const Dimension *dimension = find_dimension(definition, dimension_name);
	int field_index = -1;

	if (dimension == nullptr)
		dimension = find_dimension_field(definition, dimension_name, &field_index);
	if (dimension && may_be_outdated(dimension->descriptor))
		dimension = find_dimension(load_value_types(definition), dimension->name);
	if (dimension == nullptr || dimension->descriptor == nullptr)
		return nullptr;

	TypeTree *parser = create_input_parser(dimension->descriptor);

	if (field_index < 0 || parser == nullptr)
		return parser;
	return field_index < list_length(parser->children) ? list_nth(parser->children, field_index) :
														 nullptr;
}

/*
 * Returns the slice key "key" with its value in canonical text.  An invalid value is an
 * error, or with "allow_invalid" is left unchanged.  So is the empty key.
 */
Bytes
canonicalize_slice_key(const StreamDefinition *definition, Bytes key, bool allow_invalid)
{
	TypeTree *parser = key.length > 0 ? create_dimension_parser(definition, key.data) : nullptr;
	Bytes value;

	if (parser == nullptr)
		return key;
	if (!allow_invalid)
		value = canonicalize_input(parser, get_slice_value(key));
	else if (!try_canonicalize_input(parser, get_slice_value(key), &value))
		return key;
	return make_slice_key(key.data, value);
}
