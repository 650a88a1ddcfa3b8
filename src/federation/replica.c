/*
 * replica.c
 *		A coordinator's copy of one node's buckets.
 *
 * With a copy of each node's buckets, the coordinator never subtracts: when one changes, it
 * merges all copies again.  Each part carries the number of the synchronization that wrote
 * it, by which the coordinator finds what changed.  A bucket that the node no longer has is
 * therefore emptied here, not deleted.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "aggregate/bucket_state.h"
#include "common/compat.h"
#include "definition/definition_codec.h"
#include "definition/dimensions.h"
#include "federation/node_invalidations.h"
#include "federation/origins.h"
#include "federation/replica.h"
#include "federation/transport.h"
#include "sketch/summary_format.h"
#include "storage/lock_conflict.h"
#include "storage/locks.h"
#include "storage/raw_events.h"
#include "storage/slice.h"
#include "storage/stored_items.h"
#include "storage/tombstone.h"

/* A replica retains buckets this much longer than its node, since the coordinator lags it. */
constexpr int RETENTION_MARGIN_SECONDS = 2 * SECS_PER_MINUTE;

typedef struct ReplicaUpdate
{
	const StreamDefinition *definition;
	StreamState *coordinator; /* receives the new slices */
	StreamState *replica;
	const TombstoneSet *tombstones;
} ReplicaUpdate;

/* Replaces each of the replica's buckets that ends after "start" by an empty one. */
static void
empty_buckets(const StreamDefinition *definition, StreamState *replica, EpochSeconds start)
{
	BucketState empty[] = {make_bucket_state(definition->k, OVERALL_SLICE_ID),
						   make_distinct_state(definition->k)};

	empty[0].refresh_number = empty[1].refresh_number = replica->refresh_number;
	for (BucketLevel level = LEVEL_SECOND; level <= LEVEL_RAW; level++)
	{
		BucketRange range = {level, get_bucket_start(definition->time_zone, level, start),
							 TIME_POS_INFINITY};
		int count;
		BucketKey *buckets = list_buckets(replica->storage.stream_id, range, &count);

		for (int i = 0; i < count; i++)
			replace_bucket(replica, buckets[i], &empty[is_distinct_slice(buckets[i].slice_id)], 1);
		pfree(buckets);
	}
}

/* Raises the retention start of "level" and of all finer levels to at least "start". */
static void
raise_retention(Retention *retention, BucketLevel level, EpochSeconds start)
{
	for (BucketLevel finer = LEVEL_SECOND; finer <= level; finer++)
		retention->start[finer] = Max(retention->start[finer], start);
}

/* Expires what the node has expired.  Days get no margin, or LEVEL_EXPIRED would repeat them. */
static void
apply_node_retention(const ReplicaUpdate *update, const Retention *node_retention)
{
	Retention *retention = &update->replica->retention;
	Retention previous = *retention;

	for (BucketLevel level = LEVEL_SECOND; level < LEVEL_DAY; level++)
		if (node_retention->start[level] != TIME_NEG_INFINITY)
			raise_retention(
				retention, level,
				get_bucket_start(update->definition->time_zone, level + 1,
								 node_retention->start[level] - RETENTION_MARGIN_SECONDS));
	raise_retention(retention, LEVEL_DAY, node_retention->start[LEVEL_DAY]);
	if (memcmp(&previous, retention, sizeof(Retention)) != 0)
		delete_expired_buckets(update->replica, update->definition->k);
}

/* Validates a received summary, and returns it without the items that are forgotten here. */
static Bytes
sanitize_summary(const ReplicaUpdate *update, Bytes encoded)
{
	Summary *redacted = nullptr;
	SummaryReader reader;
	size_t size;

	check_well_formed(summary_reader_open(&reader, encoded.data, encoded.length) &&
					  reader.header.kind == ITEM_TEXT);
	while (summary_reader_next(&reader))
	{
		pg_verifymbstr(reader.item, (int) reader.length, false);
		if (!is_forgotten(update->tombstones, (Bytes){reader.item, reader.length}))
			continue;
		if (redacted == nullptr)
			redacted = summary_decode(CurrentMemoryContext, update->definition->k, encoded.data,
									  encoded.length);
		summary_remove(redacted, reader.item, reader.length);
	}
	check_well_formed(reader.problem == nullptr);
	if (redacted == nullptr)
		return encoded;
	encoded.data = summary_encode(redacted, reader.header.entries, CurrentMemoryContext, 0, &size);
	encoded.length = size;
	return encoded;
}

