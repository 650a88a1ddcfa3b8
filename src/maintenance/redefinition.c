/*
 * redefinition.c
 *		Invalidating the counts that a change of definition has outdated.
 *
 * A repair then rebuilds them from the source.  Until it has, and where the rows are gone, reads
 * of those times have wide bounds.  The caller has blocked the source's writers, holds
 * LOCK_REFRESH with a snapshot, and saves the state.
 */
#include "postgres.h"

#include "capture/source_traits.h"
#include "common/compat.h"
#include "common/string_compare.h"
#include "definition/alert_rules.h"
#include "definition/measures.h"
#include "maintenance/redefinition.h"
#include "storage/alert_log.h"
#include "storage/id_block.h"
#include "storage/invalidation_log.h"
#include "storage/locks.h"
#include "storage/queue.h"
#include "storage/slice.h"

/* Returns the end of the last second that has a row in "table", a queue; or -infinity. */
static EpochSeconds
get_queued_end_time(int64 stream_id, PrivateIndex table)
{
	EpochSeconds end_time = TIME_NEG_INFINITY;
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, table, NO_KEYS);
	while (fetch_next_row(&scan))
	{
		ChunkReader reader = make_chunk_reader(get_bytea_column(&scan, QUEUE_COLUMN_CHUNK));
		EventGroup group;
		Bytes record;
		Event event;

		while (reader.kind == CHUNK_SUMS && read_chunk_group(&reader, &group))
			end_time = Max(end_time, group.time + 1);
		while (reader.kind == CHUNK_EVENTS && read_chunk_event(&reader, &record))
		{
			decode_event(record, &event);
			end_time = Max(end_time, convert_to_epoch_seconds(event.time) + 1);
		}
	}
	end_row_scan(&scan);
	return end_time;
}

/* Returns a range that has all rows captured so far, filtered or not.  It is empty if none are. */
TimeRange
get_captured_range(const StreamState *state)
{
	int64 stream_id = state->storage.stream_id;
	EpochSeconds end_time = Max(get_queued_end_time(stream_id, TABLE_QUEUE),
								get_queued_end_time(stream_id, TABLE_WAITING));

	if (has_rows_in_range(stream_id, TABLE_BUCKET, NO_KEYS, PG_INT64_MIN, PG_INT64_MAX))
		end_time = Max(end_time, state->end_time);
	return (TimeRange){TIME_NEG_INFINITY, end_time};
}

/* Invalidates all counts so far: those of one dimension or measure prefix, or with null all. */
void
invalidate_stream_counts(const StreamDefinition *definition, StreamState *state,
						 const char *dimension_name)
{
	bool can_rebuild = can_reread_source(definition);
	TimeRange range = get_captured_range(state);

	Assert(holds_stream_lock(definition->id, LOCK_REFRESH, ExclusiveLock));

	/* A pending backfill reads all rows under the new definition. */
	if (range.start == range.end || (can_rebuild && state->is_backfilling))
		return;
	if (can_rebuild)
		range = ALL_TIME;
	if (dimension_name)
	{
		invalidate_dimension(definition->id, range, dimension_name);
		return;
	}
	invalidate_range(definition->id, range, INVALIDATION_STALE);
	state->redefined_at = TIME_NEG_INFINITY;

	/* The repair queues the ids of the rows that count under the new definition. */
	if (can_rebuild)
		delete_id_blocks(&state->storage, TIME_POS_INFINITY);
	make_writes_visible();
}

/* A measure of another kind or scale has other slices, so nothing else would resolve its items. */
static void
resolve_alerts_of_replaced_measures(const StreamDefinition *previous,
									const StreamDefinition *definition, StreamState *state)
{
	foreach_ptr(AlertRule, rule, list_alert_rules(definition))
	{
		const Measure *old = find_measure(previous, rule->fields[ALERT_MEASURE]);

		if (old && !find_measure_by_prefix(definition, old->prefix))
			resolve_triggered_items(&state->storage, rule->fields[ALERT_NAME], state->as_of);
	}
}

/*
 * Returns the dimension names and measure prefixes whose counts under "previous" are not those
 * under "definition", or one null for all counts.  It allocates in the current memory context.
 */
List *
list_redefined_counts(const StreamDefinition *previous, const StreamDefinition *definition)
{
	List *names = NIL;

	if (!are_texts_equal(previous->expressions[EXPRESSION_FILTER],
						 definition->expressions[EXPRESSION_FILTER]))
		return list_make1(nullptr);
	for (int i = 0; i < definition->dimension_count; i++)
	{
		const Dimension *dimension = &definition->dimensions[i];
		const Dimension *old = find_dimension(previous, dimension->name);

		if (old == nullptr || !are_texts_equal(old->expression, dimension->expression))
			names = lappend(names, pstrdup(dimension->name));
	}
	for (int i = 0; i < definition->measure_count; i++)
	{
		const Measure *measure = &definition->measures[i];
		const Measure *old = find_measure_by_prefix(previous, measure->prefix);

		if (old == nullptr || !are_texts_equal(old->text, measure->text))
			names = lappend(names, pstrdup(measure->prefix));
	}
	return names;
}

/* Invalidates what differs between the counts of "previous" and those of "definition". */
void
invalidate_redefined_counts(const StreamDefinition *previous, const StreamDefinition *definition,
							StreamState *state)
{
	resolve_alerts_of_replaced_measures(previous, definition, state);

	/* A coordinator has the invalid ranges of its nodes. */
	if (get_stream_traits(definition)->is_coordinator)
		return;
	foreach_ptr(char, name, list_redefined_counts(previous, definition))
	{
		invalidate_stream_counts(definition, state, name);
		if (name == nullptr)
			return;
	}

	/* Under a longer dedupe_for, the open buckets may repeat ids that have been forgotten. */
	if (definition->expressions[EXPRESSION_ID] && can_reread_source(definition) &&
		state->watermark != TIME_NEG_INFINITY &&
		get_option_seconds(previous, OPTION_DEDUPE_FOR) !=
			get_option_seconds(definition, OPTION_DEDUPE_FOR))
		invalidate_range(definition->id, (TimeRange){state->watermark, TIME_POS_INFINITY},
						 INVALIDATION_STALE);
}
