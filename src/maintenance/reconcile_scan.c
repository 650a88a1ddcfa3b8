/*
 * reconcile_scan.c
 *		Reading closed hours and days from the source, and deciding which to replace.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "aggregate/bucket_state.h"
#include "capture/combiner.h"
#include "common/count_math.h"
#include "definition/dimensions.h"
#include "maintenance/reconcile_ids.h"
#include "maintenance/reconcile_open.h"
#include "maintenance/reconcile_scan.h"
#include "storage/event_elements.h"
#include "storage/invalidation_log.h"
#include "capture/purge_log.h"
#include "storage/slice.h"
#include "storage/tombstone.h"

typedef struct ReconcileScan
{
	ReconcileContext *context;
	TimeRange range; /* of the rows that the running source query is for */
	TombstoneSet *tombstones;
	Combiner *combiner;
	ChunkWriter writer;
	IdSorter *id_sorter; /* null if the stream has no event_id */

	/* The finest retained bucket of the last event, cached since rows are mostly in order. */
	TimeRange bucket;
	Reconciliation *reconciliation; /* of its hour or day; null outside the plan's ranges */
} ReconcileScan;

/* Records the streamed totals of each hour and day that is wholly within "range". */
static void
load_streamed_totals(ReconcileContext *context, const TimeRange *range)
{
	const StreamDefinition *definition = context->definition;

	for (BucketLevel level = LEVEL_HOUR; level <= LEVEL_DAY; level++)
	{
		BucketRange buckets = {level, Max(range->start, context->state->retention.start[level]),
							   get_bucket_start(definition->time_zone, level, range->end)};

		for (; (buckets.start = find_first_bucket(definition->id, OVERALL_SLICE_ID, buckets)) !=
			   TIME_POS_INFINITY;
			 buckets.start++)
		{
			Reconciliation *reconciliation =
				get_reconciliation(context, level, buckets.start, true);
			BucketState sum = make_bucket_state(definition->k, OVERALL_SLICE_ID);

			merge_buckets(&sum, definition->id, OVERALL_SLICE_ID,
						  (BucketRange){level, buckets.start, buckets.start + 1}, ANY_REFRESH);
			reconciliation->rows_inserted = sum.source_row_count;
			reconciliation->streamed_total = summary_get_total(sum.summary);
			reconciliation->items_differed = summary_get_tracked_count(sum.summary);
			summary_free(sum.summary);
		}
	}
}

/* A ChunkReceiver that sorts groups by the hash and key of their slice, and then by time. */
static void
sort_chunk_groups(void *argument, Bytes chunk, int64 event_count, EpochSeconds first_time)
{
	RecordSorter *sorter = argument;
	ChunkReader reader = make_chunk_reader(chunk);
	EventGroup group;

	while (read_chunk_group(&reader, &group))
	{
		write_sort_key(sorter, hash_slice_key(group.slice_key));
		write_prefixed_bytes(&sorter->record, group.slice_key);
		write_sort_key(sorter, group.time);
		write_signed(&sorter->record, group.row_count);
		write_signed(&sorter->record, group.event_count);
		write_unsigned(&sorter->record, group.entry_count);
		write_bytes(&sorter->record, group.entries);
		add_sort_record(sorter);
	}
}

/* Returns what a counted row adds to the total. */
static int64
get_row_weight(const Event *event)
{
	if (!has_event_elements(event))
		return event->weight;

	ByteReader list = make_byte_reader(event->item);
	EventElement element;
	int64 weight = 0;

	while (read_event_element(&list, &element))
		weight = add_counts(weight, element.status == EVENT_SKIPPED ? 0 : event->weight);
	return weight;
}

static void
count_event(void *argument, Event *event)
{
	ReconcileScan *scan = argument;
	ReconcileContext *context = scan->context;
	const pg_tz *zone = context->definition->time_zone;
	EpochSeconds time = convert_to_epoch_seconds(event->time);

	if (unlikely(time < scan->bucket.start || time >= scan->bucket.end))
	{
		BucketLevel level = get_retained_level(&context->state->retention, LEVEL_SECOND, time);
		BucketLevel compared = get_comparison_level(context, time);

		scan->reconciliation = nullptr;
		scan->bucket = (TimeRange){time, time + 1};
		if (is_range_covered(context->plan->ranges, time, time + 1))
		{
			scan->bucket =
				(TimeRange){get_bucket_start(zone, level, time), get_bucket_end(zone, level, time)};
			scan->reconciliation =
				get_reconciliation(context, compared, get_bucket_start(zone, compared, time), true);
			scan->bucket.end =
				Min(scan->bucket.end, get_reconciled_end(context, scan->reconciliation));
		}
	}
	if (scan->reconciliation == nullptr)
		return;

	scan->reconciliation->rows_found++;
	if (event->status == EVENT_COUNTED)
	{
		scan->reconciliation->recounted_total =
			add_counts(scan->reconciliation->recounted_total, get_row_weight(event));
		if (likely(time < context->state->end_time))
		{
			context->first_event = Min(context->first_event, event->time);
			context->last_event = Max(context->last_event, event->time);
		}
		if (unlikely(scan->tombstones != nullptr))
			redact_event(scan->tombstones, event);
	}
	combine_event_and_spill(scan->combiner, event, scan->bucket.start, &scan->writer);
}

/* Counts an event without an id at once, and sorts one with an id for deduplication. */
static void
receive_event(void *argument, Event *event)
{
	ReconcileScan *scan = argument;
	EpochSeconds time = convert_to_epoch_seconds(event->time);

	if (time == TIME_NEG_INFINITY || time < scan->range.start || time >= scan->range.end)
		return;
	if (scan->id_sorter == nullptr || !add_row_to_id_sorter(scan->id_sorter, event))
		count_event(scan, event);
}

