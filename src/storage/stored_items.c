/*
 * stored_items.c
 *		Finding and erasing an item in all parts of a stream's buckets.
 *
 * Functions read in the active snapshot, and allocate in the current memory context.
 */
#include "postgres.h"

#include "storage/raw_events.h"
#include "storage/stored_items.h"

/* A RawEventFilter whose argument is the Bytes of an item. */
static RawEventAction
anonymize_item(void *item, const RawEvent *event)
{
	return !event->entry.is_anonymous && are_bytes_equal(event->entry.item, *(Bytes *) item) ?
			   RAW_EVENT_ANONYMIZE :
			   RAW_EVENT_KEEP;
}

/* Decodes the summary of the current row without loss. */
static Summary *
decode_scanned_summary(RowScan *scan, int k)
{
	Bytes encoded = get_bytea_column(scan, BUCKET_COLUMN_SUMMARY);

	return summary_decode(CurrentMemoryContext, k, encoded.data, encoded.length);
}

/* Returns whether a part of the slice, or with null of any slice, tracks "item".  May read them
 * all. */
bool
is_item_stored(int64 stream_id, int k, const int64 *slice_id, Bytes item)
{
	bool is_stored = false;
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_BUCKET, slice_id ? KEYS(*slice_id) : NO_KEYS);
	while (!is_stored && fetch_next_row(&scan))
	{
		if (get_scanned_bucket(&scan).level == LEVEL_RAW)
		{
			is_stored = filter_raw_events(get_bytea_column(&scan, BUCKET_COLUMN_SUMMARY),
										  anonymize_item, &item) != nullptr;
			continue;
		}

		Summary *summary = decode_scanned_summary(&scan, k);

		is_stored = summary_is_tracked(summary, item.data, item.length);
		summary_free(summary);
	}
	end_row_scan(&scan);
	return is_stored;
}

/*
 * Removes "item" from every part, and leaves its weight in the totals.  The caller holds
 * LOCK_MAINTENANCE and LOCK_REFRESH, for a replica those of its coordinator.
 */
void
erase_item_from_buckets(StreamStorage *storage, int k, Bytes item)
{
	RowScan scan;

	begin_prefix_scan(&scan, storage->stream_id, TABLE_BUCKET, NO_KEYS);
	while (fetch_next_row(&scan))
	{
		if (get_scanned_bucket(&scan).level == LEVEL_RAW)
		{
			filter_scanned_raw_part(storage, &scan, anonymize_item, &item);
			continue;
		}

		Summary *summary = decode_scanned_summary(&scan, k);

		if (summary_remove(summary, item.data, item.length))
			update_scanned_part(storage, &scan, summary, KEEP_ALL_ENTRIES);
		summary_free(summary);
	}
	end_row_scan(&scan);
	make_writes_visible();
}
