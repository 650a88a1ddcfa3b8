/*
 * compaction.c
 *		Merging, rolling up and expiring the count segments of closed buckets.
 *
 * Only new segments are merged.  A late event becomes one more small segment at each
 * level, so large segments are never rewritten.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "aggregate/bucket_state.h"
#include "aggregate/overflow.h"
#include "aggregate/segment_sum.h"
#include "common/compat.h"
#include "maintenance/compaction.h"
#include "maintenance/ledger.h"
#include "storage/lock_conflict.h"
#include "storage/locks.h"
#include "storage/slice.h"

static const BucketLevel segment_levels[] = {LEVEL_MINUTE, LEVEL_HOUR, LEVEL_DAY};

/*
 * Returns the start of the first closed bucket of "level", from "start" on, that has
 * segments to merge; or +infinity.  Unless "slice_ids" is null, appends to that array
 * the slice of each of those segments.
 */
static EpochSeconds
find_unmerged_bucket(const StreamDefinition *definition, const StreamState *state,
					 BucketLevel level, EpochSeconds start, StringInfo slice_ids)
{
	const pg_tz *zone = definition->time_zone;
	EpochSeconds closed_until = get_bucket_start(zone, level, state->watermark);
	KeyPrefix inputs[] = {KEYS(level, SEGMENT_UNMERGED),
						  KEYS(get_finer_segment_level(level), SEGMENT_MERGED)};
	EpochSeconds first = TIME_POS_INFINITY;
	RowScan scan;

	for (size_t i = 0; i < lengthof(inputs); i++)
	{
		begin_range_scan(&scan, definition->id, INDEX_RUN_TIME, inputs[i], start, closed_until);
		if (fetch_next_row(&scan))
			first = Min(first, get_bucket_start(zone, level,
												get_int64_column(&scan, SEGMENT_COLUMN_START)));
		end_row_scan(&scan);
	}

	for (size_t i = 0; i < lengthof(inputs) && slice_ids && first != TIME_POS_INFINITY; i++)
	{
		begin_range_scan(&scan, definition->id, INDEX_RUN_TIME, inputs[i], first,
						 get_bucket_end(zone, level, first));
		while (fetch_next_row(&scan))
			write_bytes(slice_ids,
						(Bytes){(char *) &(int64){get_int64_column(&scan, SEGMENT_COLUMN_SLICE)},
								sizeof(int64)});
		end_row_scan(&scan);
	}
	return first;
}

/* A segment of a minute or an hour expires only once it is rolled up. */
static void
begin_expired_scan(RowScan *scan, const StreamState *state, BucketLevel level)
{
	begin_range_scan(scan, state->storage.stream_id, INDEX_RUN_TIME,
					 KEYS(level, level == LEVEL_DAY ? SEGMENT_MERGED : SEGMENT_ROLLED_UP),
					 TIME_NEG_INFINITY, state->retention.start[level]);
}

/* Returns whether compact_segments() has work in the active snapshot.  Needs no lock. */
bool
needs_segment_compaction(const StreamDefinition *definition, const StreamState *state)
{
	bool is_needed =
		definition->is_exact && find_pending_ledger_day(definition, state) != TIME_POS_INFINITY;

	for (size_t i = 0; definition->is_exact && !is_needed && i < lengthof(segment_levels); i++)
	{
		RowScan scan;

		begin_expired_scan(&scan, state, segment_levels[i]);
		is_needed = fetch_next_row(&scan) ||
					find_unmerged_bucket(definition, state, segment_levels[i], TIME_NEG_INFINITY,
										 nullptr) != TIME_POS_INFINITY;
		end_row_scan(&scan);
	}
	return is_needed;
}

/* Replaces "sum", that of "bucket", by an exact one, unless its ranking is exact already. */
static void
replace_with_exact_summary(const StreamDefinition *definition, StreamState *state, BucketKey bucket,
						   BucketRange range, BucketState sum)
{
	Ranking ranking = compute_ranking(sum.summary, definition->k);

	if (bucket.start < state->retention.start[bucket.level] || has_overflowed(&sum) ||
		is_ranking_exact(sum.summary, &ranking, definition->k))
		return;
	sum.summary = build_exact_summary(definition, list_segments(state, bucket.slice_id, range),
									  get_bucket_capacity(definition->k, bucket, true), sum.summary,
									  ranking.total);
	replace_bucket(state, bucket, &sum, summary_get_tracked_count(sum.summary));
}

static void
write_merged_segment(StreamState *state, BucketKey bucket, const List *inputs)
{
	CountHashTable *counts = create_count_table();
	SegmentWriter writer;

	add_segment_counts(counts, state->storage.stream_id, inputs, 1);
	begin_segment(&writer, &state->storage, bucket, SEGMENT_MERGED, state->refresh_number);
	drain_count_table(counts, true, write_segment_count, &writer);
	end_segment(&writer);
}

