/*
 * export.c
 *		A node's side of synchronization: replying to a request.
 *
 * An export is an ordinary read: one snapshot, no stream lock and no write.  Each bucket is
 * truncated to a size that depends only on k, so a reply does not grow with traffic.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xlog.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "aggregate/bucket_state.h"
#include "common/compat.h"
#include "definition/definition_codec.h"
#include "definition/value_types.h"
#include "definition/trigger_lookup.h"
#include "federation/export.h"
#include "federation/node_invalidations.h"
#include "federation/origins.h"
#include "maintenance/reconcile_status.h"
#include "sketch/summary_format.h"
#include "storage/slice.h"

/* A page ends once it has this many bytes, or this many bucket parts have been examined. */
constexpr int MAX_PAGE_BYTES = 1024 * 1024;
constexpr int MAX_PAGE_PARTS = 20000;

typedef struct ExportContext
{
	const StreamDefinition *definition;
	const StreamState *state;
	SyncCursor cursor; /* the state that the coordinator has */
	ReplyHeader header;
	StringInfo buckets;
	int part_count;
	MemoryContext bucket_context;
} ExportContext;

/*
 * Flushes the WAL up to the commit of the stream's state.  Workers commit asynchronously, and a
 * coordinator must not receive a refresh that a crash could undo.  Returns the OID of the state's
 * table, which a restore changes.
 */
static Oid
flush_state_commit(int64 stream_id)
{
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_PROGRESS, NO_KEYS);

	Oid table_id = RelationGetRelid(scan.table);

	/* The hint bit is set only once the commit record is flushed. */
	if (fetch_next_row(&scan) && !RecoveryInProgress() &&
		!HeapTupleHeaderXminCommitted(scan.tuple->t_data))
		XLogFlush(TransactionIdGetCommitLSN(HeapTupleHeaderGetXmin(scan.tuple->t_data)));
	end_row_scan(&scan);
	return table_id;
}

static TimeLineID
get_current_timeline(void)
{
	TimeLineID timeline;

	if (!RecoveryInProgress())
		return GetWALInsertionTimeLine();
	GetXLogReplayRecPtr(&timeline);
	return timeline;
}

/* Returns a hash of "numbers" that is never 0. */
static int64
hash_numbers(KeyPrefix numbers)
{
	int size = numbers.count * (int) sizeof(int64);

	return (int64) hash_bytes_extended((const unsigned char *) numbers.values, size, 0) | 1;
}

/* Describes the stream for a coordinator that has the state "cursor". */
static ReplyHeader
build_reply_header(const StreamDefinition *definition, const StreamState *state, SyncCursor cursor)
{
	const StreamTraits *traits = get_stream_traits(definition);
	int64 id = definition->id;
	int64 database = hash_numbers(KEYS((int64) GetSystemIdentifier(), MyDatabaseId));

	/* The node-local streams of a distributed table have the same id on all nodes. */
	int64 lineage =
		traits->is_node_local ? hash_numbers(KEYS(id, database, state->resumed_at)) : id;

	/* After a restore or a failover, the same refresh number may stand for other events. */
	int64 incarnation =
		hash_numbers(KEYS(lineage, database, flush_state_commit(id), get_current_timeline()));
	bool is_mismatch;
	ReplyHeader header = {
		.lineage = lineage,
		.cursor = {incarnation, state->refresh_number},
		.resend_start = TIME_POS_INFINITY,
		.rewrite_refresh_number = state->rewrite_refresh_number,
		.as_of = state->as_of,
		.first_event = state->first_event,
		.last_event = state->last_event,
		.reconciled_through =
			traits->is_coordinator ?
				get_nodes_reconciled_through(definition, state) :
				get_reconciled_through(definition, state, &state->retention, &is_mismatch),
		.events = state->events,
		.retention = state->retention};

	if (cursor.incarnation != incarnation || cursor.refresh_number > state->refresh_number ||
		state->previous_rewrite_refresh_number > cursor.refresh_number)
		header.resend_start = TIME_NEG_INFINITY;
	else if (state->rewrite_refresh_number > cursor.refresh_number)
		header.resend_start = state->rewrite_start;
	return header;
}

