/*
 * raw_writer.c
 *		Writing the new events of a small slice as raw events.
 *
 * That takes one row, and leaves nothing to do when a minute, an hour or a day ends.
 */
#include "postgres.h"

#include "aggregate/overflow.h"
#include "refresh/bucket_writer.h"
#include "refresh/raw_writer.h"
#include "storage/raw_events.h"

/* Every merge of a range decodes all of the slice's raw events. */
constexpr size_t MAX_RAW_BYTES = (size_t) 32 * 1024;

/* Adds the events of "batch" to "raw".  Returns false if one of them cannot be a raw event. */
static bool
collect_raw_events(Summary *raw, const SliceBatch *batch)
{
	for (int i = 0; i < batch->run_count; i++)
	{
		ByteReader reader = make_byte_reader(batch->runs[i].entries);
		RawEvent event = {.time = batch->runs[i].time};

		while (read_item_entry(&reader, &event.entry))
		{
			if (event.time == TIME_NEG_INFINITY || event.entry.item.length > MAX_RAW_ITEM_BYTES ||
				get_magnitude(event.entry.weight) > MAX_RAW_WEIGHT)
				return false;
			add_raw_event(raw, event);
		}
	}
	return true;
}

/* Returns the number of the slice's raw parts, and adds their sizes to *size_bytes. */
static int
measure_raw_parts(int64 stream_id, int64 slice_id, size_t *size_bytes)
{
	int part_count = 0;
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_BUCKET, KEYS(slice_id, LEVEL_RAW));
	for (; fetch_next_row(&scan); part_count++)
		*size_bytes += get_bytea_column_size(&scan, BUCKET_COLUMN_SUMMARY);
	end_row_scan(&scan);
	return part_count;
}

/*
 * Stores the slice's batch as raw events and returns true, if the slice is small and its rankings
 * are not materialized.  slice->event_count already includes the batch.
 */
bool
try_write_raw_events(SliceRefreshState *refresh)
{
	const RefreshContext *context = refresh->context;
	const SliceBatch *batch = refresh->batch;
	const Slice *slice = refresh->slice;
	BucketKey bucket = get_raw_bucket(slice->id);
	BucketState part = make_bucket_counters();

	/* Exact counts are stored by bucket, and so is the version that a late event raises. */
	if (refresh->materializes || context->definition->is_exact || is_distinct_slice(slice->id) ||
		slice->event_count > MAX_RAW_EVENTS || batch->entry_count > MAX_RAW_EVENTS ||
		(slice->is_stored && batch->runs[0].time < context->state->watermark))
		return false;

	size_t size_bytes = batch->size_bytes;
	int part_count =
		slice->is_stored ? measure_raw_parts(context->definition->id, slice->id, &size_bytes) : 0;

	part.summary = create_raw_summary(context->definition->k);
	part.refresh_number = context->refresh_number;
	if (size_bytes > MAX_RAW_BYTES || !collect_raw_events(part.summary, batch))
		return false;
	append_bucket_part(&context->state->storage, bucket, &part, RAW_BUCKET_CAPACITY);
	make_writes_visible();
	if (part_count + 1 >= MAX_PARTS && context->can_compact)
		compact_parts(context, bucket, RAW_BUCKET_CAPACITY, nullptr);
	return true;
}
