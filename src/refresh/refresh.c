/*
 * refresh.c
 *		Advancing a stream to a new as_of.
 *
 * A refresh is a loop of steps of bounded size.  Each reads a batch from the queue,
 * removes what is forgotten, deduplicates it, and aggregates it into the buckets.
 *
 * Whatever a step writes carries the number of the refresh, and readers ignore it
 * until the final step raises the stream's number to match.  The worker can therefore
 * commit each step of a large backlog, and no reader sees a partial result.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "aggregate/window_range.h"
#include "capture/combiner.h"
#include "capture/negative_weights.h"
#include "capture/transaction_buffer.h"
#include "common/compat.h"
#include "definition/measures.h"
#include "definition/value_types.h"
#include "refresh/alerts.h"
#include "refresh/clock.h"
#include "refresh/deduplicate.h"
#include "refresh/refresh.h"
#include "refresh/retention.h"
#include "refresh/slice_refresh.h"
#include "refresh/slice_sweep.h"
#include "storage/alert_log.h"
#include "storage/invalidation_log.h"
#include "storage/lock_conflict.h"
#include "storage/locks.h"
#include "storage/reconciliation_log.h"

/* A step stops reading the queue at any of these limits.  A run is one slice's events in a second.
 */
constexpr size_t MAX_STEP_BYTES = (size_t) 64 * 1024 * 1024;
constexpr int MAX_STEP_SLICES = 16384; /* it also processes up to this many due slices */
constexpr int MAX_STEP_REPEATING_SLICES = 131072;
constexpr int MAX_STEP_RUNS = 500000;

constexpr int64 MAX_STEP_EXPIRED_ROWS = 100000;

/* The most slices with new events, and the most without, whose rankings a step materializes. */
constexpr int MAX_MATERIALIZED_SLICES = 256;

/*
 * Acquires LOCK_REFRESH on the stream of "state", queues this transaction's events,
 * and loads "state" as last committed.  Returns the current definition, in the current
 * memory context; or null if the stream is gone, or without "wait" if it is locked.
 */
const StreamDefinition *
try_lock_stream_state(StreamState *state, bool wait)
{
	if (wait)
		lock_stream(state->storage.stream_id, LOCK_REFRESH, ExclusiveLock);
	else if (!try_lock_stream(state->storage.stream_id, LOCK_REFRESH, ExclusiveLock))
		return nullptr;
	flush_transaction_buffers();
	push_latest_snapshot();

	const StreamDefinition *definition = reload_stream(state);

	pop_latest_snapshot();
	return definition;
}

/* The same, but it waits, and raises an error if the stream is gone or partly restored. */
const StreamDefinition *
lock_stream_state(const StreamDefinition *definition, StreamState *state)
{
	Assert(definition->id == state->storage.stream_id);

	const StreamDefinition *current = try_lock_stream_state(state, true);

	push_latest_snapshot();
	if (current == nullptr || !is_storage_complete(definition->id))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("stream \"%s\" has been dropped, or is not yet fully restored",
					   definition->name),
				errhint("If a restore is running, wait for it to end."));
	pop_latest_snapshot();
	return current;
}

/* Returns the earliest as_of that the next refresh may have; -infinity before the first. */
TimestampTz
get_min_refresh_time(const StreamState *state)
{
	if (state->end_time == TIME_NEG_INFINITY)
		return TIME_NEG_INFINITY;
	return Max(state->as_of, (state->end_time - 1) * USECS_PER_SEC);
}

static void
receive_deduplicated_sums(void *batch, Bytes chunk, int64 event_count, EpochSeconds first_time)
{
	add_chunk_to_batch(batch, copy_bytes(chunk));
}

/* Sums the events of "deduplicator" into "batch", each id once. */
static void
add_deduplicated_events(EventBatch *batch, Deduplicator *deduplicator)
{
	Combiner *combiner = create_combiner();
	ChunkWriter writer;
	Event event;

	init_chunk_writer(&writer, receive_deduplicated_sums, batch);
	find_duplicates(deduplicator);
	while (read_deduplicated_event(deduplicator, &event))
		combine_event_and_spill(combiner, &event, convert_to_epoch_seconds(event.time), &writer);
	write_combined_groups(combiner, &writer);
	flush_chunk_writer(&writer);
}

