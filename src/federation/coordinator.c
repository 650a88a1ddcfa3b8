/*
 * coordinator.c
 *		Refreshing a coordinator stream from the replicas of its nodes.
 *
 * The coordinator's end time is that of its slowest node.  Later buckets of the other nodes
 * stay in their replicas until the end time reaches them, so each window covers the same
 * range on all nodes.  Every level comes from the nodes: a coordinator's slices have no last
 * event time, and its refreshes therefore roll nothing up.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "utils/memutils.h"

#include "aggregate/bucket_state.h"
#include "common/compat.h"
#include "common/count_math.h"
#include "definition/definition_codec.h"
#include "federation/coordinator.h"
#include "federation/node_invalidations.h"
#include "federation/origins.h"
#include "federation/transport.h"
#include "refresh/refresh.h"
#include "refresh/retention.h"
#include "refresh/slice_sweep.h"
#include "storage/lock_conflict.h"
#include "storage/slice.h"

typedef struct MergeContext
{
	const StreamDefinition *definition;
	StreamState *state;
	List *nodes;
	EpochSeconds previous_end_time;
	bool have_days_changed;	  /* a day has ended or expired */
	StringInfo stale_buckets; /* an array of the BucketKeys to merge again */
} MergeContext;

/* Describes the first difference between the expressions of active nodes, or returns null. */
static char *
find_node_disagreement(const List *nodes)
{
	const RemoteNode *first = nullptr;
	char *difference = nullptr;

	foreach_ptr(RemoteNode, node, nodes)
	{
		if (difference || node->is_retired || node->encoded_definition.length == 0)
			continue;
		first = first ? first : node;
		if (!are_bytes_equal(first->encoded_definition, node->encoded_definition))
			difference = find_definition_difference(
				decode_node_definition(first->encoded_definition),
				psprintf("node \"%s\"", get_node_name(first)),
				decode_node_definition(node->encoded_definition),
				psprintf("node \"%s\"", get_node_name(node)), MATCH_EXPRESSIONS);
	}
	return difference;
}

/*
 * Returns why the coordinator's "nodes" cannot be merged, with their names, or null if they can.
 * The result is in the current memory context.
 */
char *
describe_node_errors(const StreamDefinition *definition, const List *nodes)
{
	StringInfo errors = makeStringInfo();

	foreach_ptr(RemoteNode, node, nodes)
		if (node->replica.refresh_error)
			appendStringInfo(errors, "%snode \"%s\": %s", errors->len > 0 ? "; " : "",
							 get_node_name(node), node->replica.refresh_error);
	if (errors->len > 0)
		return errors->data;
	return get_transport(definition)->has_independent_nodes ? find_node_disagreement(nodes) :
															  nullptr;
}

/* Returns the latest time up to "as_of" at which a retained bucket ends, or -infinity. */
static TimestampTz
round_to_retained_boundary(const pg_tz *zone, const Retention *retention, TimestampTz as_of)
{
	EpochSeconds end_time = compute_end_time(as_of);
	BucketLevel level = get_retained_level(retention, LEVEL_SECOND, end_time - 1);

	if (level == LEVEL_ALL)
		return TIME_NEG_INFINITY;
	return Min(as_of, get_bucket_start(zone, level, end_time) * USECS_PER_SEC - 1);
}

/* Orders BucketKeys by slice, level and start. */
static int
compare_bucket_keys(const void *left, const void *right)
{
	const BucketKey *a = left;
	const BucketKey *b = right;

	if (a->slice_id != b->slice_id)
		return a->slice_id < b->slice_id ? -1 : 1;
	if (a->level != b->level)
		return (int) a->level - (int) b->level;
	return (a->start > b->start) - (a->start < b->start);
}

static void
add_stale_bucket(MergeContext *merge, BucketKey bucket)
{
	write_bytes(merge->stale_buckets, (Bytes){(char *) &bucket, sizeof(bucket)});
}

/*
 * Marks as stale the coordinator's buckets that depend on an index range of a replica's parts.
 * LEVEL_ALL also stands for LEVEL_EXPIRED.
 */
