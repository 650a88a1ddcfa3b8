/*
 * federation_views.c
 *		The rows of topk_nodes and of the export view, and a coordinator's health.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "common/compat.h"
#include "definition/privileges.h"
#include "federation/citus.h"
#include "federation/coordinator.h"
#include "federation/export.h"
#include "federation/federation_views.h"
#include "federation/origins.h"
#include "query/views/view.h"

static void
produce_node_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	int shared_column_count = writer->next_column;

	if (!may_read_stream(reader->definition))
		return;
	foreach_ptr(RemoteNode, node, list_nodes(reader->definition->id))
	{
		const StreamState *replica = &node->replica;

		append_string_column(writer, get_node_name(node));
		append_string_column(writer, node->is_retired		? "retired" :
									 replica->refresh_error ? "failing" :
															  "live");
		append_timestamp_column(writer, replica->as_of);
		append_timestamp_column(writer, node->synced_at);
		append_int64_column(writer, replica->events.counted);
		append_int64_column(writer, replica->size_bytes);
		append_int64_column(writer, node->bytes_received);
		append_string_column(writer, replica->refresh_error);
		finish_row(writer, shared_column_count);
	}
}

/* The request arrives as a condition on a column, because postgres_fdw can send nothing else. */
static void
produce_export_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	int shared_column_count = writer->next_column;

	if (!may_read_stream(reader->definition))
		return;

	/* The executor rechecks the condition on the stream, which may have named its schema. */
	if (list_length(filter->allowed_values[FILTER_STREAM]) == 1)
		writer->values[0] = CStringGetTextDatum(linitial(filter->allowed_values[FILTER_STREAM]));
	foreach_ptr(char, request, filter->allowed_values[FILTER_REQUEST])
	{
		append_string_column(writer, request);
		append_string_column(writer, build_export_reply(reader->definition, request));
		finish_row(writer, shared_column_count);
	}
}

static RemoteHealth
get_remote_health(const StreamReader *reader)
{
	const StreamDefinition *definition = reader->definition;
	RemoteHealth health = {.reconciled_through = TIME_NEG_INFINITY};

	if (definition->kind == STREAM_PLAIN && is_citus_table(definition->source_id))
		health.capture_advice = "Its source has been distributed, and new rows are not counted "
								"until topk_alter() sets the stream up on the nodes.";
	if (!get_stream_traits(definition)->is_coordinator || definition->time_zone == nullptr)
		return health;

	List *nodes = list_nodes(definition->id);
	const RemoteNode *slowest = find_slowest_node(nodes);

	health.error = describe_node_errors(definition, nodes);
	health.advice = describe_shared_ids(nodes);
	health.slowest_node = slowest ? get_node_name(slowest) : nullptr;
	health.reconciled_through = get_nodes_reconciled_through(definition, reader->state);
	foreach_ptr(RemoteNode, node, nodes)
		health.replica_bytes += node->replica.size_bytes;
	return health;
}

/* Installs the hooks through which the views call this directory.  Called once, at load time. */
void
init_federation_views(void)
{
	federation_hooks = (FederationHooks){.produce_node_rows = produce_node_rows,
										 .produce_export_rows = produce_export_rows,
										 .get_remote_health = get_remote_health};
}
