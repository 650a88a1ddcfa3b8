/*
 * worker_main.c
 *		The entry point of the refresh and maintenance workers.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"

#include "bgworker/job_worker.h"
#include "bgworker/refresh_worker.h"
#include "bgworker/worker_connection.h"
#include "common/compat.h"
#include "storage/registry.h"

extern PGDLLEXPORT void topk_worker_main(Datum argument);

/* The launcher frees the entry, once the process has also released its slot. */
static void
record_worker_exit(int code, Datum argument)
{
	WorkerEntry *worker = (WorkerEntry *) DatumGetPointer(argument);

	LWLockReleaseAll();
	lock_registry(LW_EXCLUSIVE);
	worker->process = nullptr;
	worker->has_exited_cleanly = code == 0;
	unlock_registry();
}

/* The argument is the index of the worker's entry, and bgw_extra holds its serial number. */
void
topk_worker_main(Datum argument)
{
	int worker_index = DatumGetInt32(argument);

	install_signal_handlers();
	if (!attach_registry())
		proc_exit(0);
	attach_stream_area();
	lock_registry(LW_EXCLUSIVE);

	WorkerEntry *entry = &registry->workers[worker_index];
	WorkerEntry worker = *entry;
	bool is_expected =
		OidIsValid(worker.database_id) &&
		memcmp(&worker.serial_number, MyBgworkerEntry->bgw_extra, sizeof(uint64)) == 0;

	if (is_expected)
	{
		entry->process = MyProc;
		before_shmem_exit(record_worker_exit, PointerGetDatum(entry));
	}
	unlock_registry();

	/* The launcher that started it has exited, and the next one has freed its entry. */
	if (!is_expected)
		proc_exit(0);

	connect_worker(worker.database_id);
	if (worker.kind == WORKER_MAINTENANCE)
		run_maintenance_jobs(worker.stream_id);
	else
		while (advance_refresh_worker(worker_index) != WORKER_DONE)
			continue;
	proc_exit(0);
}
