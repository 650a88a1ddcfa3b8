/*
 * sink_am.c
 *		The table access method that stores nothing.
 *
 * A sink is a heap that stays empty, so scans, VACUUM and dumps are the heap's own.  Its
 * rows reach their streams through the usual trigger.  All that remains to do here is to
 * reject rows that some stream would not count.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "capture/capture_target.h"
#include "capture/sink_am.h"
#include "common/compat.h"
#include "definition/trigger_lookup.h"

PG_FUNCTION_INFO_V1(topk_sink_handler);

/* The conditions under which a sink last passed its checks.  Kept in its relcache entry. */
typedef struct SinkCheckState
{
	uint64 generation;
	int replication_role;
} SinkCheckState;

/* Raises an error if the sink has another AFTER INSERT row trigger, which would fetch a stored row.
 */
void
check_sink_triggers(Relation table)
{
	/* A copy, because any catalog lookup may rebuild the relcache entry. */
	TriggerDesc *triggers = CopyTriggerDesc(table->trigdesc);

	for (int i = 0; triggers && i < triggers->numtriggers; i++)
		if (TRIGGER_TYPE_MATCHES(triggers->triggers[i].tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_AFTER,
								 TRIGGER_TYPE_INSERT) &&
			get_trigger_stream_id(&triggers->triggers[i]) == 0)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("sink \"%s\" cannot have a foreign key or an AFTER INSERT row trigger",
						   RelationGetRelationName(table)),
					errdetail("They need the stored row, and a sink stores none."),
					errhint("Use a BEFORE trigger, or an ordinary table."));
}

/* Returns whether the source, or one of its partitions, is a sink.  Takes no lock. */
bool
has_sink_table(Oid source_id)
{
	if (get_rel_relkind(source_id) != RELKIND_PARTITIONED_TABLE)
		return is_sink_table(source_id);
	foreach_oid(table_id, find_all_inheritors(source_id, NoLock, nullptr))
		if (is_sink_table(table_id))
			return true;
	return false;
}

static void
report_lost_rows(const char *reason, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg_internal("%s", reason),
			errdetail("A sink stores no rows, so these would be lost."), errhint("%s", hint));
}

static void
report_inactive_trigger(Relation table, const char *stream_name)
{
	report_lost_rows(psprintf("the trigger of stream \"%s\" on sink \"%s\" is disabled or missing",
							  stream_name, RelationGetRelationName(table)),
					 "Call topk_alter() on the stream to restore its trigger, or drop the stream.");
}

/* Returns how many streams have an INSERT trigger on the sink.  Each must be enabled. */
static int
count_capturing_streams(Relation table)
{
	TriggerDesc *triggers = CopyTriggerDesc(table->trigdesc);
	int count = 0;

	for (int i = 0; triggers && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];
		int64 stream_id = TRIGGER_FOR_INSERT(trigger->tgtype) ? get_trigger_stream_id(trigger) : 0;
		CaptureTarget target;

		if (stream_id == 0 || !find_capture_target(stream_id, RelationGetRelid(table), &target))
			continue;
		if (!will_trigger_fire(trigger, SessionReplicationRole))
			report_inactive_trigger(table, NameStr(target.stream_name));
		count++;
	}
	return count;
}

/* Raises an error unless the sink has a stream, and each of its streams has an enabled trigger. */
static void
check_sink_streams(Relation table)
{
	int count = count_capturing_streams(table);

	push_fresh_snapshot();
	foreach_ptr(StreamDefinition, definition, list_definitions())
		if (!get_stream_traits(definition)->has_shards &&
			is_part_of_source(RelationGetRelid(table), definition) &&
			!find_stream_trigger(table, definition, TRIGGER_TYPE_INSERT))
			report_inactive_trigger(table, definition->name);
	PopActiveSnapshot();

	if (count == 0 && OidIsValid(table->rd_rel->relrewrite))
		report_lost_rows("a table that holds rows cannot become a sink",
						 "Once its streams have counted them, TRUNCATE it first.");
	if (count == 0)
		report_lost_rows(psprintf("sink \"%s\" has no stream", RelationGetRelationName(table)),
						 "Define a stream on it with topk_create().");
}

static void
check_rows_will_count(Relation table)
{
	const SinkCheckState *last = table->rd_amcache;
	SinkCheckState current = {get_capture_generation(), SessionReplicationRole};

	if (last && last->generation == current.generation &&
		last->replication_role == current.replication_role)
		return;

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_sink check", ALLOCSET_SMALL_SIZES);
	MemoryContext oldcontext = MemoryContextSwitchTo(context);

	check_sink_triggers(table);
	check_sink_streams(table);
	MemoryContextSwitchTo(oldcontext);
	MemoryContextDelete(context);

	if (table->rd_amcache == nullptr)
		table->rd_amcache = MemoryContextAlloc(CacheMemoryContext, sizeof(SinkCheckState));
	*(SinkCheckState *) table->rd_amcache = current;
}

