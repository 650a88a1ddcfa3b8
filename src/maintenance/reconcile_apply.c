/*
 * reconcile_apply.c
 *		Replacing buckets and count segments by what a reconciliation has read.
 *
 * A slice's groups arrive in order of time, and are counted exactly at each level.  The
 * stored rows that nothing has replaced are then deleted, and the days and the all-time
 * bucket above the replaced hours are merged again.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "aggregate/bucket_state.h"
#include "aggregate/exact_topk.h"
#include "aggregate/overflow.h"
#include "aggregate/segment_sum.h"
#include "common/count_math.h"
#include "maintenance/reconcile_apply.h"
#include "maintenance/reconcile_open.h"
#include "storage/lock_conflict.h"
#include "storage/queue.h"
#include "storage/raw_events.h"
#include "storage/slice.h"

/* A bucket whose exact counts are being summed. */
typedef struct OpenBucket
{
	CountHashTable *counts; /* null while the level has no open bucket, and for a distinct count */
	Summary *members;		/* in place of "counts" for a distinct count */
	TimeRange range;
	int64 source_row_count;
} OpenBucket;

typedef struct ApplyState
{
	ReconcileContext *context;
	const StreamDefinition *definition;
	StreamState *state;
	Slice *slice;
	Summary *ranked_items; /* of the slice's materialized rankings */
	MemoryContext slice_context;
	MemoryContext bucket_context;
	OpenBucket open[LEVEL_EXPIRED + 1];
} ApplyState;

/* The consumers of one bucket's counts.  All but the first may be null. */
typedef struct CountConsumers
{
	ExactTopK *exact_topk;
	SegmentWriter *segment;
	CountHashTable *parent;
	CountHashTable *differences;
	int64 item_weight; /* the sum of the counts so far */
} CountConsumers;

static bool
is_bucket_open(const OpenBucket *bucket)
{
	return bucket->counts || bucket->members;
}

/* Returns the open bucket of "level", opening that of "time" if there is none. */
static OpenBucket *
get_open_bucket(ApplyState *apply, BucketLevel level, EpochSeconds time)
{
	const pg_tz *zone = apply->definition->time_zone;

	if (!is_bucket_open(&apply->open[level]))
	{
		MemoryContext oldcontext = MemoryContextSwitchTo(apply->slice_context);

		apply->open[level] = (OpenBucket){
			.range = {get_bucket_start(zone, level, time), get_bucket_end(zone, level, time)}};
		if (is_distinct_slice(apply->slice->id))
			apply->open[level].members = make_distinct_state(apply->definition->k).summary;
		else
			apply->open[level].counts = create_count_table();
		if (level == LEVEL_EXPIRED)
			apply->open[level].range.end = apply->state->retention.start[LEVEL_DAY];
		MemoryContextSwitchTo(oldcontext);
	}
	return &apply->open[level];
}

static void
distribute_count(void *argument, Bytes item, uint64 hash, int64 count)
{
	CountConsumers *consumers = argument;

	consumers->item_weight = add_counts(consumers->item_weight, count);
	add_exact_count(consumers->exact_topk, item, hash, count);
	if (consumers->segment)
		write_segment_count(consumers->segment, item, hash, count);
	if (consumers->parent)
		add_item_count(consumers->parent, item, hash, count);
	if (consumers->differences)
		add_item_count(consumers->differences, item, hash, count);
}

static void
count_nonzero(void *counter, Bytes item, uint64 hash, int64 count)
{
	*(int64 *) counter += count != 0;
}

static Bytes
encode_whole_summary(Summary *summary)
{
	size_t size;
	char *encoded = summary_encode(summary, KEEP_ALL_ENTRIES, CurrentMemoryContext, 0, &size);

	return (Bytes){encoded, size};
}

/*
 * Returns how many items in the top k of either summary have another count in the other.  Equal
 * distinct counts may have other members, so for those it is 1 if anything differs.
 */
