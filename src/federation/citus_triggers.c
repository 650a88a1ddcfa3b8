/*
 * citus_triggers.c
 *		The triggers of a distributed stream, which carry its definition to the nodes.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/guc.h"

#include "capture/sink_am.h"
#include "common/security_context.h"
#include "definition/definition_codec.h"
#include "definition/trigger_lookup.h"
#include "federation/citus.h"
#include "federation/citus_triggers.h"
#include "federation/protocol.h"
#include "definition/trigger_arguments.h"
#include "common/compat.h"

#define ENABLE_TRIGGERS_OPTION "citus.enable_unsafe_triggers"

/* Citus treats every trigger on a distributed table as unsafe.  Ours write only local tables. */
static const char *
wrap_trigger_command(const char *sql)
{
	if (GetConfigOption(ENABLE_TRIGGERS_OPTION, true, false))
		set_restricted_option(ENABLE_TRIGGERS_OPTION, "on");
	return wrap_citus_ddl(sql);
}

const TriggerOptions citus_trigger_options = {.wrap_command = wrap_trigger_command};

/* Decodes the single argument that version 1.0.0 gave the trigger.  See decode_definition(). */
static CaptureArgument
decode_capture_argument(const char *text)
{
	ByteReader reader = make_byte_reader(decode_message_text(text));
	bool counts_existing_rows = read_unsigned(&reader);
	Bytes name = read_prefixed_bytes(&reader);

	pg_verifymbstr(name.data, (int) name.length, false);
	return (CaptureArgument){counts_existing_rows, pnstrdup(name.data, name.length),
							 decode_definition(read_prefixed_bytes(&reader)), nullptr};
}

/* Reads an untrusted capture trigger of the locked table into the current memory context. */
CaptureArgument
read_capture_argument(const Trigger *trigger, Oid table_id)
{
	if (get_trigger_stream_name(trigger) == nullptr)
		return decode_capture_argument(trigger->tgargs[1]);

	StreamDefinition *definition = palloc_object(StreamDefinition);

	*definition = (StreamDefinition){.kind = STREAM_NODE_LOCAL, .source_id = table_id};
	read_trigger_definition(trigger, definition);
	return (CaptureArgument){has_trigger_argument(trigger, BACKFILL_ARGUMENT),
							 get_trigger_stream_name(trigger), definition, trigger};
}

/*
 * Raises an error if the stream has event ids that a node cannot read from the rows of "table_id".
 * A repeated id would then count again after its shard has moved.
 */
void
check_ids_movable(const StreamDefinition *definition, Oid table_id)
{
	if (definition->expressions[EXPRESSION_ID] &&
		(!definition->expressions[EXPRESSION_TIME] || has_sink_table(table_id)))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("the event ids of stream \"%s\" cannot move with a shard", definition->name),
			errdetail("A node reads them from the shard's rows, with their event times."),
			errhint("Use event_id only with an event_time, and on a table that is not a sink."));
}

/*
 * Creates the triggers of the coordinator "definition", and thereby creates or alters the stream
 * on every node.  "is_exact" applies to those streams.  Call lock_distributed_source() first.
 */
void
create_distributed_triggers(const StreamDefinition *definition,
							const StreamExpressions *expressions, bool is_exact,
							bool counts_existing_rows)
{
	StreamDefinition node_local = *definition;
	TriggerOptions options = citus_trigger_options;

	if (counts_existing_rows)
		check_ids_movable(definition, definition->source_id);
	node_local.is_exact = is_exact;
	node_local.kind = STREAM_NODE_LOCAL;
	options.arguments = lappend(format_trigger_arguments(&node_local), DISTRIBUTED_ARGUMENT);
	if (counts_existing_rows)
		options.arguments = lappend(options.arguments, BACKFILL_ARGUMENT);
	create_capture_triggers(definition, expressions, &options);
}

/*
 * Creates a trigger that captures nothing, and thereby drops the stream on every node in this
 * transaction.  The caller has locked the source.
 */
void
create_drop_trigger(const StreamDefinition *definition)
{
	TriggerSpec spec = {.name_suffix = "order",
						.event = "INSERT",
						.when_clause = "false",
						.arguments = list_make1(DROP_ARGUMENT)};

	create_stream_trigger(definition, &spec, &citus_trigger_options);
}
