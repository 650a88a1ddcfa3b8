/*
 * truncate_trigger.h
 *		The TRUNCATE triggers of a stream that subtracts deleted rows.
 */
#ifndef TOPK_TRUNCATE_TRIGGER_H
#define TOPK_TRUNCATE_TRIGGER_H

#include "definition/stream_definition.h"

extern void create_truncate_triggers(const StreamDefinition *definition, Oid table_id);
extern void drop_truncate_triggers(const StreamDefinition *definition, Oid table_id);
extern List *list_truncate_triggers(const StreamDefinition *definition, Oid table_id);
extern void set_trigger_mode(Oid table_id, Oid trigger_id, char mode);

#endif