/*
 * Returns whether "batch" has as many slices as a step may process.  A step pays for each slice,
 * so while slices repeat it reads on: short steps would process a slice once for each event.
 */
static bool
has_reached_slice_limit(const EventBatch *batch)
{
	int slice_count = list_length(batch->slices);
	bool do_slices_repeat = batch->run_count - slice_count > slice_count / 32;

	return slice_count >= (do_slices_repeat ? MAX_STEP_REPEATING_SLICES : MAX_STEP_SLICES);
}

/*
 * Consumes the queue up to the limits of a step, and sets context->is_queue_drained if that
 * drained it.  Returns the SliceBatches, in the current memory context.
 */
static List *
read_batch(RefreshContext *context, QueueReader *queue)
{
	EventBatch *batch = nullptr;
	Deduplicator *deduplicator = nullptr;
	size_t deduplicator_bytes = 0;
	Bytes chunk;

	while (!(context->is_queue_drained =
				 context->is_queue_drained || !consume_next_chunk(queue, &chunk)))
	{
		batch = batch ? batch : create_event_batch(context->definition, context->state);
		if (make_chunk_reader(chunk).kind == CHUNK_SUMS)
			add_chunk_to_batch(batch, chunk);
		else
		{
			deduplicator = deduplicator ? deduplicator :
										  create_deduplicator(context->definition, context->state);
			deduplicator_bytes += add_chunk_to_deduplicator(deduplicator, chunk);
		}
		if (batch->size_bytes + deduplicator_bytes >= MAX_STEP_BYTES ||
			batch->run_count >= MAX_STEP_RUNS || has_reached_slice_limit(batch))
			break;
	}
	suspend_queue_reader(queue);
	make_writes_visible();

	if (batch == nullptr)
		return NIL;
	if (deduplicator)
		add_deduplicated_events(batch, deduplicator);
	finish_event_batch(batch);
	return batch->slices;
}

/* Returns how many new events a slice needs to be among the MAX_MATERIALIZED_SLICES busiest. */
static int64
compute_materialize_threshold(const List *slice_batches)
{
	int64 event_count = 0;

	if (list_length(slice_batches) <= MAX_MATERIALIZED_SLICES)
		return 0;
	foreach_ptr(SliceBatch, batch, slice_batches)
		event_count += get_base_slice_key(batch->key).length > 0 ? batch->event_count : 0;
	return event_count / MAX_MATERIALIZED_SLICES + 1;
}

/* Returns whether the stream gets a new slice for "batch". */
static bool
admit_slice(RefreshContext *context, const SliceBatch *batch)
{
	StreamState *state = context->state;
	Bytes base_key = get_base_slice_key(batch->key);

	/* A future event may have waited while its dimension or measure was dropped. */
	if (!is_slice_defined(context->definition, batch->key))
		return false;
	if (base_key.length == 0 ||
		(is_measure_key(batch->key) && find_slice(state, base_key, &(Slice){})))
		return true;
	if (state->slice_count + state->storage.slice_delta < context->definition->max_slices)
		return true;
	state->slices_refused_until =
		Max(state->slices_refused_until, batch->runs[batch->run_count - 1].time + 1);
	return false;
}

/* Refreshes the slice of "batch", or if that is null the slice "slice_id", in "slice_context". */
static void
process_slice(RefreshContext *context, MemoryContext slice_context, const SliceBatch *batch,
			  int64 slice_id)
{
	MemoryContext oldcontext = MemoryContextSwitchTo(slice_context);
	Slice slice;

	if (batch == nullptr && !load_slice(context->definition->id, slice_id, &slice))
		elog(ERROR, "a slice of stream \"%s\" has disappeared", context->definition->name);
	if (batch == nullptr || find_slice(context->state, batch->key, &slice) ||
		admit_slice(context, batch))
		refresh_slice(context, &slice, batch);

	MemoryContextSwitchTo(oldcontext);
	MemoryContextReset(slice_context);
	check_worker_cancellation();
}

/*
 * Refreshes the slices that have new events and, once the queue is drained, some of those that
 * time or an earlier step has changed.  Sets context->is_final_step if that leaves none.
 */