/*
 * Sets *summary to the stored summary of a bucket that has one part.  Returns whether that can be
 * sent unchanged: it is no larger than a closed bucket of "capacity" with its pins.
 */
static bool
load_small_summary(const StreamState *state, BucketKey bucket, uint32 capacity, Bytes *summary)
{
	RowScan scan;

	begin_bucket_scan(&scan, state->storage.stream_id, bucket.slice_id, get_bucket_range(bucket));
	while (fetch_next_row(&scan))
		if (get_int64_column(&scan, BUCKET_COLUMN_REFRESH_NUMBER) <= state->refresh_number)
			*summary = copy_bytes(get_bytea_column(&scan, BUCKET_COLUMN_SUMMARY));
	end_row_scan(&scan);
	return summary_get_encoded_capacity(summary->data, summary->length) <= 2 * capacity;
}

/* Returns the encoded sum of "ranges", truncated to "capacity" entries and the ranked items. */
static Bytes
encode_merged_summary(const ExportContext *export, BucketKey bucket,
					  const RangeDecomposition *ranges, uint32 capacity)
{
	const StreamDefinition *definition = export->definition;
	int64 slice_id = bucket.slice_id;
	Summary *pins = make_bucket_state(definition->k, slice_id).summary;
	BucketState sum = make_state_for_bucket(definition->k, bucket);
	size_t size;

	pin_ranked_items(definition, slice_id, pins);
	summary_set_pins(sum.summary, pins);
	merge_decomposed_range(&sum, definition->id, slice_id, ranges, export->state->refresh_number);

	char *encoded = summary_encode(sum.summary, capacity, CurrentMemoryContext, 0, &size);

	return (Bytes){encoded, size};
}

/* Appends the bucket at "position" if the coordinator needs it and that is its latest part. */
static void
export_bucket(ExportContext *export, ExportPosition position)
{
	const StreamDefinition *definition = export->definition;
	const StreamState *state = export->state;
	BucketKey bucket = {position.slice_id, (BucketLevel) position.level, position.start};
	RangeDecomposition ranges = {1, {get_bucket_range(bucket)}};
	EpochSeconds first_day = state->retention.start[LEVEL_DAY];
	BucketState counters = make_bucket_counters();
	Slice slice;

	if (bucket.level < LEVEL_ALL && position.refresh_number <= export->cursor.refresh_number &&
		get_bucket_end(definition->time_zone, bucket.level, bucket.start) <=
			export->header.resend_start)
		return;
	if (bucket.level < LEVEL_DAY && bucket.start < state->retention.start[bucket.level])
		return;

	/* A day past its retention may not have been merged into LEVEL_EXPIRED yet. */
	if (bucket.level == LEVEL_EXPIRED || (bucket.level == LEVEL_DAY && bucket.start < first_day))
	{
		bucket = (BucketKey){bucket.slice_id, LEVEL_EXPIRED, TIME_NEG_INFINITY};
		ranges = (RangeDecomposition){
			2, {get_bucket_range(bucket), {LEVEL_DAY, TIME_NEG_INFINITY, first_day}}};
	}
	merge_decomposed_range(&counters, definition->id, bucket.slice_id, &ranges,
						   state->refresh_number);
	if (counters.refresh_number != position.refresh_number ||
		!load_slice(definition->id, bucket.slice_id, &slice))
		return;

	uint32 capacity = get_bucket_capacity(definition->k, bucket, true);
	ExportedBucket exported = {.slice_key = slice.key,
							   .level = bucket.level,
							   .start = bucket.start,
							   .source_row_count = counters.source_row_count,
							   .revision_count = counters.revision_count};

	if (counters.part_count > 1 || ranges.range_count > 1 ||
		!load_small_summary(state, bucket, capacity, &exported.summary))
		exported.summary = encode_merged_summary(export, bucket, &ranges, capacity);
	write_exported_bucket(export->buckets, &exported);
}

static bool
is_position_after(ExportPosition a, ExportPosition b)
{
	return a.refresh_number != b.refresh_number ? a.refresh_number > b.refresh_number :
		   a.slice_id != b.slice_id				? a.slice_id > b.slice_id :
		   a.level != b.level					? a.level > b.level :
												  a.start > b.start;
}

