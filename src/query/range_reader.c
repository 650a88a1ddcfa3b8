/*
 * range_reader.c
 *		Loading the counts of a range of time, for the slices of a reader.
 *
 * Every read of stored counts goes through load_range_counts() or load_window_ranking().  They
 * use the active snapshot, and allocate in the current memory context.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "aggregate/day_block.h"
#include "aggregate/overflow.h"
#include "aggregate/segment_sum.h"
#include "capture/negative_weights.h"
#include "common/compat.h"
#include "query/range_reader.h"
#include "query/slice_limit.h"
#include "sketch/summary_format.h"
#include "storage/raw_events.h"

/* Decayed counts have this many decimal places, or fewer if they would overflow bigint. */
constexpr int DECAY_SCALE = 6;
constexpr int DECAY_SCALE_STEP = 3;

/* The state of one attempt to merge a plan. */
typedef struct RangeMerge
{
	const StreamReader *reader;
	const RangeRequest *request;
	const RangePlan *plan;
	BucketState sum;
	double unit;		  /* the count of one event with the factor 1 */
	double magnitude;	  /* see merge_scaled_part() */
	int64 error;		  /* of the invalid ranges, in events */
	Summary *cut_members; /* of a distinct count, those in buckets that the range cuts; or null */
	double cut_fraction;  /* the greatest part of such a bucket that is in the range */
	bool has_overflowed;
	double auxiliary_magnitude; /* the sum of the absolute totals of the parts */
	bool may_use_blocks;
	bool has_used_block;
} RangeMerge;

/* Raises an error if negative weights may invalidate the bounds of a bucket that is scaled. */
static void
check_weights(RangeMerge *merge, const PartialBucket *partial)
{
	const StreamReader *reader = merge->reader;
	const RangePlan *plan = merge->plan;

	if (merge->request->edge_policy != EDGE_BOUND)
		return;
	if (reader->is_auxiliary)
	{
		TimestampRange range = partial ? partial->extent : plan->range;

		if (may_have_negative_weights(reader->definition, reader->measure,
									  convert_to_covering_seconds(range)))
			merge->error = Max(merge->error, UNKNOWN_ERROR);
		return;
	}
	if (partial == nullptr && may_have_negative_weights(reader->definition, reader->measure,
														convert_to_covering_seconds(plan->range)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("half_life cannot be applied to the negative weights of stream \"%s\"",
					   reader->definition->name),
				errdetail("Weights that cancel out in a bucket do not cancel out once they decay."),
				errhint("Leave half_life out, or query a range without negative weights."));
	if (partial == nullptr ||
		!may_have_negative_weights(reader->definition, reader->measure,
								   convert_to_covering_seconds(partial->extent)))
		return;

	TimestampRange nearest = convert_to_timestamp_range(
		widen_to_buckets(reader, convert_to_covering_seconds(plan->range)));

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("stream \"%s\" cannot bound its counts from %s to %s", reader->definition->name,
				   format_timestamp(plan->range.start), format_timestamp(plan->range.end)),
			errdetail("The range ends inside a bucket that may have negative weights."),
			errhint("The nearest range that can be answered is since => '%s', until => '%s'.",
					format_timestamp(nearest.start), format_timestamp(nearest.end)));
}

/* Merges a part of a distinct count.  Members cannot be scaled, so uncertain ones stay apart. */
static void
merge_distinct_part(RangeMerge *merge, Bytes part, WeightFactor factor)
{
	if (factor.min == 1)
	{
		summary_merge_encoded(merge->sum.summary, part.data, part.length);
		return;
	}
	if (merge->cut_members == nullptr)
		merge->cut_members = make_distinct_state(merge->reader->definition->k).summary;
	merge->cut_fraction = Max(merge->cut_fraction, factor.estimate);
	summary_merge_encoded(merge->cut_members, part.data, part.length);
}

/* Merges an encoded part of "bucket".  "partial" is null for a whole bucket. */
static void
merge_part(RangeMerge *merge, Bytes part, BucketKey bucket, const PartialBucket *partial)
{
	WeightFactor factor = partial ? get_partial_factor(merge->plan, partial) :
									get_whole_factor(merge->plan, merge->reader, bucket);

	if (is_distinct_measure(merge->reader->measure))
	{
		merge_distinct_part(merge, part, factor);
		return;
	}
	if (merge->reader->is_auxiliary)
	{
		merge->auxiliary_magnitude +=
			fabs((double) summary_get_header(part.data, part.length).total);
		if (merge->auxiliary_magnitude > (double) MAX_MAGNITUDE)
			return;
	}
	check_part_overflow(merge->reader->definition, part);
	if (partial && !partial->is_contained)
		check_weights(merge, partial);
	factor = (WeightFactor){factor.estimate * merge->unit, factor.min * merge->unit,
							factor.max * merge->unit};
	merge->has_overflowed |= !merge_scaled_part(merge->sum.summary, part, factor,
												merge->request->items, &merge->magnitude);
}

