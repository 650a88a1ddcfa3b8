/*
 * view_counts.c
 *		The rows of the views of rankings, history, exact counts, the ledger and reconciliations.
 *
 * Each external function is a ViewProducer, for a reader that the user may read.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "aggregate/segment_sum.h"
#include "common/compat.h"
#include "common/count_math.h"
#include "maintenance/ledger.h"
#include "query/slice_limit.h"
#include "query/views/view_filter.h"
#include "query/views/view_rows.h"
#include "query/views/view_spelling.h"
#include "storage/raw_events.h"

/* Writes the rows of one minute, hour or day, whose "range" ends early if it is unfinished. */
typedef void (*PeriodProducer)(RowWriter *writer, StreamReader *reader, const ViewFilter *filter,
							   BucketLevel level, TimeRange range);

/* A scan of all slices leaves out the ranges that max_slices has left incomplete. */
static bool
should_read_range(const StreamReader *reader, const ViewFilter *filter, EpochSeconds start)
{
	if (filter->is_limited[FILTER_VALUE])
		check_slices_complete(reader, start);
	return are_slices_complete(reader, start);
}

/* Writes the rows of topk_rankings: the ranking of each declared window. */
void
produce_ranking_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	const StreamDefinition *definition = reader->definition;
	int shared_count = writer->next_column;

	for (int window = 0; window < definition->window_count; window++)
	{
		const char *name = get_window_spelling(filter, definition, window);

		if (!is_value_allowed(filter, FILTER_WINDOW_NAME, name) ||
			!should_read_range(reader, filter, get_window_range(reader, window).start))
			continue;

		Ranking ranking =
			read_window_ranking(reader, window, (int) Min(definition->k, filter->max_rank));

		writer->next_column = shared_count;
		append_string_column(writer, name);
		for (uint32 i = 0; i < ranking.count; i++)
		{
			append_ranked_columns(writer, reader, &ranking, i, get_window_range(reader, window));
			finish_row(writer, shared_count + 1);
		}
	}
}

/* Returns the "status" of a bucket last written by "refresh_number".  A minute has its hour's. */
static const char *
get_bucket_status(const StreamReader *reader, BucketLevel level, EpochSeconds start,
				  int64 refresh_number)
{
	const pg_tz *zone = reader->definition->time_zone;

	if (get_bucket_end(zone, level, start) > reader->state->watermark)
		return "provisional";

	/* The kinds are in order, so a range that awaits its repair comes first. */
	foreach_ptr(Invalidation, invalid, reader->invalid_ranges)
		if (do_ranges_overlap(invalid->range,
							  (TimeRange){start, get_bucket_end(zone, level, start)}))
			return invalid->kind == INVALIDATION_MISMATCH ? "mismatch" : "provisional";
	level = Max(level, LEVEL_HOUR);
	return get_outcome_status(get_reconcile_outcome(
		reader->definition->id, level, get_bucket_start(zone, level, start), refresh_number));
}

/* Returns the start of the first period in "range" that has a bucket or a raw event, or +infinity.
 */
static EpochSeconds
find_first_period(const StreamReader *reader, BucketRange range)
{
	const pg_tz *zone = reader->definition->time_zone;
	EpochSeconds start = find_first_bucket(reader->definition->id, reader->slice.id, range);

	if (reader->slice.id == OVERALL_SLICE_ID || range.start >= range.end)
		return start;

	TimeRange times = {round_up_to_bucket(zone, range.level, range.start),
					   round_up_to_bucket(zone, range.level, range.end)};

	times = find_raw_event_times(reader->definition->id, reader->slice.id, times);
	return Min(start, get_bucket_start(zone, range.level, times.start));
}

/* Calls "produce" for each minute, hour and day that "filter" accepts and that may have rows. */
static void
produce_period_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter,
					PeriodProducer produce)
{
	MemoryContext period_context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window period", ALLOCSET_DEFAULT_SIZES);
	const pg_tz *zone = reader->definition->time_zone;
	int shared_count = writer->next_column;

	for (BucketLevel level = LEVEL_MINUTE; level <= LEVEL_DAY; level++)
	{
		if (level == LEVEL_QUARTER ||
			!is_value_allowed(filter, FILTER_PERIOD, get_period_name(level)))
			continue;

		EpochSeconds unfinished_start = get_bucket_start(zone, level, reader->end_time);
		BucketRange remaining = {level,
								 Max(filter->start_range.start, reader->retention.start[level]),
								 Min(filter->start_range.end, unfinished_start)};

		writer->next_column = shared_count;
		append_string_column(writer, get_period_name(level));
		while (remaining.start <= unfinished_start)
		{
			MemoryContext oldcontext = MemoryContextSwitchTo(period_context);
			EpochSeconds start = find_first_period(reader, remaining);

			start = Min(start, unfinished_start);
			remaining.start = get_bucket_end(zone, level, start);
			if (start < reader->end_time && start < filter->start_range.end &&
				should_read_range(reader, filter, start))
				produce(writer, reader, filter, level,
						(TimeRange){start, Min(remaining.start, reader->end_time)});
			writer->next_column = shared_count + 1;
			MemoryContextSwitchTo(oldcontext);
			MemoryContextReset(period_context);
		}
	}
	MemoryContextDelete(period_context);
}

