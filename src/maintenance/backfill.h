/*
 * backfill.h
 *		Counting the rows that a source held before its stream was created.
 */
#ifndef TOPK_BACKFILL_H
#define TOPK_BACKFILL_H

#include "definition/stream_definition.h"

extern int64 get_table_size(Oid table_id);
extern bool is_backfill_immediate(const StreamDefinition *definition);
extern void backfill_stream(const StreamDefinition *definition);
extern void backfill_from_tables(const StreamDefinition *definition, const List *table_ids);
extern int64 backfill_partition(const StreamDefinition *definition, Oid table_id);
extern void backfill_event_ids(const StreamDefinition *definition, Oid table_id);

#endif