static void
add_stale_range(MergeContext *merge, const RemoteNode *node, PrivateIndex index, KeyPrefix keys,
				int64 start, int64 end)
{
	const pg_tz *zone = merge->definition->time_zone;
	RowScan scan;

	if (start >= end)
		return;
	begin_range_scan(&scan, get_node_id(node), index, keys, start, end);
	while (fetch_next_row(&scan))
	{
		BucketKey bucket = get_scanned_bucket(&scan);

		if (bucket.level == LEVEL_RAW)
			add_stale_bucket(merge, bucket);
		else if (bucket.level >= LEVEL_DAY)
			add_stale_bucket(merge, (BucketKey){bucket.slice_id, LEVEL_ALL, TIME_NEG_INFINITY});
		if (bucket.level < LEVEL_ALL &&
			bucket.start >= merge->state->retention.start[bucket.level] &&
			get_bucket_end(zone, bucket.level, bucket.start) <= merge->state->end_time)
			add_stale_bucket(merge, bucket);
	}
	end_row_scan(&scan);
}

/*
 * Marks as stale the buckets that "node" has changed, and those of its buckets that the end time
 * has just passed.  Leaves stale_buckets sorted and distinct.
 */
static void
find_stale_buckets(MergeContext *merge, const RemoteNode *node)
{
	const pg_tz *zone = merge->definition->time_zone;
	StringInfo stale = merge->stale_buckets;

	add_stale_range(merge, node, INDEX_BUCKET_PASS, NO_KEYS, node->merged_refresh_number + 1,
					ANY_REFRESH);
	for (BucketLevel level = LEVEL_SECOND; level < LEVEL_ALL; level++)
		add_stale_range(merge, node, INDEX_BUCKET_TIME, KEYS(level),
						get_bucket_start(zone, level, merge->previous_end_time),
						get_bucket_start(zone, level, merge->state->end_time));
	if (merge->have_days_changed)
		add_stale_range(merge, node, INDEX_BUCKET_TIME, KEYS(LEVEL_ALL), TIME_NEG_INFINITY,
						TIME_POS_INFINITY);

	size_t count = stale->len / sizeof(BucketKey);

	qsort(stale->data, count, sizeof(BucketKey), compare_bucket_keys);
	count = qunique(stale->data, count, sizeof(BucketKey), compare_bucket_keys);
	stale->len = (int) (count * sizeof(BucketKey));
}

/* Returns the buckets of the node's replica that contribute to the coordinator's "bucket". */
static RangeDecomposition
get_replica_ranges(const MergeContext *merge, const RemoteNode *node, BucketKey bucket)
{
	const pg_tz *zone = merge->definition->time_zone;
	BucketRange expired =
		get_bucket_range((BucketKey){bucket.slice_id, LEVEL_EXPIRED, TIME_NEG_INFINITY});
	EpochSeconds first_day = merge->state->retention.start[LEVEL_DAY];
	EpochSeconds today = get_bucket_start(zone, LEVEL_DAY, merge->state->end_time);

	if (bucket.level == LEVEL_EXPIRED)
		return (RangeDecomposition){2, {expired, {LEVEL_DAY, TIME_NEG_INFINITY, first_day}}};

	/* A node that is past the coordinator's next midnight has one more day in its LEVEL_ALL. */
	if (bucket.level == LEVEL_ALL &&
		get_bucket_start(zone, LEVEL_DAY, node->replica.end_time) > today)
		return (RangeDecomposition){2, {expired, {LEVEL_DAY, TIME_NEG_INFINITY, today}}};
	return (RangeDecomposition){1, {get_bucket_range(bucket)}};
}

/* Replaces the coordinator's "bucket" by the sum of the replicas', or deletes it if that is empty.
 */
static void
rebuild_bucket(MergeContext *merge, BucketKey bucket, Summary *pins)
{
	const StreamDefinition *definition = merge->definition;
	StreamState *state = merge->state;
	bool is_closed =
		get_bucket_end(definition->time_zone, bucket.level, bucket.start) <= state->watermark;
	uint32 capacity = get_bucket_capacity(definition->k, bucket, true);
	BucketState sum = make_state_for_bucket(definition->k, bucket);
	BucketState previous = make_bucket_counters();

	summary_set_pins(sum.summary, pins);
	foreach_ptr(RemoteNode, node, merge->nodes)
	{
		RangeDecomposition ranges = get_replica_ranges(merge, node, bucket);

		merge_decomposed_range(&sum, get_node_id(node), bucket.slice_id, &ranges, ANY_REFRESH);
	}
	merge_buckets(&previous, definition->id, bucket.slice_id, get_bucket_range(bucket),
				  ANY_REFRESH);

	if (sum.source_row_count != 0 || summary_get_total(sum.summary) != 0 ||
		summary_get_tracked_count(sum.summary) > 0 || summary_is_lossy(sum.summary))
	{
		bool is_revised = is_closed && previous.part_count > 0 &&
						  previous.source_row_count != sum.source_row_count;

		sum.refresh_number = state->refresh_number + 1;
		sum.revision_count = Max(sum.revision_count, previous.revision_count + is_revised);
		replace_bucket(state, bucket, &sum,
					   is_closed || bucket.level >= LEVEL_ALL ? capacity : 2 * capacity);
	}
	else if (previous.part_count > 0)
	{
		delete_rows(&state->storage, TABLE_BUCKET,
					KEYS(bucket.slice_id, bucket.level, bucket.start));
		record_rewrite(state, bucket.start);
	}
	summary_free(sum.summary);
}