/* Merges the unmerged segments of "bucket", and the merged ones of the level below, into one. */
static void
merge_bucket_segments(const StreamDefinition *definition, StreamState *state, BucketKey bucket)
{
	BucketRange range = {bucket.level, bucket.start,
						 get_bucket_end(definition->time_zone, bucket.level, bucket.start)};
	BucketRange finer = {get_finer_segment_level(bucket.level), range.start, range.end};
	List *unmerged = append_segments_in_state(NIL, state, bucket.slice_id, range, SEGMENT_UNMERGED);
	List *children = append_segments_in_state(NIL, state, bucket.slice_id, finer, SEGMENT_MERGED);

	if (unmerged == NIL && children == NIL)
		return;

	BucketState sum = make_bucket_state(definition->k, bucket.slice_id);

	merge_buckets(&sum, definition->id, bucket.slice_id, get_bucket_range(bucket),
				  state->refresh_number);
	if (children == NIL && list_length(unmerged) == 1)
		set_segment_state(&state->storage, linitial(unmerged), SEGMENT_MERGED);
	else
	{
		List *inputs = list_concat_copy(unmerged, children);

		/* Segments whose sum would overflow stay apart. */
		if (!has_overflowed(&sum))
			write_merged_segment(state, bucket, inputs);
		else
			foreach_ptr(CountSegment, segment, inputs)
				write_merged_segment(state, bucket, list_make1(segment));
		foreach_ptr(CountSegment, segment, unmerged)
			delete_segment(&state->storage, segment);
		foreach_ptr(CountSegment, segment, children)
			set_segment_state(&state->storage, segment, SEGMENT_ROLLED_UP);
	}
	make_writes_visible();
	replace_with_exact_summary(definition, state, bucket, range, sum);
}

static int
compare_slice_ids(const void *left, const void *right)
{
	int64 a = *(const int64 *) left;
	int64 b = *(const int64 *) right;

	return (a > b) - (a < b);
}

/* Merges every closed bucket of "level" that has new segments, in order of time and slice. */
static void
merge_level(const StreamDefinition *definition, StreamState *state, BucketLevel level)
{
	MemoryContext bucket_context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window merge", ALLOCSET_DEFAULT_SIZES);
	StringInfoData slice_ids;

	initStringInfo(&slice_ids);

	MemoryContext oldcontext = MemoryContextSwitchTo(bucket_context);

	for (EpochSeconds start = TIME_NEG_INFINITY;
		 (start = find_unmerged_bucket(definition, state, level, start, &slice_ids)) !=
		 TIME_POS_INFINITY;
		 start = get_bucket_end(definition->time_zone, level, start))
	{
		int64 *ids = (int64 *) slice_ids.data;
		size_t count = slice_ids.len / sizeof(int64);

		qsort(ids, count, sizeof(int64), compare_slice_ids);
		for (size_t i = 0; i < count; i++)
			if (i == 0 || ids[i] != ids[i - 1])
			{
				merge_bucket_segments(definition, state, (BucketKey){ids[i], level, start});
				MemoryContextReset(bucket_context);
				check_worker_cancellation();
			}
		slice_ids.len = 0;
	}
	MemoryContextSwitchTo(oldcontext);
	MemoryContextDelete(bucket_context);
	pfree(slice_ids.data);
}

/*
 * Merges and rolls up the segments of all closed buckets that the active snapshot sees,
 * and deletes the expired ones.  The caller holds LOCK_MAINTENANCE, and saves "state".
 */
void
compact_segments(const StreamDefinition *definition, StreamState *state)
{
	BucketRange expired_days = {LEVEL_DAY, TIME_NEG_INFINITY, state->retention.start[LEVEL_DAY]};
	EpochSeconds last_day = TIME_NEG_INFINITY;

	Assert(holds_stream_lock(definition->id, LOCK_MAINTENANCE, ExclusiveLock));
	for (size_t i = 0; i < lengthof(segment_levels); i++)
		merge_level(definition, state, segment_levels[i]);

	/* An expired day can no longer be reconciled, so the ledger takes its counts as they are. */
	foreach_ptr(
		CountSegment, segment,
		append_segments_in_state(NIL, state, OVERALL_SLICE_ID, expired_days, SEGMENT_MERGED))
	{
		if (segment->bucket.start != last_day)
			finalize_ledger_day(definition, state, segment->bucket.start);
		last_day = segment->bucket.start;
	}
	apply_pending_adjustments(definition, state);

	for (size_t i = 0; i < lengthof(segment_levels); i++)
	{
		RowScan scan;

		begin_expired_scan(&scan, state, segment_levels[i]);
		while (fetch_next_row(&scan))
			delete_scanned_segment(&state->storage, &scan);
		end_row_scan(&scan);
	}
	make_writes_visible();
}
