/*
 * bucket_writer.c
 *		Writing a slice's new events to its buckets, rolling them up, and truncating them.
 *
 * An event goes into the finest level that is retained for its time, and from there
 * into every coarser bucket that already exists.  That is at most one part for each
 * level, however late the event is.  Rollups take it to the buckets that end later.
 */
#include "postgres.h"

#include "aggregate/overflow.h"
#include "refresh/bucket_writer.h"
#include "refresh/pinned_items.h"
#include "refresh/window_state.h"

/* Until a slice has this many events its top items are unstable, so open buckets evict nothing. */
constexpr int64 WARMUP_EVENT_COUNT = 200000;

/* A part that is being filled.  Each level has at most one, within the time of the next level's. */
typedef struct OpenPart
{
	BucketState sum; /* its summary is null while the level has no open part */
	TimeRange range;
} OpenPart;

typedef struct BucketWriter
{
	SliceRefreshState *refresh;
	const Summary *pins;
	OpenPart parts[LEVEL_EXPIRED + 1];
} BucketWriter;

static bool
is_bucket_closed(const RefreshContext *context, BucketKey bucket, EpochSeconds watermark)
{
	return get_bucket_end(context->definition->time_zone, bucket.level, bucket.start) <= watermark;
}

static uint32
get_open_capacity(const SliceRefreshState *refresh, BucketKey bucket)
{
	uint32 capacity = get_bucket_capacity(refresh->context->definition->k, bucket, false);

	return refresh->slice->event_count >= WARMUP_EVENT_COUNT ? capacity :
															   Max(capacity, WARMUP_EVENT_COUNT);
}

/* Returns whether readers have seen raw events in the period of "bucket". */
static bool
has_raw_events(const SliceRefreshState *refresh, BucketKey bucket)
{
	const StreamDefinition *definition = refresh->context->definition;
	TimeRange period = {bucket.start,
						get_bucket_end(definition->time_zone, bucket.level, bucket.start)};
	BucketState sum = make_bucket_counters();

	if (refresh->slice->is_stored)
		merge_raw_events(&sum, definition->id, bucket.slice_id, period,
						 refresh->context->state->refresh_number);
	return sum.part_count > 0;
}

/* Merges the parts of "bucket".  context->can_compact must be set. */
void
compact_parts(const RefreshContext *context, BucketKey bucket, uint32 capacity, const Summary *pins)
{
	StreamStorage *storage = &context->state->storage;
	int k = context->definition->k;
	int64 number = context->refresh_number;

	/* Until the final step, readers must not see the parts of this refresh. */
	Assert(context->can_compact);
	compact_bucket(storage, k, bucket, 0, context->is_final_step ? ANY_REFRESH : number - 1,
				   capacity, pins);
	if (!context->is_final_step)
		compact_bucket(storage, k, bucket, number, ANY_REFRESH, capacity, pins);
}

/* Stores one more part of "bucket", and compacts the bucket if it has too many. */
static void
store_part(SliceRefreshState *refresh, BucketKey bucket, BucketState *part)
{
	const RefreshContext *context = refresh->context;
	int k = context->definition->k;
	uint32 capacity = is_bucket_closed(context, bucket, context->watermark) ?
						  get_bucket_capacity(k, bucket, true) :
						  get_open_capacity(refresh, bucket);
	BucketState old = make_bucket_counters();

	/* Seconds expire before their parts accumulate, and have no version. */
	if (bucket.level > LEVEL_SECOND)
		merge_buckets(&old, context->definition->id, bucket.slice_id, get_bucket_range(bucket),
					  ANY_REFRESH);

	part->refresh_number = context->refresh_number;
	part->revision_count = bucket.level > LEVEL_SECOND &&
						   old.refresh_number < context->refresh_number &&
						   summary_get_tracked_count(part->summary) > 0 &&
						   is_bucket_closed(context, bucket, context->state->watermark) &&
						   (old.part_count > 0 || has_raw_events(refresh, bucket));
	if (summary_get_tracked_count(part->summary) > capacity)
		summary_set_pins(part->summary, get_pinned_items(refresh));
	append_bucket_part(&context->state->storage, bucket, part, capacity);

	if (old.part_count + 1 >= MAX_PARTS && context->can_compact)
		compact_parts(context, bucket, capacity, get_pinned_items(refresh));
}

