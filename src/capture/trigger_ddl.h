/*
 * trigger_ddl.h
 *		Creating and dropping the triggers that tie a stream to its source.
 */
#ifndef TOPK_TRIGGER_DDL_H
#define TOPK_TRIGGER_DDL_H

#include "definition/expressions.h"

/* How the triggers of a sharded source differ.  A null pointer stands for a plain source. */
typedef struct TriggerOptions
{
	List *arguments; /* of the capture trigger, after the trigger key */

	/* Called in the restricted context with each DDL command; returns the command to run. */
	const char *(*wrap_command)(const char *sql);
} TriggerOptions;

/* One AFTER ROW trigger that calls TRIGGER_FUNCTION_NAME. */
typedef struct TriggerSpec
{
	const char *name_suffix;
	const char *event; /* INSERT, UPDATE or DELETE */
	const char *when_clause;
	const List *arguments;	 /* strings that follow the trigger key */
	const char *enable_mode; /* ALWAYS, REPLICA, or null for the default */
} TriggerSpec;

extern void create_stream_trigger(const StreamDefinition *definition, const TriggerSpec *spec,
								  const TriggerOptions *options);
extern void create_capture_triggers(const StreamDefinition *definition,
									const StreamExpressions *expressions,
									const TriggerOptions *options);
extern void drop_orphan_triggers(const StreamDefinition *definition);
extern void check_moves_detectable(const StreamDefinition *definition);
extern void add_missing_change_triggers(const StreamDefinition *definition);
extern void drop_stream_triggers(const StreamDefinition *definition, const TriggerOptions *options);

#endif
