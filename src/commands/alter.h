/*
 * alter.h
 *		Changing a stream, for topk_alter() and for topk_create(or_replace => true).
 */
#ifndef TOPK_ALTER_H
#define TOPK_ALTER_H

#include "definition/option_table.h"

extern bool needs_trigger_repair(const StreamDefinition *definition);
extern const StreamDefinition *alter_stream(const StreamDefinition *definition, const List *values,
											Oid source_id);

#endif
