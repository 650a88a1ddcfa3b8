/*
 * private_tables.c
 *		The private tables and their indexes, and checking that DDL has left them usable.
 *
 * table_access.c bypasses the executor: it fires no trigger, applies no rule, and
 * evaluates no constraint or index expression.  A tool that depends on one would miss
 * rows.  Event triggers run the checks here to refuse such DDL, and every access runs
 * them again, because event triggers can be disabled.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "common/compat.h"
#include "storage/grantee.h"
#include "storage/private_tables.h"

typedef struct PrivateIndexInfo
{
	PrivateIndex table;
	const char *index_name;
	const char *table_name;	  /* the rest is set for a TABLE_ value only */
	const char *column_types; /* an index into type_by_code for each column */
	int column_count;
	int required_column_count; /* the others are missing until ALTER EXTENSION UPDATE */
} PrivateIndexInfo;

static const Oid type_by_code[] = {
	['8'] = INT8OID,	 ['4'] = INT4OID,	 ['?'] = BOOLOID,	  ['b'] = BYTEAOID,
	['n'] = NAMEOID,	 ['s'] = TEXTOID,	 ['i'] = INTERVALOID, ['t'] = TIMESTAMPTZOID,
	['c'] = REGCLASSOID, ['y'] = REGTYPEOID, ['r'] = REGROLEOID,  ['S'] = TEXTARRAYOID,
	['A'] = INT8ARRAYOID};

#define EXTENDED_TABLE(id, name, types, added_types)                                               \
	[id] = {id,                                                                                    \
			name "_pkey",                                                                          \
			name,                                                                                  \
			types added_types,                                                                     \
			sizeof(types added_types) - 1,                                                         \
			sizeof(types) - 1}
#define TABLE(id, name, types) EXTENDED_TABLE(id, name, types, "")
#define INDEX(id, table_id, name) [id] = {.table = (table_id), .index_name = (name)}

static const PrivateIndexInfo indexes[] = {
	EXTENDED_TABLE(TABLE_STREAM, "stream", "8ncnysssssSS4SAs?iiiiiii4", "sS88s4??sSS"),
	TABLE(TABLE_PRIVILEGE, "privilege", "888r?b"),
	EXTENDED_TABLE(TABLE_PROGRESS, "progress", "8tttt888888888888888888888ss", "88888"),
	TABLE(TABLE_QUEUE, "queue", "8888b"),
	TABLE(TABLE_WAITING, "waiting", "8888b"),
	EXTENDED_TABLE(TABLE_SLICE, "slice", "8888888b", "8"),
	TABLE(TABLE_BUCKET, "bucket", "88888888b"),
	TABLE(TABLE_RANKING, "ranking", "8888bb"),
	TABLE(TABLE_TOMBSTONE, "tombstone", "888b"),
	TABLE(TABLE_SEEN_IDS, "seen_ids", "8b8b"),
	TABLE(TABLE_RUN, "run", "8888888t"),
	TABLE(TABLE_RUN_BLOCK, "run_block", "888b"),
	TABLE(TABLE_UNSETTLED, "unsettled", "8888"),
	TABLE(TABLE_RECONCILIATION, "reconciliation", "888t8888888"),
	EXTENDED_TABLE(TABLE_NODE, "node", "88888tt888888bb", "b"),
	TABLE(TABLE_INVALIDATION, "invalidation", "888888t"),
	TABLE(TABLE_AWAITED_ROWS, "awaited_rows", "88888"),
	TABLE(TABLE_ALERT_STATE, "alert_state", "88sbb8"),
	TABLE(TABLE_ALERT_EVENT, "alert_event", "88sbb?st"),
	INDEX(INDEX_STREAM_NAME, TABLE_STREAM, "stream_name_key"),
	INDEX(INDEX_SLICE_DUE, TABLE_SLICE, "slice_due"),
	INDEX(INDEX_BUCKET_TIME, TABLE_BUCKET, "bucket_time"),
	INDEX(INDEX_BUCKET_PASS, TABLE_BUCKET, "bucket_pass"),
	INDEX(INDEX_SEEN_IDS_EXPIRY, TABLE_SEEN_IDS, "seen_ids_expiry"),
	INDEX(INDEX_RUN_TIME, TABLE_RUN, "run_time"),
};

