/*
 * reconciliation_log.c
 *		Which hours and days await reconciliation, and the outcome of each one done.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "storage/locks.h"
#include "storage/reconciliation_log.h"

enum
{
	UNSETTLED_COLUMN_LEVEL = 1,
	UNSETTLED_COLUMN_START,
	UNSETTLED_COLUMN_MISMATCH, /* reconciling it again is useless until it gets more events */
	UNSETTLED_COLUMN_COUNT
};

enum
{
	LOG_COLUMN_LEVEL = 1,
	LOG_COLUMN_START,
	LOG_COLUMN_RECONCILED_AT,
	LOG_COLUMN_REFRESH_NUMBER,
	LOG_COLUMN_OUTCOME,
	LOG_COLUMN_STREAMED_TOTAL,
	LOG_COLUMN_RECOUNTED_TOTAL,
	LOG_COLUMN_ITEMS_DIFFERED,
	LOG_COLUMN_ROWS_INSERTED,
	LOG_COLUMN_ROWS_FOUND,
	LOG_COLUMN_COUNT
};

/* Returns the "status" of a closed bucket.  It is "reconciled" only if the source was read. */
const char *
get_outcome_status(ReconcileOutcome outcome)
{
	return outcome == OUTCOME_RECOUNTED ? "reconciled" :
		   outcome == OUTCOME_MISMATCH	? "mismatch" :
										  "closed";
}

/* A list_sort() comparator for Reconciliations: by start, and then by level. */
int
compare_reconciliations(const ListCell *left, const ListCell *right)
{
	const Reconciliation *a = lfirst(left);
	const Reconciliation *b = lfirst(right);

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (int) a->level - (int) b->level;
}

/* Records that an hour or a day awaits reconciliation.  The caller holds LOCK_REFRESH. */
void
mark_unreconciled(StreamStorage *storage, BucketLevel level, EpochSeconds start, bool is_mismatch)
{
	Datum values[UNSETTLED_COLUMN_COUNT] = {[UNSETTLED_COLUMN_LEVEL] = Int64GetDatum(level),
											[UNSETTLED_COLUMN_START] = Int64GetDatum(start),
											[UNSETTLED_COLUMN_MISMATCH] =
												Int64GetDatum(is_mismatch)};
	RowScan scan;

	Assert(holds_stream_lock(storage->stream_id, LOCK_REFRESH, ExclusiveLock));
	begin_prefix_scan(&scan, storage->stream_id, TABLE_UNSETTLED, KEYS(level, start));
	if (!fetch_next_row(&scan))
		insert_row(storage, TABLE_UNSETTLED, values, nullptr);
	else if (get_int64_column(&scan, UNSETTLED_COLUMN_MISMATCH) != is_mismatch)
		update_current_row(storage, &scan, values, nullptr);
	end_row_scan(&scan);
}

/* Returns whether an hour or a day awaits reconciliation, in the active snapshot. */
bool
is_unreconciled(int64 stream_id, BucketLevel level, EpochSeconds start)
{
	return has_rows_in_range(stream_id, TABLE_UNSETTLED, KEYS(level), start, start + 1);
}

/*
 * Returns the start of the first unreconciled bucket in "range", and sets
 * *is_mismatch.  If there is none, returns range.end and leaves it alone.
 */
EpochSeconds
find_unreconciled_start(int64 stream_id, BucketRange range, bool *is_mismatch)
{
	RowScan scan;

	begin_range_scan(&scan, stream_id, TABLE_UNSETTLED, KEYS(range.level), range.start, range.end);
	if (fetch_next_row(&scan))
	{
		range.end = get_int64_column(&scan, UNSETTLED_COLUMN_START);
		*is_mismatch = get_int64_column(&scan, UNSETTLED_COLUMN_MISMATCH);
	}
	end_row_scan(&scan);
	return range.end;
}

/*
 * Returns a new Reconciliation, without an outcome, for the first unreconciled
 * bucket in "range" that is not a known mismatch; or null.
 */
Reconciliation *
find_first_unreconciled(const StreamState *state, BucketRange range)
{
	bool is_mismatch;

	while ((range.start = find_unreconciled_start(state->storage.stream_id, range, &is_mismatch)) <
		   range.end)
	{
		if (!is_mismatch)
			return memcpy(palloc(sizeof(Reconciliation)),
						  &(Reconciliation){.level = range.level,
											.start = range.start,
											.refresh_number = state->refresh_number},
						  sizeof(Reconciliation));
		range.start++;
	}
	return nullptr;
}

