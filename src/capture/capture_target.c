/*
 * capture_target.c
 *		What a writer needs to know about a table whose rows a stream counts.
 *
 * Targets are cached until any relation is invalidated.  Creating, altering and dropping
 * a stream all invalidate its source.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "capture/capture_target.h"
#include "common/security_context.h"
#include "definition/privileges.h"
#include "definition/trigger_lookup.h"
#include "definition/restore_state.h"
#include "storage/invalidation_log.h"

typedef struct TargetKey
{
	int64 trigger_key;
	int64 table_id; /* wider than an Oid, so that the key has no padding */
} TargetKey;

typedef struct CachedTarget
{
	TargetKey key;
	CaptureTarget target;
} CachedTarget;

static HTAB *cache;
static uint64 cache_generation; /* in which its targets were loaded; 0 if "cache" is null */
static uint64 generation = 1;

static void
invalidate_targets(Datum argument, Oid relation_id)
{
	generation++;
}

/* Registers the invalidation callback.  Called by _PG_init(). */
void
init_capture_targets(void)
{
	CacheRegisterRelcacheCallback(invalidate_targets, (Datum) 0);
}

/* Returns a number that changes whenever a stream or a trigger may have changed. */
uint64
get_capture_generation(void)
{
	return generation;
}

/* Returns whether "table_id" is a table with the access method topk_sink.  Takes no lock. */
bool
is_sink_table(Oid table_id)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table_id));

	if (!HeapTupleIsValid(tuple))
		return false;

	bool is_sink =
		((Form_pg_class) GETSTRUCT(tuple))->relam == get_table_am_oid("topk_sink", false);

	ReleaseSysCache(tuple);
	return is_sink;
}

/* A shard has a copy of the trigger.  Only the stream's owner could put one on another table. */
static bool
may_be_shard(Oid table_id, const StreamDefinition *definition)
{
	return get_stream_traits(definition)->is_node_local &&
		   get_relation_owner(table_id) == get_stream_owner(definition);
}

static bool
does_stream_await_scan(const StreamDefinition *definition)
{
	StreamState state = make_stream_state(definition->id);

	return (load_stream_state(&state) && state.is_backfilling) ||
		   list_invalidations(definition->id, INVALIDATION_STALE, INVALIDATION_UNCOUNTED) != NIL;
}

/* Stores a target of the current generation, and discards those of earlier ones. */
static void
cache_target(const TargetKey *key, const CaptureTarget *target)
{
	if (cache_generation != generation)
	{
		HTAB *empty =
			hash_create("topk_window capture targets", 16,
						&(HASHCTL){.keysize = sizeof(TargetKey), .entrysize = sizeof(CachedTarget)},
						HASH_ELEM | HASH_BLOBS);

		hash_destroy(cache);
		cache = empty;
		cache_generation = generation;
	}
	((CachedTarget *) hash_search(cache, key, HASH_ENTER, nullptr))->target = *target;
}

/*
 * Fills "target", and returns true, if the locked table is the source, a partition or a shard
 * of a stream with the id or trigger key "trigger_key".  It can be called inside any statement.
 */
bool
find_capture_target(int64 trigger_key, Oid table_id, CaptureTarget *target)
{
	TargetKey key = {trigger_key, table_id};
	uint64 initial_generation = generation;
	const CachedTarget *cached =
		cache_generation == generation ? hash_search(cache, &key, HASH_FIND, nullptr) : nullptr;

	*target = cached ? cached->target : (CaptureTarget){};
	if (cached)
		return true;

	/*
	 * The writer's snapshot may be older than the stream.  An MVCC snapshot sees exactly
	 * one version of a definition that topk_alter() is replacing.
	 */
	push_fresh_snapshot();

	List *ancestors = get_rel_relispartition(table_id) ? get_partition_ancestors(table_id) : NIL;
	const StreamDefinition *definition =
		load_definition_by_trigger_key(trigger_key, lappend_oid(ancestors, table_id));
	bool awaits_rows = definition && get_awaited_rows(definition, table_id) > 0;
	bool awaits_scan = definition && does_stream_await_scan(definition);

	PopActiveSnapshot();
	if (definition == nullptr ||
		!(is_part_of_source(table_id, definition) || may_be_shard(table_id, definition)))
		return false;
	check_stream_usable(definition);

	*target = (CaptureTarget){.stream_id = definition->id,
							  .trigger_key = trigger_key,
							  .table_id = table_id,
							  .time_zone = definition->time_zone,
							  .is_sink = is_sink_table(table_id),
							  .awaits_rows = awaits_rows && !is_sink_table(table_id),
							  .is_partition = get_rel_relispartition(table_id),
							  .is_source_partitioned = get_rel_relkind(definition->source_id) ==
													   RELKIND_PARTITIONED_TABLE,
							  .captures_changes = does_stream_capture_changes(definition),
							  .ignores_updates = definition->ignores_updates,
							  .subtracts_deletes = definition->subtracts_deletes,
							  .is_repairable = !get_stream_traits(definition)->reconcile_obstacle,
							  .awaits_scan = awaits_scan,
							  .has_worker = !is_stream_paused(definition)};
	namestrcpy(&target->stream_name, definition->name);
	if (generation == initial_generation)
		cache_target(&key, target);
	return true;
}

/* Raises the error for a skipped event of a sink, which stores no row and so would lose it. */
void
report_invalid_event(const CaptureTarget *target, const Event *event)
{
	ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("stream \"%s\" cannot count a row of sink \"%s\"", NameStr(target->stream_name),
				   get_rel_name(target->table_id)),
			errdetail_internal("%s", event->skip_reason),
			errhint("Correct the row, or give the stream a filter that leaves such rows out."));
}