/* The OID under which each table last passed its checks; reset by a relcache invalidation. */
static struct
{
	Oid readable;
	Oid writable;
} checked_tables[PRIVATE_TABLE_COUNT];

static uint64 invalidation_count;

/* Raises the error for a private table that has, or is about to get, "feature". */
void
report_unsupported_feature(Oid relation_id, const char *feature)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("table \"%s.%s\" cannot have %s", PRIVATE_SCHEMA, get_rel_name(relation_id),
			   feature),
		errdetail("Extension \"%s\" accesses its tables without the executor.", EXTENSION_NAME),
		errhint("Keep the table as the extension defines it, and exclude schema \"%s\" from tools "
				"that alter tables.",
				PRIVATE_SCHEMA));
}

/* Dropped columns may follow the table's own, so that dropping an added column repairs it. */
static void
check_columns(Relation table, const PrivateIndexInfo *info)
{
	Oid table_id = RelationGetRelid(table);
	TupleDesc descriptor = RelationGetDescr(table);

	if (table->rd_tableam != GetHeapamTableAmRoutine())
		report_unsupported_feature(table_id, "an access method other than heap");
	if (descriptor->natts < info->required_column_count || descriptor->natts > MAX_PRIVATE_COLUMNS)
		report_unsupported_feature(table_id, psprintf("%d columns", descriptor->natts));

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(descriptor, i);
		const char *name = NameStr(column->attname);

		if (i >= info->column_count && !column->attisdropped)
			report_unsupported_feature(table_id, psprintf("the added column \"%s\"", name));
		if (i < info->column_count && column->attisdropped)
			report_unsupported_feature(table_id, psprintf("column %d dropped", i + 1));
		if (i < info->column_count &&
			(is_grantee_type(column->atttypid) ? REGROLEOID : column->atttypid) !=
				type_by_code[(int) info->column_types[i]])
			report_unsupported_feature(table_id, psprintf("column \"%s\" of type %s", name,
														  format_type_be(column->atttypid)));
	}
}

/* Returns whether CatalogTupleInsert() can maintain the index. */
static bool
is_plain_index(Oid index_id)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index_id));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for index %u", index_id);

	Form_pg_index form = (Form_pg_index) GETSTRUCT(tuple);
	bool is_plain = form->indimmediate && !form->indisexclusion &&
					heap_attisnull(tuple, Anum_pg_index_indexprs, nullptr) &&
					heap_attisnull(tuple, Anum_pg_index_indpred, nullptr);

	ReleaseSysCache(tuple);
	return is_plain;
}

/* Raises an error if a write would need the executor, or would not survive a crash. */
static void
check_writable(Relation table)
{
	Oid table_id = RelationGetRelid(table);
	const TupleConstr *constraints = RelationGetDescr(table)->constr;

	if (table->trigdesc)
		report_unsupported_feature(
			table_id, table->trigdesc->triggers[0].tgisinternal ?
						  "a foreign key or a deferrable constraint" :
						  psprintf("trigger \"%s\"", table->trigdesc->triggers[0].tgname));
	if (table->rd_rules)
		report_unsupported_feature(table_id, "a rule");
	if (constraints && constraints->num_check > 0)
		report_unsupported_feature(
			table_id, psprintf("check constraint \"%s\"", constraints->check[0].ccname));
	if (!RelationIsPermanent(table))
		report_unsupported_feature(table_id, "unlogged storage");
	foreach_oid(index_id, RelationGetIndexList(table))
		if (!is_plain_index(index_id))
			report_unsupported_feature(
				table_id,
				psprintf("expression, partial or exclusion index \"%s\"", get_rel_name(index_id)));
}