static int64
count_ranking_differences(int k, Summary *old, Summary *new)
{
	if (summary_is_distinct(new))
		return !are_bytes_equal(encode_whole_summary(old), encode_whole_summary(new));

	Summary *seen = create_stream_summary(k, 4 * summary_get_working_capacity(k));
	Summary *both[] = {old, new};
	int64 difference_count = 0;

	for (int side = 0; side < 2; side++)
	{
		Ranking ranking = compute_ranking(both[side], k);

		for (uint32 i = 0; i < ranking.count; i++)
		{
			const RankedItem *row = &ranking.rows[i];

			if (summary_is_tracked(seen, row->item, row->length))
				continue;
			summary_pin(seen, row->item, row->length);
			difference_count +=
				summary_estimate(both[!side], row->item, row->length).count != row->bounds.count;
		}
	}
	return difference_count;
}

/* Returns the stored counts, with the slice's ranked items pinned: the replacement tracks both. */
static BucketState
load_old_bucket(ApplyState *apply, BucketKey bucket, TimeRange raw_range)
{
	BucketState old = make_bucket_state(apply->definition->k, bucket.slice_id);

	merge_buckets(&old, apply->definition->id, bucket.slice_id, get_bucket_range(bucket),
				  ANY_REFRESH);
	if (raw_range.start < raw_range.end)
		merge_raw_events(&old, apply->definition->id, bucket.slice_id, raw_range, ANY_REFRESH);
	pin_tracked_items(old.summary, apply->ranked_items);
	return old;
}

/* Replaces "old" by "new", with a new version if their counts differ. */
static void
store_new_bucket(ApplyState *apply, BucketKey bucket, const BucketState *old, BucketState *new,
				 uint32 capacity, int64 difference_count)
{
	bool has_changed =
		difference_count > 0 || summary_get_total(old->summary) != summary_get_total(new->summary);

	new->revision_count = old->revision_count + (has_changed && old->part_count > 0);
	replace_bucket(apply->state, bucket, new, capacity);
	if (has_changed && bucket.level != LEVEL_ALL)
		apply->context->first_change = Min(apply->context->first_change, bucket.start);
}

static bool
has_bucket_ended(const ApplyState *apply, BucketLevel level, EpochSeconds time)
{
	return get_bucket_end(apply->definition->time_zone, level, time) <= apply->state->end_time;
}

static bool
is_parent_replaced(const ApplyState *apply, BucketKey bucket)
{
	return bucket.level < LEVEL_DAY &&
		   is_bucket_replaced(apply->context, bucket.level + 1, bucket.start) &&
		   (bucket.level == LEVEL_SECOND ||
			has_bucket_ended(apply, bucket.level + 1, bucket.start));
}

/* As close_bucket(), for a distinct count. */
static void
close_distinct_bucket(ApplyState *apply, BucketLevel level)
{
	int k = apply->definition->k;
	OpenBucket open = apply->open[level];
	BucketKey bucket = {apply->slice->id, level, open.range.start};
	MemoryContext oldcontext = MemoryContextSwitchTo(apply->bucket_context);
	BucketState new = {.summary = open.members, .refresh_number = apply->state->refresh_number};
	BucketState old = load_old_bucket(apply, bucket, (TimeRange){});

	apply->open[level].members = nullptr;
	if (is_parent_replaced(apply, bucket))
		summary_merge(get_open_bucket(apply, level + 1, bucket.start)->members, open.members);
	if (open.range.end <= apply->state->end_time)
		store_new_bucket(apply, bucket, &old, &new, get_bucket_capacity(k, bucket, true),
						 count_ranking_differences(k, old.summary, new.summary));
	summary_free(open.members);
	MemoryContextSwitchTo(oldcontext);
	MemoryContextReset(apply->bucket_context);
	check_worker_cancellation();
}

/*
 * Stores the open bucket of "level" and its count segment, and adds it to the next level.  A
 * bucket exists only once it has ended, but the current minute has a segment.
 */
