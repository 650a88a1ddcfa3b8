/*
 * refresh_task.c
 *		What a worker does with a stream that it has claimed.
 *
 * It skips an idle stream, synchronizes a coordinator, or runs one step of a refresh.  It
 * also decides whether the stream needs a maintenance worker, and when it is due again.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "bgworker/refresh_task.h"
#include "bgworker/sync_round.h"
#include "bgworker/worker_transaction.h"
#include "definition/trigger_lookup.h"
#include "maintenance/jobs.h"
#include "maintenance/repair.h"
#include "refresh/refresh.h"

constexpr int64 JOB_CHECK_INTERVAL_USEC = 2 * USECS_PER_SEC;
constexpr int64 MAX_BACKOFF_USEC = 30 * USECS_PER_SEC;

/* An idle stream is refreshed this often, to delete what has expired. */
constexpr int64 CLEANUP_INTERVAL_USEC = USECS_PER_MINUTE;

/* Nodes refresh at multiples of their period.  A round starts at most this much later. */
constexpr int64 MAX_ROUND_DELAY_USEC = USECS_PER_SEC / 5;

typedef struct StreamCache
{
	int64 stream_id;
	bool is_storage_complete;
	RefreshCache refresh;
} StreamCache;

typedef struct RefreshTask
{
	StreamClaim *claim;
	bool needs_sync;
	bool has_backlog; /* the refresh is unfinished */
	bool has_changed; /* the refresh saved a new state */
} RefreshTask;

static HTAB *stream_caches;

/* Returns the stream's cache, which is emptied unless it matches "state_version". */
static StreamCache *
get_stream_cache(int64 stream_id, int64 state_version)
{
	HASHCTL options = {.keysize = sizeof(int64), .entrysize = sizeof(StreamCache)};
	bool found;

	if (stream_caches == nullptr)
		stream_caches = hash_create("topk_window streams", 16, &options, HASH_ELEM | HASH_BLOBS);

	StreamCache *cache = hash_search(stream_caches, &stream_id, HASH_ENTER, &found);

	if (!found)
		*cache = (StreamCache){.stream_id = stream_id};

	/* Another process has changed the stream, and may have restored it from a dump. */
	if (cache->refresh.state_version != state_version)
	{
		reset_refresh_cache(&cache->refresh);
		cache->is_storage_complete = false;
	}
	return cache;
}

/* Frees the caches of streams that are gone, or that another worker has taken.  Takes the lock. */
void
prune_stream_caches(int worker_index)
{
	HASH_SEQ_STATUS status;
	StreamCache *cache;

	if (stream_caches == nullptr)
		return;
	lock_registry(LW_SHARED);
	hash_seq_init(&status, stream_caches);
	while ((cache = hash_seq_search(&status)) != nullptr)
	{
		const StreamEntry *entry = find_stream_entry(find_database(MyDatabaseId), cache->stream_id);

		if (entry && entry->worker_index == worker_index)
			continue;
		reset_refresh_cache(&cache->refresh);
		hash_search(stream_caches, &cache->stream_id, HASH_REMOVE, nullptr);
	}
	unlock_registry();
}

/* A restore creates the trigger after it has loaded the source. */
static bool
is_ready_to_backfill(const StreamDefinition *definition)
{
	return is_storage_complete(definition->id) &&
		   (!OidIsValid(definition->source_id) ||
			is_stream_capturing(definition, SESSION_REPLICATION_ROLE_ORIGIN));
}

static bool
is_job_check_due(const StreamClaim *claim)
{
	return !claim->has_job && claim->schedule.start_time >= claim->schedule.job_check_time;
}

static void
schedule_jobs(StreamClaim *claim, const StreamState *state, bool are_pending)
{
	claim->needs_job = are_pending;
	claim->schedule.job_check_time =
		GetCurrentTimestamp() + (state->job_error ? MAX_BACKOFF_USEC : JOB_CHECK_INTERVAL_USEC);
}

/* Returns whether a refresh would change nothing, and if so sets how long that holds. */
static bool
skip_idle_stream(const StreamDefinition *definition, StreamState *state, StreamClaim *claim)
{
	StreamSchedule *schedule = &claim->schedule;
	TimestampTz now = schedule->start_time;

	if (state->version != schedule->state_version || state->job_error || state->as_of > now ||
		has_elapsed(schedule->full_refresh_time, now, CLEANUP_INTERVAL_USEC))
		return false;

	TimestampTz idle_end = find_idle_end(state);

	if (idle_end <= now)
		return false;
	schedule->idle_until = Min(idle_end, schedule->full_refresh_time + CLEANUP_INTERVAL_USEC);

	/* It stays idle for long only once a check has found no job. */
	if (is_job_check_due(claim))
	{
		set_idle_time(state, get_refresh_timing(definition), now);
		schedule_jobs(claim, state, has_pending_jobs(definition, state));
		if (!claim->needs_job && !has_repairable_ranges(definition))
			return true;
	}
	schedule->idle_until = Min(schedule->idle_until, schedule->job_check_time);
	return true;
}

