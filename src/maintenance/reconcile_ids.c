/*
 * reconcile_ids.c
 *		Deduplicating the rows that a reconciliation reads.
 *
 * The rule is that of refresh/deduplicate.c.  It needs the rows of the dedupe_for before each
 * range, the lookback.  Where the source has lost some of those, the remembered ids stand in.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "aggregate/bucket_state.h"
#include "common/compat.h"
#include "maintenance/reconcile_ids.h"
#include "refresh/deduplicate.h"
#include "sketch/hash.h"
#include "storage/id_block.h"
#include "storage/invalidation_log.h"
#include "storage/queue.h"
#include "storage/slice.h"

/* The source's rows in one hour, in one day whose hours have expired, or in the expired days. */
typedef struct BucketRows
{
	EpochSeconds start; /* the hash key */
	EpochSeconds end;
	int64 row_count;
} BucketRows;

struct IdSorter
{
	ReconcileContext *context;
	const List *query_ranges;
	int64 lifetime;		  /* dedupe_for, in seconds, rounded up */
	RecordSorter records; /* by id, time and order of reading */
	int64 record_count;
	HTAB *bucket_rows;
	BucketRows *last_bucket;
};

static int64
get_id_lifetime(const StreamDefinition *definition)
{
	int64 length = get_interval_microseconds(definition->intervals[OPTION_DEDUPE_FOR]);

	return length / USECS_PER_SEC + (length % USECS_PER_SEC > 0);
}

/* Returns the time from which rows must be read to count those from "time" on. */
EpochSeconds
get_lookback_start(const ReconcileContext *context, EpochSeconds time)
{
	if (!context->definition->expressions[EXPRESSION_ID] || !is_finite_time(time))
		return time;
	time -= get_id_lifetime(context->definition);
	return time < convert_to_epoch_seconds(MIN_EVENT_TIME) ?
			   TIME_NEG_INFINITY :
			   get_bucket_start(context->definition->time_zone, get_comparison_level(context, time),
								time);
}

/*
 * Returns a sorter, in the current memory context, for the source's rows in the TimeRanges
 * "query_ranges"; or null if the stream has no event_id.
 */