/* An ItemVisitor whose context points to a List of Bytes. */
static void
append_item_copy(void *items, const char *item, uint32 length, Bounds bounds)
{
	Bytes *copy = palloc_object(Bytes);

	*copy = copy_bytes((Bytes){item, length});
	*(List **) items = lappend(*(List **) items, copy);
}

/* As sanitize_summary(), for a part of a distinct count. */
static Bytes
sanitize_distinct_summary(const ReplicaUpdate *update, Bytes encoded)
{
	check_well_formed(summary_is_encoded_distinct(encoded.data, encoded.length));

	Summary *summary =
		summary_decode(CurrentMemoryContext, update->definition->k, encoded.data, encoded.length);
	List *items = NIL;
	bool is_redacted = false;
	size_t size = encoded.length;

	summary_visit(summary, append_item_copy, (void *) &items);
	foreach_ptr(Bytes, item, items)
	{
		pg_verifymbstr(item->data, (int) item->length, false);
		if (is_forgotten(update->tombstones, *item))
			is_redacted |= summary_remove(summary, item->data, item->length);
	}
	if (is_redacted)
		encoded.data = summary_encode(summary, KEEP_ALL_ENTRIES, CurrentMemoryContext, 0, &size);
	summary_free(summary);
	return (Bytes){encoded.data, size};
}

/* A RawEventFilter whose argument is the ReplicaUpdate.  It also validates the item. */
static RawEventAction
anonymize_if_forgotten(void *argument, const RawEvent *event)
{
	const ReplicaUpdate *update = argument;

	check_well_formed(event->time >= convert_to_epoch_seconds(MIN_EVENT_TIME) &&
					  event->time <= convert_to_epoch_seconds(END_EVENT_TIME));
	pg_verifymbstr(event->entry.item.data, (int) event->entry.item.length, false);
	return !event->entry.is_anonymous && is_forgotten(update->tombstones, event->entry.item) ?
			   RAW_EVENT_ANONYMIZE :
			   RAW_EVENT_KEEP;
}

/* As sanitize_summary(), for a part of raw events. */
static Bytes
sanitize_raw_events(const ReplicaUpdate *update, Bytes encoded)
{
	Summary *redacted =
		filter_raw_events(encoded, anonymize_if_forgotten, unconstify(ReplicaUpdate *, update));
	size_t size = encoded.length;

	if (redacted)
		encoded.data =
			summary_encode(redacted, RAW_BUCKET_CAPACITY, CurrentMemoryContext, 0, &size);
	return (Bytes){encoded.data, size};
}

/* Replaces a bucket of the replica by "bucket", unless its slice is forgotten. */
static void
store_bucket(const ReplicaUpdate *update, const Retention *node_retention,
			 const ExportedBucket *bucket)
{
	const pg_tz *zone = update->definition->time_zone;
	StreamState *replica = update->replica;
	BucketLevel level = bucket->level;
	BucketState counters = {.source_row_count = bucket->source_row_count,
							.revision_count = bucket->revision_count,
							.refresh_number = replica->refresh_number};
	Slice slice;

	check_well_formed(bucket->start == get_bucket_start(zone, level, bucket->start) &&
					  (level != LEVEL_RAW || !is_distinct_key(bucket->slice_key)));

	/* If it changed where the node retains no finer buckets, the replica's are incomplete. */
	if (level > LEVEL_SECOND && level < LEVEL_ALL &&
		bucket->start < node_retention->start[level - 1])
		raise_retention(&replica->retention, level - 1, get_bucket_end(zone, level, bucket->start));

	if (bucket->slice_key.length > 0 && is_forgotten(update->tombstones, bucket->slice_key))
		return;
	if (!find_slice(update->coordinator, bucket->slice_key, &slice))
		save_slice(&update->coordinator->storage, &slice);
	replace_encoded_bucket(replica, (BucketKey){slice.id, level, bucket->start}, &counters,
						   level == LEVEL_RAW ? sanitize_raw_events(update, bucket->summary) :
						   is_distinct_slice(slice.id) ?
												sanitize_distinct_summary(update, bucket->summary) :
												sanitize_summary(update, bucket->summary));
}

