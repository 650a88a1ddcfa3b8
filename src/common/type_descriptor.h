/*
 * type_descriptor.h
 *		The structure of a type, as text that is valid in any database.
 */
#ifndef TOPK_TYPE_DESCRIPTOR_H
#define TOPK_TYPE_DESCRIPTOR_H

#include "nodes/pg_list.h"

/* The descriptor of every type whose values have exactly one spelling, which is any string. */
#define TEXT_DESCRIPTOR "text"

typedef enum TypeKind : uint8
{
	TYPE_KIND_SCALAR,
	TYPE_KIND_ARRAY,
	TYPE_KIND_COMPOSITE
} TypeKind;

/* A parsed descriptor. */
typedef struct TypeTree
{
	TypeKind kind;
	Oid scalar_type;
	List *children; /* of TypeTree: the element type, or the field types */

	/* For a scalar; set by create_input_parser(). */
	struct ScalarInput *input;
} TypeTree;

extern char *describe_type(Oid type);
extern char *describe_expression_type(Node *expression);
extern bool is_descriptor_stable(const char *descriptor);
extern TypeTree *parse_type_descriptor(const char *descriptor);

#endif