static void
run_refresh_step(RefreshContext *context, const List *slice_batches, MemoryContext slice_context)
{
	const StreamDefinition *definition = context->definition;
	StreamState *state = context->state;
	int64 *due_ids = palloc_array(int64, MAX_STEP_SLICES + 1);
	int due_count =
		context->is_queue_drained ? list_due_slices(state, due_ids, MAX_STEP_SLICES + 1) : 0;

	context->is_final_step = context->is_queue_drained && due_count <= MAX_STEP_SLICES;
	foreach_ptr(SliceBatch, batch, slice_batches)
		if (batch->key.length == 0)
			release_retention_if_time_passed(state, batch);
	advance_retention(definition, state);
	for (int i = 0; i < definition->window_count; i++)
		context->window_ranges[i] = compute_window_range(definition->time_zone, &state->retention,
														 &definition->windows[i], state->end_time);

	context->materialize_threshold = compute_materialize_threshold(slice_batches);
	foreach_ptr(SliceBatch, batch, slice_batches)
		process_slice(context, slice_context, batch, 0);

	if (due_count > 0 && slice_batches != NIL)
		due_count = list_due_slices(state, due_ids, MAX_STEP_SLICES);
	context->materialize_threshold = due_count > MAX_MATERIALIZED_SLICES || !context->is_final_step;
	for (int i = 0; i < due_count; i++)
		process_slice(context, slice_context, nullptr, due_ids[i]);
}

/* Deletes what has expired, and makes the refresh visible to readers once the state is saved. */
static void
publish_refresh(RefreshContext *context, TimestampTz as_of, const Retention *old_retention)
{
	const StreamDefinition *definition = context->definition;
	StreamState *state = context->state;
	bool is_new_minute =
		get_bucket_start(definition->time_zone, LEVEL_MINUTE,
						 convert_to_epoch_seconds(state->as_of)) !=
		get_bucket_start(definition->time_zone, LEVEL_MINUTE, convert_to_epoch_seconds(as_of));
	bool has_retention_moved = memcmp(old_retention, &state->retention, sizeof(Retention)) != 0;

	if (has_retention_moved)
	{
		delete_expired_reconciliations(state);
		if (definition->alert_rules)
			delete_expired_alert_events(&state->storage, state->retention.start[LEVEL_HOUR]);
		start_sweep_if_days_expired(definition, state, old_retention);
		state->expiry_cursor = Min(state->expiry_cursor, state->retention.start[LEVEL_SECOND] - 1);
	}
	if ((is_new_minute || has_retention_moved) && definition->expressions[EXPRESSION_ID])
		delete_expired_ids(state);

	state->as_of = as_of;
	state->refresh_number = context->refresh_number;
	state->watermark = context->watermark;
}

/*
 * Deletes a bounded number of expired buckets, and then of obsolete slices.  Returns false if more
 * can be deleted at once.  A coordinator sweeps its own slices, with those of its replicas.
 */
static bool
continue_cleanup(RefreshContext *context, RefreshCache *cache)
{
	const StreamDefinition *definition = context->definition;
	StreamState *state = context->state;

	if (!context->can_compact)
		return true;
	if (state->expiry_cursor < state->retention.start[LEVEL_SECOND] &&
		!continue_expiry(state, definition->k, MAX_STEP_EXPIRED_ROWS))
		return false;
	if (state->sweep_slice_id == NO_SWEEP || get_stream_traits(definition)->is_coordinator)
		return true;
	if (continue_slice_sweep(definition, state, NIL) && cache)
		reset_refresh_cache(cache);
	return state->sweep_slice_id == NO_SWEEP;
}

/*
 * Refreshes the stream to "as_of", which is at least get_min_refresh_time(), and
 * saves "state".  With a "cache" it runs one step, and returns false if it has more to do
 * at once; without one it runs all steps.  If the clock is behind the stream, it may rewind
 * the stream and refresh it to the clock's time instead.
 *
 * The caller has called lock_stream_state() and then push_latest_snapshot().
 */