static void
close_bucket(ApplyState *apply, BucketLevel level)
{
	const StreamDefinition *definition = apply->definition;
	OpenBucket open = apply->open[level];
	BucketKey bucket = {apply->slice->id, level, open.range.start};
	Reconciliation *reconciliation =
		bucket.slice_id == OVERALL_SLICE_ID && level >= LEVEL_HOUR ?
			get_reconciliation(apply->context, level, bucket.start, false) :
			nullptr;
	bool replaces_parent = is_parent_replaced(apply, bucket);
	bool has_segments = definition->is_exact && level <= LEVEL_DAY;
	bool is_rolled_up =
		level == LEVEL_MINUTE ? has_bucket_ended(apply, LEVEL_HOUR, bucket.start) : replaces_parent;
	MemoryContext oldcontext = MemoryContextSwitchTo(apply->bucket_context);
	BucketState new = {.source_row_count = open.source_row_count,
					   .refresh_number = apply->state->refresh_number};
	BucketState old = load_old_bucket(apply, bucket, open.range);
	CountConsumers consumers = {
		.exact_topk = create_exact_topk(
			definition->k, get_bucket_capacity(definition->k, bucket, true), old.summary)};
	int64 total = get_count_table_total(open.counts);
	int64 difference_count = 0;
	SegmentWriter segment;

	if (has_segments && get_segment_level(level) == level)
	{
		begin_segment(&segment, &apply->state->storage, bucket,
					  is_rolled_up ? SEGMENT_ROLLED_UP : SEGMENT_MERGED, new.refresh_number);
		consumers.segment = &segment;
	}
	if (has_segments && reconciliation && !has_overflowed(&old))
	{
		consumers.differences = create_count_table();
		add_segment_counts(consumers.differences, definition->id,
						   list_segments(apply->state, OVERALL_SLICE_ID,
										 (BucketRange){level, open.range.start, open.range.end}),
						   -1);
	}
	if (replaces_parent)
	{
		OpenBucket *parent = get_open_bucket(apply, level + 1, bucket.start);

		consumers.parent = parent->counts;
		parent->source_row_count += open.source_row_count;
	}

	apply->open[level].counts = nullptr;
	drain_count_table(open.counts, consumers.segment != nullptr, distribute_count, &consumers);
	if (consumers.parent)
		add_anonymous_count(consumers.parent, subtract_counts(total, consumers.item_weight));
	if (consumers.segment)
		end_segment(&segment);

	new.summary = finish_exact_topk(consumers.exact_topk, total);
	if (consumers.differences)
		drain_count_table(consumers.differences, false, count_nonzero, &difference_count);
	else
		difference_count = count_ranking_differences(definition->k, old.summary, new.summary);
	if (open.range.end <= apply->state->end_time)
		store_new_bucket(apply, bucket, &old, &new, summary_get_tracked_count(new.summary),
						 difference_count);
	if (reconciliation)
	{
		reconciliation->recounted_total = total;
		reconciliation->items_differed = difference_count;
	}

	MemoryContextSwitchTo(oldcontext);
	MemoryContextReset(apply->bucket_context);
	check_worker_cancellation();
}

static void
close_buckets_before(ApplyState *apply, EpochSeconds time)
{
	for (BucketLevel level = LEVEL_SECOND; level <= LEVEL_EXPIRED; level++)
		if (is_bucket_open(&apply->open[level]) && apply->open[level].range.end <= time)
			(apply->open[level].members ? close_distinct_bucket : close_bucket)(apply, level);
}

/* Appends a copy of "slice" to context->changed_slices, and returns the copy. */
static Slice *
add_changed_slice(ReconcileContext *context, const Slice *slice)
{
	MemoryContext oldcontext = MemoryContextSwitchTo(GetMemoryChunkContext(context));
	Slice *copy = palloc_object(Slice);

	*copy = *slice;
	copy->key = copy_bytes(slice->key);
	context->changed_slices = lappend(context->changed_slices, copy);
	MemoryContextSwitchTo(oldcontext);
	return copy;
}

/* Must be called in apply->slice_context, which it resets. */
static void
begin_slice(ApplyState *apply, Slice *slice)
{
	MemoryContextReset(apply->slice_context);
	apply->slice = slice;
	apply->ranked_items = make_bucket_state(apply->definition->k, slice->id).summary;
	pin_ranked_items(apply->definition, slice->id, apply->ranked_items);
	pin_items_of_other_measures(apply->definition, apply->state, slice, apply->ranked_items);
}

