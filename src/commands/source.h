/*
 * source.h
 *		Validating and locking the table that becomes a stream's source.
 */
#ifndef TOPK_SOURCE_H
#define TOPK_SOURCE_H

#include "definition/expressions.h"

extern void check_new_source(Oid source_id);
extern void check_source_partitions(Oid source_id);
extern void lock_both_sources(const StreamDefinition *definition, Oid new_source_id);
extern void check_item_type_kept(const StreamDefinition *definition,
								 const StreamExpressions *expressions);

#endif