static void
store_page(const ReplicaUpdate *update, const SyncReply *page)
{
	MemoryContext bucket_context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window replica", ALLOCSET_DEFAULT_SIZES);
	MemoryContext oldcontext = MemoryContextSwitchTo(bucket_context);
	ByteReader reader = make_byte_reader(page->buckets);
	ExportedBucket bucket;

	apply_node_retention(update, &page->header.retention);
	while (read_exported_bucket(&reader, &bucket))
	{
		store_bucket(update, &page->header.retention, &bucket);
		MemoryContextReset(bucket_context);
	}
	MemoryContextSwitchTo(oldcontext);
	MemoryContextDelete(bucket_context);
	check_worker_cancellation();
}

/* Sets the node's definition.  Raises an error if its buckets cannot be merged with ours. */
static void
set_node_definition(const StreamDefinition *definition, RemoteNode *node, Bytes encoded)
{
	char *difference = find_definition_difference(decode_definition(encoded), "the node",
												  definition, "the coordinator", MATCH_BUCKETS);

	if (difference)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION), errmsg("%s", difference),
				errhint("Create the node's stream as the others are, or retire the node."));
	node->encoded_definition = copy_bytes(encoded);
}

/* Records that the replica has the state that "header" describes. */
static void
apply_reply_header(RemoteNode *node, const ReplyHeader *header)
{
	node->cursor = header->cursor;
	node->reconciled_through = header->reconciled_through;
	node->synced_at = GetCurrentTimestamp();
	node->replica.as_of = header->as_of;
	node->replica.end_time = compute_end_time(header->as_of);
	node->replica.first_event = header->first_event;
	node->replica.last_event = header->last_event;
	node->replica.events = header->events;
	node->replica.refresh_error = nullptr;
}

/*
 * Stores "first_page", which answers the node's cursor, fetches and stores the following pages,
 * and saves the node.  New slices are added to the coordinator, whose "state" the caller saves.
 * Needs the coordinator's LOCK_REFRESH and an active snapshot.
 */
void
update_replica(const StreamDefinition *definition, StreamState *state, RemoteNode *node,
			   const SyncReply *first_page)
{
	const ReplyHeader *first = &first_page->header;
	StreamState *replica = &node->replica;

	/* A node-local stream also has the tombstones from before its table was distributed. */
	ReplicaUpdate update = {
		definition, state, replica,
		load_tombstones(get_capture_stream_id(definition), list_key_projections(definition))};
	MemoryContext page_context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window page", ALLOCSET_DEFAULT_SIZES);
	const SyncReply *page = first_page;

	Assert(holds_stream_lock(definition->id, LOCK_REFRESH, ExclusiveLock));
	foreach_ptr(RemoteNode, included, set_node_origins(definition, node, first_page))
		discard_replica(definition, included);
	if (!are_bytes_equal(first_page->definition, node->encoded_definition))
		set_node_definition(definition, node, first_page->definition);

	if (first->cursor.refresh_number != node->cursor.refresh_number ||
		first->resend_start != TIME_POS_INFINITY)
		replica->refresh_number++;
	if (first->resend_start != TIME_POS_INFINITY)
		empty_buckets(definition, replica, first->resend_start);
	if (first->resend_start == TIME_NEG_INFINITY)
		replica->retention = make_stream_state(get_node_id(node)).retention;

	for (;;)
	{
		SyncRequest request = {node->cursor, page->header.last_position};

		store_page(&update, page);
		node->bytes_received += page->size_bytes;
		if (!page->header.has_more)
			break;
		MemoryContextReset(page_context);

		MemoryContext oldcontext = MemoryContextSwitchTo(page_context);

		page = get_transport(definition)->fetch_reply(definition, node, &request);
		MemoryContextSwitchTo(oldcontext);
		if (page->header.cursor.incarnation != first->cursor.incarnation ||
			page->header.rewrite_refresh_number != first->rewrite_refresh_number ||
			!are_bytes_equal(page->nested_origins, first_page->nested_origins))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("its counts were replaced during synchronization"),
					errhint("Try again."));
	}
	if (store_invalidations(get_node_id(node), page->invalidations))
		replica->refresh_number++;
	apply_reply_header(node, &page->header);
	replica->slices_refused_until = page->slices_refused_until;
	MemoryContextDelete(page_context);
	save_node(node);
}

