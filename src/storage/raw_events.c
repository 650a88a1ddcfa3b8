/*
 * raw_events.c
 *		The events that a small slice keeps with their times, outside the time buckets.
 *
 * Buckets cost a row for each second, minute, quarter, hour and day that has an event.  A
 * small slice instead appends its events to its one bucket of LEVEL_RAW, which is never
 * rolled up.  The sum of a time range is that of its buckets and of the raw events in it.
 *
 * A raw part is a lossless summary whose items are the events' times followed by their
 * items.  So it is compacted, exported and summed over nodes as any other part is.
 *
 * Functions read in the active snapshot, and allocate in the current memory context.
 */
#include "postgres.h"

#include "storage/raw_events.h"

/* A time is written as digits of 6 bits, which are valid text and sort in the order of time. */
constexpr int TIME_DIGITS = 8;
constexpr int DIGIT_BITS = 6;
constexpr int DIGIT_MASK = (1 << DIGIT_BITS) - 1;
constexpr EpochSeconds TIME_OFFSET = (int64) 1 << (TIME_DIGITS * DIGIT_BITS - 1);

/* One of these follows the time. */
constexpr char NAMED_MARK = ':';
constexpr char ANONYMOUS_MARK = '?';

constexpr uint32 PREFIX_BYTES = TIME_DIGITS + 1;

/* Returns the bucket that holds the slice's raw events. */
BucketKey
get_raw_bucket(int64 slice_id)
{
	return (BucketKey){slice_id, LEVEL_RAW, TIME_NEG_INFINITY};
}

/* Returns an empty summary for raw events, which evicts none. */
Summary *
create_raw_summary(int k)
{
	return summary_create(CurrentMemoryContext, ITEM_TEXT, k, RAW_BUCKET_CAPACITY);
}

/* Adds "event", whose time is finite and whose item has at most MAX_RAW_ITEM_BYTES. */
void
add_raw_event(Summary *raw, RawEvent event)
{
	Bytes item = event.entry.is_anonymous ? EMPTY_BYTES : event.entry.item;
	uint64 digits = (uint64) (event.time + TIME_OFFSET);
	char key[PREFIX_BYTES + MAX_RAW_ITEM_BYTES];

	Assert(is_finite_time(event.time) && item.length <= MAX_RAW_ITEM_BYTES);
	for (int i = TIME_DIGITS - 1; i >= 0; i--, digits >>= DIGIT_BITS)
		key[i] = (char) ('0' + (digits & DIGIT_MASK));
	key[TIME_DIGITS] = event.entry.is_anonymous ? ANONYMOUS_MARK : NAMED_MARK;
	memcpy(key + PREFIX_BYTES, item.data, item.length);
	summary_add(raw, key, PREFIX_BYTES + item.length, event.entry.weight);
}

static void
open_raw_part(SummaryReader *reader, Bytes part)
{
	if (!summary_reader_open(reader, part.data, part.length) || reader->header.lossy)
		raise_sketch_error(SKETCH_CORRUPT, "The raw events of a slice have an invalid header.");
}

static bool
read_raw_event(SummaryReader *reader, RawEvent *event)
{
	uint64 digits = 0;

	if (!summary_reader_next(reader))
	{
		if (reader->problem)
			raise_sketch_error(SKETCH_CORRUPT, reader->problem);
		return false;
	}
	if (reader->length < PREFIX_BYTES || reader->length > PREFIX_BYTES + MAX_RAW_ITEM_BYTES)
		raise_sketch_error(SKETCH_CORRUPT, "A raw event of a slice has an invalid length.");
	for (int i = 0; i < TIME_DIGITS; i++)
		digits = digits << DIGIT_BITS | ((reader->item[i] - '0') & DIGIT_MASK);
	*event = (RawEvent){.time = (EpochSeconds) digits - TIME_OFFSET,
						.entry = {{reader->item + PREFIX_BYTES, reader->length - PREFIX_BYTES},
								  reader->bounds.count,
								  reader->item[TIME_DIGITS] == ANONYMOUS_MARK}};
	return true;
}

/* Starts to scan the raw events that refreshes up to "max_refresh_number" wrote. */
void
begin_raw_event_scan(RawEventScan *scan, int64 stream_id, int64 slice_id, int64 max_refresh_number)
{
	begin_prefix_scan(&scan->parts, stream_id, TABLE_BUCKET, KEYS(slice_id, LEVEL_RAW));
	scan->max_refresh_number = max_refresh_number;
	scan->has_part = false;
}

/*
 * Reads the next event, in no particular order.  It is valid until the next call, and its part
 * is the current row of scan->parts.  After the last event, ends the scan and returns false.
 */
bool
fetch_raw_event(RawEventScan *scan, RawEvent *event)
{
	while (!scan->has_part || !read_raw_event(&scan->reader, event))
	{
		if (!fetch_next_row(&scan->parts))
		{
			end_row_scan(&scan->parts);
			return false;
		}
		scan->has_part = get_int64_column(&scan->parts, BUCKET_COLUMN_REFRESH_NUMBER) <=
						 scan->max_refresh_number;
		if (scan->has_part)
			open_raw_part(&scan->reader, get_bytea_column(&scan->parts, BUCKET_COLUMN_SUMMARY));
	}
	return true;
}

/* Returns the smallest range with the slice's raw events in "range": [+inf, -inf) if none. */
TimeRange
find_raw_event_times(int64 stream_id, int64 slice_id, TimeRange range)
{
	TimeRange times = {TIME_POS_INFINITY, TIME_NEG_INFINITY};
	RawEventScan scan;
	RawEvent event;

	begin_raw_event_scan(&scan, stream_id, slice_id, ANY_REFRESH);
	while (fetch_raw_event(&scan, &event))
		if (event.time >= range.start && event.time < range.end)
			times = (TimeRange){Min(times.start, event.time), Max(times.end, event.time + 1)};
	return times;
}

/* Returns what "filter" leaves of the encoded raw "part", or null if it changes nothing. */
Summary *
filter_raw_events(Bytes part, RawEventFilter filter, void *argument)
{
	SummaryReader reader;
	RawEvent event;
	bool has_changed = false;

	open_raw_part(&reader, part);
	while (!has_changed && read_raw_event(&reader, &event))
		has_changed = filter(argument, &event) != RAW_EVENT_KEEP;
	if (!has_changed)
		return nullptr;

	Summary *filtered = create_raw_summary(reader.header.k);

	open_raw_part(&reader, part);
	while (read_raw_event(&reader, &event))
	{
		RawEventAction action = filter(argument, &event);

		event.entry.is_anonymous |= action == RAW_EVENT_ANONYMIZE;
		if (action != RAW_EVENT_DELETE)
			add_raw_event(filtered, event);
	}
	return filtered;
}

/*
 * Applies "filter" to the raw part that is the current row of "scan", and returns whether that
 * changed it.  The caller holds LOCK_MAINTENANCE exclusively.
 */
bool
filter_scanned_raw_part(StreamStorage *storage, RowScan *scan, RawEventFilter filter,
						void *argument)
{
	Summary *filtered =
		filter_raw_events(get_bytea_column(scan, BUCKET_COLUMN_SUMMARY), filter, argument);

	if (filtered == nullptr)
		return false;
	if (summary_get_tracked_count(filtered) == 0)
		delete_current_row(storage, scan);
	else
		update_scanned_part(storage, scan, filtered, RAW_BUCKET_CAPACITY);
	summary_free(filtered);
	return true;
}
