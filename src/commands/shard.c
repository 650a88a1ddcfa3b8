/*
 * shard.c
 *		Handling the copies of a stream's triggers that Citus puts on the tables it creates.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/rel.h"

#include "commands/shard.h"
#include "common/compat.h"
#include "common/security_context.h"
#include "definition/trigger_lookup.h"
#include "federation/citus.h"
#include "federation/citus_triggers.h"
#include "maintenance/backfill.h"
#include "definition/trigger_arguments.h"

/*
 * Citus gives a shard its triggers, and then its partitions, after filling it with rows that were
 * counted elsewhere.  If "trigger" is the capture trigger of such a shard, queues the event ids in
 * "table_id", the shard or its partition, so that their duplicates are still recognized.
 */
static void
backfill_shard_ids(const Trigger *trigger, Relation shard, Oid table_id)
{
	int64 shard_id = parse_shard_id(trigger->tgname);

	if (shard_id == 0 || !TRIGGER_FOR_INSERT(trigger->tgtype) || is_id_only_trigger(trigger) ||
		get_trigger_stream_id(trigger) == 0)
		return;

	const StreamDefinition *definition = load_latest_definition(get_trigger_stream_id(trigger));

	if (definition == nullptr || definition->kind != STREAM_NODE_LOCAL ||
		!definition->expressions[EXPRESSION_ID] ||
		get_relation_owner(definition->source_id) != get_relation_owner(table_id))
		return;

	bool is_moving = !is_shard_local(shard_id);

	if (is_moving)
		check_ids_movable(definition, table_id);
	if (is_moving || shard->rd_createSubid != InvalidSubTransactionId)
		backfill_event_ids(definition, table_id);
}

/* Raises an error if this copy of a stream's trigger on "table_id" means that rows would be lost.
 */
static void
check_trigger_copy(const Trigger *trigger, Oid table_id)
{
	const StreamDefinition *definition = load_latest_definition(get_trigger_stream_id(trigger));
	bool is_on_shard = parse_shard_id(trigger->tgname) != 0;

	/* If another connection is creating the stream, it cannot see this shard's rows either. */
	if (is_on_shard && !definition &&
		(trigger->tgnargs == 2 ? strcmp(trigger->tgargs[1], DROP_ARGUMENT) != 0 :
								 has_trigger_argument(trigger, DISTRIBUTED_ARGUMENT)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the rows of a shard would not be counted"),
				errdetail("This transaction has used several connections to one node, or the "
						  "stream has been dropped on that node."),
				errhint("Begin with SET LOCAL citus.multi_shard_modify_mode = sequential, "
						"or restore the stream with topk_alter()."));

	/* Citus is turning the source into a shard, which it later drops, behind a new table. */
	foreach_ptr(StreamDefinition, other, is_on_shard ? NIL : list_latest_definitions())
		if (other->kind == STREAM_PLAIN &&
			get_trigger_key(other) == get_trigger_stream_id(trigger) &&
			other->source_id != table_id &&
			get_rel_namespace(other->source_id) == get_rel_namespace(table_id))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("stream \"%s\" would lose its source", other->name),
					errdetail("Citus replaces a table that it adds to its metadata, or distributes "
							  "concurrently."),
					errhint("Use create_distributed_table(), or create the stream afterwards."));
}

/*
 * Called after Citus has created "trigger", one of ours.  Checks that no rows are lost, and queues
 * the event ids of a shard that was moved or split.
 */
void
handle_shard_trigger(const Trigger *trigger, Oid table_id)
{
	Relation table = table_open(table_id, AccessShareLock);

	check_trigger_copy(trigger, table_id);
	backfill_shard_ids(trigger, table, table_id);
	table_close(table, NoLock);
}

/* Called after every ATTACH PARTITION.  Queues the event ids of a moved shard's partition. */
void
handle_shard_partition(Oid table_id, Oid partition_id)
{
	Relation table = table_open(table_id, AccessShareLock);
	TriggerDesc *triggers = is_citus_installed() ? CopyTriggerDesc(table->trigdesc) : nullptr;

	for (int i = 0; triggers && i < triggers->numtriggers; i++)
		backfill_shard_ids(&triggers->triggers[i], table, partition_id);
	table_close(table, NoLock);
}
