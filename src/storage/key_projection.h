/*
 * key_projection.h
 *		Deriving, from a slice of a multi-column dimension, the keys that cover it.
 */
#ifndef TOPK_KEY_PROJECTION_H
#define TOPK_KEY_PROJECTION_H

#include "nodes/pg_list.h"

#include "common/byte_buffer.h"

/* Maps the slices of a multi-column dimension to the keys that some of their fields form. */
typedef struct KeyProjection
{
	const char *dimension;
	const char *target;	 /* the name in the resulting key */
	List *field_indexes; /* one gives that field's value; several give a JSON array */
} KeyProjection;

extern List *list_covering_keys(const List *projections, Bytes key);
extern List *append_key(List *keys, Bytes key);

#endif