static const PartialBucket *
find_partial_bucket(const RangePlan *plan, EpochSeconds time)
{
	for (int i = 0; i < plan->partial_count; i++)
		if (time >= plan->partial_buckets[i].bucket.start &&
			time < plan->partial_buckets[i].bucket.end)
			return &plan->partial_buckets[i];
	return nullptr;
}

/* Merges each raw event of one slice as a part of its second, or of its partial bucket. */
static void
merge_slice_raw_events(RangeMerge *merge, int64 slice_id)
{
	const StreamReader *reader = merge->reader;
	const RangePlan *plan = merge->plan;
	RawEventScan scan;
	RawEvent event;

	begin_raw_event_scan(&scan, reader->definition->id, slice_id, reader->state->refresh_number);
	while (fetch_raw_event(&scan, &event))
	{
		bool is_whole = event.time >= plan->inner_range.start && event.time < plan->inner_range.end;
		const PartialBucket *partial = is_whole ? nullptr : find_partial_bucket(plan, event.time);
		bool is_plain = is_whole && plan->decay.half_life == 0 && merge->request->items == nullptr;

		if (!is_whole && partial == nullptr)
			continue;

		BucketState part = {.summary = is_plain ? merge->sum.summary :
												  create_raw_summary(reader->definition->k)};

		add_entry_to_sum(&part, &event.entry);
		merge_part_counters(&merge->sum, &scan.parts);
		if (is_plain)
			continue;

		size_t size;
		char *encoded = summary_encode(part.summary, 1, CurrentMemoryContext, 0, &size);

		merge_part(merge, (Bytes){encoded, size}, (BucketKey){slice_id, LEVEL_SECOND, event.time},
				   partial);
		summary_free(part.summary);
		pfree(encoded);
	}
}

/* Merges one slice's parts in "buckets" after "after_refresh".  "partial" is null for whole ones.
 */
static void
merge_slice_buckets(RangeMerge *merge, int64 slice_id, BucketRange buckets,
					const PartialBucket *partial, int64 after_refresh)
{
	const StreamReader *reader = merge->reader;
	RowScan scan;

	begin_bucket_scan(&scan, reader->definition->id, slice_id, buckets);
	while (!merge->has_overflowed && fetch_next_row(&scan))
	{
		int64 refresh_number = get_int64_column(&scan, BUCKET_COLUMN_REFRESH_NUMBER);

		if (refresh_number <= after_refresh || refresh_number > reader->state->refresh_number)
			continue;

		merge_part(merge, get_bytea_column(&scan, BUCKET_COLUMN_SUMMARY), get_scanned_bucket(&scan),
				   partial);
		merge_part_counters(&merge->sum, &scan);
		CHECK_FOR_INTERRUPTS();
	}
	end_row_scan(&scan);
}

/* Merges one slice's whole "days" from the valid blocks among them, and the rest one by one. */
static void
merge_slice_days(RangeMerge *merge, int64 slice_id, BucketRange days)
{
	int64 stream_id = merge->reader->definition->id;
	DayBlock block;
	RowScan scan;

	begin_bucket_scan(&scan, stream_id, slice_id,
					  (BucketRange){LEVEL_DAY_BLOCK, days.start, days.end - DAY_BLOCK_SECONDS + 1});
	while (fetch_next_row(&scan))
	{
		if (!read_scanned_day_block(stream_id, &scan, &block))
			continue;
		merge->has_overflowed |=
			!merge_scaled_part(merge->sum.summary, get_bytea_column(&scan, BUCKET_COLUMN_SUMMARY),
							   UNIT_FACTOR, merge->request->items, &merge->magnitude);
		if (days.start < block.days.start)
			merge_slice_buckets(merge, slice_id,
								(BucketRange){LEVEL_DAY, days.start, block.days.start}, nullptr,
								-1);
		merge_slice_buckets(merge, slice_id, block.days, nullptr, block.max_refresh_number);
		days.start = block.days.end;
		merge->has_used_block = true;
	}
	end_row_scan(&scan);
	merge_slice_buckets(merge, slice_id, days, nullptr, -1);
}

static void
merge_buckets_of_slices(RangeMerge *merge, BucketRange buckets, const PartialBucket *partial)
{
	for (int i = 0; i < count_reader_slices(merge->reader); i++)
	{
		int64 slice_id = get_reader_slice(merge->reader, i)->id;

		if (merge->may_use_blocks && partial == nullptr && buckets.level == LEVEL_DAY &&
			buckets.end - buckets.start >= DAY_BLOCK_SECONDS)
			merge_slice_days(merge, slice_id, buckets);
		else
			merge_slice_buckets(merge, slice_id, buckets, partial, -1);
	}
}