static void
sink_multi_insert(Relation table, TupleTableSlot **slots, int slot_count, CommandId command_id,
				  TableInsertOptions options, struct BulkInsertStateData *bulk)
{
	check_rows_will_count(table);
	for (int i = 0; i < slot_count; i++)
	{
		slots[i]->tts_tableOid = RelationGetRelid(table);
		ItemPointerSet(&slots[i]->tts_tid, 0, FirstOffsetNumber);
	}
}

static void
sink_tuple_insert(Relation table, TupleTableSlot *slot, CommandId command_id,
				  TableInsertOptions options, struct BulkInsertStateData *bulk)
{
	sink_multi_insert(table, &slot, 1, command_id, options, bulk);
}

/* ON CONFLICT calls this once a failed CREATE INDEX CONCURRENTLY has left an invalid index. */
static void
sink_insert_speculative(Relation table, TupleTableSlot *slot, CommandId command_id,
						TableInsertOptions options, struct BulkInsertStateData *bulk, uint32 token)
{
	sink_tuple_insert(table, slot, command_id, options, bulk);
}

static void
sink_complete_speculative(Relation table, TupleTableSlot *slot, uint32 token, bool succeeded)
{
}

static double
sink_build_index(Relation table, Relation index, struct IndexInfo *info, bool allow_sync,
				 bool any_visible, bool progress, BlockNumber start, BlockNumber count,
				 IndexBuildCallback callback, void *state, TableScanDesc scan)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("sink \"%s\" cannot have an index or a unique constraint",
				   RelationGetRelationName(table)),
			errdetail("A sink stores no rows."),
			errhint("To count each id once, give the stream an event_id."));
}

/* A descriptor that is not reference-counted, and lives as long as its memory context. */
static struct
{
	MemoryContext context;
	TupleDesc descriptor;
} shared_descriptor;

static void
reset_shared_descriptor(void *context)
{
	if (shared_descriptor.context == context)
		shared_descriptor.context = nullptr;
}

/*
 * COPY creates a thousand slots, each of which pins the table's descriptor.  The resource
 * owner takes quadratic time over that many equal pins, so the slots share a copy.
 */
static void
sink_init_slot(TupleTableSlot *slot)
{
	TupleDesc pinned = slot->tts_tupleDescriptor;

	TTSOpsVirtual.init(slot);
	if (pinned == nullptr || pinned->tdrefcount < 0)
		return;
	if (shared_descriptor.context != CurrentMemoryContext ||
		!equalTupleDescs(shared_descriptor.descriptor, pinned))
	{
		MemoryContextCallback *on_reset = palloc_object(MemoryContextCallback);

		*on_reset =
			(MemoryContextCallback){.func = reset_shared_descriptor, .arg = CurrentMemoryContext};
		MemoryContextRegisterResetCallback(CurrentMemoryContext, on_reset);
		shared_descriptor.descriptor = CreateTupleDescCopyConstr(pinned);
		shared_descriptor.context = CurrentMemoryContext;
	}
	slot->tts_tupleDescriptor = shared_descriptor.descriptor;
	ReleaseTupleDesc(pinned);
}

/* No row is ever read back, so a virtual slot saves forming a tuple. */
static const TupleTableSlotOps *
sink_get_slot_callbacks(Relation table)
{
	static TupleTableSlotOps callbacks;

	if (callbacks.init == nullptr)
	{
		callbacks = TTSOpsVirtual;
		callbacks.init = sink_init_slot;
	}
	return &callbacks;
}

static bool
sink_needs_toast_table(Relation table)
{
	return false;
}

/* The handler of the access method topk_sink: the heap's routine, without storage of rows. */
Datum
topk_sink_handler(PG_FUNCTION_ARGS)
{
	static TableAmRoutine routine;

	routine = *GetHeapamTableAmRoutine();
	routine.slot_callbacks = sink_get_slot_callbacks;
	routine.tuple_insert = sink_tuple_insert;
	routine.tuple_insert_speculative = sink_insert_speculative;
	routine.tuple_complete_speculative = sink_complete_speculative;
	routine.multi_insert = sink_multi_insert;
	routine.index_build_range_scan = sink_build_index;
	routine.relation_needs_toast_table = sink_needs_toast_table;
	PG_RETURN_POINTER(&routine);
}
