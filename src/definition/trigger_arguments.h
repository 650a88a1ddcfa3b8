/*
 * trigger_arguments.h
 *		A stream's definition, as its capture trigger carries it.
 */
#ifndef TOPK_TRIGGER_ARGUMENTS_H
#define TOPK_TRIGGER_ARGUMENTS_H

#include "utils/reltrigger.h"

#include "definition/stream_definition.h"

/* Arguments without a value that only the trigger of a distributed stream has. */
#define DISTRIBUTED_ARGUMENT "distributed"
#define BACKFILL_ARGUMENT "backfill" /* a node that creates its stream counts its shards' rows */

extern List *format_trigger_arguments(const StreamDefinition *definition);
extern void update_trigger_arguments(const StreamDefinition *definition);

extern bool has_trigger_argument(const Trigger *trigger, const char *name);
extern const char *get_trigger_stream_name(const Trigger *trigger);
extern void read_trigger_definition(const Trigger *trigger, StreamDefinition *definition);

#endif