/* Returns whether max_slices allows the new slice "key", which has a bucket at "time". */
static bool
admit_slice(ReconcileContext *context, Bytes key, BucketLevel level, EpochSeconds time)
{
	Bytes base_key = get_base_slice_key(key);

	/* Slices arrive in the order of their ids, so a measure's base slice has been decided. */
	if (base_key.length == 0)
		return true;
	if (is_measure_key(key))
		return hash_slice_key(base_key) <= context->last_new_slice_id ||
			   find_slice(context->state, base_key, &(Slice){});
	if (context->state->slice_count + context->new_slice_count < context->definition->max_slices)
	{
		context->new_slice_count++;
		context->last_new_slice_id = hash_slice_key(key);
		return true;
	}
	context->slices_refused_until = Max(
		context->slices_refused_until, get_bucket_end(context->definition->time_zone, level, time));
	return false;
}

/* Replaces each bucket for which the source has rows, and defers the rows of the future. */
static void
replace_scanned_buckets(ApplyState *apply)
{
	ReconcileContext *context = apply->context;
	ByteReader record;
	ChunkWriter future;

	init_chunk_writer(&future, defer_chunk, &apply->state->storage);
	while (read_sorted_record(&context->groups, &record))
	{
		read_sort_key(&record);

		Bytes key = read_prefixed_bytes(&record);
		EpochSeconds time = read_sort_key(&record);
		BucketLevel level = get_retained_level(&apply->state->retention, LEVEL_SECOND, time);
		EventGroup group = {.slice_key = key, .time = time, .row_count = read_signed(&record)};

		group.event_count = read_signed(&record);
		group.entry_count = (uint32) read_unsigned(&record);
		group.entries = read_bytes(&record, record.end - record.position);
		if (!is_bucket_replaced(context, level, time))
			continue;
		if (time >= apply->state->end_time)
		{
			write_chunk_group(&future, &group);
			continue;
		}

		MemoryContext oldcontext = MemoryContextSwitchTo(apply->slice_context);

		if (apply->slice == nullptr || !are_bytes_equal(key, apply->slice->key))
		{
			Slice slice;

			close_buckets_before(apply, TIME_POS_INFINITY);
			if (!find_slice(apply->state, key, &slice) && !admit_slice(context, key, level, time))
			{
				MemoryContextSwitchTo(oldcontext);
				continue;
			}
			begin_slice(apply, add_changed_slice(context, &slice));
		}
		close_buckets_before(apply, time);

		OpenBucket *bucket =
			get_open_bucket(apply, level == LEVEL_ALL ? LEVEL_EXPIRED : level, time);

		bucket->source_row_count += group.row_count;
		if (bucket->members)
			add_entries_to_sum(&(BucketState){.summary = bucket->members}, group.entries);
		else
			add_entry_counts(bucket->counts, group.entries, 1);
		apply->slice->last_event_time = Max(apply->slice->last_event_time, time);
		MemoryContextSwitchTo(oldcontext);
	}
	close_buckets_before(apply, TIME_POS_INFINITY);
	flush_chunk_writer(&future);
	tuplesort_end(context->groups.state);
}

/* Deletes the old parts and segments of the replaced buckets for which the source has no rows. */
static void
delete_stale_rows(ReconcileContext *context, BucketRange range)
{
	StreamStorage *storage = &context->state->storage;
	EpochSeconds current_hour =
		get_bucket_start(context->definition->time_zone, LEVEL_HOUR, context->state->end_time);
	RowScan scan;

	begin_range_scan(&scan, storage->stream_id, INDEX_BUCKET_TIME, KEYS(range.level), range.start,
					 range.end);
	while (fetch_next_row(&scan))
	{
		BucketKey bucket = get_scanned_bucket(&scan);
		Slice slice;

		if (is_row_written_since(&scan, context->first_command_id) ||
			!is_bucket_replaced(context, range.level, bucket.start))
			continue;
		delete_current_row(storage, &scan);
		context->first_change = Min(context->first_change, bucket.start);
		if ((range.level >= LEVEL_HOUR || bucket.start >= current_hour) &&
			load_slice(storage->stream_id, bucket.slice_id, &slice))
			add_changed_slice(context, &slice);
	}
	end_row_scan(&scan);

	for (SegmentState state = SEGMENT_UNMERGED;
		 context->definition->is_exact && state <= SEGMENT_ROLLED_UP; state++)
	{
		begin_range_scan(&scan, storage->stream_id, INDEX_RUN_TIME, KEYS(range.level, state),
						 range.start, range.end);
		while (fetch_next_row(&scan))
			if (!is_row_written_since(&scan, context->first_command_id) &&
				is_bucket_replaced(context, range.level,
								   get_int64_column(&scan, SEGMENT_COLUMN_START)))
				delete_scanned_segment(storage, &scan);
		end_row_scan(&scan);
	}
	make_writes_visible();
}

