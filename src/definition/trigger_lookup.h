/*
 * trigger_lookup.h
 *		Finding the triggers that tie a stream to its source.
 */
#ifndef TOPK_TRIGGER_LOOKUP_H
#define TOPK_TRIGGER_LOOKUP_H

#include "utils/reltrigger.h"

#include "definition/stream_definition.h"

#define TRIGGER_FUNCTION_NAME "never_fires"

/* The second argument of a trigger that captures only the ids of rows counted on another node. */
#define ID_ONLY_ARGUMENT "ids"

extern int64 get_trigger_stream_id(const Trigger *trigger);
extern bool is_id_only_trigger(const Trigger *trigger);
extern bool will_trigger_fire(const Trigger *trigger, int replication_role);
extern List *list_stream_triggers(Relation table, const StreamDefinition *definition);
extern const Trigger *find_stream_trigger(Relation table, const StreamDefinition *definition,
										  int event);
extern bool does_stream_capture_changes(const StreamDefinition *definition);
extern bool needs_stream_trigger(const StreamDefinition *definition, int event);
extern bool is_stream_capturing(const StreamDefinition *definition, int replication_role);
extern bool is_part_of_source(Oid table_id, const StreamDefinition *definition);

#endif
