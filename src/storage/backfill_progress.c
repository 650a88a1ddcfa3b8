/*
 * backfill_progress.c
 *		Publishing how many rows a running backfill has read.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/backend_progress.h"
#include "utils/backend_status.h"

#include "common/compat.h"
#include "storage/backfill_progress.h"

/*
 * Extensions cannot define a progress command, so a backfill uses the last progress
 * parameters, which no command of the server does.  They are never cleared, and are
 * valid only during the transaction that they name.
 */
enum
{
	PROGRESS_TRANSACTION_START = PGSTAT_NUM_PROGRESS_PARAM - 3,
	PROGRESS_STREAM_ID,
	PROGRESS_ROW_COUNT
};

/* Publishes that this transaction has backfilled "row_count" rows.  Needs track_activities. */
void
report_backfill_progress(int64 stream_id, int64 row_count)
{
	static const int parameters[] = {PROGRESS_TRANSACTION_START, PROGRESS_STREAM_ID,
									 PROGRESS_ROW_COUNT};

	pgstat_progress_update_multi_param(
		lengthof(parameters), parameters,
		(int64[]){GetCurrentTransactionStartTimestamp(), stream_id, row_count});
}

/*
 * Returns the row count of the stream's running backfill, or 0.  Like pg_stat_activity,
 * it reads the transaction's snapshot of the backend status entries.
 */
int64
get_backfill_progress(int64 stream_id)
{
	for (int i = pgstat_fetch_stat_numbackends(); i > 0; i--)
	{
		const PgBackendStatus *status = &pgstat_get_local_beentry_by_index(i)->backendStatus;
		const int64 *values = status->st_progress_param;

		if (status->st_databaseid == MyDatabaseId && values[PROGRESS_STREAM_ID] == stream_id &&
			values[PROGRESS_TRANSACTION_START] == status->st_xact_start_timestamp)
			return values[PROGRESS_ROW_COUNT];
	}
	return 0;
}
