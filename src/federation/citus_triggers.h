/*
 * citus_triggers.h
 *		The triggers of a distributed stream, which carry its definition to the nodes.
 */
#ifndef TOPK_CITUS_TRIGGERS_H
#define TOPK_CITUS_TRIGGERS_H

#include "capture/trigger_ddl.h"

/* The second argument of a trigger whose only purpose is to drop the node-local streams. */
#define DROP_ARGUMENT ""

/* What the capture trigger of a distributed stream tells a node. */
typedef struct CaptureArgument
{
	bool counts_existing_rows; /* a new node-local stream is backfilled from its shards */
	const char *coordinator_name;
	const StreamDefinition *definition; /* of the node-local streams */
	const Trigger *trigger;				/* null if version 1.0.0 encoded the definition */
} CaptureArgument;

/* For DDL on the triggers of a Citus table. */
extern const TriggerOptions citus_trigger_options;

extern CaptureArgument read_capture_argument(const Trigger *trigger, Oid table_id);
extern void check_ids_movable(const StreamDefinition *definition, Oid table_id);
extern void create_distributed_triggers(const StreamDefinition *definition,
										const StreamExpressions *expressions, bool is_exact,
										bool counts_existing_rows);
extern void create_drop_trigger(const StreamDefinition *definition);

#endif
