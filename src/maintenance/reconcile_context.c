/*
 * reconcile_context.c
 *		The working state of one reconciliation against the source.
 */
#include "postgres.h"

#include "access/xact.h"

#include "aggregate/calendar.h"
#include "maintenance/reconcile_context.h"
#include "storage/locks.h"

typedef struct BucketIndexEntry
{
	int64 key[2]; /* the level and the start */
	Reconciliation reconciliation;
} BucketIndexEntry;

/*
 * Starts a reconciliation in the current memory context and the active snapshot.  The
 * caller holds LOCK_MAINTENANCE, and has loaded "state" in that snapshot.
 */
ReconcileContext *
create_reconcile_context(const StreamDefinition *definition, StreamState *state,
						 const ReconcilePlan *plan, MissingRowsAction action)
{
	ReconcileContext *context = palloc_object(ReconcileContext);
	HASHCTL options = {.keysize = offsetof(BucketIndexEntry, reconciliation),
					   .entrysize = sizeof(BucketIndexEntry),
					   .hcxt = CurrentMemoryContext};

	Assert(holds_stream_lock(definition->id, LOCK_MAINTENANCE, ExclusiveLock));
	Assert(!state->is_refresh_unfinished);
	make_writes_visible();
	*context =
		(ReconcileContext){.definition = definition,
						   .state = state,
						   .plan = plan,
						   .action = action,
						   .first_command_id = GetCurrentCommandId(false),
						   .bucket_index = hash_create("topk_window reconciliations", 64, &options,
													   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
						   .first_event = TIME_POS_INFINITY,
						   .last_event = TIME_NEG_INFINITY,
						   .first_change = TIME_POS_INFINITY,
						   .slices_refused_until = TIME_NEG_INFINITY};
	init_record_sorter(&context->groups);
	return context;
}

/* Returns the Reconciliation of an hour or a day.  If it has none, creates it or returns null. */
Reconciliation *
get_reconciliation(ReconcileContext *context, BucketLevel level, EpochSeconds start, bool create)
{
	bool found;
	BucketIndexEntry *entry = hash_search(context->bucket_index, (int64[]){level, start},
										  create ? HASH_ENTER : HASH_FIND, &found);

	if (entry && !found)
	{
		entry->reconciliation = (Reconciliation){.level = level,
												 .start = start,
												 .refresh_number = context->state->refresh_number,
												 .outcome = OUTCOME_RECOUNTED};
		context->buckets = lappend(context->buckets, &entry->reconciliation);
	}
	return entry ? &entry->reconciliation : nullptr;
}

/* Returns the level at which row counts are compared at "time": hours, unless those expired. */
BucketLevel
get_comparison_level(const ReconcileContext *context, EpochSeconds time)
{
	BucketLevel level = get_retained_level(&context->state->retention, LEVEL_HOUR, time);

	return level == LEVEL_ALL ? LEVEL_EXPIRED : level;
}

/* Returns the exclusive end of an hour, a day, or the expired days. */
EpochSeconds
get_reconciled_end(const ReconcileContext *context, const Reconciliation *bucket)
{
	return bucket->level == LEVEL_EXPIRED ?
			   context->state->retention.start[LEVEL_DAY] :
			   get_bucket_end(context->definition->time_zone, bucket->level, bucket->start);
}

/* Returns whether the whole bucket is to be replaced by what was read from the source. */
bool
is_bucket_replaced(ReconcileContext *context, BucketLevel level, EpochSeconds start)
{
	BucketLevel compared = Max(level, get_comparison_level(context, start));
	const Reconciliation *bucket = get_reconciliation(
		context, compared, get_bucket_start(context->definition->time_zone, compared, start),
		false);

	return bucket && bucket->outcome == OUTCOME_RECOUNTED;
}