/* A RawEventFilter whose argument is the ReconcileContext. */
static RawEventAction
delete_if_replaced(void *argument, const RawEvent *event)
{
	ReconcileContext *context = argument;
	BucketLevel level = get_retained_level(&context->state->retention, LEVEL_SECOND, event->time);

	if (!is_range_covered(context->plan->ranges, event->time, event->time + 1) ||
		!is_bucket_replaced(context, level, event->time))
		return RAW_EVENT_KEEP;
	context->first_change = Min(context->first_change, event->time);
	return RAW_EVENT_DELETE;
}

/* Deletes the raw events in the periods of the replaced buckets. */
static void
delete_replaced_raw_events(ReconcileContext *context)
{
	StreamStorage *storage = &context->state->storage;
	RowScan scan;
	Slice slice;

	begin_prefix_scan(&scan, storage->stream_id, INDEX_BUCKET_TIME, KEYS(LEVEL_RAW));
	while (fetch_next_row(&scan))
		if (filter_scanned_raw_part(storage, &scan, delete_if_replaced, context) &&
			load_slice(storage->stream_id, get_scanned_bucket(&scan).slice_id, &slice))
			add_changed_slice(context, &slice);
	end_row_scan(&scan);
	make_writes_visible();
}

/* Returns the TimeRanges of the days of which some hours are replaced, and others not. */
static List *
list_partly_replaced_days(ReconcileContext *context)
{
	const pg_tz *zone = context->definition->time_zone;
	List *days = NIL;

	foreach_ptr(Reconciliation, bucket, context->buckets)
	{
		EpochSeconds start = get_bucket_start(zone, LEVEL_DAY, bucket->start);

		if (bucket->outcome == OUTCOME_RECOUNTED && bucket->level == LEVEL_HOUR &&
			bucket->start < context->state->end_time &&
			!is_bucket_replaced(context, LEVEL_DAY, start) &&
			(days == NIL || ((TimeRange *) llast(days))->start != start))
			days = list_concat(
				days, append_time_range(NIL, start, get_bucket_end(zone, LEVEL_DAY, start)));
	}
	return days;
}

/* Deletes a day's outdated segments.  Those of its hours count until they are rolled up again. */
static void
undo_day_rollup(StreamStorage *storage, const TimeRange *day)
{
	RowScan scan;

	begin_prefix_scan(&scan, storage->stream_id, INDEX_RUN_TIME,
					  KEYS(LEVEL_DAY, SEGMENT_MERGED, day->start));
	while (fetch_next_row(&scan))
		delete_scanned_segment(storage, &scan);
	end_row_scan(&scan);

	begin_range_scan(&scan, storage->stream_id, INDEX_RUN_TIME, KEYS(LEVEL_HOUR, SEGMENT_ROLLED_UP),
					 day->start, day->end);
	while (fetch_next_row(&scan))
	{
		CountSegment segment = get_scanned_segment(&scan);

		set_segment_state(storage, &segment, SEGMENT_MERGED);
	}
	end_row_scan(&scan);
	make_writes_visible();
}