/* Builds the minute, quarter, hour and day that contain the replica's end time, for one slice. */
static void
roll_up_open_buckets(const StreamDefinition *definition, StreamState *replica, int64 slice_id)
{
	StreamStorage *storage = &replica->storage;
	BucketKey all_time = {slice_id, LEVEL_ALL, TIME_NEG_INFINITY};
	int k = definition->k;

	for (BucketLevel level = LEVEL_MINUTE; level <= LEVEL_DAY; level++)
	{
		BucketKey bucket = {slice_id, level,
							get_bucket_start(definition->time_zone, level, replica->end_time)};
		BucketRange finer = {level - 1, bucket.start, TIME_POS_INFINITY};
		BucketState sum = make_bucket_state(k, slice_id);

		merge_buckets(&sum, storage->stream_id, slice_id, finer, ANY_REFRESH);
		sum.refresh_number = replica->refresh_number;
		sum.revision_count = 0;
		if (sum.part_count > 0)
			append_bucket_part(storage, bucket, &sum, get_bucket_capacity(k, bucket, false));
		if (sum.part_count > 0 && level == LEVEL_DAY)
			append_bucket_part(storage, all_time, &sum, get_bucket_capacity(k, all_time, false));
		summary_free(sum.summary);
		make_writes_visible();
	}
}

/*
 * Retires and saves "node", and keeps its history.  Its last day is completed as if the node had
 * run until midnight without events.  Needs the coordinator's LOCK_REFRESH and an active snapshot.
 */
void
retire_replica(const StreamDefinition *definition, RemoteNode *node)
{
	StreamState *replica = &node->replica;
	Slice slice = {.id = -1};

	replica->refresh_number++;
	while (replica->end_time != TIME_NEG_INFINITY && load_next_slice(definition->id, &slice))
		roll_up_open_buckets(definition, replica, slice.id);
	replica->end_time = get_bucket_end(definition->time_zone, LEVEL_DAY, replica->end_time);
	replica->refresh_error = nullptr;
	node->is_retired = true;
	save_node(node);
}

/*
 * Retires and saves "node", and empties its history.  The coordinator's next refresh deletes it.
 * Needs the coordinator's LOCK_REFRESH and an active snapshot.
 */
void
discard_replica(const StreamDefinition *definition, RemoteNode *node)
{
	int64 refresh_number = node->replica.refresh_number;

	node->replica = make_stream_state(get_node_id(node));
	node->replica.refresh_number = refresh_number + 1;
	empty_buckets(definition, &node->replica, TIME_NEG_INFINITY);
	node->is_retired = true;
	node->lineage = 0;
	save_node(node);
}

/* Erases "item" from the stream's replicas, if any.  Needs its LOCK_REFRESH and a snapshot. */
void
erase_item_from_replicas(const StreamDefinition *definition, Bytes item)
{
	Assert(holds_stream_lock(definition->id, LOCK_REFRESH, ExclusiveLock));
	foreach_ptr(RemoteNode, node, list_nodes(definition->id))
	{
		erase_item_from_buckets(&node->replica.storage, definition->k, item);
		save_stream_state(&node->replica);
	}
}

/* Erases a slice from the stream's replicas, if any.  Needs its LOCK_REFRESH and a snapshot. */
void
erase_slice_from_replicas(const StreamDefinition *definition, int64 slice_id)
{
	Assert(holds_stream_lock(definition->id, LOCK_REFRESH, ExclusiveLock));
	foreach_ptr(RemoteNode, node, list_nodes(definition->id))
	{
		delete_rows(&node->replica.storage, TABLE_BUCKET, KEYS(slice_id));
		save_stream_state(&node->replica);
	}
}
