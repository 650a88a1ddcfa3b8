/*
 * source_changes.c
 *		Following the commands that change a source's rows without firing its row triggers.
 *
 * Those attach, detach, drop or truncate a table, or disable a trigger.  Each logs the range of
 * time that it may affect, and maintenance/repair.c reads that range from the source.
 */
#include "postgres.h"

#include <stdckdint.h>

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "capture/capture_target.h"
#include "capture/id_retraction.h"
#include "capture/trigger_ddl.h"
#include "capture/restored_rows.h"
#include "capture/truncate_trigger.h"
#include "commands/command.h"
#include "commands/source_changes.h"
#include "common/arguments.h"
#include "common/compat.h"
#include "definition/privileges.h"
#include "definition/restore_state.h"
#include "definition/trigger_lookup.h"
#include "federation/citus_triggers.h"
#include "maintenance/backfill.h"
#include "maintenance/redefinition.h"
#include "maintenance/source_scan.h"
#include "storage/invalidation_log.h"
#include "capture/purge_log.h"

PG_FUNCTION_INFO_V1(topk_capture_truncate);

/* Starts to scan all versions of the catalog rows in which "column" is "value". */
static SysScanDesc
begin_version_scan(Relation catalog, Oid index_id, AttrNumber column, Oid value)
{
	ScanKeyData key;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	return systable_beginscan(catalog, index_id, true, SnapshotAny, 1, &key);
}

static bool
is_removed_by_this_transaction(HeapTuple tuple)
{
	return !(tuple->t_data->t_infomask & HEAP_XMAX_INVALID) &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(tuple->t_data));
}

/* Returns a time before or after all event times on one side of a range partition's bound. */
static EpochSeconds
convert_bound(const List *datums, bool is_upper)
{
	const PartitionRangeDatum *datum = datums ? linitial(datums) : nullptr;
	EpochSeconds unbounded = is_upper ? TIME_POS_INFINITY : TIME_NEG_INFINITY;

	if (datum == nullptr || datum->kind != PARTITION_RANGE_DATUM_VALUE)
		return unbounded;

	const Const *value = castNode(Const, datum->value);
	Oid type = getBaseType(value->consttype);
	TimestampTz time = DatumGetTimestampTz(value->constvalue);

	if ((type == DATEOID && ckd_mul(&time, DatumGetDateADT(value->constvalue), USECS_PER_DAY)) ||
		!is_valid_event_time(time))
		return unbounded;

	/* A local time is within a day of the same time in UTC. */
	if (type != TIMESTAMPTZOID)
		time += is_upper ? USECS_PER_DAY : -USECS_PER_DAY;

	/* With more keys, an upper bound includes the value of its first. */
	return is_upper ? compute_end_time(time - (list_length(datums) == 1)) :
					  convert_to_epoch_seconds(time);
}

/* Returns whether the first partition key of "parent_id" is a range of the stream's event time. */
static bool
is_partitioned_by_event_time(const StreamDefinition *definition, Oid parent_id)
{
	StreamExpressions expressions;
	Relation parent = table_open(parent_id, AccessShareLock);
	PartitionKey key = RelationGetPartitionKey(parent);
	AttrNumber column = key && key->strategy == PARTITION_STRATEGY_RANGE ? key->partattrs[0] : 0;

	table_close(parent, NoLock);
	if (column == 0 || !read_trigger_expressions(definition, &expressions))
		return false;

	const Var *time = (Var *) expressions.by_role[EXPRESSION_TIME];

	return time && IsA(time, Var) &&
		   strcmp(get_attname(definition->source_id, time->varattno, false),
				  get_attname(parent_id, column, false)) == 0;
}

/*
 * Returns a range that contains the event times of a partition of "parent_id", from the bounds that
 * it has or, if it was just detached or dropped, had.  No row is read.
 */
static TimeRange
get_partition_range(const StreamDefinition *definition, Oid parent_id, Oid partition_id)
{
	if (!is_partitioned_by_event_time(definition, parent_id))
		return ALL_TIME;

	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan =
		begin_version_scan(catalog, ClassOidIndexId, Anum_pg_class_oid, partition_id);
	TimeRange range = {TIME_POS_INFINITY, TIME_NEG_INFINITY};

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != nullptr;)
	{
		bool isnull;

		/* The TOAST rows of a dead version may be gone. */
		if (!is_removed_by_this_transaction(tuple) &&
			!(tuple->t_data->t_infomask & HEAP_XMAX_INVALID))
			continue;

		Datum stored_bound =
			heap_getattr(tuple, Anum_pg_class_relpartbound, RelationGetDescr(catalog), &isnull);

		if (isnull)
			continue;

		const PartitionBoundSpec *bound = stringToNode(TextDatumGetCString(stored_bound));

		range = (TimeRange){Min(range.start, convert_bound(bound->lowerdatums, false)),
							Max(range.end, convert_bound(bound->upperdatums, true))};
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return range.start < range.end ? range : ALL_TIME;
}

