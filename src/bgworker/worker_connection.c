/*
 * worker_connection.c
 *		Connecting a background process to its database.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "bgworker/worker_connection.h"
#include "bgworker/worker_transaction.h"
#include "storage/lock_conflict.h"

/* Installs the handlers of the launcher or a worker, and unblocks signals. */
void
install_signal_handlers(void)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
}

/*
 * DROP DATABASE ... WITH (FORCE) needs the right to terminate each process in the database,
 * which the server decides by this field.  It has no part in what the process itself may do.
 */
static void
let_owner_terminate_process(void)
{
	HeapTuple tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	MyProc->roleId = ((Form_pg_database) GETSTRUCT(tuple))->datdba;
	ReleaseSysCache(tuple);
}

/* The connection's own transaction locks the database, so no DROP sees the process before this. */
static void
handle_connection_commit(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT && OidIsValid(MyDatabaseId))
		let_owner_terminate_process();
}

/* Lets the database's current owner terminate this worker.  Call it outside a transaction. */
void
follow_database_owner(void)
{
	begin_worker_transaction();
	let_owner_terminate_process();
	commit_worker_transaction();
}

/* Commits need not be synchronous, because work that a crash loses is done again. */
static void
override_database_settings(void)
{
	static const char *const settings[][2] = {{"default_transaction_isolation", "read committed"},
											  {"default_transaction_read_only", "off"},
											  {"lock_timeout", "0"},
											  {"search_path", "pg_catalog, pg_temp"},
											  {"synchronous_commit", "off"},
											  {"transaction_timeout", "0"}};

	for (size_t i = 0; i < lengthof(settings); i++)
		if (GetConfigOption(settings[i][0], true, false))
			SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
}

/* Connects as the bootstrap superuser, and switches to TopMemoryContext.  Exits if it cannot. */
void
connect_worker(Oid database_id)
{
	RegisterXactCallback(handle_connection_commit, nullptr);
	BackgroundWorkerInitializeConnectionByOid(database_id, InvalidOid, 0);
	UnregisterXactCallback(handle_connection_commit, nullptr);
	am_topk_worker = true;
	MemoryContextSwitchTo(TopMemoryContext);
	override_database_settings();
	pgstat_report_appname(MyBgworkerEntry->bgw_type);
}