/* Returns the logged Reconciliations of "range" by start and time, in the current memory context.
 */
List *
list_reconciliations(int64 stream_id, BucketRange range)
{
	List *reconciliations = NIL;
	RowScan scan;

	begin_range_scan(&scan, stream_id, TABLE_RECONCILIATION, KEYS(range.level), range.start,
					 range.end);
	while (fetch_next_row(&scan))
	{
		Reconciliation *row = palloc(sizeof(Reconciliation));

		*row = (Reconciliation){
			.level = range.level,
			.start = get_int64_column(&scan, LOG_COLUMN_START),
			.reconciled_at = get_int64_column(&scan, LOG_COLUMN_RECONCILED_AT),
			.refresh_number = get_int64_column(&scan, LOG_COLUMN_REFRESH_NUMBER),
			.outcome = (ReconcileOutcome) get_int64_column(&scan, LOG_COLUMN_OUTCOME),
			.streamed_total = get_int64_column(&scan, LOG_COLUMN_STREAMED_TOTAL),
			.recounted_total = get_int64_column(&scan, LOG_COLUMN_RECOUNTED_TOTAL),
			.items_differed = get_int64_column(&scan, LOG_COLUMN_ITEMS_DIFFERED),
			.rows_inserted = get_int64_column(&scan, LOG_COLUMN_ROWS_INSERTED),
			.rows_found = get_int64_column(&scan, LOG_COLUMN_ROWS_FOUND)};
		reconciliations = lappend(reconciliations, row);
	}
	end_row_scan(&scan);
	return reconciliations;
}

/* Returns the outcome of a bucket's last reconciliation, if that covered "refresh_number". */
ReconcileOutcome
get_reconcile_outcome(int64 stream_id, BucketLevel level, EpochSeconds start, int64 refresh_number)
{
	List *all = list_reconciliations(stream_id, (BucketRange){level, start, start + 1});
	const Reconciliation *last = all ? llast(all) : nullptr;

	return last && last->refresh_number >= refresh_number ? last->outcome : OUTCOME_NONE;
}

/* Appends a row to the log.  The caller holds LOCK_REFRESH. */
void
insert_reconciliation(StreamStorage *storage, const Reconciliation *reconciliation)
{
	Datum values[LOG_COLUMN_COUNT] = {
		[LOG_COLUMN_LEVEL] = Int64GetDatum(reconciliation->level),
		[LOG_COLUMN_START] = Int64GetDatum(reconciliation->start),
		[LOG_COLUMN_RECONCILED_AT] = TimestampTzGetDatum(reconciliation->reconciled_at),
		[LOG_COLUMN_REFRESH_NUMBER] = Int64GetDatum(reconciliation->refresh_number),
		[LOG_COLUMN_OUTCOME] = Int64GetDatum(reconciliation->outcome),
		[LOG_COLUMN_STREAMED_TOTAL] = Int64GetDatum(reconciliation->streamed_total),
		[LOG_COLUMN_RECOUNTED_TOTAL] = Int64GetDatum(reconciliation->recounted_total),
		[LOG_COLUMN_ITEMS_DIFFERED] = Int64GetDatum(reconciliation->items_differed),
		[LOG_COLUMN_ROWS_INSERTED] = Int64GetDatum(reconciliation->rows_inserted),
		[LOG_COLUMN_ROWS_FOUND] = Int64GetDatum(reconciliation->rows_found)};

	Assert(holds_stream_lock(storage->stream_id, LOCK_REFRESH, ExclusiveLock));
	insert_row(storage, TABLE_RECONCILIATION, values, nullptr);
}

/*
 * Deletes the rows of expired hours and days, except the log of days, which is
 * kept like the ledger.  The caller holds LOCK_REFRESH.
 */
void
delete_expired_reconciliations(StreamState *state)
{
	const EpochSeconds *start = state->retention.start;

	Assert(holds_stream_lock(state->storage.stream_id, LOCK_REFRESH, ExclusiveLock));
	delete_rows_in_range(&state->storage, TABLE_RECONCILIATION, KEYS(LEVEL_HOUR), TIME_NEG_INFINITY,
						 start[LEVEL_HOUR]);
	for (BucketLevel level = LEVEL_HOUR; level <= LEVEL_DAY; level++)
		delete_rows_in_range(&state->storage, TABLE_UNSETTLED, KEYS(level), TIME_NEG_INFINITY,
							 start[level]);
}