/* Replaces "bucket" by the sum of "inputs". */
static void
remerge_bucket(ApplyState *apply, BucketKey bucket, const RangeDecomposition *inputs)
{
	int k = apply->definition->k;
	MemoryContext oldcontext = MemoryContextSwitchTo(apply->bucket_context);
	BucketState old = load_old_bucket(apply, bucket, (TimeRange){});
	BucketState new = make_bucket_state(k, bucket.slice_id);

	summary_set_pins(new.summary, apply->ranked_items);
	merge_decomposed_range(&new, apply->definition->id, bucket.slice_id, inputs, ANY_REFRESH);
	new.refresh_number = old.part_count > 0 ? old.refresh_number : new.refresh_number;
	if (old.part_count + new.part_count > 0)
		store_new_bucket(apply, bucket, &old, &new, get_bucket_capacity(k, bucket, false),
						 count_ranking_differences(k, old.summary, new.summary));
	MemoryContextSwitchTo(oldcontext);
	MemoryContextReset(apply->bucket_context);
	check_worker_cancellation();
}

/* Merges again those of the partly replaced "days" that have ended, and the all-time bucket. */
static void
remerge_parent_buckets(ApplyState *apply, Slice *slice, const List *days)
{
	EpochSeconds today =
		get_bucket_start(apply->definition->time_zone, LEVEL_DAY, apply->state->end_time);
	MemoryContext oldcontext = MemoryContextSwitchTo(apply->slice_context);

	begin_slice(apply, slice);
	foreach_ptr(TimeRange, day, days)
		if (day->start < today)
			remerge_bucket(apply, (BucketKey){slice->id, LEVEL_DAY, day->start},
						   &(RangeDecomposition){1, {{LEVEL_HOUR, day->start, day->end}}});
	if (((TimeRange *) linitial(apply->context->plan->ranges))->start < today)
		remerge_bucket(apply, (BucketKey){slice->id, LEVEL_ALL, TIME_NEG_INFINITY},
					   &(RangeDecomposition){2,
											 {{LEVEL_EXPIRED, TIME_NEG_INFINITY, TIME_POS_INFINITY},
											  {LEVEL_DAY, TIME_NEG_INFINITY, TIME_POS_INFINITY}}});
	MemoryContextSwitchTo(oldcontext);
}

static int
compare_slices(const ListCell *left, const ListCell *right)
{
	int64 a = ((Slice *) lfirst(left))->id;
	int64 b = ((Slice *) lfirst(right))->id;

	return (a > b) - (a < b);
}

/*
 * After scan_reconcile_ranges(), and in its snapshot, replaces the buckets whose outcome
 * is OUTCOME_RECOUNTED.  Leaves each changed slice once in context->changed_slices,
 * which the caller must save under LOCK_REFRESH.
 */
void
apply_reconciled_counts(ReconcileContext *context)
{
	ApplyState apply = {.context = context,
						.definition = context->definition,
						.state = context->state,
						.slice_context = AllocSetContextCreate(
							CurrentMemoryContext, "topk_window slice", ALLOCSET_DEFAULT_SIZES),
						.bucket_context = AllocSetContextCreate(
							CurrentMemoryContext, "topk_window bucket", ALLOCSET_DEFAULT_SIZES)};
	List *days = list_partly_replaced_days(context);
	List *distinct_slices = NIL;

	delete_replaced_future(context);
	replace_scanned_buckets(&apply);
	delete_replaced_raw_events(context);
	foreach_ptr(TimeRange, range, context->plan->ranges)
		for (BucketLevel level = LEVEL_SECOND; level <= LEVEL_EXPIRED; level++)
			if (level != LEVEL_ALL)
				delete_stale_rows(context, (BucketRange){level, range->start, range->end});
	foreach_ptr(TimeRange, day, days)
		undo_day_rollup(&context->state->storage, day);

	list_sort(context->changed_slices, compare_slices);
	foreach_ptr(Slice, slice, context->changed_slices)
	{
		Slice *last = distinct_slices ? llast(distinct_slices) : nullptr;

		if (last && last->id == slice->id)
			last->last_event_time = Max(last->last_event_time, slice->last_event_time);
		else
		{
			distinct_slices = lappend(distinct_slices, slice);
			remerge_parent_buckets(&apply, slice, days);
		}
	}
	context->changed_slices = distinct_slices;
	MemoryContextDelete(apply.slice_context);
	MemoryContextDelete(apply.bucket_context);
}