static void
request_repair(const StreamDefinition *definition, TimeRange range, InvalidationKind kind)
{
	invalidate_range(definition->id, retract_event_ids(definition, range), kind);
	request_stream_worker(definition);
}

/* Logs that the stream keeps the counts, if it has any, of a table's lost rows in "range". */
static void
record_purge(const StreamDefinition *definition, TimeRange range, Oid detached_id)
{
	StreamState state = make_stream_state(definition->id);

	if (get_stream_traits(definition)->reconcile_obstacle ||
		!does_stream_capture_changes(definition))
		return;
	push_latest_snapshot();
	if (load_stream_state(&state))
	{
		range.end = Min(range.end, get_captured_range(&state).end);
		log_purged_table(definition->id, range, detached_id);
	}
	pop_latest_snapshot();
}

static TimeRange
get_table_range(const StreamDefinition *definition, Oid table_id)
{
	return table_id == definition->source_id ?
			   ALL_TIME :
			   get_partition_range(definition, get_partition_parent(table_id, true), table_id);
}

/*
 * A stream that keeps deleted rows has no TRUNCATE trigger.  Before uncounted rows arrive, this
 * finds its truncated tables: they are empty, and no longer in their first file.
 */
static void
record_truncated_tables(const StreamDefinition *definition)
{
	foreach_oid(table_id, find_all_inheritors(definition->source_id, NoLock, nullptr))
	{
		HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table_id));
		Oid file_number = tuple ? ((Form_pg_class) GETSTRUCT(tuple))->relfilenode : InvalidOid;

		if (OidIsValid(file_number) && file_number != table_id &&
			is_part_of_source(table_id, definition) && get_table_size(table_id) == 0)
			record_purge(definition, get_table_range(definition, table_id), InvalidOid);
	}
}

/* The TRUNCATE trigger of a stream that subtracts deleted rows. */
Datum
topk_capture_truncate(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;
	CaptureTarget target;

	if (!CALLED_AS_TRIGGER(fcinfo) || event->tg_trigger->tgnargs != 1)
		elog(ERROR, "not fired by a stream's trigger");

	Oid table_id = RelationGetRelid(event->tg_relation);

	if (!find_capture_target(strtoll(event->tg_trigger->tgargs[0], nullptr, 10), table_id,
							 &target) ||
		!target.subtracts_deletes)
		return PointerGetDatum(NULL);

	const StreamDefinition *definition = load_latest_definition(target.stream_id);

	request_repair(definition, get_table_range(definition, table_id), INVALIDATION_STALE);
	return PointerGetDatum(NULL);
}

static void
follow_attach(const StreamDefinition *definition, Oid parent_id, Oid partition_id)
{
	if (get_stream_traits(definition)->is_node_local || get_table_size(partition_id) == 0)
		return;
	if (get_reconcile_obstacle(definition) == nullptr)
	{
		record_truncated_tables(definition);
		request_repair(definition, get_partition_range(definition, parent_id, partition_id),
					   INVALIDATION_UNCOUNTED);
	}
	else if (may_see_stream(definition))
		ereport(NOTICE,
				errmsg("stream \"%s\" does not count the rows already in \"%s\"", definition->name,
					   get_rel_name(partition_id)),
				errdetail_internal("%s", get_reconcile_obstacle(definition)),
				get_stream_traits(definition)->has_shards ?
					errhint("Insert new rows through the partition's parent.") :
					errhint("If they are new, call topk_backfill() in this transaction."));
}

/* Follows the detaching or dropping of a partition. */
static void
follow_removed_partition(const StreamDefinition *definition, Oid parent_id, Oid partition_id)
{
	if (get_stream_traits(definition)->reconcile_obstacle)
		return;

	TimeRange range = get_partition_range(definition, parent_id, partition_id);

	if (definition->subtracts_deletes)
		request_repair(definition, range, INVALIDATION_STALE);
	else
		record_purge(definition, range, partition_id);
}