bool
refresh_stream(const StreamDefinition *definition, StreamState *state, TimestampTz as_of,
			   RefreshCache *cache)
{
	Assert(holds_stream_lock(definition->id, LOCK_REFRESH, ExclusiveLock) && ActiveSnapshotSet());
	check_stream_usable(definition);
	log_unknown_weights(definition, state);
	store_missing_value_types(definition);
	ensure_slice_count(state);

	bool can_compact = try_lock_stream(definition->id, LOCK_MAINTENANCE, ShareLock);

	if (can_compact && try_rewind_stream(definition, state, GetCurrentTimestamp()))
	{
		as_of = state->as_of;
		if (cache)
			reset_refresh_cache(cache);
	}
	if (cache && cache->windows == nullptr)
		cache->windows = create_window_cache();

	EpochSeconds watermark = convert_to_epoch_seconds(
		as_of - get_interval_microseconds(definition->intervals[OPTION_CLOSE_AFTER]));
	RefreshContext context = {
		.definition = definition,
		.state = state,
		.refresh_number = state->refresh_number + 1,
		.as_of = as_of,
		.alerts = prepare_alerts(definition),
		.invalid_ranges = definition->alert_rules ? list_invalid_ranges(definition->id) : NIL,
		.watermark = Max(state->watermark, watermark),
		.can_compact = can_compact,
		.window_cache = cache ? cache->windows : nullptr};
	MemoryContext step_context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window step", ALLOCSET_DEFAULT_SIZES);
	MemoryContext slice_context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window slice", 0, (size_t) 512 * 1024,
							  ALLOCSET_DEFAULT_MAXSIZE);
	MemoryContext oldcontext = MemoryContextSwitchTo(step_context);
	Retention old_retention = state->retention;
	bool can_skip_save = cache && can_be_idle(state);
	QueueCursor whole_queue = {};
	QueueReader queue;

	can_skip_save &= !hold_retention_after_gap(definition, state, as_of);
	state->end_time = compute_end_time(as_of);
	init_queue_reader(&queue, &state->storage, cache ? &cache->cursor : &whole_queue,
					  (TimeRange){compute_end_time(state->as_of), state->end_time});
	do
	{
		run_refresh_step(&context, read_batch(&context, &queue), slice_context);
		MemoryContextReset(step_context);
	} while (!context.is_final_step && cache == nullptr);
	MemoryContextSwitchTo(oldcontext);
	MemoryContextDelete(step_context);
	MemoryContextDelete(slice_context);

	/* Readers of the last finished refresh still need the buckets that it retained. */
	if (context.is_final_step)
		publish_refresh(&context, as_of, &old_retention);
	else
		state->retention = old_retention;

	/* No worker continues the cleanup of a paused stream. */
	bool is_done = context.is_final_step && continue_cleanup(&context, cache);

	while (!is_done && cache == nullptr && is_stream_paused(definition))
		is_done = continue_cleanup(&context, cache);
	state->is_refresh_unfinished = !context.is_final_step;
	state->refresh_error = nullptr;

	/* Whoever loads the state of an idle stream derives its as_of; see idle_state.c. */
	if (!can_skip_save || !is_done ||
		state->retention.start[LEVEL_DAY] != old_retention.start[LEVEL_DAY] ||
		TransactionIdIsValid(GetTopTransactionIdIfAny()))
		save_stream_state(state);
	return is_done;
}

/*
 * Runs a refresh so that readers see a change to the stream, and saves "state".  It
 * does not advance the as_of of a paused or coordinator stream, and refreshes no
 * stream for the first time.  The preconditions are those of refresh_stream().
 */
void
refresh_after_change(const StreamDefinition *definition, StreamState *state)
{
	TimestampTz as_of = get_min_refresh_time(state);

	if (as_of == TIME_NEG_INFINITY)
		save_stream_state(state);
	else if (is_stream_paused(definition) || get_stream_traits(definition)->is_coordinator)
		refresh_stream(definition, state, as_of, nullptr);
	else
		refresh_stream(definition, state, Max(as_of, GetCurrentTransactionStartTimestamp()),
					   nullptr);
}

/* Empties "cache", which is always safe, and frees its memory. */
void
reset_refresh_cache(RefreshCache *cache)
{
	free_window_cache(cache->windows);
	*cache = (RefreshCache){};
}