/* Exports the buckets in a range of INDEX_BUCKET_PASS, until the page is full. */
static void
export_index_range(ExportContext *export, KeyPrefix keys, int64 start, int64 end)
{
	ReplyHeader *header = &export->header;
	RowScan scan;

	begin_range_scan(&scan, export->definition->id, INDEX_BUCKET_PASS, keys, start, end);
	while (!header->has_more && fetch_next_row(&scan))
	{
		BucketKey bucket = get_scanned_bucket(&scan);
		ExportPosition position = {get_int64_column(&scan, BUCKET_COLUMN_REFRESH_NUMBER),
								   bucket.slice_id, bucket.level, bucket.start};

		if (!is_position_after(position, header->last_position))
			continue;

		MemoryContext oldcontext = MemoryContextSwitchTo(export->bucket_context);

		export_bucket(export, position);
		MemoryContextSwitchTo(oldcontext);
		MemoryContextReset(export->bucket_context);
		header->last_position = position;
		header->has_more =
			export->buckets->len >= MAX_PAGE_BYTES || ++export->part_count >= MAX_PAGE_PARTS;
	}
	end_row_scan(&scan);
}

/* Loads the stream's state, and raises an error if a coordinator must not add it to its sum. */
static StreamState
load_exportable_state(const StreamDefinition *definition)
{
	StreamState state = make_stream_state(definition->id);

	check_stream_usable(definition);
	if (!load_stream_state(&state) || !is_storage_complete(definition->id))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("stream \"%s\" is not yet fully restored", definition->name),
				errhint("Wait for the restore to end."));

	/* New rows would be missing from the sum.  A Citus coordinator checks its own trigger. */
	if (definition->kind == STREAM_PLAIN && OidIsValid(definition->source_id) &&
		!is_stream_capturing(definition, SESSION_REPLICATION_ROLE_ORIGIN))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a trigger of stream \"%s\" is dropped or disabled", definition->name),
				errhint("Restore it on the node with topk_alter()."));
	advance_reader_state(&state, get_refresh_timing(definition));
	return state;
}

/*
 * Returns the text of the page that answers "request_text", in the current memory context.  Reads
 * in the active snapshot.  The caller has checked that the user may read the whole stream.
 */
char *
build_export_reply(const StreamDefinition *definition, const char *request_text)
{
	Assert(ActiveSnapshotSet());
	if (definition->item_descriptor == nullptr)
		definition = load_value_types(definition);

	SyncRequest request = decode_sync_request(request_text);
	StreamState state = load_exportable_state(definition);
	ExportContext export = {.definition = definition,
							.state = &state,
							.cursor = request.cursor,
							.header = build_reply_header(definition, &state, request.cursor),
							.buckets = makeStringInfo(),
							.bucket_context =
								AllocSetContextCreate(CurrentMemoryContext, "topk_window export",
													  ALLOCSET_DEFAULT_SIZES)};
	ExportPosition after = request.after;

	/* Unless buckets must be resent, skip the refreshes that the coordinator has. */
	if (export.header.resend_start == TIME_POS_INFINITY &&
		after.refresh_number <= request.cursor.refresh_number)
		after = (ExportPosition){.refresh_number = request.cursor.refresh_number + 1,
								 .slice_id = -1,
								 .start = TIME_NEG_INFINITY};
	export.header.last_position = after;

	if (after.refresh_number <= state.refresh_number)
	{
		export_index_range(&export, KEYS(after.refresh_number), after.slice_id, PG_INT64_MAX);
		export_index_range(&export, NO_KEYS, after.refresh_number + 1, state.refresh_number + 1);
	}
	MemoryContextDelete(export.bucket_context);
	return encode_sync_reply(&(SyncReply){.header = export.header,
										  .definition = encode_definition(definition),
										  .buckets = get_buffer_bytes(export.buckets),
										  .slices_refused_until = state.slices_refused_until,
										  .nested_origins = encode_nested_origins(definition),
										  .invalidations = encode_invalidations(definition->id)});
}
