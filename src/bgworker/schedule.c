/*
 * schedule.c
 *		Which stream of a database is due, and which worker gets it.
 *
 * The workers of a database claim its due streams round-robin, for one transaction each, so a
 * backlog delays the others by one step at most.  A stream stays with the worker that has
 * its cache, unless that worker is too busy.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "bgworker/schedule.h"
#include "bgworker/worker_transaction.h"
#include "common/compat.h"
#include "definition/stream_definition.h"
#include "storage/lock_conflict.h"

/* Streams that appear without a command, as in a restore, are noticed this soon. */
constexpr int64 RELOAD_INTERVAL_USEC = USECS_PER_SEC;

/*
 * Makes the database's idle streams due if a transaction may have given them work.  A worker
 * takes any transaction as a reason.  Starting one costs more than checking, so without
 * "has_worker" only the notifications of writers count.  Needs the exclusive lock.
 */
void
end_idle_periods(DatabaseEntry *database, TimestampTz now, bool has_worker)
{
	uint64 completion_count = TransamVariables->xactCompletionCount;
	bool has_changes = pg_atomic_exchange_u32(&database->has_writes, false);

	if (completion_count != database->completion_count &&
		(has_worker || now < database->poll_until))
	{
		has_changes = true;
		database->completion_count = completion_count;
		database->reload_time =
			Min(database->reload_time, Min(database->load_time, now) + RELOAD_INTERVAL_USEC);
	}
	if (!has_changes)
		return;

	StreamEntry *entries = get_stream_entries(database);

	database->change_count++;
	for (int i = 0; i < database->stream_count; i++)
	{
		StreamSchedule *schedule = &entries[i].schedule;

		if (schedule->idle_until > now)
			schedule->idle_until = now;
	}
}

static bool
is_node_being_retried(void)
{
	for (int i = 0; i < max_worker_processes; i++)
		if (OidIsValid(registry->workers[i].database_id) && registry->workers[i].is_retrying_node)
			return true;
	return false;
}

/* Returns the worker that claimed the stream last, unless it has exited. */
static const WorkerEntry *
get_last_worker(const DatabaseEntry *database, const StreamEntry *entry)
{
	const WorkerEntry *worker =
		entry->worker_index == NO_WORKER ? nullptr : &registry->workers[entry->worker_index];

	return worker && worker->database_id == database->database_id &&
				   worker->kind == WORKER_REFRESH ?
			   worker :
			   nullptr;
}

/* Returns when the stream can next be claimed; infinity while it is claimed. */
static TimestampTz
get_due_time(const DatabaseEntry *database, const StreamEntry *entry, TimestampTz now)
{
	const StreamSchedule *schedule = &entry->schedule;
	const WorkerEntry *worker = get_last_worker(database, entry);

	/* A node that hangs occupies a worker until its timeout, so the pool retries one at a time. */
	if ((worker && worker->stream_id == entry->stream_id) ||
		(schedule->has_failing_node && is_node_being_retried()))
		return TIME_POS_INFINITY;

	/* The clock has been set back. */
	if (schedule->start_time > now + USECS_PER_SEC)
		return 0;
	return Max(schedule->due_time, schedule->idle_until);
}

/* Returns the earliest time at which a stream of the database can be claimed.  Needs the lock. */
TimestampTz
get_first_due_time(const DatabaseEntry *database, TimestampTz now)
{
	const StreamEntry *entries = get_stream_entries(database);
	TimestampTz first_time = TIME_POS_INFINITY;

	for (int i = 0; i < database->stream_count; i++)
		first_time = Min(first_time, get_due_time(database, &entries[i], now));
	return first_time;
}

/*
 * Claims the next due stream for a worker.  If there is none, it returns false and lowers
 * *wake_time to when there will be.  Needs the exclusive lock.
 */