static bool
are_top_ranks_exact(Summary *summary, uint32 rank_count)
{
	Ranking ranking = compute_ranking(summary, rank_count);
	bool is_exact = is_ranking_exact(summary, &ranking, rank_count);

	pfree(ranking.rows);
	return is_exact;
}

/* Blocks are truncated, so they must leave exact what the request needs. */
static bool
are_blocks_sufficient(const RangeMerge *merge)
{
	const ItemSet *items = merge->request->exact_items;
	int64 untracked_max = summary_get_untracked_bounds(merge->sum.summary).max;

	for (int i = 0; items && i < items->count; i++)
	{
		Bounds bounds =
			summary_estimate(merge->sum.summary, items->items[i].data, items->items[i].length);

		if (bounds.min != bounds.max || bounds.min < untracked_max)
			return false;
	}
	return are_top_ranks_exact(merge->sum.summary, merge->request->exact_rank_count);
}

/* Merges the plan with counts in units of 10^-scale.  Returns false if those would overflow. */
static bool
merge_plan(RangeMerge *merge, int scale)
{
	const StreamReader *reader = merge->reader;
	const RangePlan *plan = merge->plan;

	merge->sum = is_distinct_measure(reader->measure) ?
					 make_distinct_state(reader->definition->k) :
					 make_bucket_state(reader->definition->k,
									   reader->other_slices ? OVERALL_SLICE_ID : reader->slice.id);
	merge->unit = pow(10, scale);
	merge->magnitude = merge->auxiliary_magnitude = 0;
	merge->has_overflowed = scale > 0 && (double) merge->error * merge->unit > UNKNOWN_ERROR;
	for (int i = 0; i < plan->whole_count; i++)
		merge_buckets_of_slices(merge, plan->whole_buckets[i], nullptr);
	if (merge->has_used_block && !are_blocks_sufficient(merge))
	{
		merge->may_use_blocks = merge->has_used_block = false;
		summary_free(merge->sum.summary);
		return merge_plan(merge, scale);
	}
	for (int i = 0; i < plan->partial_count; i++)
		merge_buckets_of_slices(merge, plan->partial_buckets[i].bucket, &plan->partial_buckets[i]);
	for (int i = 0; i < count_reader_slices(reader); i++)
		if (get_reader_slice(reader, i)->id != OVERALL_SLICE_ID)
			merge_slice_raw_events(merge, get_reader_slice(reader, i)->id);
	if (is_distinct_measure(reader->measure))
		summary_finalize_distinct(merge->sum.summary, merge->cut_members, merge->cut_fraction);
	if (merge->cut_members)
		summary_free(merge->cut_members);
	if (plan->omits_decayed_events)
	{
		bool is_signed = may_have_negative_weights(reader->definition, reader->measure, ALL_TIME);

		summary_merge_header(merge->sum.summary,
							 &(SummaryHeader){.lossy = true, .untracked = {0, -is_signed, 1}});
	}
	return !merge->has_overflowed;
}

/* Finds out whether count segments add up to the plan's range. */
static void
find_segment_range(RangeCounts *counts, const RangePlan *plan)
{
	const StreamReader *reader = counts->reader;
	const StreamDefinition *definition = reader->definition;
	TimeRange range = plan->inner_range;

	if (!definition->is_exact || plan->partial_count > 0 || plan->decay.half_life > 0 ||
		range.start == TIME_NEG_INFINITY || is_distinct_measure(reader->measure))
		return;

	/* The segments of the current minute have no event after the end time. */
	if (range.end == reader->end_time)
		range.end = round_up_to_bucket(definition->time_zone, LEVEL_MINUTE, range.end);
	counts->has_segments = has_segments_for_range(definition, &reader->retention, range);
	counts->segment_range = range;
}

static const List *
get_segments(RangeCounts *counts)
{
	const StreamReader *reader = counts->reader;

	Assert(counts->has_segments);
	if (counts->segments == NIL)
		for (int i = 0; i < count_reader_slices(reader); i++)
			counts->segments =
				list_concat(counts->segments, list_range_segments(reader->definition, reader->state,
																  get_reader_slice(reader, i)->id,
																  counts->segment_range));
	return counts->segments;
}

/* Replaces the summary by the exact top "capacity" items.  counts->has_segments must be set. */
void
replace_with_exact_counts(RangeCounts *counts, uint32 capacity)
{
	int64 total = summary_get_total(counts->sum.summary);

	summary_free(counts->sum.summary);
	counts->sum.summary = build_exact_summary(counts->reader->definition, get_segments(counts),
											  capacity, nullptr, total);
}