IdSorter *
create_id_sorter(ReconcileContext *context, const List *query_ranges)
{
	if (!context->definition->expressions[EXPRESSION_ID])
		return nullptr;

	IdSorter *sorter = palloc_object(IdSorter);
	HASHCTL options = {.keysize = sizeof(EpochSeconds),
					   .entrysize = sizeof(BucketRows),
					   .hcxt = CurrentMemoryContext};

	*sorter = (IdSorter){.context = context,
						 .query_ranges = query_ranges,
						 .lifetime = get_id_lifetime(context->definition),
						 .bucket_rows = hash_create("topk_window source rows", 64, &options,
													HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	init_record_sorter(&sorter->records);
	return sorter;
}

static void
count_source_row(IdSorter *sorter, EpochSeconds time)
{
	BucketRows *bucket = sorter->last_bucket;

	if (bucket == nullptr || time < bucket->start || time >= bucket->end)
	{
		const pg_tz *zone = sorter->context->definition->time_zone;
		BucketLevel level = get_comparison_level(sorter->context, time);
		EpochSeconds start = get_bucket_start(zone, level, time);
		bool found;

		bucket = sorter->last_bucket = hash_search(sorter->bucket_rows, &start, HASH_ENTER, &found);
		if (!found)
			*bucket =
				(BucketRows){start,
							 get_reconciled_end(sorter->context,
												&(Reconciliation){.level = level, .start = start}),
							 0};
	}
	bucket->row_count++;
}

/* Must be called for every row with a time.  Returns whether it has an id, and is thus kept. */
bool
add_row_to_id_sorter(IdSorter *sorter, Event *event)
{
	RecordSorter *records = &sorter->records;
	EpochSeconds time = convert_to_epoch_seconds(event->time);

	count_source_row(sorter, time);
	if (event->id.length == 0)
		return false;
	write_sort_key(records, (int64) hash_item(event->id.data, event->id.length));
	write_prefixed_bytes(&records->record, event->id);
	write_sort_key(records, event->time);

	/* Of a row in the lookback, only the id and the time matter. */
	if (is_range_covered(sorter->context->plan->ranges, time, time + 1))
	{
		write_sort_key(records, sorter->record_count++);
		event->id = EMPTY_BYTES;
		encode_event(&records->record, event);
	}
	add_sort_record(records);
	return true;
}

/* Returns whether the caller accepts the loss of rows in the bucket that begins at "start". */
static bool
is_source_trusted(const ReconcileContext *context, EpochSeconds start)
{
	TimeRange requested = context->plan->requested_range;

	return context->action == MISSING_ROWS_ACCEPT && start >= requested.start &&
		   start < requested.end;
}

/* Appends to "ranges" the times within dedupe_for after a bucket of "buckets" that has lost rows.
 */
static List *
append_lost_lookbacks(List *ranges, const IdSorter *sorter, BucketRange buckets)
{
	const StreamDefinition *definition = sorter->context->definition;

	for (; (buckets.start = find_first_bucket(definition->id, OVERALL_SLICE_ID, buckets)) !=
		   TIME_POS_INFINITY;
		 buckets.start++)
	{
		const BucketRows *found =
			hash_search(sorter->bucket_rows, &buckets.start, HASH_FIND, nullptr);
		EpochSeconds end = get_bucket_end(definition->time_zone, buckets.level, buckets.start);
		BucketState stored = make_bucket_counters();

		merge_buckets(&stored, definition->id, OVERALL_SLICE_ID,
					  (BucketRange){buckets.level, buckets.start, buckets.start + 1}, ANY_REFRESH);
		if (!is_source_trusted(sorter->context, buckets.start) && end <= buckets.end &&
			(found ? found->row_count : 0) < stored.source_row_count)
			ranges = append_time_range(ranges, end, end + sorter->lifetime);
	}
	return ranges;
}

/* Returns the TimeRanges in which a row may repeat the id of one that the source has lost. */
static List *
list_lost_lookbacks(const IdSorter *sorter)
{
	const EpochSeconds *retained = sorter->context->state->retention.start;
	List *ranges = NIL;

	/* A deleted row that is subtracted makes no other row a duplicate. */
	if (sorter->context->definition->subtracts_deletes)
		return NIL;
	foreach_ptr(TimeRange, range, sorter->query_ranges)
	{
		ranges = append_lost_lookbacks(
			ranges, sorter,
			(BucketRange){LEVEL_DAY, range->start, Min(range->end, retained[LEVEL_HOUR])});
		ranges = append_lost_lookbacks(
			ranges, sorter,
			(BucketRange){LEVEL_HOUR, Max(range->start, retained[LEVEL_HOUR]), range->end});
	}
	return ranges;
}

/*
 * Decides from the remembered ids whether "event" is a duplicate, or marks its bucket as in doubt.
 * The first time of a run with a retraction may be that of a purged row, or the time that "event"
 * had before an update, so the bucket then keeps its counts and bounds.
 */
static void
classify_by_remembered_id(ReconcileContext *context, Bytes id, Event *event)
{
	EpochSeconds time = convert_to_epoch_seconds(event->time);
	BucketLevel level = get_comparison_level(context, time);
	EpochSeconds start = get_bucket_start(context->definition->time_zone, level, time);
	IdRun run;

	if (!find_id_run(context->definition->id, id, event->time, &run))
		get_reconciliation(context, level, start, true)->has_unknown_ids = true;
	else if (run.first_time == event->time)
		return;
	else if (run.refresh_number != ID_RETRACTED)
		event->status = EVENT_IGNORED;
	else if (!is_source_trusted(context, start))
		get_reconciliation(context, level, start, true)->outcome = OUTCOME_MISMATCH;
}

/*
 * Returns the times of the rows whose ids the stream may lack, and must still remember: those that
 * no trigger has seen, and those from before a change of definition, which has no end in time.
 */
static TimeRange
get_unseen_id_range(const IdSorter *sorter)
{
	const ReconcileContext *context = sorter->context;
	EpochSeconds horizon = get_id_horizon(context->definition, context->state);
	TimeRange range = {TIME_POS_INFINITY, TIME_NEG_INFINITY};

	foreach_ptr(
		Invalidation, invalidation,
		list_invalidations(context->definition->id, INVALIDATION_STALE, INVALIDATION_UNCOUNTED))
		if (invalidation->kind == INVALIDATION_UNCOUNTED ||
			invalidation->range.end == TIME_POS_INFINITY)
			range = (TimeRange){
				Min(range.start, get_lookback_start(context, invalidation->range.start)),
				Max(range.end, invalidation->range.end)};
	if (horizon != TIME_NEG_INFINITY)
		range.start = Max(range.start, horizon - sorter->lifetime);
	return range;
}

/*
 * Passes each kept row in the plan's ranges to "receive", a duplicate with the status
 * EVENT_IGNORED, and ends the sort.  Queues the ids that the stream may lack.
 */
void
drain_id_sorter(IdSorter *sorter, EventReceiver receive, void *argument)
{
	ReconcileContext *context = sorter->context;
	int64 max_gap = get_interval_microseconds(context->definition->intervals[OPTION_DEDUPE_FOR]);
	List *lost_lookbacks = list_lost_lookbacks(sorter);
	TimeRange unseen = get_unseen_id_range(sorter);
	StringInfo last_id = makeStringInfo();
	TimestampTz last_time = 0;
	ChunkWriter id_writer;
	ByteReader record;
	Event event;

	init_chunk_writer(&id_writer, enqueue_chunk,
					  &(StreamStorage){.stream_id = context->definition->id});
	id_writer.arrival_time = convert_to_epoch_seconds(GetCurrentTimestamp());
	tuplesort_performsort(sorter->records.state);
	while (read_sorted_record(&sorter->records, &record))
	{
		read_sort_key(&record);

		Bytes id = read_prefixed_bytes(&record);
		TimestampTz time = read_sort_key(&record);
		EpochSeconds second = convert_to_epoch_seconds(time);
		bool is_duplicate = are_bytes_equal(id, get_buffer_bytes(last_id)) &&
							is_within_length(last_time, time, max_gap);

		last_id->len = 0;
		write_bytes(last_id, id);
		last_time = time;
		if (second >= unseen.start && second < unseen.end)
		{
			event = make_id_only_event(id, time, context->state->refresh_number);
			write_chunk_event(&id_writer, &event);
		}
		if (!has_remaining_bytes(&record))
			continue;

		read_sort_key(&record);
		decode_event(read_bytes(&record, record.end - record.position), &event);
		if (is_duplicate)
			event.status = EVENT_IGNORED;
		else if (is_range_covered(lost_lookbacks, second, second + 1))
			classify_by_remembered_id(context, id, &event);
		receive(argument, &event);
	}
	flush_chunk_writer(&id_writer);
	tuplesort_end(sorter->records.state);
}
