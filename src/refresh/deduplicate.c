/*
 * deduplicate.c
 *		Counting each event id once.
 *
 * A row is a duplicate if an earlier row, by event time, has its id and is within dedupe_for of
 * it.  That depends on the source alone, so a refresh, a backfill and a reconciliation agree.
 *
 * Only the refresh decides, so concurrent writers need no coordination.  It sorts a batch's
 * ids and merges them into the stored blocks.  Increasing ids append full blocks.  A block
 * that gets few new ids is split, so a random id rewrites a few hundred bytes.
 *
 * A refresh cannot take back a counted row when an earlier one arrives, nor know the ids that
 * it has forgotten.  In both cases it invalidates the times in question.  If the source cannot
 * be read again, the first row to arrive is the one that counts.  Nor can it tell the duplicates in
 * a run from which a row was retracted, so it invalidates whatever joins such a run.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "capture/source_traits.h"
#include "common/count_math.h"
#include "definition/expressions.h"
#include "refresh/deduplicate.h"
#include "storage/chunk.h"
#include "storage/id_block.h"
#include "storage/invalidation_log.h"
#include "storage/locks.h"

/* The target size of a rewritten block is the first, plus the second for each new id. */
constexpr int MIN_BLOCK_BYTES = 400;
constexpr int BLOCK_BYTES_PER_NEW_ID = 128;

/* Ids outlast the watermark by dedupe_for divided by this, so that few late events need a repair.
 */
constexpr int64 LATENESS_DIVISOR = 4;

typedef struct QueuedEvent
{
	Bytes id;
	Bytes record; /* the encoded event */
	TimestampTz time;
	int64 priority; /* of the events with one id, the lowest is processed first */
	EpochSeconds arrival_time;
	uint32 sequence_number;
	bool is_duplicate;
	bool is_id_only;
	bool is_retraction;
} QueuedEvent;

/* The times within one hour whose counts may be wrong. */
typedef struct HourInvalidation
{
	int64 hour; /* the hash key */
	Invalidation invalidation;
} HourInvalidation;

struct Deduplicator
{
	const StreamDefinition *definition;
	StreamState *state;
	bool can_repair;	   /* the source can be read again */
	int64 lifetime;		   /* dedupe_for, in seconds */
	int64 max_gap;		   /* dedupe_for, in microseconds */
	EpochSeconds horizon;  /* runs that expire before this may have been forgotten */
	StringInfoData events; /* an array of QueuedEvent */
	StringInfoData runs;   /* an array of the IdRuns of the current id, by time */
	HTAB *invalid_hours;   /* of HourInvalidation; null while it is empty */
	size_t next_index;	   /* for read_deduplicated_event() */
};

static inline int
compare_queued_events(const QueuedEvent *a, const QueuedEvent *b)
{
	int order = compare_bytes(a->id, b->id);

	if (order != 0)
		return order;
	if (a->priority != b->priority)
		return a->priority < b->priority ? -1 : 1;
	return (a->sequence_number > b->sequence_number) - (a->sequence_number < b->sequence_number);
}

#define ST_SORT sort_queued_events
#define ST_ELEMENT_TYPE QueuedEvent
#define ST_COMPARE(a, b) compare_queued_events(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Returns the time before which expired ids are forgotten.  Events from it on need none of them. */
EpochSeconds
get_id_horizon(const StreamDefinition *definition, const StreamState *state)
{
	return state->watermark == TIME_NEG_INFINITY ?
			   TIME_NEG_INFINITY :
			   state->watermark -
				   get_option_seconds(definition, OPTION_DEDUPE_FOR) / LATENESS_DIVISOR;
}

/* Returns an empty deduplicator in the current memory context. */
Deduplicator *
create_deduplicator(const StreamDefinition *definition, StreamState *state)
{
	Deduplicator *deduplicator = palloc(sizeof(Deduplicator));

	*deduplicator = (Deduplicator){
		.definition = definition,
		.state = state,
		.can_repair = can_reread_source(definition),
		.lifetime = get_option_seconds(definition, OPTION_DEDUPE_FOR),
		.max_gap = get_interval_microseconds(definition->intervals[OPTION_DEDUPE_FOR]),
		.horizon = get_id_horizon(definition, state)};
	initStringInfo(&deduplicator->events);
	initStringInfo(&deduplicator->runs);
	return deduplicator;
}

