/*
 * purge_log.c
 *		The ranges of event time in which a stream keeps the counts of deleted rows.
 *
 * A reconciliation notices a purge by finding fewer rows than were counted.  Rows that no trigger
 * has seen can make up the difference, so purges are also logged, in the invalidation log.  They
 * widen no bounds.  A reconciliation that replaces a bucket removes it from this log.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/extension.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "definition/trigger_lookup.h"
#include "storage/invalidation_log.h"
#include "capture/purge_log.h"

/* Returns whether uncounted rows may have come to "hour" since this transaction began. */
static bool
has_new_uncounted_rows(int64 stream_id, TimeRange hour)
{
	foreach_ptr(Invalidation, uncounted,
				list_invalidations(stream_id, INVALIDATION_UNCOUNTED, INVALIDATION_UNCOUNTED))
		if (uncounted->logged_at >= GetCurrentTransactionStartTimestamp() &&
			do_ranges_overlap(uncounted->range, hour))
			return true;
	return false;
}

/* Logs a purge, unless this transaction has dropped the stream.  Needs no lock or snapshot. */
void
log_purged_hour(int64 stream_id, TimeRange hour)
{
	if (!OidIsValid(get_extension_oid(EXTENSION_NAME, true)))
		return;
	push_fresh_snapshot();
	if (has_rows_in_range(stream_id, TABLE_STREAM, NO_KEYS, PG_INT64_MIN, PG_INT64_MAX))
	{
		if (has_new_uncounted_rows(stream_id, hour))
			invalidate_range_once(stream_id, hour, INVALIDATION_PURGED, PURGE_MAY_BE_MOVE);
		else
			log_purged_table(stream_id, hour, InvalidOid);
	}
	PopActiveSnapshot();
}

/*
 * Logs that a table's rows in "range" have left the source.  If they are in "detached_id", the
 * magnitude holds that OID.  Needs an active snapshot.
 */
void
log_purged_table(int64 stream_id, TimeRange range, Oid detached_id)
{
	if (has_private_table(TABLE_INVALIDATION))
		invalidate_range_once(stream_id, range, INVALIDATION_PURGED, UNKNOWN_ERROR + detached_id);
}

/* Returns the Invalidations of the purges in the active snapshot, in the current memory context. */
List *
list_purges(int64 stream_id)
{
	return list_invalidations(stream_id, INVALIDATION_PURGED, INVALIDATION_PURGED);
}

/* As list_purges(), without the partitions that are attached again.  The source is locked. */
List *
list_lasting_purges(const StreamDefinition *definition)
{
	List *lasting = NIL;

	foreach_ptr(Invalidation, purge, list_purges(definition->id))
	{
		Oid table_id = (Oid) Max(purge->magnitude - UNKNOWN_ERROR, 0);

		if (get_rel_relkind(table_id) == '\0' || !is_part_of_source(table_id, definition))
			lasting = lappend(lasting, purge);
	}
	return lasting;
}
