/*
 * heartbeat.c
 *		Showing standbys that they are current while the primary commits nothing.
 *
 * A standby cannot tell a silent primary from a lost connection, so it advances the as_of of
 * an idle stream only to the time of the last WAL that it received.  The server's own
 * keepalives are 30 seconds apart.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/procarray.h"
#include "utils/timestamp.h"

#include "bgworker/heartbeat.h"
#include "common/compat.h"
#include "storage/registry.h"

constexpr int64 HEARTBEAT_INTERVAL_USEC = USECS_PER_SEC;

/* A logical WAL sender is connected to a database.  An outdated answer does no harm. */
static bool
has_streaming_standby(void)
{
	for (int i = 0; i < max_wal_senders; i++)
	{
		const volatile WalSnd *sender = &WalSndCtl->walsnds[i];
		const PGPROC *process =
			sender->state == WALSNDSTATE_STREAMING ? BackendPidGetProc(sender->pid) : nullptr;

		if (process && !OidIsValid(process->databaseId))
			return true;
	}
	return false;
}

/*
 * Once a second, if a standby is connected and no transaction has ended, writes a record of 32
 * bytes that has no effect.  It causes no checkpoint and no switch for archive_timeout.
 */
void
send_standby_heartbeat(void)
{
	static TimestampTz last_time;
	static uint64 last_completion_count;
	TimestampTz now = GetCurrentTimestamp();

	if (!has_elapsed(last_time, now, HEARTBEAT_INTERVAL_USEC))
		return;

	uint64 completion_count = TransamVariables->xactCompletionCount;

	if (completion_count == last_completion_count && has_streaming_standby() &&
		!RecoveryInProgress())
	{
		char payload = 0;

		XLogBeginInsert();
		XLogRegisterData(&payload, sizeof(payload));
		XLogSetRecordFlags(XLOG_MARK_UNIMPORTANT);
		XLogSetAsyncXactLSN(XLogInsert(RM_XLOG_ID, XLOG_NOOP));
	}
	last_time = now;
	last_completion_count = completion_count;
}