static void
follow_detach(const StreamDefinition *definition, Oid parent_id, Oid partition_id)
{
	if (definition->subtracts_deletes)
		drop_truncate_triggers(definition, partition_id);
	follow_removed_partition(definition, parent_id, partition_id);
}

/* Returns whether rows that no trigger saw are awaiting a repair of all time. */
static bool
has_missed_rows(const StreamDefinition *definition)
{
	push_latest_snapshot();

	List *pending =
		list_invalidations(definition->id, INVALIDATION_UNCOUNTED, INVALIDATION_UNCOUNTED);

	pop_latest_snapshot();
	return pending && ((Invalidation *) linitial(pending))->range.start == TIME_NEG_INFINITY;
}

/*
 * Follows ENABLE or DISABLE TRIGGER on the source or a partition.  Enabling also restores the
 * firing for subscriptions.  A stream that could not be repaired afterwards is exempt from
 * DISABLE TRIGGER ALL, unless it is that of a sink, which then refuses rows.
 */
static void
follow_trigger_modes(const StreamDefinition *definition, const AlterTableCmd *action, Oid table_id)
{
	bool is_repairable = get_reconcile_obstacle(definition) == nullptr;
	bool is_exempt = !is_repairable && action->name == nullptr;
	bool is_disabled = false;
	bool is_enabled = false;

	foreach_oid(member_id, find_all_inheritors(table_id, NoLock, nullptr))
	{
		Relation table = table_open(member_id, AccessShareLock);
		List *triggers = list_concat(list_stream_triggers(table, definition),
									 list_truncate_triggers(definition, member_id));

		table_close(table, NoLock);
		foreach_ptr(Trigger, trigger, triggers)
		{
			bool fires = will_trigger_fire(trigger, SESSION_REPLICATION_ROLE_ORIGIN);

			if (is_id_only_trigger(trigger) ||
				(action->name && strcmp(action->name, trigger->tgname) != 0))
				continue;
			if (trigger->tgenabled != TRIGGER_FIRES_ALWAYS &&
				(fires || (is_exempt && !is_sink_table(member_id))))
				set_trigger_mode(member_id, trigger->tgoid, TRIGGER_FIRES_ALWAYS);
			is_enabled |= fires;
			is_disabled |= !fires;
		}
	}

	if (is_repairable && is_disabled && !is_restore_running(definition))
		record_truncated_tables(definition);

	if (is_repairable && is_enabled && !is_disabled)
		subtract_uncaptured_rows(definition, table_id);

	/* A repair that began before the triggers were enabled cannot delete the second row. */
	if (is_repairable && !is_restore_running(definition) &&
		(is_disabled || (is_enabled && has_missed_rows(definition))))
		request_repair(definition, ALL_TIME, INVALIDATION_UNCOUNTED);
}

static void
follow_action(const StreamDefinition *definition, const AlterTableCmd *action, Oid table_id)
{
	switch (action->subtype)
	{
		case AT_AttachPartition:
			follow_attach(definition, table_id,
						  RangeVarGetRelid(((PartitionCmd *) action->def)->name, NoLock, false));
			break;
		case AT_DetachPartition:
		case AT_DetachPartitionFinalize:
			follow_detach(definition, table_id,
						  RangeVarGetRelid(((PartitionCmd *) action->def)->name, NoLock, false));
			break;
		case AT_EnableTrig:
		case AT_EnableAlwaysTrig:
		case AT_EnableReplicaTrig:
		case AT_EnableTrigAll:
		case AT_EnableTrigUser:
		case AT_DisableTrig:
		case AT_DisableTrigAll:
		case AT_DisableTrigUser:
			follow_trigger_modes(definition, action, table_id);
			break;
		default:
			break;
	}
}