/* Adds a chunk of events, which must outlive the deduplicator.  Returns the memory that they use.
 */
size_t
add_chunk_to_deduplicator(Deduplicator *deduplicator, Bytes chunk)
{
	ChunkReader reader = make_chunk_reader(chunk);
	bool is_node_local = get_stream_traits(deduplicator->definition)->is_node_local;
	int old_size = deduplicator->events.len;
	Event event;

	/* When a log is replayed, its events arrive at the time of the refresh. */
	QueuedEvent queued = {.arrival_time =
							  Min(reader.arrival_time, deduplicator->state->end_time - 1)};

	Assert(reader.kind == CHUNK_EVENTS);
	while (read_chunk_event(&reader, &queued.record))
	{
		decode_event(queued.record, &event);
		if (event.id.length > MAX_ID_BYTES)
			raise_sketch_error(SKETCH_CORRUPT, "A queued event's id is too long.");
		queued.id = event.id;
		queued.time =
			event.time == TIME_NEG_INFINITY ? queued.arrival_time * USECS_PER_SEC : event.time;

		/* Version 1.0.0 queued an id-only event as one without item, weight or slice. */
		queued.is_id_only =
			event.status == EVENT_ID_ONLY || (is_node_local && event.weight == 0 &&
											  event.item.length == 0 && event.slice_count == 0);
		queued.is_retraction = event.status == EVENT_ID_ONLY && event.weight == ID_RETRACTED;
		if (queued.is_retraction && !deduplicator->can_repair)
			continue;
		queued.priority = !deduplicator->can_repair ? queued.arrival_time :
						  queued.is_id_only			? PG_INT64_MIN :
													  queued.time;
		queued.sequence_number = deduplicator->events.len / sizeof(QueuedEvent);
		write_bytes(&deduplicator->events, (Bytes){(char *) &queued, sizeof(queued)});
	}
	return chunk.length + deduplicator->events.len - old_size;
}

