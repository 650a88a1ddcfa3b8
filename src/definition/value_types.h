/*
 * value_types.h
 *		Resolving a user's spelling of an item or a dimension value of a stream.
 */
#ifndef TOPK_VALUE_TYPES_H
#define TOPK_VALUE_TYPES_H

#include "common/canonical_input.h"
#include "definition/stream_definition.h"

[[nodiscard]] extern const StreamDefinition *load_value_types(const StreamDefinition *definition);
extern void store_missing_value_types(const StreamDefinition *definition);
extern const char *get_item_descriptor(const StreamDefinition *definition);
extern TypeTree *create_item_parser(const StreamDefinition *definition);
extern TypeTree *create_dimension_parser(const StreamDefinition *definition,
										 const char *dimension_name);
extern Bytes canonicalize_slice_key(const StreamDefinition *definition, Bytes key,
									bool allow_invalid);

#endif