/* Called after any DDL on "table_id", which is locked. */
void
follow_table_command(const Node *statement, Oid table_id)
{
	List *actions = IsA(statement, AlterTableStmt) ? ((AlterTableStmt *) statement)->cmds : NIL;
	bool may_add_partition = IsA(statement, CreateStmt);
	Oid attached_id = InvalidOid;

	foreach_node(AlterTableCmd, action, actions)
	{
		may_add_partition |= action->def && IsA(action->def, PartitionCmd);
		if (action->subtype == AT_AttachPartition)
			attached_id = RangeVarGetRelid(((PartitionCmd *) action->def)->name, NoLock, false);
	}
	if (actions == NIL && !(may_add_partition && get_rel_relispartition(table_id)))
		return;
	foreach_ptr(StreamDefinition, definition, list_latest_definitions())
	{
		if (definition->source_id == attached_id && OidIsValid(attached_id))
			check_moves_detectable(definition);

		/* A shard is no part of its stream's source, but has copies of the triggers. */
		if (!OidIsValid(definition->source_id) || !(is_part_of_source(table_id, definition) ||
													get_stream_traits(definition)->is_node_local))
			continue;
		if (may_add_partition && definition->subtracts_deletes)
			create_truncate_triggers(definition, table_id);
		foreach_node(AlterTableCmd, action, actions)
			follow_action(definition, action, table_id);
	}
}

/* Follows each partition that this transaction has dropped from "parent_id". */
static void
follow_dropped_partitions(const StreamDefinition *definition, Oid parent_id)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	SysScanDesc scan =
		begin_version_scan(catalog, InheritsParentIndexId, Anum_pg_inherits_inhparent, parent_id);

	for (HeapTuple tuple; (tuple = systable_getnext(scan)) != nullptr;)
	{
		Oid partition_id = ((Form_pg_inherits) GETSTRUCT(tuple))->inhrelid;

		if (is_removed_by_this_transaction(tuple) && get_rel_relkind(partition_id) == '\0')
			follow_removed_partition(definition, parent_id, partition_id);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* If the INSERT trigger is gone, drops the others, which would keep the columns from changing. */
static void
follow_dropped_trigger(const StreamDefinition *definition)
{
	Relation source = table_open(definition->source_id, AccessShareLock);
	bool has_remainder = find_stream_trigger(source, definition, TRIGGER_TYPE_INSERT) == nullptr &&
						 find_stream_trigger(source, definition, TRIGGER_TYPE_DELETE) != nullptr;

	table_close(source, NoLock);
	if (!has_remainder || get_stream_traits(definition)->is_node_local ||
		!does_stream_capture_changes(definition))
		return;
	drop_stream_triggers(
		definition, get_stream_traits(definition)->has_shards ? &citus_trigger_options : nullptr);
	if (get_reconcile_obstacle(definition) == nullptr)
		invalidate_range(definition->id, ALL_TIME, INVALIDATION_UNCOUNTED);
}

/* Called after a command that has dropped objects, once streams know of their dropped sources. */
void
follow_drop_command(const Node *statement)
{
	const DropStmt *drop = IsA(statement, DropStmt) ? (DropStmt *) statement : nullptr;
	Oid trigger_table_id = InvalidOid;

	/* This extension drops triggers in a restricted context. */
	if (drop && drop->removeType == OBJECT_TRIGGER && !InSecurityRestrictedOperation())
	{
		List *names = list_copy(linitial(drop->objects));

		trigger_table_id =
			RangeVarGetRelid(makeRangeVarFromNameList(list_delete_last(names)), NoLock, true);
	}
	foreach_ptr(StreamDefinition, definition, list_latest_definitions())
	{
		if (OidIsValid(trigger_table_id) && definition->source_id == trigger_table_id)
			follow_dropped_trigger(definition);
		else if (does_stream_capture_changes(definition) &&
				 get_rel_relkind(definition->source_id) == RELKIND_PARTITIONED_TABLE)
			foreach_oid(table_id, find_all_inheritors(definition->source_id, NoLock, nullptr))
				if (get_rel_relkind(table_id) == RELKIND_PARTITIONED_TABLE)
					follow_dropped_partitions(definition, table_id);
	}
}

/*
 * Invalidates what the stream has missed under its definition "before", and must count "after".
 * Call it with the source locked, before replacing the triggers.
 */
void
invalidate_altered_stream(const StreamDefinition *before, const StreamDefinition *after)
{
	bool is_moving = before->source_id != after->source_id;

	if (get_reconcile_obstacle(after))
		return;
	if (after->subtracts_deletes && (is_moving || !before->subtracts_deletes))
		invalidate_range(before->id, retract_event_ids(after, ALL_TIME), INVALIDATION_STALE);
	else if (is_moving || (before->ignores_updates && !after->ignores_updates) ||
			 !is_stream_capturing(before, SESSION_REPLICATION_ROLE_ORIGIN) ||
			 !is_stream_capturing(before, SESSION_REPLICATION_ROLE_REPLICA))
		invalidate_range(before->id, ALL_TIME, INVALIDATION_UNCOUNTED);
}