/* Records that rows in "range" may be counted wrongly.  Their weight is known only if it is 1. */
static void
invalidate_rows(Deduplicator *deduplicator, TimeRange range, int64 row_count)
{
	HASHCTL options = {.keysize = sizeof(int64),
					   .entrysize = sizeof(HourInvalidation),
					   .hcxt = CurrentMemoryContext};
	bool found;

	if (!deduplicator->can_repair)
		return;
	if (deduplicator->invalid_hours == nullptr)
		deduplicator->invalid_hours = hash_create("topk_window invalid hours", 16, &options,
												  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	HourInvalidation *entry = hash_search(
		deduplicator->invalid_hours, &(int64){range.start / SECS_PER_HOUR}, HASH_ENTER, &found);
	Invalidation *invalidation = &entry->invalidation;

	if (!found)
		*invalidation = (Invalidation){
			.kind = INVALIDATION_STALE, .range = range, .logged_at = GetCurrentTimestamp()};
	invalidation->range.start = Min(invalidation->range.start, range.start);
	invalidation->range.end = Max(invalidation->range.end, range.end);
	invalidation->magnitude = has_unit_weights(deduplicator->definition) ?
								  Min(invalidation->magnitude + row_count, UNKNOWN_ERROR) :
								  UNKNOWN_ERROR;
}

static void
invalidate_second(Deduplicator *deduplicator, TimestampTz time)
{
	invalidate_rows(deduplicator,
					(TimeRange){convert_to_epoch_seconds(time), compute_end_time(time)}, 1);
}

/* Invalidates what a row at "time" changes if its id has a forgotten run: itself, or that run. */
static void
invalidate_late_row(Deduplicator *deduplicator, TimestampTz time)
{
	EpochSeconds second = convert_to_epoch_seconds(time);
	EpochSeconds first_event = convert_to_epoch_seconds(deduplicator->state->first_event);
	int64 lifetime = deduplicator->lifetime;

	if (second >= deduplicator->horizon || first_event >= deduplicator->horizon - lifetime ||
		first_event > second + lifetime + 1)
		return;

	/* A forgotten run ends at least dedupe_for before the horizon. */
	EpochSeconds end = Min(second + lifetime + 2, deduplicator->horizon - lifetime);

	invalidate_rows(deduplicator, (TimeRange){second, Max(second + 1, end)}, 1);
}

/*
 * Returns whether the counted row of "run" is wrong now that "event" precedes it.  An id-only
 * event comes from a repair, which has replaced the rows of the refreshes up to its weight.
 */
static bool
is_run_superseded(const IdRun *run, const QueuedEvent *event)
{
	Event decoded;

	if (!event->is_id_only)
		return event->time < run->first_time;
	if (run->refresh_number == ID_RETRACTED)
		return false;
	decode_event(event->record, &decoded);
	return event->time <= run->first_time && run->refresh_number > decoded.weight;
}

/* Returns the index of the first of "runs" that starts after "time". */
static int
find_next_run(const IdRun *runs, int run_count, TimestampTz time)
{
	int low = 0;

	for (int high = run_count; low < high;)
	{
		int middle = low + (high - low) / 2;

		if (runs[middle].first_time <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Decides whether "event" is a duplicate, and adds it to the runs of its id. */
static void
classify_event(Deduplicator *deduplicator, QueuedEvent *event)
{
	StringInfo array = &deduplicator->runs;
	IdRun *runs = (IdRun *) array->data;
	int run_count = (int) (array->len / sizeof(IdRun));
	int next = find_next_run(runs, run_count, event->time);
	bool joins_previous = next > 0 && (event->time <= runs[next - 1].last_time ||
									   is_within_length(runs[next - 1].last_time, event->time,
														deduplicator->max_gap));
	bool joins_next = next < run_count &&
					  is_within_length(event->time, runs[next].first_time, deduplicator->max_gap);
	IdRun merged = {event->time, event->time, event->arrival_time, 0};
	int first = next - joins_previous;
	int end = next + joins_next;

	event->is_duplicate = first < end;
	if (!event->is_id_only && !event->is_duplicate)
		merged.refresh_number = deduplicator->state->refresh_number + 1;
	if (!event->is_id_only && !joins_previous && joins_next)
		invalidate_second(deduplicator, event->time);
	if (!event->is_id_only && (!joins_previous || event->time > runs[first].last_time))
		invalidate_late_row(deduplicator, event->time);

	for (const IdRun *run = runs + first; run < runs + end; run++)
	{
		if (is_run_superseded(run, event))
			invalidate_second(deduplicator, run->first_time);
		merged =
			(IdRun){Min(merged.first_time, run->first_time), Max(merged.last_time, run->last_time),
					Max(merged.arrival_time, run->arrival_time),
					Max(merged.refresh_number, run->refresh_number)};
	}

	if (event->is_retraction)
		merged.refresh_number = ID_RETRACTED;
	if (merged.refresh_number == ID_RETRACTED && (event->is_retraction || !event->is_id_only))
		invalidate_rows(deduplicator,
						(TimeRange){convert_to_epoch_seconds(merged.first_time),
									compute_end_time(merged.last_time)},
						UNKNOWN_ERROR);

	/* Replace the joined runs by the merged one. */
	enlargeStringInfo(array, sizeof(IdRun));
	runs = (IdRun *) array->data;
	memmove(runs + first + 1, runs + end, (run_count - end) * sizeof(IdRun));
	runs[first] = merged;
	array->len = (int) ((run_count - (end - first) + 1) * sizeof(IdRun));
}

/* Classifies and writes the events with the id of "event".  Returns the first with another id. */
static QueuedEvent *
merge_id(Deduplicator *deduplicator, IdBlockReader *reader, IdBlockWriter *writer,
		 QueuedEvent *event, const QueuedEvent *end)
{
	StringInfo runs = &deduplicator->runs;
	Bytes id = event->id;

	runs->len = 0;
	for (; reader->has_entry && are_bytes_equal(get_entry_id(&reader->entry), id);
		 read_id_entry(reader))
		write_bytes(runs, (Bytes){(char *) &reader->entry.run, sizeof(IdRun)});
	for (; event < end && are_bytes_equal(event->id, id); event++)
	{
		CHECK_FOR_INTERRUPTS();
		classify_event(deduplicator, event);
	}

	const IdRun *last = (IdRun *) (runs->data + runs->len) - 1;

	for (const IdRun *run = (IdRun *) runs->data; run <= last; run++)
		if (run == last || get_id_run_expiry(run, deduplicator->lifetime) >= deduplicator->horizon)
			write_id_entry(writer, id, run);
	return event;
}

/* Merges into one stored block the events in its range of ids, and returns the next event. */
static QueuedEvent *
merge_id_block(Deduplicator *deduplicator, IdBlockWriter *writer, QueuedEvent *event,
			   const QueuedEvent *end)
{
	IdBlockReader reader;

	open_id_block(&reader, deduplicator->definition->id, event->id, deduplicator->lifetime);
	writer->target_size = MAX_INLINE_BYTES - 4 * MAX_ID_BYTES;
	if (reader.has_block)
	{
		Bytes last_id = get_block_last_id(&reader);
		const QueuedEvent *stop = event;

		while (stop < end && compare_bytes(stop->id, last_id) <= 0)
			stop++;
		end = stop;
		writer->target_size = (int) Min(writer->target_size,
										MIN_BLOCK_BYTES + (end - event) * BLOCK_BYTES_PER_NEW_ID);

		/* Split a full block into halves, which then have room to grow. */
		if (reader.input.end - reader.input.position > writer->target_size - MAX_ID_BYTES)
			writer->target_size /= 2;
	}

	while (reader.has_entry || event < end)
	{
		Bytes id = get_entry_id(&reader.entry);

		if (!reader.has_entry || (event < end && compare_bytes(event->id, id) <= 0))
		{
			event = merge_id(deduplicator, &reader, writer, event, end);
			continue;
		}
		if (get_id_run_expiry(&reader.entry.run, deduplicator->lifetime) >= deduplicator->horizon)
			write_id_entry(writer, id, &reader.entry.run);
		read_id_entry(&reader);
	}
	replace_id_block(writer, &reader);
	return event;
}

static void
log_invalid_hours(const Deduplicator *deduplicator)
{
	HASH_SEQ_STATUS iterator;

	hash_seq_init(&iterator, deduplicator->invalid_hours);
	for (HourInvalidation *entry; (entry = hash_seq_search(&iterator)) != nullptr;)
		insert_invalidation(deduplicator->definition->id, &entry->invalidation);
}

/* Decides which events are duplicates, and stores the new ids.  The caller holds LOCK_REFRESH. */
void
find_duplicates(Deduplicator *deduplicator)
{
	QueuedEvent *event = (QueuedEvent *) deduplicator->events.data;
	QueuedEvent *end = event + deduplicator->events.len / sizeof(QueuedEvent);

	/* A block's stored expiry is compared with the watermark, so it includes the horizon's margin.
	 */
	IdBlockWriter writer = {.storage = &deduplicator->state->storage,
							.lifetime =
								deduplicator->lifetime + deduplicator->lifetime / LATENESS_DIVISOR};

	Assert(holds_stream_lock(deduplicator->definition->id, LOCK_REFRESH, ExclusiveLock));
	initStringInfo(&writer.block);
	sort_queued_events(event, end - event);
	while (event < end)
		event = merge_id_block(deduplicator, &writer, event, end);
	if (deduplicator->invalid_hours)
		log_invalid_hours(deduplicator);
	make_writes_visible();
}

/*
 * After find_duplicates(), returns each event in turn, and false at the end.  A
 * duplicate has the status EVENT_IGNORED, and is counted in the stream's state.
 */
bool
read_deduplicated_event(Deduplicator *deduplicator, Event *event)
{
	while (deduplicator->next_index < deduplicator->events.len / sizeof(QueuedEvent))
	{
		const QueuedEvent *queued =
			(QueuedEvent *) deduplicator->events.data + deduplicator->next_index++;

		if (queued->is_id_only)
			continue;
		decode_event(queued->record, event);
		if (queued->is_duplicate)
			event->status = EVENT_IGNORED;
		deduplicator->state->events.duplicate += queued->is_duplicate;
		return true;
	}
	return false;
}

/* Deletes the blocks whose ids have all passed the horizon.  The caller holds LOCK_REFRESH. */
void
delete_expired_ids(StreamState *state)
{
	delete_id_blocks(&state->storage, state->watermark);
}