static void
read_source_groups(ReconcileContext *context)
{
	const StreamDefinition *definition = context->definition;
	bool is_indexed = is_event_time_indexed(definition);
	ReconcileScan scan = {.context = context,
						  .tombstones =
							  load_tombstones(definition->id, list_key_projections(definition)),
						  .combiner = create_combiner()};
	List *query_ranges = NIL;

	/* Without an index, one query reads all. */
	foreach_ptr(TimeRange, range, context->plan->ranges)
	{
		EpochSeconds start = get_lookback_start(context, range->start);

		query_ranges = append_time_range(
			query_ranges, query_ranges && !is_indexed ? TIME_NEG_INFINITY : start, range->end);
	}

	init_chunk_writer(&scan.writer, sort_chunk_groups, &context->groups);
	scan.id_sorter = create_id_sorter(context, query_ranges);
	foreach_ptr(TimeRange, range, query_ranges)
	{
		scan.range = *range;
		scan_source(definition, definition->source_id, *range, receive_event, &scan);
	}
	if (scan.id_sorter)
		drain_id_sorter(scan.id_sorter, count_event, &scan);
	write_combined_groups(scan.combiner, &scan.writer);
	flush_chunk_writer(&scan.writer);
	tuplesort_performsort(context->groups.state);
}

static bool
does_any_overlap(const List *invalidations, TimeRange range)
{
	foreach_ptr(Invalidation, invalidation, invalidations)
		if (do_ranges_overlap(invalidation->range, range))
			return true;
	return false;
}

/* Rows that one transaction deletes and attaches have moved, if their number and weight agree. */
static bool
has_hidden_purge(const List *purges, const Reconciliation *bucket, TimeRange range)
{
	bool is_unchanged = bucket->rows_found == bucket->rows_inserted &&
						bucket->recounted_total == bucket->streamed_total;

	foreach_ptr(Invalidation, purge, purges)
		if (do_ranges_overlap(purge->range, range) &&
			!(is_unchanged && purge->magnitude == PURGE_MAY_BE_MOVE))
			return true;
	return false;
}

/*
 * Sets the outcome of a bucket at its comparison level, and adds an hour's rows to its day.  In the
 * ranges of "uncounted", the number of rows does not show the "purges".
 */
static void
check_row_count(ReconcileContext *context, Reconciliation *bucket, const List *uncounted,
				const List *purges)
{
	TimeRange range = {bucket->start, get_reconciled_end(context, bucket)};
	const pg_tz *zone = context->definition->time_zone;
	TimeRange requested = context->plan->requested_range;
	MissingRowsAction action = bucket->start >= requested.start && bucket->start < requested.end ?
								   context->action :
								   MISSING_ROWS_MISMATCH;
	EpochSeconds day_start = get_bucket_start(zone, LEVEL_DAY, bucket->start);
	EpochSeconds day_end = get_bucket_end(zone, LEVEL_DAY, day_start);

	if (context->definition->subtracts_deletes)
		action = MISSING_ROWS_ACCEPT;
	if (bucket->rows_found < bucket->rows_inserted && action == MISSING_ROWS_ERROR)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the source of stream \"%s\" has lost rows", context->definition->name),
				errdetail("For the %s from %s it holds %lld of the %lld rows that were inserted.",
						  bucket->level == LEVEL_HOUR ? "hour" : "day",
						  timestamptz_to_str(bucket->start * USECS_PER_SEC),
						  (long long) bucket->rows_found, (long long) bucket->rows_inserted),
				errhint("To carry the loss into the counts, pass trust_source => true."));
	if (bucket->rows_found < bucket->rows_inserted && action == MISSING_ROWS_MISMATCH)
		bucket->outcome = OUTCOME_MISMATCH;

	if (bucket->rows_inserted > 0 && action != MISSING_ROWS_ACCEPT &&
		does_any_overlap(uncounted, range) && has_hidden_purge(purges, bucket, range))
		bucket->outcome = OUTCOME_MISMATCH;

	/* What the refreshes did not count may be the duplicates of purged rows. */
	if (bucket->has_unknown_ids && bucket->recounted_total > bucket->streamed_total &&
		action != MISSING_ROWS_ACCEPT)
		bucket->outcome = OUTCOME_MISMATCH;
	if (bucket->level >= LEVEL_DAY || day_end > context->state->end_time ||
		!is_range_covered(context->plan->ranges, day_start, day_end))
		return;

	/* A day is replaced as a whole only if all of its hours are. */
	Reconciliation *day = get_reconciliation(context, LEVEL_DAY, day_start, true);

	day->rows_found += bucket->rows_found;
	if (bucket->outcome == OUTCOME_MISMATCH)
		day->outcome = OUTCOME_MISMATCH;
}

/*
 * Reads the plan's ranges from the source into context->groups, and fills
 * context->buckets with their outcomes.  The source is locked.  Nothing is written.
 */
void
scan_reconcile_ranges(ReconcileContext *context)
{
	foreach_ptr(TimeRange, range, context->plan->ranges)
		load_streamed_totals(context, range);
	count_open_rows(context);
	read_source_groups(context);

	List *scanned = list_copy(context->buckets);
	List *uncounted =
		list_invalidations(context->definition->id, INVALIDATION_UNCOUNTED, INVALIDATION_MISMATCH);
	List *purges = uncounted ? list_lasting_purges(context->definition) : NIL;

	list_sort(scanned, compare_reconciliations);
	foreach_ptr(Reconciliation, bucket, scanned)
		if (bucket->level == get_comparison_level(context, bucket->start))
			check_row_count(context, bucket, uncounted, purges);
	list_sort(context->buckets, compare_reconciliations);
}