static void
produce_period_ranking(RowWriter *writer, StreamReader *reader, const ViewFilter *filter,
					   BucketLevel level, TimeRange range)
{
	int k = (int) Min(reader->definition->k, filter->max_rank);
	BucketState sum = merge_range(reader, range, k);
	Ranking ranking = compute_ranking(sum.summary, k);
	Datum status = make_bytea_datum(
		get_string_bytes(get_bucket_status(reader, level, range.start, sum.refresh_number)));
	bool has_ended = range.end == get_bucket_end(reader->definition->time_zone, level, range.start);
	int shared_count = writer->next_column;

	for (uint32 i = 0; i < ranking.count; i++)
	{
		append_ranked_columns(writer, reader, &ranking, i, range);
		append_column(writer, status, false);
		append_int64_column(writer, 1 + (has_ended ? sum.revision_count : 0));
		finish_row(writer, shared_count);
	}
}

/* Writes the rows of topk_history: the ranking of each minute, hour and day. */
void
produce_history_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	produce_period_rows(writer, reader, filter, produce_period_ranking);
}

/* Passes on the counts in "segments": by lookup those of the filter's items, or else all. */
static void
read_exact_counts(int64 stream_id, const List *segments, const ViewFilter *filter,
				  CountReceiver receive, void *argument)
{
	int64 count;

	if (!filter->is_limited[FILTER_ITEM])
	{
		CountHashTable *counts = create_count_table();

		add_segment_counts(counts, stream_id, segments, 1);
		drain_count_table(counts, false, receive, argument);
	}
	foreach_ptr(char, item, filter->allowed_values[FILTER_ITEM])
		if (look_up_exact_count(stream_id, segments, get_string_bytes(item), &count))
			receive(argument, get_string_bytes(item), 0, count);
}

static void
write_count_row(void *argument, Bytes item, uint64 hash, int64 count)
{
	RowWriter *writer = argument;
	int item_column = writer->next_column;

	if (count == 0)
		return;
	append_bytes_column(writer, item);
	append_int64_column(writer, count);
	finish_row(writer, item_column);
	pfree(DatumGetPointer(writer->values[item_column]));
}

static void
produce_period_counts(RowWriter *writer, StreamReader *reader, const ViewFilter *filter,
					  BucketLevel level, TimeRange range)
{
	BucketRange bucket = {level, range.start,
						  get_bucket_end(reader->definition->time_zone, level, range.start)};
	BucketState sum = make_bucket_counters();

	merge_buckets(&sum, reader->definition->id, reader->slice.id, bucket,
				  reader->state->refresh_number);
	append_seconds_column(writer, range.start);
	append_seconds_column(writer, range.end);
	append_string_column(writer, get_bucket_status(reader, level, range.start, sum.refresh_number));
	read_exact_counts(reader->definition->id,
					  list_segments(reader->state, reader->slice.id, bucket), filter,
					  write_count_row, writer);
}

/* Writes the rows of topk_exact_counts: each item's count in each minute, hour and day. */
void
produce_exact_count_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	if (reader->definition->is_exact)
		produce_period_rows(writer, reader, filter, produce_period_counts);
}

typedef struct LedgerOutput
{
	RowWriter *writer;
	int64 stream_id;
	const CountSegment *version;
	List *earlier_versions; /* of the same day */
} LedgerOutput;

static void
write_ledger_row(void *argument, Bytes item, uint64 hash, int64 adjustment)
{
	LedgerOutput *output = argument;
	RowWriter *writer = output->writer;
	int shared_count = writer->next_column;
	Datum item_text = make_bytea_datum(item);
	int64 earlier_count;

	look_up_exact_count(output->stream_id, output->earlier_versions, item, &earlier_count);
	append_seconds_column(writer, output->version->bucket.start);
	append_column(writer, item_text, false);
	append_column(writer, Int32GetDatum((int32) output->version->refresh_number), false);
	append_int64_column(writer, add_counts(earlier_count, adjustment));
	append_int64_column(writer, adjustment);
	append_timestamp_column(writer, output->version->written_at);
	finish_row(writer, shared_count);
	pfree(DatumGetPointer(item_text));
}

/* Writes the rows of topk_ledger: each adjustment, with the count that results from it. */
void
produce_ledger_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	LedgerOutput output = {.writer = writer, .stream_id = reader->definition->id};

	foreach_ptr(CountSegment, version,
				list_ledger_versions(reader->state, reader->slice.id, filter->start_range))
	{
		output.version = version;
		if (version->refresh_number == 1)
			output.earlier_versions = NIL;
		read_exact_counts(output.stream_id, list_make1(version), filter, write_ledger_row, &output);
		output.earlier_versions = lappend(output.earlier_versions, version);
	}
}

/* Writes the rows of topk_reconciliations. */
void
produce_reconciliation_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	int shared_count = writer->next_column;

	for (BucketLevel level = LEVEL_HOUR; level <= LEVEL_DAY; level++)
	{
		if (!is_value_allowed(filter, FILTER_PERIOD, get_period_name(level)))
			continue;
		foreach_ptr(Reconciliation, reconciliation,
					list_reconciliations(
						reader->definition->id,
						(BucketRange){level, filter->start_range.start, filter->start_range.end}))
		{
			append_reconciliation_columns(writer, reader->definition, reconciliation);
			finish_row(writer, shared_count);
		}
	}
}
