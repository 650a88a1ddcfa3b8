/*
 * citus.c
 *		Tables and shards in Citus's catalogs.
 *
 * The catalogs are read in the latest snapshot, and results are allocated in the current
 * memory context.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "common/security_context.h"
#include "definition/stream_names.h"
#include "federation/citus.h"
#include "federation/remote_query.h"

static List *
query_catalog(const char *sql)
{
	return run_restricted_query(InvalidOid, sql);
}

/* Returns whether this database has the extension citus. */
bool
is_citus_installed(void)
{
	return OidIsValid(get_extension_oid("citus", true));
}

/* Returns whether another node, or this one, has opened this session to run Citus's commands. */
bool
is_citus_backend(void)
{
	static const char prefix[] = "citus_internal";

	return strncmp(application_name, prefix, strlen(prefix)) == 0 && is_citus_installed();
}

/* Returns whether the table's rows are in shards.  It runs no query, so it works in parallel mode.
 */
bool
is_citus_table(Oid table_id)
{
	Oid catalog_id = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
	ScanKeyData key;

	if (!OidIsValid(catalog_id))
		return false;
	ScanKeyInit(&key, get_attnum(catalog_id, "logicalrelid"), BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table_id));

	Oid index_id = get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE);
	Relation catalog = table_open(catalog_id, AccessShareLock);

	push_fresh_snapshot();

	SysScanDesc scan =
		systable_beginscan(catalog, index_id, OidIsValid(index_id), GetActiveSnapshot(), 1, &key);
	bool found = systable_getnext(scan) != nullptr;

	systable_endscan(scan);
	PopActiveSnapshot();
	table_close(catalog, AccessShareLock);
	return found;
}

/* Returns the name of a distributed stream's node-local streams. */
char *
get_node_local_name(const char *coordinator_name)
{
	static const char suffix[] = "/local";
	int length = pg_mbcliplen(coordinator_name, (int) strlen(coordinator_name),
							  NAMEDATALEN - sizeof(suffix));

	return psprintf("%.*s%s", length, coordinator_name, suffix);
}

/* The same with its schema, as a command on a node names it. */
char *
format_node_local_name(const StreamDefinition *coordinator)
{
	return format_stream_name(get_stream_schema(coordinator),
							  get_node_local_name(coordinator->name));
}

/*
 * Returns a DO command that runs "sql".  Outside a block, Citus would reach the coordinator's own
 * shards over another connection.
 */
const char *
wrap_citus_ddl(const char *sql)
{
	return psprintf("DO %s",
					quote_literal_cstr(psprintf("BEGIN EXECUTE %s; END", quote_literal_cstr(sql))));
}

[[noreturn]] static void
report_unsupported_source(Oid source_id, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("\"%s\" cannot be the source of this stream", get_rel_name(source_id)),
			errdetail_internal("%s", detail), errhint("%s", hint));
}

/* Returns whether rows with equal values of "expression" are equal in "column". */
static bool
determines_column(Node *expression, AttrNumber column)
{
	expression = strip_implicit_coercions(expression);
	if (IsA(expression, RowExpr))
		foreach_ptr(Node, field, ((RowExpr *) expression)->args)
			if (determines_column(field, column))
				return true;
	return IsA(expression, Var) && ((Var *) expression)->varattno == column;
}

/* Raises an error unless all rows with one value of "event_id" go to the same node. */
static void
check_event_id_routing(Oid source_id, Node *event_id)
{
	List *rows = query_catalog(psprintf("SELECT column_to_column_name(logicalrelid, partkey) "
										"FROM pg_dist_partition "
										"WHERE logicalrelid = %u::oid AND partkey IS NOT NULL",
										source_id));
	char *column = rows ? linitial(linitial(rows)) : nullptr;

	if (column && !determines_column(event_id, get_attnum(source_id, column)))
		report_unsupported_source(
			source_id,
			psprintf("Each node sees only its own ids, and the table is distributed by "
					 "%s, so two rows with one event_id may go to different nodes.",
					 quote_identifier(column)),
			psprintf("Distribute the table by the id, or use event_id => '(%s, id)'.",
					 quote_identifier(column)));
}