/* Makes a slice due for the following refresh, and returns its ranked items as pins. */
static Summary *
prepare_slice(MergeContext *merge, int64 slice_id)
{
	const StreamDefinition *definition = merge->definition;
	Summary *pins = make_bucket_state(definition->k, slice_id).summary;
	Slice slice;

	if (!load_slice(definition->id, slice_id, &slice))
		elog(ERROR, "a slice of stream \"%s\" has disappeared", definition->name);
	slice.due_time = TIME_NEG_INFINITY;
	slice.rolled_up_until = merge->state->end_time;
	save_slice(&merge->state->storage, &slice);
	pin_ranked_items(definition, slice_id, pins);
	return pins;
}

static void
rebuild_stale_buckets(MergeContext *merge)
{
	MemoryContext slice_context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window slice", ALLOCSET_DEFAULT_SIZES);
	MemoryContext oldcontext = MemoryContextSwitchTo(slice_context);
	const BucketKey *stale = (BucketKey *) merge->stale_buckets->data;
	Summary *pins = nullptr;

	for (size_t i = 0; i < merge->stale_buckets->len / sizeof(BucketKey); i++)
	{
		int64 slice_id = stale[i].slice_id;

		if (i == 0 || slice_id != stale[i - 1].slice_id)
		{
			MemoryContextReset(slice_context);
			pins = prepare_slice(merge, slice_id);
		}
		rebuild_bucket(merge, stale[i], pins);
		if (stale[i].level == LEVEL_ALL)
			rebuild_bucket(merge, (BucketKey){slice_id, LEVEL_EXPIRED, TIME_NEG_INFINITY}, pins);
		check_worker_cancellation();
	}
	make_writes_visible();
	MemoryContextSwitchTo(oldcontext);
	MemoryContextDelete(slice_context);
}

/* Continues the sweep of obsolete slices, which also deletes their buckets in the replicas. */
static void
sweep_slices(MergeContext *merge)
{
	List *replicas = NIL;

	foreach_ptr(RemoteNode, node, merge->nodes)
		replicas = lappend(replicas, &node->replica.storage);
	continue_slice_sweep(merge->definition, merge->state, replicas);
}

/* Sets the coordinator's event counters and event times from those of its nodes. */
static void
sum_node_counters(StreamState *state, const List *nodes, TimestampTz as_of)
{
	EventCounters *events = &state->events;

	state->first_event = TIME_POS_INFINITY;
	state->last_event = TIME_NEG_INFINITY;
	state->slices_refused_until = TIME_NEG_INFINITY;
	*events = (EventCounters){};
	foreach_ptr(RemoteNode, node, nodes)
	{
		const StreamState *replica = &node->replica;

		state->first_event = Min(state->first_event, replica->first_event);
		state->last_event = Max(state->last_event, Min(replica->last_event, as_of));
		state->slices_refused_until =
			Max(state->slices_refused_until, replica->slices_refused_until);
		events->counted = add_counts(events->counted, replica->events.counted);
		events->late = add_counts(events->late, replica->events.late);
		events->skipped = add_counts(events->skipped, replica->events.skipped);
		events->duplicate = add_counts(events->duplicate, replica->events.duplicate);
	}
}

/* Limits "retention" to what "other" also retains.  Returns whether that changed it. */
static bool
intersect_retention(Retention *retention, const Retention *other)
{
	bool has_changed = false;

	for (BucketLevel level = LEVEL_SECOND; level < LEVEL_ALL; level++)
	{
		has_changed |= other->start[level] > retention->start[level];
		retention->start[level] = Max(retention->start[level], other->start[level]);
	}
	return has_changed;
}

/*
 * Records that the node's replica is merged.  A retired node's history expires with the
 * coordinator's, and a discarded node is deleted.
 */
