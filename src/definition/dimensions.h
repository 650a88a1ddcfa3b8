/*
 * dimensions.h
 *		Multi-column dimensions: their names, their fields, and what covers their slices.
 */
#ifndef TOPK_DIMENSIONS_H
#define TOPK_DIMENSIONS_H

#include "definition/stream_definition.h"

extern char *make_dimension_name(Oid source_id, Node *expression);
extern const Dimension *require_dimension(const StreamDefinition *definition, const char *name);
extern bool is_multi_column_dimension(const Dimension *dimension);
extern List *list_field_names(const StreamDefinition *definition, const Dimension *dimension);
extern int find_field_name(const List *field_names, const char *name);
extern const Dimension *find_dimension_field(const StreamDefinition *definition, const char *name,
											 int *field_index);
extern List *list_key_projections(const StreamDefinition *definition);
extern List *list_tombstone_keys(const StreamDefinition *definition, Bytes key);

#endif