/* Reading all exact counts is affordable for a closed range of up to a day. */
static bool
are_exact_counts_affordable(const RangeCounts *counts)
{
	TimeRange range = counts->segment_range;

	return counts->has_segments && range.end <= counts->reader->state->watermark &&
		   range.end - range.start <= SECS_PER_DAY + 2 * SECS_PER_HOUR;
}

/* Returns the most by which invalid ranges may make a count wrong. */
static int64
get_plan_error(const StreamReader *reader, const RangeRequest *request, const RangePlan *plan)
{
	TimeRange range = convert_to_covering_seconds(request->range);

	for (int i = 0; i < plan->partial_count; i++)
		range = (TimeRange){Min(range.start, plan->partial_buckets[i].bucket.start),
							Max(range.end, plan->partial_buckets[i].bucket.end)};

	/* Under decay, an event that follows as_of in its second may weigh up to 2. */
	return get_slice_error(reader->invalid_ranges, range, reader->slice.key) *
		   (request->decay.half_life > 0 ? 2 : 1);
}

/* Returns the sum of the reader's slices over request->range.  The stream must be refreshed. */
RangeCounts
load_range_counts(const StreamReader *reader, const RangeRequest *request)
{
	RangePlan plan;
	RangeMerge merge = {.reader = reader, .request = request, .plan = &plan};
	RangeCounts counts = {.reader = reader, .scale = request->decay.half_life ? DECAY_SCALE : 0};
	uint32 rank_count = request->exact_rank_count;

	Assert(is_finite_time(reader->end_time) && (request->items == nullptr || rank_count == 0));
	plan_range(&plan, reader, request->range, request->edge_policy, request->decay);
	merge.may_use_blocks = request->allows_day_blocks && request->decay.half_life == 0;
	check_slices_complete(reader, convert_to_epoch_seconds(plan.range.start));
	for (int i = 0; i < plan.partial_count; i++)
		check_slices_complete(reader, plan.partial_buckets[i].bucket.start);
	merge.error = get_plan_error(reader, request, &plan);
	if (request->decay.half_life > 0)
		check_weights(&merge, nullptr);
	while (!merge_plan(&merge, counts.scale))
	{
		if (counts.scale == 0)
			raise_sketch_error(SKETCH_OVERFLOW, "A decayed count is out of range for type bigint.");
		summary_free(merge.sum.summary);
		counts.scale -= DECAY_SCALE_STEP;
	}

	/* With an assignment, clang-tidy reports the pointers in "merge" as returned. */
	memcpy(&counts.sum, &merge.sum, sizeof(BucketState));
	counts.has_overflowed = merge.auxiliary_magnitude > (double) MAX_MAGNITUDE;
	counts.scale += get_measure_scale(reader->measure);

	if (merge.error > 0)
		widen_summary(counts.sum.summary, merge.error * (int64) merge.unit);
	else
		find_segment_range(&counts, &plan);
	if (rank_count > 0 && are_exact_counts_affordable(&counts) &&
		!are_top_ranks_exact(counts.sum.summary, rank_count))
		replace_with_exact_counts(
			&counts, Max(rank_count, summary_get_stored_capacity(reader->definition->k)));
	return counts;
}

/* Returns the bounds of "item", from the exact counts where the summary's are not exact. */
Bounds
get_item_bounds(RangeCounts *counts, Bytes item)
{
	Bounds bounds = summary_estimate(counts->sum.summary, item.data, item.length);

	if (counts->has_segments && bounds.min != bounds.max)
	{
		look_up_exact_count(counts->reader->definition->id, get_segments(counts), item,
							&bounds.count);
		bounds.min = bounds.max = bounds.count;
	}
	return bounds;
}

/* Calls load_range_counts() for a range whose ends are retained boundaries. */
BucketState
merge_range(const StreamReader *reader, TimeRange range, int exact_k)
{
	return load_range_counts(reader, &(RangeRequest){.range = convert_to_timestamp_range(range),
													 .exact_rank_count = exact_k})
		.sum;
}

/*
 * Returns the materialized top "k" of a declared window, whose "rows" is null if there is none:
 * the reader has several slices, the window was empty when its slice was last refreshed, or that
 * refresh had too many slices to materialize this one.
 */
Ranking
load_window_ranking(const StreamReader *reader, int window_index, int k)
{
	if (count_reader_slices(reader) != 1)
		return (Ranking){};
	if (!are_slices_complete(reader, TIME_NEG_INFINITY))
		check_slices_complete(reader, get_window_range(reader, window_index).start);

	Ranking ranking = load_ranking(reader->definition->id, reader->slice.id,
								   reader->definition->windows[window_index].id, k);

	if (is_overflow_ranking(&ranking))
		return (Ranking){};
	if (reader->invalid_ranges != NIL)
		widen_ranking(&ranking,
					  get_slice_error(reader->invalid_ranges,
									  get_window_range(reader, window_index), reader->slice.key));
	return ranking;
}
