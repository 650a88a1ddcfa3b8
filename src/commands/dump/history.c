/*
 * history.c
 *		Deciding whether a dump's history replaces what a stream has counted.
 *
 * The stream may exist when its history arrives, because a migration or a restored trigger has
 * created it, and its trigger may have counted some of the dump's rows.  If it has counted nothing
 * else, the history replaces its counts, and the remaining rows are awaited.  Otherwise the stream
 * is kept, and counts the dump's rows as new ones.  Either way each row counts once.
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/timestamp.h"

#include "capture/transaction_buffer.h"
#include "commands/command.h"
#include "commands/dump/history.h"
#include "definition/table_digest.h"
#include "common/compat.h"
#include "definition/option_table.h"
#include "definition/privileges.h"
#include "definition/restore_state.h"
#include "definition/stream_names.h"
#include "refresh/refresh.h"
#include "storage/locks.h"
#include "storage/queue.h"

static TableDigest *
find_digest(const List *digests, Oid table_id)
{
	foreach_ptr(TableDigest, digest, digests)
		if (digest->table_id == table_id)
			return digest;
	return nullptr;
}

/*
 * Subtracts the rows that the locked tables hold from "digests", and returns their number; or -1 if
 * some are not the dump's.  A table is partly loaded only if pg_restore -j, which has then created
 * the stream too, is running the INSERTs of a dump.
 */
static int64
subtract_loaded_rows(const StreamDefinition *existing, const List *table_ids, const List *digests)
{
	int64 loaded_count = 0;

	foreach_oid(table_id, table_ids)
	{
		TableDigest loaded = compute_table_digest(existing, table_id, nullptr);
		TableDigest *dumped = find_digest(digests, table_id);

		if (loaded.row_count == 0)
			continue;
		if (dumped == nullptr || loaded.row_count > dumped->row_count ||
			(loaded.row_count == dumped->row_count ? loaded.checksum != dumped->checksum :
													 !is_other_session_restoring_schema()))
			return -1;
		subtract_table_digest(dumped, loaded);
		loaded_count += loaded.row_count;
	}
	return loaded_count;
}

static int64
count_captured_events(int64 stream_id)
{
	StreamState state = make_stream_state(stream_id);
	int64 queued_count = measure_queue(stream_id, TABLE_QUEUE).event_count;

	if (!load_stream_state(&state))
		return 0;
	return queued_count + state.events.counted + state.events.skipped + state.events.duplicate;
}

/*
 * Returns a sentence on why the history cannot replace the counts of "existing", or null if it
 * can.  Blocks the writers of the source until the transaction ends.
 */
static const char *
find_import_obstacle(HistoryImport *import, const StreamDefinition *dumped,
					 const StreamDefinition *existing)
{
	if (existing->kind != STREAM_PLAIN || dumped->kind != STREAM_PLAIN ||
		!OidIsValid(existing->source_id) || existing->source_id != dumped->source_id)
		return "Another stream has its name.";

	List *table_ids = list_source_tables(existing->source_id, ShareRowExclusiveLock);

	lock_stream_exclusively(existing->id);
	flush_transaction_buffers();
	foreach_ptr(OptionValue, change, list_changed_options(dumped, existing))
	{
		if (change->option->flags & (OPTION_FIXED | OPTION_REDEFINES))
			return psprintf("Its %s differs in this database.", change->option->name);
		import->changes_rankings |= (change->option->flags & OPTION_IN_RANKINGS) != 0;
	}

	push_latest_snapshot();

	int64 loaded_count = subtract_loaded_rows(existing, table_ids, import->source_digests);
	bool has_own_history =
		loaded_count < 0 || count_captured_events(existing->id) > loaded_count ||
		has_rows_in_range(existing->id, TABLE_TOMBSTONE, NO_KEYS, PG_INT64_MIN, PG_INT64_MAX);

	pop_latest_snapshot();
	return has_own_history ? "It has counted other rows in this database." : nullptr;
}

/* Drops the counts of "existing", and returns its definition under the id of "dumped". */
static StreamDefinition *
replace_existing_stream(const StreamDefinition *existing, const StreamDefinition *dumped)
{
	StreamDefinition *definition = copy_definition(existing);

	/* The digests of tombstones depend on the id.  The triggers do not. */
	definition->id = dumped->id;
	definition->trigger_key = get_trigger_key(existing);
	definition->encoding = dumped->encoding;
	if (existing->id != dumped->id)
		move_privileges(existing->id, dumped->id);
	make_writes_visible();
	drop_stream_storage(existing->id);
	make_writes_visible();
	return definition;
}

/*
 * Stores the definition "dumped" and sets import->stream_id, or warns that the stream's history is
 * not restored.  It takes its own locks and snapshots.
 */
void
begin_history_import(HistoryImport *import, StreamDefinition *dumped)
{
	lock_stream(SCHEMA_RESTORE_ID, LOCK_REGISTRATION, ExclusiveLock);
	push_latest_snapshot();

	const StreamDefinition *existing = lock_stream_name(get_stream_schema(dumped), dumped->name, 0);
	const StreamDefinition *with_same_id = load_definition(dumped->id);

	pop_latest_snapshot();

	const char *obstacle = with_same_id && (!existing || existing->id != dumped->id) ?
							   "This database has it under another name." :
						   existing ? find_import_obstacle(import, dumped, existing) :
									  nullptr;

	if (obstacle)
	{
		ereport(WARNING, errmsg("the history of stream \"%s\" is not restored", dumped->name),
				errdetail_internal("%s", obstacle),
				errhint("The rows that the dump loads count as new ones. To keep the history, "
						"restore into a database with the same definition and no rows."));
		return;
	}

	push_latest_snapshot();

	StreamDefinition *definition = existing ? replace_existing_stream(existing, dumped) : dumped;

	if (definition->trigger_key == 0)
		definition->trigger_key = get_trigger_key(definition);
	definition->restore_id = begin_restore();
	save_definition(definition);
	foreach_ptr(TableDigest, digest, import->source_digests)
		set_awaited_rows(definition->id, *digest);
	pop_latest_snapshot();
	if (OidIsValid(definition->source_id))
		CacheInvalidateRelcacheByRelid(definition->source_id);
	import->stream_id = definition->id;
}

/* Completes the stream once all of its rows are loaded.  It takes its own locks and snapshots. */
void
finish_history_import(HistoryImport *import)
{
	StreamState state = make_stream_state(import->stream_id);
	const StreamDefinition *definition = try_lock_stream_state(&state, true);

	import->stream_id = 0;
	if (definition == nullptr)
		return;
	push_latest_snapshot();
	state.resumed_at = GetCurrentTimestamp();

	/* A backfill will replace the queue by whatever the source then holds. */
	if (state.is_backfilling)
		delete_rows(&state.storage, TABLE_AWAITED_ROWS, NO_KEYS);
	if (import->changes_rankings)
	{
		invalidate_rankings(&state.storage);
		refresh_after_change(definition, &state);
	}
	else
		save_stream_state(&state);
	pop_latest_snapshot();
}