/* Truncates "part" to an open bucket's capacity, so that its windows and parent merge no more. */
static void
truncate_summary(SliceRefreshState *refresh, BucketKey bucket, BucketState *part)
{
	uint32 capacity = get_open_capacity(refresh, bucket);
	size_t size;

	if (summary_get_tracked_count(part->summary) <= capacity + capacity / 2)
		return;
	summary_set_pins(part->summary, get_pinned_items(refresh));

	char *encoded = summary_encode(part->summary, capacity, CurrentMemoryContext, 0, &size);

	summary_free(part->summary);
	part->summary = make_bucket_state(refresh->context->definition->k, bucket.slice_id).summary;
	summary_merge_encoded(part->summary, encoded, size);
	pfree(encoded);
}

/* Returns the open part of "level", opening that of "time" if there is none. */
static BucketState *
get_open_part(BucketWriter *writer, BucketLevel level, EpochSeconds time)
{
	const StreamDefinition *definition = writer->refresh->context->definition;
	const Slice *slice = writer->refresh->slice;
	OpenPart *part = &writer->parts[level];

	if (part->sum.summary)
		return &part->sum;

	/* Once the top items are pinned, a summary that fits the processor's cache is enough. */
	part->sum = make_bucket_counters();
	part->sum.summary =
		slice->event_count < WARMUP_EVENT_COUNT || is_distinct_slice(slice->id) ?
			make_bucket_state(definition->k, slice->id).summary :
			create_stream_summary(definition->k, 2 * summary_get_working_capacity(definition->k));
	part->range = (TimeRange){get_bucket_start(definition->time_zone, level, time),
							  get_bucket_end(definition->time_zone, level, time)};
	summary_set_pins(part->sum.summary, writer->pins);
	return &part->sum;
}

/* Stores the open part of "level", if any, and adds it to its windows and its parent bucket. */
static void
close_part(BucketWriter *writer, BucketLevel level)
{
	SliceRefreshState *refresh = writer->refresh;
	const RefreshContext *context = refresh->context;
	BucketState *part = &writer->parts[level].sum;

	if (part->summary == nullptr)
		return;

	BucketKey bucket = {refresh->slice->id, level, writer->parts[level].range.start};
	BucketLevel parent_level = level >= LEVEL_DAY ? LEVEL_ALL : level + 1;
	bool has_parent =
		level != LEVEL_ALL &&
		(parent_level == LEVEL_ALL || get_bucket_end(context->definition->time_zone, parent_level,
													 bucket.start) <= context->state->end_time);

	truncate_summary(refresh, bucket, part);
	store_part(refresh, bucket, part);
	add_part_to_windows(refresh, bucket, has_parent, part);
	if (has_parent)
	{
		BucketState *parent = get_open_part(writer, parent_level, bucket.start);

		add_state_to_sum(parent, part);
		parent->source_row_count += part->source_row_count;
	}
	summary_free(part->summary);
	part->summary = nullptr;
}

/* Adds the slice's batch to its buckets and its loaded windows.  It must be rolled up first. */
void
write_batch_to_buckets(SliceRefreshState *refresh)
{
	const RefreshContext *context = refresh->context;
	const SliceBatch *batch = refresh->batch;
	BucketKey smallest = {.slice_id = refresh->slice->id, .level = LEVEL_MINUTE};
	BucketWriter writer = {.refresh = refresh};

	Assert(refresh->slice->rolled_up_until == context->state->end_time);
	if (batch->entry_count > get_bucket_capacity(context->definition->k, smallest, true))
		writer.pins = get_pinned_items(refresh);

	for (int i = 0; i < batch->run_count; i++)
	{
		const EventRun *run = &batch->runs[i];
		BucketLevel level = get_retained_level(&context->state->retention, LEVEL_SECOND, run->time);

		for (BucketLevel ended = LEVEL_SECOND; ended <= LEVEL_DAY; ended++)
			if (writer.parts[ended].range.end <= run->time)
				close_part(&writer, ended);
		if (level == LEVEL_ALL || run->time == TIME_NEG_INFINITY)
			level = LEVEL_EXPIRED;

		BucketState *part = get_open_part(&writer, level, run->time);

		add_entries_to_sum(part, run->entries);
		part->source_row_count += run->source_row_count;
	}

	for (BucketLevel level = LEVEL_SECOND; level <= LEVEL_DAY; level++)
		close_part(&writer, level);
	close_part(&writer, LEVEL_EXPIRED);
	close_part(&writer, LEVEL_ALL);
}

