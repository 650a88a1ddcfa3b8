/*
 * forget.c
 *		topk_forget(): erasing an item or a slice from all that a stream stores.
 */
#include "postgres.h"

#include "commands/command.h"
#include "common/arguments.h"
#include "common/canonical_input.h"
#include "common/compat.h"
#include "definition/dimensions.h"
#include "definition/privileges.h"
#include "definition/stream_arguments.h"
#include "definition/value_types.h"
#include "federation/replica.h"
#include "refresh/refresh.h"
#include "storage/alert_log.h"
#include "storage/count_segment.h"
#include "storage/slice.h"
#include "storage/stored_items.h"
#include "storage/tombstone.h"

PG_FUNCTION_INFO_V1(topk_forget_item);
PG_FUNCTION_INFO_V1(topk_forget_slice);

static void
discard_chunk(void *argument, Bytes chunk, int64 event_count, EpochSeconds first_time)
{
}

/* Rewrites, through "store_chunk", the chunks in "table" that name something forgotten. */
static void
redact_queue(StreamStorage *storage, const TombstoneSet *tombstones, PrivateIndex table,
			 ChunkReceiver store_chunk)
{
	ChunkWriter dry_run;
	ChunkWriter writer;
	RowScan scan;

	init_chunk_writer(&dry_run, discard_chunk, nullptr);
	init_chunk_writer(&writer, store_chunk, storage);
	begin_prefix_scan(&scan, storage->stream_id, table, NO_KEYS);
	while (fetch_next_row(&scan))
	{
		Bytes chunk = get_bytea_column(&scan, QUEUE_COLUMN_CHUNK);

		if (redact_chunk(tombstones, chunk, &dry_run))
		{
			redact_chunk(tombstones, chunk, &writer);
			delete_current_row(storage, &scan);
		}
	}
	end_row_scan(&scan);
	make_writes_visible();
}

/* Opens the stream in the first argument, acquires all its locks, and loads *state. */
static const StreamDefinition *
lock_stream_to_forget(FunctionCallInfo fcinfo, StreamState *state)
{
	const StreamDefinition *definition = open_owned_stream(fcinfo, AccessShareLock);

	*state = make_stream_state(definition->id);
	lock_stream_exclusively(definition->id);
	return lock_stream_state(definition, state);
}

static bool
is_alert_row_forgotten(const AlertEvent *row, const void *tombstones)
{
	return (row->slice_key.length > 0 && is_forgotten(tombstones, row->slice_key)) ||
		   is_forgotten(tombstones, row->item);
}

/* Removes what the tombstones name from the queue, and recomputes the rankings. */
static void
apply_tombstones(const StreamDefinition *definition, StreamState *state)
{
	TombstoneSet *tombstones = load_tombstones(definition->id, list_key_projections(definition));

	redact_queue(&state->storage, tombstones, TABLE_QUEUE, enqueue_chunk);
	redact_queue(&state->storage, tombstones, TABLE_WAITING, defer_chunk);
	if (definition->alert_rules)
		delete_alert_rows(&state->storage, is_alert_row_forgotten, tombstones);
	record_rewrite(state, TIME_NEG_INFINITY);
	refresh_after_change(definition, state);
}

/*
 * As repeat_command_on_nodes(), with "text" as the last argument.  A node has other settings, under
 * which the user's spelling may name another value.
 */
static void
forget_on_nodes(FunctionCallInfo fcinfo, const StreamDefinition *definition, Bytes text)
{
	size_t size = SizeForFunctionCallInfo(PG_NARGS());
	FunctionCallInfo call = memcpy(palloc(size), fcinfo, size);

	call->args[PG_NARGS() - 1].value = make_bytea_datum(text);
	repeat_command_on_nodes(call, definition, ERROR);
}

static void
warn_about_unknown_type(const StreamDefinition *definition, Bytes text)
{
	ereport(
		WARNING,
		errmsg("stream \"%s\" stores nothing under the text \"%.*s\"", definition->name,
			   (int) text.length, text.data),
		errdetail(
			"The stream has no record of the value's type, so other spellings are not matched."),
		errhint("Pass the text exactly as reads return it."));
}

/* Erases "item" from the buckets, replicas and segments, and stores its tombstone. */
static void
forget_item(const StreamDefinition *definition, StreamStorage *storage, Bytes item)
{
	erase_item_from_buckets(storage, definition->k, item);
	erase_item_from_replicas(definition, item);
	erase_item_from_segments(storage, item);
	insert_tombstone(storage, item);
}

