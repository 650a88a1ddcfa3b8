/*
 * retention.c
 *		How far back each level of buckets is kept.
 */
#include "postgres.h"

#include "aggregate/window_range.h"
#include "refresh/retention.h"

/* Returns the earliest time that a keep_ option retains, counted back from the last event. */
static EpochSeconds
get_option_horizon(const StreamDefinition *definition, const StreamState *state,
				   IntervalOption option)
{
	int64 length = get_option_seconds(definition, option);
	EpochSeconds last = convert_to_epoch_seconds(state->last_event);

	if (length == UNBOUNDED_LENGTH || last == TIME_NEG_INFINITY ||
		last - length < convert_to_epoch_seconds(MIN_EVENT_TIME))
		return TIME_NEG_INFINITY;
	return last - length;
}

/*
 * Advances state->retention as far as the keep_ options and the windows allow at
 * state->end_time.  Each level's start is a boundary of the next level, which is
 * kept at least as long.  Nothing is deleted or saved.  It stays while it is held: see clock.c.
 */
void
advance_retention(const StreamDefinition *definition, StreamState *state)
{
	EpochSeconds needed[LEVEL_ALL] = {
		[LEVEL_SECOND] = state->end_time - 1 - SECS_PER_MINUTE,
		[LEVEL_MINUTE] = get_option_horizon(definition, state, OPTION_KEEP_MINUTES),
		[LEVEL_QUARTER] = TIME_POS_INFINITY,
		[LEVEL_HOUR] = get_option_horizon(definition, state, OPTION_KEEP_HOURS),
		[LEVEL_DAY] = get_option_horizon(definition, state, OPTION_KEEP_DAYS)};
	EpochSeconds horizon = TIME_POS_INFINITY;

	if (state->end_time < state->retention_held_until)
		return;
	for (int i = 0; i < definition->window_count; i++)
	{
		BucketRange required =
			get_required_buckets(definition->time_zone, &definition->windows[i], state->end_time);

		needed[required.level] = Min(needed[required.level], required.start);
	}

	for (BucketLevel level = LEVEL_SECOND; level < LEVEL_ALL; level++)
	{
		horizon = get_bucket_start(definition->time_zone, Min(level + 1, LEVEL_DAY),
								   Min(horizon, needed[level]));
		state->retention.start[level] = Max(state->retention.start[level], horizon);
	}
}