/* Raises an error unless a distributed stream would count each row of the source exactly once. */
void
check_distributed_source(Oid source_id, const StreamExpressions *expressions)
{
	if (!query_catalog("SELECT FROM pg_dist_local_group WHERE groupid = 0"))
		report_unsupported_source(source_id, "This server is not the coordinator.",
								  "Manage and read streams on the coordinator.");
	if (query_catalog(
			psprintf("SELECT FROM pg_dist_partition WHERE logicalrelid = %u::oid AND "
					 "(repmodel = 't' OR EXISTS (SELECT FROM pg_dist_shard s "
					 "JOIN pg_dist_placement USING (shardid) WHERE s.logicalrelid = %u::oid "
					 "GROUP BY shardid HAVING count(*) > 1))",
					 source_id, source_id)))
		report_unsupported_source(
			source_id, "Its rows are replicated, and every copy would be counted.",
			"Use a distributed table, with citus.shard_replication_factor = 1.");
	if (query_catalog("SELECT FROM pg_dist_node WHERE noderole = 'primary' AND groupid <> 0 AND "
					  "isactive AND NOT hasmetadata"))
		report_unsupported_source(source_id, "Some node does not have Citus's metadata.",
								  "Call start_metadata_sync_to_all_nodes().");
	if (expressions->by_role[EXPRESSION_ID])
		check_event_id_routing(source_id, expressions->by_role[EXPRESSION_ID]);
}

/*
 * Calls check_distributed_source(), and blocks writers on all nodes until the transaction ends.
 * Also limits the transaction to one connection per node, because only the connection that
 * creates a node-local stream sees it before the commit.
 */
void
lock_distributed_source(Oid source_id, const StreamExpressions *expressions)
{
	check_distributed_source(source_id, expressions);
	set_config_option("citus.multi_shard_modify_mode", "sequential", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_LOCAL, true, 0, false);
	run_restricted_query(get_relation_owner(source_id),
						 wrap_citus_ddl(psprintf("LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE",
												 get_qualified_relation_name(source_id))));
}

/* Returns the shard id that Citus appends to the name of a shard or of its trigger, or 0. */
int64
parse_shard_id(const char *name)
{
	const char *separator = strrchr(name, '_');
	bool is_number = separator && strspn(separator + 1, "0123456789") == strlen(separator + 1);

	return is_number ? strtoll(separator + 1, nullptr, 10) : 0;
}

/*
 * Returns the OIDs of the table's shards on this node, with AccessShareLock.  A shard that another
 * connection is creating is omitted; creating its trigger fails in that connection.
 */
List *
list_local_shards(Oid table_id)
{
	char *schema_name = get_namespace_name(get_rel_namespace(table_id));
	List *rows = query_catalog(psprintf("SELECT name[cardinality(name)] "
										"FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) "
										"JOIN pg_dist_local_group USING (groupid), "
										"parse_ident(shard_name(logicalrelid, shardid)) name "
										"WHERE logicalrelid = %u::oid",
										table_id));
	List *shard_oids = NIL;

	foreach_ptr(List, row, rows)
	{
		Oid shard_oid =
			RangeVarGetRelid(makeRangeVar(schema_name, linitial(row), -1), AccessShareLock, true);

		if (OidIsValid(shard_oid))
			shard_oids = lappend_oid(shard_oids, shard_oid);
	}
	return shard_oids;
}

/* Returns whether the shard is placed on this node, which is false while it is being moved here. */
bool
is_shard_local(int64 shard_id)
{
	return query_catalog(psprintf("SELECT FROM pg_dist_placement JOIN pg_dist_local_group "
								  "USING (groupid) WHERE shardid = " INT64_FORMAT,
								  shard_id));
}