/*
 * topk_forget(stream, item).  Holds all of the stream's locks until the transaction ends.
 *
 * Erases the given text as well as the canonical text.  A stream can hold text that is not
 * canonical, or not valid: topk_ingest() of version 1.0.0 stored it, or ALTER TYPE has outdated it.
 * A node-local stream leaves validation to its coordinator.
 */
Datum
topk_forget_item(PG_FUNCTION_ARGS)
{
	StreamState state;
	const StreamDefinition *definition = lock_stream_to_forget(fcinfo, &state);
	Bytes spelling = get_string_bytes(get_required_text(fcinfo, 1, "item"));
	Bytes item;

	push_latest_snapshot();
	if (definition->item_descriptor == nullptr)
		definition = load_value_types(definition);

	TypeTree *parser = create_item_parser(definition);

	if (!try_canonicalize_input(parser, spelling, &item))
		item = definition->kind == STREAM_NODE_LOCAL ||
					   is_item_stored(definition->id, definition->k, nullptr, spelling) ?
				   spelling :
				   canonicalize_input(parser, spelling);
	if (parser == nullptr && definition->item_descriptor == nullptr &&
		!is_item_stored(definition->id, definition->k, nullptr, item))
		warn_about_unknown_type(definition, item);

	forget_item(definition, &state.storage, item);
	if (!are_bytes_equal(item, spelling))
		forget_item(definition, &state.storage, spelling);

	/* A refresh would pin the items of the old rankings in the parts that it writes. */
	invalidate_rankings(&state.storage);
	apply_tombstones(definition, &state);
	pop_latest_snapshot();
	forget_on_nodes(fcinfo, definition, item);
	PG_RETURN_VOID();
}

static void
erase_slice_data(const StreamDefinition *definition, StreamState *state, Slice *slice)
{
	delete_slice_counts(&state->storage, slice->id);
	erase_slice_from_replicas(definition, slice->id);
	erase_slice(&state->storage, slice);
}

/* Stores the tombstone of "key", and erases the slices that it covers and the grants on them. */
static void
forget_slice(const StreamDefinition *definition, StreamState *state, Bytes key)
{
	List *projections = list_key_projections(definition);
	Slice slice;

	foreach_ptr(Bytes, name, list_tombstone_keys(definition, key))
		insert_tombstone(&state->storage, *name);

	TombstoneSet *tombstones = load_tombstones(definition->id, projections);

	if (find_slice(state, key, &slice))
		erase_slice_data(definition, state, &slice);
	for (slice.id = projections != NIL ? OVERALL_SLICE_ID : MEASURE_SLICE_FLAG - 1;
		 load_next_slice(definition->id, &slice);)
		if (is_forgotten(tombstones, slice.key))
			erase_slice_data(definition, state, &slice);
	revoke_forgotten_privileges(definition->id, tombstones);
}

/*
 * topk_forget(stream, dimension, value).  Locks as topk_forget_item() does.  A stored slice can be
 * forgotten by its text, even if its dimension has been removed or has another type.
 */
Datum
topk_forget_slice(PG_FUNCTION_ARGS)
{
	StreamState state;
	const StreamDefinition *definition = lock_stream_to_forget(fcinfo, &state);
	char *dimension_name = get_required_text(fcinfo, 1, "dimension");
	Bytes given_key =
		make_slice_key(dimension_name, get_string_bytes(get_required_text(fcinfo, 2, "value")));

	push_latest_snapshot();
	if (definition->item_descriptor == nullptr)
		definition = load_value_types(definition);

	bool is_stored = find_slice(&state, given_key, &(Slice){});
	Bytes key = canonicalize_slice_key(definition, given_key,
									   is_stored || definition->kind == STREAM_NODE_LOCAL);
	bool is_canonical = are_bytes_equal(key, given_key);

	if (!is_stored)
	{
		/* Raises an error if the stream has no such dimension or field. */
		if (!find_dimension_field(definition, dimension_name, &(int){}))
			get_slice_key_argument(fcinfo, 1, definition);
		if (definition->item_descriptor == nullptr)
			warn_about_unknown_type(definition, get_slice_value(key));
	}
	forget_slice(definition, &state, key);
	if (!is_canonical)
		forget_slice(definition, &state, given_key);
	apply_tombstones(definition, &state);
	pop_latest_snapshot();

	forget_on_nodes(fcinfo, definition, get_slice_value(key));
	if (is_stored && !is_canonical)
		forget_on_nodes(fcinfo, definition, get_slice_value(given_key));
	PG_RETURN_VOID();
}
