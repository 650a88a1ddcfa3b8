/*
 * negative_weights.c
 *		Recording the days in which a stream has events of negative weight.
 *
 * A bucket's count bounds the count of any part of its period only if no weight in it is
 * negative.  Sums do not show that, because weights cancel out, and a retraction is negative
 * without being an event.  So whoever reads a row of negative weight logs its UTC day, in the
 * transaction that counts it.  Concurrent writers may log a day more than once, but never wait.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "capture/capture_target.h"
#include "capture/negative_weights.h"
#include "common/compat.h"
#include "storage/invalidation_log.h"
#include "storage/measure_slice.h"

/* An entry is ignored outside its subtransaction, which may have been rolled back. */
typedef struct LoggedDay
{
	int64 stream_id;
	EpochSeconds start;
	int64 subtransaction_id;
	int64 magnitude; /* identifies the measure */
} LoggedDay;

/* The days that the current transaction has logged, or found in the log. */
static HTAB *logged_days;

static void
reset_logged_days(void *argument)
{
	logged_days = nullptr;
}

/* Returns whether "day" was in logged_days already. */
static bool
enter_logged_day(LoggedDay day)
{
	static MemoryContextCallback reset_callback = {.func = reset_logged_days};
	bool found;

	if (logged_days == nullptr)
	{
		HASHCTL options = {.keysize = sizeof(LoggedDay),
						   .entrysize = sizeof(LoggedDay),
						   .hcxt = TopTransactionContext};

		logged_days = hash_create("topk_window negative weights", 16, &options,
								  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		MemoryContextRegisterResetCallback(TopTransactionContext, &reset_callback);
	}
	hash_search(logged_days, &day, HASH_ENTER, &found);
	return found;
}

static void
log_range_once(int64 stream_id, TimeRange range, int64 magnitude)
{
	if (!has_private_table(TABLE_INVALIDATION))
		return;
	push_fresh_snapshot();
	invalidate_range_once(stream_id, range, INVALIDATION_NEGATIVE_WEIGHTS, magnitude);
	PopActiveSnapshot();
}

static void
log_day_once(int64 stream_id, TimestampTz time, int64 magnitude)
{
	EpochSeconds start = is_finite_time(time) ?
							 round_down(convert_to_epoch_seconds(time), SECS_PER_DAY) :
							 TIME_NEG_INFINITY;

	if (!enter_logged_day((LoggedDay){stream_id, start, GetCurrentSubTransactionId(), magnitude}))
		log_range_once(stream_id, (TimeRange){start, start + SECS_PER_DAY}, magnitude);
}

/* Logs the day of an event of negative weight.  Needs no lock or snapshot. */
void
log_negative_weight(int64 stream_id, TimestampTz time)
{
	log_day_once(stream_id, time, UNKNOWN_ERROR);
}

/* The same for each sum of which "event" has a negative value. */
void
note_measure_weights(int64 stream_id, const Event *event)
{
	for (int i = 0; event->status == EVENT_COUNTED && i < event->measure_count; i++)
	{
		Bytes key = event->measures[i].key;

		if (event->measures[i].weight < 0 && !is_distinct_key(key))
			log_day_once(stream_id, event->time,
						 get_dimension_magnitude((Bytes){key.data, key.length - 1}));
	}
}

/* Version 1.0.0 kept no log.  Its streams have no type descriptors until they are next refreshed.
 */
static bool
has_unknown_weights(const StreamDefinition *definition)
{
	return (definition->has_null_type_columns || definition->item_descriptor == nullptr) &&
		   (definition->expressions[EXPRESSION_WEIGHT] || is_sink_table(definition->source_id));
}

/* Logs the whole history of a stream whose weights are unknown.  Needs LOCK_REFRESH. */
void
log_unknown_weights(const StreamDefinition *definition, const StreamState *state)
{
	if (has_unknown_weights(definition))
		log_range_once(definition->id,
					   (TimeRange){TIME_NEG_INFINITY + 1,
								   compute_end_time(Max(state->last_event, GetCurrentTimestamp()))},
					   UNKNOWN_ERROR);
}

/* Returns whether "range" may have a negative value of "measure", which may be null. */
bool
may_have_negative_weights(const StreamDefinition *definition, const Measure *measure,
						  TimeRange range)
{
	List *days = list_invalidations(definition->id, INVALIDATION_NEGATIVE_WEIGHTS,
									INVALIDATION_NEGATIVE_WEIGHTS);
	int64 magnitude =
		measure ? get_dimension_magnitude(get_string_bytes(measure->prefix)) : UNKNOWN_ERROR;
	bool has_negative = measure == nullptr && has_unknown_weights(definition);

	foreach_ptr(Invalidation, day, days)
		has_negative |= day->magnitude == magnitude && do_ranges_overlap(day->range, range);
	list_free_deep(days);
	return has_negative;
}
