/*
 * retractions.c
 *		Logging the ranges in which a refresh has applied retractions.
 *
 * Bounds hold under signed weights, but a retraction cannot undo the error that its event left in a
 * summary, so its hour may need a repair.  On a stream with an event_id, the retracted row may have
 * been a duplicate, or have made later rows duplicates.  Nothing is subtracted there, and the range
 * is invalid until its repair.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "common/compat.h"
#include "refresh/retractions.h"
#include "storage/invalidation_log.h"

/* Logs "pending", merged with the rows of "logged" that it overlaps.  Returns the other rows. */
static List *
merge_invalidation(int64 stream_id, List *logged, Invalidation pending)
{
	ListCell *cell;

	foreach(cell, logged)
	{
		const Invalidation *old = lfirst(cell);

		if (!do_ranges_overlap(old->range, pending.range) || old->magnitude > UNKNOWN_ERROR)
			continue;
		pending.range = (TimeRange){Min(old->range.start, pending.range.start),
									Max(old->range.end, pending.range.end)};
		pending.magnitude = Min(old->magnitude + pending.magnitude, UNKNOWN_ERROR);
		pending.logged_at = Min(old->logged_at, pending.logged_at);
		delete_invalidation(stream_id, old);
		logged = foreach_delete_current(logged, cell);
	}
	insert_invalidation(stream_id, &pending);
	return logged;
}

/* Logs the retractions in the overall slice's "batch": the runs with a negative number of rows. */
void
log_retractions(const RefreshContext *context, const SliceBatch *batch)
{
	const StreamDefinition *definition = context->definition;
	bool has_ids = definition->expressions[EXPRESSION_ID] != nullptr;
	InvalidationKind kind = has_ids ? INVALIDATION_STALE : INVALIDATION_RETRACTED;
	List *pending = NIL;

	/* The repair of a stream that ignores updates would apply them. */
	if (!has_ids && (definition->ignores_updates || get_stream_traits(definition)->has_shards))
		return;
	for (int i = 0; i < batch->run_count; i++)
	{
		const EventRun *run = &batch->runs[i];

		if (run->source_row_count >= 0 || run->time == TIME_NEG_INFINITY)
			continue;

		Invalidation *last = pending ? llast(pending) : nullptr;
		TimeRange range =
			has_ids ?
				(TimeRange){run->time,
							run->time + 1 + get_option_seconds(definition, OPTION_DEDUPE_FOR)} :
				(TimeRange){get_bucket_start(definition->time_zone, LEVEL_HOUR, run->time),
							get_bucket_end(definition->time_zone, LEVEL_HOUR, run->time)};

		if (last == nullptr || range.start > last->range.end)
		{
			last = palloc_object(Invalidation);
			*last =
				(Invalidation){.kind = kind, .range = range, .logged_at = GetCurrentTimestamp()};
			pending = lappend(pending, last);
		}
		last->range.end = range.end;
		last->magnitude = has_ids ? UNKNOWN_ERROR : last->magnitude - run->source_row_count;
	}

	/* While a job runs, the logged rows are for it to delete. */
	List *logged =
		pending && context->can_compact ? list_invalidations(definition->id, kind, kind) : NIL;

	foreach_ptr(Invalidation, invalidation, pending)
		logged = merge_invalidation(definition->id, logged, *invalidation);
}

/*
 * Invalidates, for one distinct count, each hour from which a member was retracted.  "batch" is of
 * the measure's overall slice, where a retraction is a run without entries.
 */
void
log_retracted_members(const RefreshContext *context, const SliceBatch *batch)
{
	const StreamDefinition *definition = context->definition;
	int64 magnitude = get_dimension_magnitude((Bytes){batch->key.data, batch->key.length - 1});
	TimeRange hour = {TIME_NEG_INFINITY, TIME_NEG_INFINITY + 1};

	for (int i = 0; i < batch->run_count; i++)
	{
		EpochSeconds time = batch->runs[i].time;

		if (batch->runs[i].entries.length > 0 || time < hour.end)
			continue;
		hour = (TimeRange){get_bucket_start(definition->time_zone, LEVEL_HOUR, time),
						   get_bucket_end(definition->time_zone, LEVEL_HOUR, time)};

		/* A running job deletes the rows that it has seen, and may not see this retraction. */
		if (context->can_compact)
			invalidate_range_once(definition->id, hour, INVALIDATION_STALE, magnitude);
		else
			insert_invalidation(definition->id, &(Invalidation){INVALIDATION_STALE, hour, magnitude,
																GetCurrentTimestamp(), 0});
	}
}
