/*
 * registry.c
 *		The shared memory through which backends, the launcher and the workers coordinate.
 *
 * It is a pinned dynamic segment, so it needs no shared_preload_libraries.  It holds only
 * schedules and statistics, and is lost at a restart.  A small file names the segment,
 * because GetNamedDSMSegment() is missing before PostgreSQL 17, and creates a segment that
 * does not exist, which can fail a writer's statement.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/dsm.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "common/extension.h"
#include "storage/registry.h"

/* Base backups omit this directory. */
#define LOCATOR_PATH PG_STAT_TMP_DIR "/" EXTENSION_NAME ".registry"

#define TRANCHE_NAME "TopkRegistry"

/* The file's contents.  After a restart they are stale, and match no segment. */
typedef struct RegistryLocator
{
	uint64 cookie;
	uint64 size;
	dsm_handle handle;
} RegistryLocator;

Registry *registry;

static dsa_area *stream_area;

static size_t
get_registry_size(void)
{
	return sizeof(Registry) + max_worker_processes * sizeof(WorkerEntry);
}

static bool
read_locator(RegistryLocator *locator)
{
	int file = BasicOpenFile(LOCATOR_PATH, O_RDONLY | PG_BINARY);

	if (file < 0)
		return false;

	bool is_complete = read(file, locator, sizeof(*locator)) == sizeof(*locator);

	close(file);
	return is_complete;
}

/* A reader that sees a partial file concludes that there is no registry yet. */
static void
write_locator(const RegistryLocator *locator)
{
	int file = OpenTransientFile(LOCATOR_PATH, O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);

	errno = file < 0 ? errno : ENOSPC;
	if (file < 0 || write(file, locator, sizeof(*locator)) != sizeof(*locator) ||
		CloseTransientFile(file) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write file \"%s\": %m", LOCATOR_PATH));
}

static void
adopt_segment(dsm_segment *segment)
{
	dsm_pin_mapping(segment);
	registry = dsm_segment_address(segment);
	compat_register_tranche(registry->lock.tranche, TRANCHE_NAME);
}

/* Attaches for the life of the process, unless it has.  Returns false if there is no registry. */
bool
attach_registry(void)
{
	RegistryLocator locator;

	if (registry)
		return true;
	if (!IsUnderPostmaster || !read_locator(&locator) || locator.size != get_registry_size() ||
		dsm_find_mapping(locator.handle))
		return false;

	dsm_segment *segment = dsm_attach(locator.handle);

	if (segment && ((Registry *) dsm_segment_address(segment))->cookie == locator.cookie)
		adopt_segment(segment);
	else if (segment)
		dsm_detach(segment);
	return registry != nullptr;
}

/* Attaches to the registry, and first creates it if there is none. */
void
create_registry(void)
{
	if (attach_registry())
		return;
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	if (!attach_registry())
	{
		dsm_segment *segment = dsm_create(get_registry_size(), 0);
		Registry *created = memset(dsm_segment_address(segment), 0, get_registry_size());
		RegistryLocator locator = {.size = get_registry_size(),
								   .handle = dsm_segment_handle(segment)};

		if (!pg_strong_random(&locator.cookie, sizeof(locator.cookie)))
			elog(ERROR, "could not generate a random number");
		created->cookie = locator.cookie;
		LWLockInitialize(&created->lock, LWLockNewTrancheId(TRANCHE_NAME));
		for (int i = 0; i < MAX_DATABASES; i++)
			pg_atomic_init_u32(&created->databases[i].has_writes, 0);
		write_locator(&locator);
		dsm_pin_segment(segment);
		adopt_segment(segment);
	}
	LWLockRelease(AddinShmemInitLock);
}

/*
 * Attaches to the memory of the StreamEntries, and first creates it if there is none.  Call
 * it before any function that uses them, without the lock.  Writers never need it.
 */
void
attach_stream_area(void)
{
	if (stream_area)
		return;

	MemoryContext oldcontext = MemoryContextSwitchTo(TopMemoryContext);

	lock_registry(LW_EXCLUSIVE);

	dsa_area *area =
		registry->has_area ? dsa_attach(registry->area_handle) : dsa_create(registry->lock.tranche);

	if (!registry->has_area)
		dsa_pin(area);
	dsa_pin_mapping(area);
	registry->area_handle = dsa_get_handle(area);
	registry->has_area = true;
	stream_area = area;
	unlock_registry();
	MemoryContextSwitchTo(oldcontext);
}