/* Returns the start of the bucket of "level" whose events are in finer levels only, or +infinity.
 */
static EpochSeconds
get_pending_bucket_start(const SliceRefreshState *refresh, BucketLevel level)
{
	const Slice *slice = refresh->slice;
	EpochSeconds start =
		get_bucket_start(refresh->context->definition->time_zone, level, slice->rolled_up_until);

	return slice->last_event_time >= start ? start : TIME_POS_INFINITY;
}

/* Returns the end time at which the slice next needs roll_up_buckets(), or +infinity. */
EpochSeconds
get_next_rollup_time(const SliceRefreshState *refresh)
{
	for (BucketLevel level = LEVEL_MINUTE; level <= LEVEL_DAY; level++)
		if (get_pending_bucket_start(refresh, level) != TIME_POS_INFINITY)
			return get_bucket_end(refresh->context->definition->time_zone, level,
								  refresh->slice->rolled_up_until);
	return TIME_POS_INFINITY;
}

/* Creates the buckets that end between slice->rolled_up_until and "until", from the level below. */
void
roll_up_buckets(SliceRefreshState *refresh, EpochSeconds until)
{
	const StreamDefinition *definition = refresh->context->definition;

	for (BucketLevel level = LEVEL_MINUTE; level <= LEVEL_DAY; level++)
	{
		BucketKey bucket = {refresh->slice->id, level, get_pending_bucket_start(refresh, level)};
		EpochSeconds end = get_bucket_end(definition->time_zone, level, bucket.start);

		if (end > until)
			continue;

		BucketState sum = make_bucket_state(definition->k, bucket.slice_id);

		if (refresh->materializes && refresh->slice->event_count >= WARMUP_EVENT_COUNT / 8)
			summary_set_pins(sum.summary, get_pinned_items(refresh));
		merge_buckets(&sum, definition->id, bucket.slice_id,
					  (BucketRange){level - 1, bucket.start, end}, ANY_REFRESH);
		if (sum.part_count > 0)
			store_part(refresh, bucket, &sum);
		if (sum.part_count > 0 && level == LEVEL_DAY)
			store_part(refresh, (BucketKey){bucket.slice_id, LEVEL_ALL, TIME_NEG_INFINITY}, &sum);
		summary_free(sum.summary);
		make_writes_visible();
	}
}

/* Compacts each bucket that has closed since slice->truncated_until into one small part. */
void
truncate_closed_buckets(SliceRefreshState *refresh)
{
	const RefreshContext *context = refresh->context;
	const StreamDefinition *definition = context->definition;
	Slice *slice = refresh->slice;

	Assert(context->can_compact);
	for (BucketLevel level = LEVEL_MINUTE; level <= LEVEL_DAY; level++)
	{
		BucketRange range = {level,
							 get_bucket_start(definition->time_zone, level, slice->truncated_until),
							 get_bucket_start(definition->time_zone, level, context->watermark)};

		if (range.start >= range.end)
			break;
		if (slice->last_event_time < range.start && !get_stream_traits(definition)->is_coordinator)
			continue;
		range.start = Max(range.start, context->state->retention.start[level]);
		while ((range.start = find_first_bucket(definition->id, slice->id, range)) !=
			   TIME_POS_INFINITY)
		{
			BucketKey bucket = {slice->id, level, range.start++};
			uint32 capacity = get_bucket_capacity(definition->k, bucket, true);
			BucketState old = make_bucket_counters();

			/* A small excess is the part's pins, or not worth a rewrite. */
			merge_buckets(&old, definition->id, slice->id, get_bucket_range(bucket), ANY_REFRESH);
			if (old.part_count > 1 ||
				(old.refresh_number < context->refresh_number &&
				 count_bucket_entries(definition->id, bucket) > capacity + capacity / 2))
				compact_parts(context, bucket, capacity, get_pinned_items(refresh));
		}
	}
	slice->truncated_until = context->watermark;
}
