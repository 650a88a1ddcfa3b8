/*
 * restore_state.c
 *		Which rows of a source are still to come from the dump that held its stream's history.
 *
 * Restored history has counted the source rows of its dump, and those may be loaded later, under
 * the stream's trigger.  The dump says how many rows each table had, and topk_internal.awaited_rows
 * holds the number and the checksum of those that are missing: see capture/restored_rows.c.
 *
 * The rows may never come, as with --exclude-table-data.  So the stream waits for them only while
 * the restore runs: a session that loads history or awaited rows holds LOCK_RESTORE on the stream's
 * restore_id until it ends, and pg_restore keeps all of its sessions until all data is loaded.
 *
 * Functions read in the active snapshot.
 */
#include "postgres.h"

#include "common/compat.h"
#include "definition/restore_state.h"
#include "storage/locks.h"

enum
{
	AWAITED_COLUMN_TABLE = 1,
	AWAITED_COLUMN_ROW_COUNT,
	AWAITED_COLUMN_CHECKSUM,
	AWAITED_COLUMN_FIRST_ROW_CHECKSUM,
	AWAITED_COLUMN_COUNT
};

/*
 * Version 1.0.0 dumped each private table by itself, without row counts.  It kept a row under the
 * stream's negated id in each of these tables, which shows that the table has been loaded.
 */
static const PrivateIndex marked_tables[] = {
	TABLE_QUEUE,	 TABLE_WAITING,	  TABLE_SLICE,			TABLE_BUCKET,
	TABLE_RANKING,	 TABLE_TOMBSTONE, TABLE_SEEN_IDS,		TABLE_RUN,
	TABLE_RUN_BLOCK, TABLE_UNSETTLED, TABLE_RECONCILIATION, TABLE_NODE};

static void
acquire_restore_lock(int64 restore_id)
{
	if (!holds_stream_lock(restore_id, LOCK_RESTORE, RowExclusiveLock))
		lock_stream_for_session(restore_id, LOCK_RESTORE, RowExclusiveLock);
}

/* Returns the id of this session's restore, which runs from now until the session ends. */
int64
begin_restore(void)
{
	static int64 restore_id;

	if (restore_id == 0)
		restore_id = generate_unique_id();
	acquire_restore_lock(restore_id);
	return restore_id;
}

/* Makes is_restore_running() true for a restored stream until this session ends. */
void
resume_restore(const StreamDefinition *definition)
{
	acquire_restore_lock(definition->restore_id);
}

/* Records, until this session ends, that it has registered a stream from a restored trigger. */
void
begin_schema_restore(void)
{
	acquire_restore_lock(SCHEMA_RESTORE_ID);
}

static bool
is_restore_lock_contended(int64 restore_id)
{
	if (!try_lock_stream_for_session(restore_id, LOCK_RESTORE, ShareLock))
		return true;
	unlock_stream_for_session(restore_id, LOCK_RESTORE, ShareLock);
	return false;
}

/* Returns whether another session that is connected has called begin_schema_restore(). */
bool
is_other_session_restoring_schema(void)
{
	return is_restore_lock_contended(SCHEMA_RESTORE_ID);
}

/* Returns whether a session that restores the stream is connected.  It never waits. */
bool
is_restore_running(const StreamDefinition *definition)
{
	return definition->restore_id != 0 &&
		   (holds_stream_lock(definition->restore_id, LOCK_RESTORE, RowExclusiveLock) ||
			is_restore_lock_contended(definition->restore_id));
}

/* Stores which rows of a table are still to come.  The caller excludes other loads of it. */
void
set_awaited_rows(int64 stream_id, TableDigest rows)
{
	StreamStorage storage = {.stream_id = stream_id};
	Datum values[AWAITED_COLUMN_COUNT] = {
		[AWAITED_COLUMN_TABLE] = Int64GetDatum(rows.table_id),
		[AWAITED_COLUMN_ROW_COUNT] = Int64GetDatum(rows.row_count),
		[AWAITED_COLUMN_CHECKSUM] = Int64GetDatum(rows.checksum),
		[AWAITED_COLUMN_FIRST_ROW_CHECKSUM] = Int64GetDatum(rows.first_row_checksum)};

	if (rows.row_count > 0)
		upsert_row(&storage, TABLE_AWAITED_ROWS, KEYS(rows.table_id), values, nullptr);
	else
		delete_rows(&storage, TABLE_AWAITED_ROWS, KEYS(rows.table_id));
}

/* Returns the rows that history has counted, and that the source or partition "table_id" lacks. */
TableDigest
load_awaited_digest(const StreamDefinition *definition, Oid table_id)
{
	TableDigest rows = {.table_id = table_id};
	RowScan scan;

	if (is_from_version_1_dump(definition))
		rows.row_count = is_restore_running(definition) ? UNKNOWN_ROW_COUNT : 0;
	else if (definition->restore_id != 0)
	{
		begin_prefix_scan(&scan, definition->id, TABLE_AWAITED_ROWS, KEYS(table_id));
		if (fetch_next_row(&scan))
		{
			rows.row_count = get_int64_column(&scan, AWAITED_COLUMN_ROW_COUNT);
			rows.checksum = (uint32) get_int64_column(&scan, AWAITED_COLUMN_CHECKSUM);
			rows.first_row_checksum =
				(uint32) get_int64_column(&scan, AWAITED_COLUMN_FIRST_ROW_CHECKSUM);
		}
		end_row_scan(&scan);
	}
	return rows;
}

/* Returns the row count of load_awaited_digest(). */
int64
get_awaited_rows(const StreamDefinition *definition, Oid table_id)
{
	return load_awaited_digest(definition, table_id).row_count;
}

/* Returns false while a restore has yet to load some of the stream's history or source rows. */
bool
is_stream_restored(const StreamDefinition *definition)
{
	if (is_from_version_1_dump(definition))
		return has_version_1_markers(definition->id);
	return !is_restore_running(definition) ||
		   !has_rows_in_range(definition->id, TABLE_AWAITED_ROWS, NO_KEYS, PG_INT64_MIN,
							  PG_INT64_MAX);
}

/* Returns whether the stream's row is as a dump of version 1.0.0 has inserted it. */
bool
is_from_version_1_dump(const StreamDefinition *definition)
{
	return definition->restore_id != 0 && definition->trigger_key == 0;
}

/* Returns whether a dump of version 1.0.0 has loaded all tables of the stream. */
bool
has_version_1_markers(int64 stream_id)
{
	for (size_t i = 0; i < lengthof(marked_tables); i++)
		if (!has_rows_in_range(-stream_id, marked_tables[i], NO_KEYS, PG_INT64_MIN, PG_INT64_MAX))
			return false;
	return true;
}

/* Deletes the rows that has_version_1_markers() looks for.  The caller excludes other changes. */
void
delete_version_1_markers(int64 stream_id)
{
	for (size_t i = 0; i < lengthof(marked_tables); i++)
		delete_rows(&(StreamStorage){.stream_id = -stream_id}, marked_tables[i], NO_KEYS);
}

/* Returns is_stream_restored() for the stream "stream_id", or false if there is none. */
bool
is_storage_complete(int64 stream_id)
{
	const StreamDefinition *definition = load_definition(stream_id);

	return definition && is_stream_restored(definition);
}
