/*
 * reconcile_open.c
 *		The parts of a reconciliation that have no bucket of an hour or a day.
 *
 * Those are the current hour, the future and the expired days, which only a repair reads.  Each
 * has Reconciliations like the others, so that a loss of rows is noticed, but they are not logged.
 * A refresh rolls up the current hour and consumes the future, so their repair holds LOCK_REFRESH.
 */
#include "postgres.h"

#include "aggregate/bucket_state.h"
#include "common/compat.h"
#include "common/count_math.h"
#include "maintenance/reconcile_open.h"
#include "storage/locks.h"
#include "storage/queue.h"
#include "storage/slice.h"

static bool
is_time_planned(const ReconcileContext *context, EpochSeconds time)
{
	return is_range_covered(context->plan->ranges, time, time + 1);
}

static bool
is_future_planned(const ReconcileContext *context)
{
	return ((TimeRange *) llast(context->plan->ranges))->end > context->state->end_time;
}

static void
count_bucket_rows(ReconcileContext *context, BucketLevel level, EpochSeconds start,
				  RangeDecomposition buckets)
{
	Reconciliation *bucket = get_reconciliation(context, level, start, true);
	BucketState sum = make_bucket_state(context->definition->k, OVERALL_SLICE_ID);

	merge_decomposed_range(&sum, context->definition->id, OVERALL_SLICE_ID, &buckets, ANY_REFRESH);
	bucket->rows_inserted = sum.source_row_count;
	bucket->streamed_total = summary_get_total(sum.summary);
	summary_free(sum.summary);
}

static void
count_future_group(ReconcileContext *context, const EventGroup *group)
{
	Reconciliation *hour = get_reconciliation(
		context, LEVEL_HOUR,
		get_bucket_start(context->definition->time_zone, LEVEL_HOUR, group->time), true);
	ByteReader entries = make_byte_reader(group->entries);
	ItemEntry entry;

	hour->rows_inserted += group->row_count;
	while (read_item_entry(&entries, &entry))
		hour->streamed_total = add_counts(hour->streamed_total, entry.weight);
}

static void
count_future_rows(ReconcileContext *context)
{
	RowScan scan;

	begin_prefix_scan(&scan, context->definition->id, TABLE_WAITING, NO_KEYS);
	while (fetch_next_row(&scan))
	{
		ChunkReader reader = make_chunk_reader(get_bytea_column(&scan, QUEUE_COLUMN_CHUNK));
		EventGroup group;

		while (read_chunk_group(&reader, &group))
			if (group.slice_key.length == 0 && is_time_planned(context, group.time))
				count_future_group(context, &group);
	}
	end_row_scan(&scan);
}

/* Creates the Reconciliations of those parts that the plan has, with their inserted rows. */
void
count_open_rows(ReconcileContext *context)
{
	const pg_tz *zone = context->definition->time_zone;
	EpochSeconds end_time = context->state->end_time;
	EpochSeconds hour = get_bucket_start(zone, LEVEL_HOUR, end_time);
	EpochSeconds first_day = context->state->retention.start[LEVEL_DAY];

	if (((TimeRange *) linitial(context->plan->ranges))->start < first_day)
		count_bucket_rows(
			context, LEVEL_EXPIRED, TIME_NEG_INFINITY,
			(RangeDecomposition){2,
								 {{LEVEL_EXPIRED, TIME_NEG_INFINITY, TIME_POS_INFINITY},
								  {LEVEL_DAY, TIME_NEG_INFINITY, first_day}}});
	if (!is_future_planned(context))
		return;
	Assert(holds_stream_lock(context->definition->id, LOCK_REFRESH, ExclusiveLock));
	if (is_time_planned(context, hour))
		count_bucket_rows(context, LEVEL_HOUR, hour,
						  decompose_range(zone, (TimeRange){hour, end_time}, end_time));
	count_future_rows(context);
}

/* Removes the deferred events of the hours that are being replaced. */
void
delete_replaced_future(ReconcileContext *context)
{
	StreamStorage *storage = &context->state->storage;
	ChunkWriter writer;
	RowScan scan;

	if (!is_future_planned(context))
		return;
	init_chunk_writer(&writer, defer_chunk, storage);
	begin_prefix_scan(&scan, storage->stream_id, TABLE_WAITING, NO_KEYS);
	while (fetch_next_row(&scan))
	{
		ChunkReader reader = make_chunk_reader(get_bytea_column(&scan, QUEUE_COLUMN_CHUNK));
		EventGroup group;

		while (read_chunk_group(&reader, &group))
			if (!is_bucket_replaced(context, LEVEL_SECOND, group.time))
				write_chunk_group(&writer, &group);
		delete_current_row(storage, &scan);
	}
	end_row_scan(&scan);
	flush_chunk_writer(&writer);
}

static bool
is_bucket_closed(const ReconcileContext *context, const Reconciliation *bucket)
{
	return get_reconciled_end(context, bucket) <= context->state->watermark;
}

/* Returns the Reconciliations of the closed hours and days, in the current memory context. */
List *
list_closed_buckets(const ReconcileContext *context)
{
	List *closed = NIL;

	foreach_ptr(Reconciliation, bucket, context->buckets)
		if (bucket->level <= LEVEL_DAY && is_bucket_closed(context, bucket))
			closed = lappend(closed, bucket);
	return closed;
}

/* Marks the open hours and days that have rows as unreconciled.  The caller holds LOCK_REFRESH. */
void
mark_open_buckets(const ReconcileContext *context, StreamState *state)
{
	foreach_ptr(Reconciliation, bucket, context->buckets)
	{
		if (bucket->level != LEVEL_HOUR || bucket->start >= context->state->end_time ||
			bucket->rows_found == 0)
			continue;

		Reconciliation day = {
			.level = LEVEL_DAY,
			.start = get_bucket_start(context->definition->time_zone, LEVEL_DAY, bucket->start)};

		if (!is_bucket_closed(context, bucket))
			mark_unreconciled(&state->storage, LEVEL_HOUR, bucket->start, false);

		/* The ledger takes a day when it is reconciled as a whole. */
		if (!is_bucket_closed(context, &day) ||
			(context->plan->is_repair && bucket->rows_found != bucket->rows_inserted &&
			 !is_range_covered(context->plan->ranges, day.start,
							   get_reconciled_end(context, &day))))
			mark_unreconciled(&state->storage, LEVEL_DAY, day.start, false);
		make_writes_visible();
	}
}