static void
invalidate_checked_tables(Datum argument, Oid relation_id)
{
	invalidation_count++;
	for (size_t i = 0; i < lengthof(checked_tables); i++)
		if (!OidIsValid(relation_id) || checked_tables[i].readable == relation_id)
			checked_tables[i].readable = checked_tables[i].writable = InvalidOid;
}

/* Raises an error unless the locked "relation" can be read or, with "for_write", also written. */
void
check_private_relation(Relation relation, PrivateIndex table, bool for_write)
{
	static bool is_registered;
	Oid relation_id = RelationGetRelid(relation);
	uint64 initial_count = invalidation_count;

	if (likely(relation_id ==
			   (for_write ? checked_tables[table].writable : checked_tables[table].readable)))
		return;
	if (!is_registered)
		CacheRegisterRelcacheCallback(invalidate_checked_tables, (Datum) 0);
	is_registered = true;

	check_columns(relation, &indexes[table]);
	if (for_write)
		check_writable(relation);
	if (invalidation_count == initial_count)
	{
		checked_tables[table].readable = relation_id;
		checked_tables[table].writable = for_write ? relation_id : InvalidOid;
	}
}

static Oid
get_private_relation_id(const char *name)
{
	Oid relation_id = get_relname_relid(name, get_namespace_oid(PRIVATE_SCHEMA, false));

	if (!OidIsValid(relation_id))
		elog(ERROR, "relation \"%s.%s\" is missing", PRIVATE_SCHEMA, name);
	return relation_id;
}

/* Returns false for a table that ALTER EXTENSION UPDATE has yet to create.  Takes no lock. */
bool
has_private_table(PrivateIndex table)
{
	return OidIsValid(
		get_relname_relid(indexes[table].table_name, get_namespace_oid(PRIVATE_SCHEMA, false)));
}

/* Opens and checks a table: for writing if "mode" is RowExclusiveLock, and else for reading. */
Relation
open_private_table(PrivateIndex table, LOCKMODE mode)
{
	Relation relation = table_open(get_private_relation_id(indexes[table].table_name), mode);

	check_private_relation(relation, table, mode == RowExclusiveLock);
	return relation;
}

/* Opens an index with AccessShareLock.  The caller has locked its table. */
Relation
open_private_index(PrivateIndex index)
{
	return index_open(get_private_relation_id(indexes[index].index_name), AccessShareLock);
}

/* Returns the TABLE_ value of the table that "index" is on. */
PrivateIndex
get_indexed_table(PrivateIndex index)
{
	return indexes[index].table;
}

/* Returns how many columns "table" has, without the dropped ones that may follow them. */
int
get_private_column_count(PrivateIndex table)
{
	return indexes[table].column_count;
}

/* Returns the TABLE_ value of a relation, or PRIVATE_TABLE_COUNT if it is not a private table. */
int
find_private_table(Oid relation_id)
{
	Oid schema_id = get_namespace_oid(PRIVATE_SCHEMA, true);
	int table = 0;

	while (table < PRIVATE_TABLE_COUNT &&
		   get_relname_relid(indexes[table].table_name, schema_id) != relation_id)
		table++;
	return table;
}

/* Returns whether "relation_id", which must be valid, is a private table.  Takes no lock. */
bool
is_private_table(Oid relation_id)
{
	Assert(OidIsValid(relation_id));
	return find_private_table(relation_id) != PRIVATE_TABLE_COUNT;
}

/* Raises an error if "relation_id" is a private table, which it locks, that DDL has made unusable.
 */
void
check_private_table(Oid relation_id)
{
	int table = find_private_table(relation_id);

	if (table == PRIVATE_TABLE_COUNT)
		return;

	Relation relation = table_open(relation_id, AccessShareLock);

	check_private_relation(relation, table, true);
	for (size_t i = 0; i < lengthof(indexes); i++)
		if ((int) indexes[i].table == table)
			get_private_relation_id(indexes[i].index_name);
	table_close(relation, NoLock);
}