/* Runs one step of a refresh.  The caller has locked and loaded "state", and pushed a snapshot. */
static void
run_step(const StreamDefinition *definition, StreamState *state, RefreshTask *task,
		 RefreshCache *cache)
{
	StreamClaim *claim = task->claim;
	StreamSchedule *schedule = &claim->schedule;
	int64 old_version = state->version;

	task->has_backlog = !refresh_stream(
		definition, state, Max(schedule->start_time, get_min_refresh_time(state)), cache);
	task->has_changed = state->version != old_version;
	if (!task->has_backlog && is_job_check_due(claim))
	{
		bool are_pending = has_pending_jobs(definition, state);

		/* A failed job that became unnecessary will never succeed and clear its error. */
		if (state->job_error && !are_pending)
		{
			state->job_error = nullptr;
			save_stream_state(state);
		}
		schedule_jobs(claim, state, are_pending);
	}

	/* An idle stream keeps no windows in memory. */
	if (!task->has_changed &&
		has_elapsed(schedule->full_refresh_time, schedule->start_time, CLEANUP_INTERVAL_USEC))
	{
		QueueCursor cursor = cache->cursor;

		reset_refresh_cache(cache);
		cache->cursor = cursor;
	}
	cache->state_version = schedule->state_version = state->version;
	schedule->first_queued_xid = get_first_queued_xid(&cache->cursor);
	schedule->full_refresh_time = schedule->start_time;
}

/* A StreamJob whose argument is a RefreshTask. */
static void
run_refresh_task(const StreamDefinition *definition, StreamState *state, void *argument)
{
	RefreshTask *task = argument;

	if (is_stream_paused(definition))
		return;
	if (get_stream_traits(definition)->is_coordinator)
	{
		task->needs_sync = is_storage_complete(definition->id);
		return;
	}

	/* A running backfill holds LOCK_REFRESH. */
	if (state->is_backfilling)
	{
		if (is_job_check_due(task->claim))
			schedule_jobs(task->claim, state, is_ready_to_backfill(definition));
		return;
	}
	if (skip_idle_stream(definition, state, task->claim))
		return;
	definition = try_lock_stream_state(state, false);
	if (definition == nullptr)
		return;

	StreamCache *cache = get_stream_cache(definition->id, state->version);

	push_latest_snapshot();
	cache->is_storage_complete = cache->is_storage_complete || is_storage_complete(definition->id);
	if (cache->is_storage_complete && !is_stream_paused(definition))
		run_step(definition, state, task, &cache->refresh);
	pop_latest_snapshot();
}

/* Returns the next multiple of the period, plus "delay_usec".  Multiples keep it from drifting. */
static TimestampTz
get_next_tick(const StreamClaim *claim, int64 delay_usec)
{
	return round_down(claim->schedule.start_time - delay_usec, claim->period_usec) +
		   claim->period_usec + delay_usec;
}

static void
synchronize_coordinator(StreamClaim *claim)
{
	StreamSchedule *schedule = &claim->schedule;

	schedule->refresh_sqlstate = run_sync_round(claim->stream_id);
	schedule->has_failing_node = schedule->refresh_sqlstate != 0;
	schedule->due_time = get_next_tick(claim, Min(MAX_ROUND_DELAY_USEC, claim->period_usec / 2));

	/* A node that hangs gets at most half of a worker's time. */
	if (schedule->has_failing_node)
		schedule->due_time =
			Max(schedule->due_time, 2 * GetCurrentTimestamp() - schedule->start_time);
}

/*
 * Processes the stream, and updates "claim" for release_stream().  Returns whether there was
 * work.  Call it outside a transaction.  It raises no error.
 */
bool
process_claimed_stream(StreamClaim *claim)
{
	StreamSchedule *schedule = &claim->schedule;
	RefreshTask task = {.claim = claim};
	int sqlstate =
		run_job_in_transaction(claim->stream_id, run_refresh_task, &task, "refreshing", true);
	TimestampTz now = GetCurrentTimestamp();

	schedule->due_time = task.has_backlog ? now : get_next_tick(claim, 0);
	if (sqlstate != 0)
	{
		(void) get_stream_cache(claim->stream_id, -1);
		schedule->state_version = schedule->first_queued_xid = schedule->idle_until = 0;
		schedule->refresh_sqlstate = sqlstate;
		schedule->backoff_usec = Min(MAX_BACKOFF_USEC, 2 * schedule->backoff_usec + USECS_PER_SEC);
		schedule->due_time = Max(schedule->due_time, now + schedule->backoff_usec);
		return true;
	}
	schedule->backoff_usec = 0;
	if (task.needs_sync)
		synchronize_coordinator(claim);
	if (!task.needs_sync && !task.has_changed)
		return false;
	schedule->total_refresh_usec += Max(0, GetCurrentTimestamp() - schedule->start_time);
	return true;
}