/* Locks the registry, to which this process has attached. */
void
lock_registry(LWLockMode mode)
{
	LWLockAcquire(&registry->lock, mode);
}

/* Undoes lock_registry(). */
void
unlock_registry(void)
{
	LWLockRelease(&registry->lock);
}

/* Returns the database's entry, or null.  Without the lock, the result is only a hint. */
DatabaseEntry *
find_database(Oid database_id)
{
	static int last_index;

	if (registry->databases[last_index].database_id == database_id)
		return &registry->databases[last_index];
	for (int i = 0; i < registry->database_count; i++)
		if (registry->databases[i].database_id == database_id)
			return &registry->databases[last_index = i];
	return nullptr;
}

/* Finds or adds the database's entry; null if all are in use.  Needs the exclusive lock. */
DatabaseEntry *
add_database(Oid database_id)
{
	Assert(LWLockHeldByMeInMode(&registry->lock, LW_EXCLUSIVE) && OidIsValid(database_id));

	DatabaseEntry *database = find_database(database_id);

	if (database)
		return database;
	database = find_database(InvalidOid);
	if (database == nullptr && registry->database_count == MAX_DATABASES)
		return nullptr;
	if (database == nullptr || database == &registry->databases[registry->database_count])
		database = &registry->databases[registry->database_count++];
	database->database_id = database_id;
	database->poll_until = database->load_time = database->reload_time = 0;
	database->waiting_since = database->failure_time = 0;
	return database;
}

/* Frees the entry and its streams.  Needs the exclusive lock. */
void
remove_database(DatabaseEntry *database)
{
	replace_stream_entries(database, nullptr, 0);
	database->database_id = InvalidOid;
}

/* Returns the database's stream_count entries.  They are valid while the lock is held. */
StreamEntry *
get_stream_entries(const DatabaseEntry *database)
{
	Assert(LWLockHeldByMe(&registry->lock) && stream_area);
	return dsa_get_address(stream_area, database->streams);
}

static int
compare_stream_entries(const void *a, const void *b)
{
	int64 a_id = ((const StreamEntry *) a)->stream_id;
	int64 b_id = ((const StreamEntry *) b)->stream_id;

	return (a_id > b_id) - (a_id < b_id);
}

/* Returns the stream's entry, or null.  "database" may be null.  Needs the lock. */
StreamEntry *
find_stream_entry(const DatabaseEntry *database, int64 stream_id)
{
	if (database == nullptr || database->stream_count == 0)
		return nullptr;
	return bsearch(&(StreamEntry){.stream_id = stream_id}, get_stream_entries(database),
				   database->stream_count, sizeof(StreamEntry), compare_stream_entries);
}

/* Sorts "entries", and makes a copy of them the database's streams.  Needs the exclusive lock. */
void
replace_stream_entries(DatabaseEntry *database, StreamEntry *entries, int count)
{
	Assert(LWLockHeldByMeInMode(&registry->lock, LW_EXCLUSIVE) && stream_area);

	dsa_pointer copy = InvalidDsaPointer;

	if (count > 0)
	{
		qsort(entries, count, sizeof(StreamEntry), compare_stream_entries);
		copy = dsa_allocate(stream_area, count * sizeof(StreamEntry));
		memcpy(dsa_get_address(stream_area, copy), entries, count * sizeof(StreamEntry));
	}
	if (DsaPointerIsValid(database->streams))
		dsa_free(stream_area, database->streams);
	database->streams = copy;
	database->stream_count = count;
}

/*
 * Returns how many workers of this kind the database has that are not asked to exit.  Unless
 * "stream_id" is 0, it counts only those that are working on that stream.  Needs the lock.
 */
int
count_workers(Oid database_id, WorkerKind kind, int64 stream_id)
{
	int count = 0;

	Assert(LWLockHeldByMe(&registry->lock));
	for (int i = 0; i < max_worker_processes; i++)
	{
		const WorkerEntry *worker = &registry->workers[i];

		count += worker->database_id == database_id && worker->kind == kind &&
				 worker->exit_request_time == 0 &&
				 (stream_id == 0 || worker->stream_id == stream_id);
	}
	return count;
}