static void
finish_node_merge(const MergeContext *merge, RemoteNode *node)
{
	bool has_expired =
		node->is_retired && intersect_retention(&node->replica.retention, &merge->state->retention);

	if (has_expired)
		delete_expired_buckets(&node->replica, merge->definition->k);
	if (node->is_retired && node->lineage == 0)
		delete_node(node);
	else if (has_expired || node->replica.storage.size_delta != 0 ||
			 node->merged_refresh_number != node->replica.refresh_number)
	{
		node->merged_refresh_number = node->replica.refresh_number;
		save_node(node);
	}
}

/*
 * Once all independent nodes have changed a filter or a dimension, saves the change in the
 * coordinator's definition.  Also saves value types that it lacks.  "node" is any active node, or
 * null.  Returns the current definition.
 */
static const StreamDefinition *
follow_node_definition(const StreamDefinition *definition, const RemoteNode *node)
{
	if (node == nullptr || !get_transport(definition)->has_independent_nodes)
		return definition;

	const StreamDefinition *model = decode_node_definition(node->encoded_definition);

	if (!find_definition_difference(definition, "", model, "", MATCH_EXPRESSIONS) &&
		!(definition->has_null_type_columns && model->item_descriptor))
		return definition;

	StreamDefinition *altered = copy_definition(definition);

	copy_expression_texts(altered, model);
	save_definition(altered);
	return altered;
}

/*
 * Makes the coordinator's buckets the sums of its replicas', and refreshes it at the latest time up
 * to "max_as_of" that all nodes have reached.  Returns false, with "state" unchanged, if a node
 * is failing or there is nothing new.
 */
static bool
merge_replicas(const StreamDefinition *definition, StreamState *state, TimestampTz max_as_of)
{
	List *nodes = list_nodes(definition->id);
	RemoteNode *slowest = find_slowest_node(nodes);
	TimestampTz as_of = slowest ? Min(max_as_of, slowest->replica.as_of) : max_as_of;
	Retention retention = state->retention;
	Retention previous_retention = state->retention;
	bool has_changes = false;

	if (as_of == TIME_NEG_INFINITY || describe_node_errors(definition, nodes))
		return false;
	foreach_ptr(RemoteNode, node, nodes)
	{
		intersect_retention(&retention, &node->replica.retention);
		has_changes |= node->merged_refresh_number != node->replica.refresh_number;
	}
	as_of = round_to_retained_boundary(definition->time_zone, &retention, as_of);
	if (as_of == TIME_NEG_INFINITY || as_of < state->as_of ||
		(as_of == state->as_of && !has_changes))
		return false;

	const StreamDefinition *followed = follow_node_definition(definition, slowest);

	if (followed != definition)
		start_slice_sweep(state);
	definition = followed;

	MergeContext merge = {.definition = definition,
						  .state = state,
						  .nodes = nodes,
						  .previous_end_time = state->end_time,
						  .stale_buckets = makeStringInfo()};

	sum_node_counters(state, nodes, as_of);
	state->retention = retention;
	state->end_time = compute_end_time(as_of);
	advance_retention(definition, state);
	merge.have_days_changed =
		get_bucket_start(definition->time_zone, LEVEL_DAY, state->end_time) >
			merge.previous_end_time ||
		state->retention.start[LEVEL_DAY] != previous_retention.start[LEVEL_DAY];
	start_sweep_if_days_expired(definition, state, &previous_retention);
	if (intersect_retention(&previous_retention, &state->retention))
		delete_expired_buckets(state, definition->k);

	foreach_ptr(RemoteNode, node, nodes)
		find_stale_buckets(&merge, node);
	rebuild_stale_buckets(&merge);
	sweep_slices(&merge);

	/* Narrower bounds may decide an alert in a slice whose counts are unchanged. */
	if (merge_node_invalidations(definition->id, nodes) && definition->alert_rules)
		mark_all_slices_due(&state->storage);
	foreach_ptr(RemoteNode, node, nodes)
		finish_node_merge(&merge, node);
	refresh_stream(definition, state, as_of, nullptr);
	return true;
}

/*
 * Refreshes a coordinator from its replicas, as far as they allow and no later than "max_as_of".
 * Contacts no node.  Acquires LOCK_REFRESH and pushes its own snapshot; a StreamState that the
 * caller holds is stale afterwards.
 */
void
refresh_coordinator(const StreamDefinition *definition, TimestampTz max_as_of)
{
	StreamState state = make_stream_state(definition->id);

	definition = lock_stream_state(definition, &state);
	check_stream_usable(definition);
	push_latest_snapshot();
	if (!merge_replicas(definition, &state, max_as_of) && state.refresh_error)
	{
		state.refresh_error = nullptr;
		save_stream_state(&state);
	}
	pop_latest_snapshot();
}