bool
claim_stream(DatabaseEntry *database, int worker_index, TimestampTz now, StreamClaim *claim,
			 TimestampTz *wake_time)
{
	WorkerEntry *worker = &registry->workers[worker_index];
	StreamEntry *entries = get_stream_entries(database);

	for (int i = 0; i < database->stream_count; i++)
	{
		int index = (database->next_stream_index + i) % database->stream_count;
		StreamEntry *entry = &entries[index];
		const WorkerEntry *last_worker = get_last_worker(database, entry);
		TimestampTz due_time = get_due_time(database, entry, now);

		if (last_worker && last_worker != worker && due_time != TIME_POS_INFINITY)
			due_time += AFFINITY_USEC;
		if (due_time > now)
		{
			*wake_time = Min(*wake_time, due_time);
			continue;
		}

		*claim = (StreamClaim){.stream_id = entry->stream_id,
							   .period_usec = entry->period_usec,
							   .schedule = entry->schedule,
							   .change_count = database->change_count,
							   .has_job = entry->job_request_time != 0 ||
										  count_workers(database->database_id, WORKER_MAINTENANCE,
														entry->stream_id) > 0};
		if (entry->schedule.start_time > now)
			claim->schedule.job_check_time = 0;
		claim->schedule.start_time = now;
		claim->schedule.idle_until = 0;
		entry->worker_index = worker_index;
		worker->stream_id = entry->stream_id;
		worker->is_retrying_node = entry->schedule.has_failing_node;
		database->next_stream_index = index + 1;
		return true;
	}
	return false;
}

/* Ends a worker's claim, and stores its outcome unless the stream is gone.  Takes the lock. */
void
release_stream(int worker_index, const StreamClaim *claim)
{
	lock_registry(LW_EXCLUSIVE);

	DatabaseEntry *database = find_database(MyDatabaseId);
	StreamEntry *entry = find_stream_entry(database, claim->stream_id);

	if (entry)
	{
		entry->schedule = claim->schedule;

		/* The worker's snapshot may have missed the change. */
		if (database->change_count != claim->change_count)
			entry->schedule.idle_until = 0;
		if (entry->period_usec != claim->period_usec)
			entry->schedule.due_time = entry->schedule.idle_until = 0;
		if (claim->needs_job)
			entry->job_request_time = claim->schedule.start_time;
	}
	registry->workers[worker_index].stream_id = 0;
	registry->workers[worker_index].is_retrying_node = false;
	if (claim->needs_job && registry->launcher)
		SetLatch(&registry->launcher->procLatch);
	unlock_registry();
}

/* Makes "definitions" the database's streams.  Those that it had keep their schedules. */
static void
store_streams(DatabaseEntry *database, const List *definitions, TimestampTz now)
{
	StreamEntry *entries = palloc_array(StreamEntry, list_length(definitions));
	int count = 0;

	foreach_ptr(const StreamDefinition, definition, definitions)
	{
		if (is_stream_paused(definition))
			continue;

		const StreamEntry *known = find_stream_entry(database, definition->id);
		StreamEntry *entry = &entries[count++];
		int64 period_usec = get_interval_microseconds(definition->intervals[OPTION_REFRESH_EVERY]);

		*entry =
			known ? *known : (StreamEntry){.stream_id = definition->id, .worker_index = NO_WORKER};
		if (entry->period_usec != period_usec)
			entry->schedule.due_time = entry->schedule.idle_until = now;
		entry->period_usec = period_usec;
	}
	replace_stream_entries(database, entries, count);
}

/*
 * Lists this database's streams in a transaction of its own, and stores them, unless a later
 * load than that of "load_time" has begun.  Removes the database from the registry if none
 * needs refreshing, and no open transaction is creating one.
 */
void
reload_streams(TimestampTz load_time)
{
	begin_worker_transaction();

	/*
	 * Commands wait for LOCK_WORKER_REQUEST, so it is only probed, before the snapshot.  A
	 * request that begins after that sets reload_time.
	 */
	bool has_open_request =
		!try_lock_stream_for_session(ALL_STREAMS_ID, LOCK_WORKER_REQUEST, ExclusiveLock);

	unlock_stream_for_session(ALL_STREAMS_ID, LOCK_WORKER_REQUEST, ExclusiveLock);

	List *definitions = lock_extension() ? list_latest_definitions() : NIL;

	lock_registry(LW_EXCLUSIVE);

	DatabaseEntry *database = find_database(MyDatabaseId);

	if (database && database->load_time == load_time)
	{
		store_streams(database, definitions, load_time);
		if (has_open_request)
			database->reload_time = Min(database->reload_time, load_time + RELOAD_INTERVAL_USEC);
		else if (database->stream_count == 0 && database->reload_time != 0)
			remove_database(database);
	}
	unlock_registry();
	commit_worker_transaction();
}
