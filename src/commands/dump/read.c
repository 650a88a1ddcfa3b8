/*
 * read.c
 *		Loading the records that a restore inserts into topk_internal.dump.
 *
 * A trigger moves each record to its private table, so that table stays empty.  The records of a
 * stream come from one session: in one COPY, or in INSERTs that commit one by one.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "commands/dump/history.h"
#include "commands/dump/read.h"
#include "commands/dump/records.h"
#include "definition/table_digest.h"
#include "common/compat.h"
#include "definition/restore_state.h"
#include "storage/grantee.h"

PG_FUNCTION_INFO_V1(topk_load_record);
PG_FUNCTION_INFO_V1(topk_begin_restore);

/* The stream that this session is loading.  Its digests are in TopMemoryContext. */
static HistoryImport import;

static void
check_record(bool is_valid, const char *kind)
{
	if (!is_valid)
		ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
				errmsg("a record of kind \"%s\" in the dump of the streams is invalid", kind),
				errhint("If a later version of topk_window wrote the dump, install that version."));
}

/* Calls to_regclass().  Returns InvalidOid if there is no such table. */
static Oid
find_table(const char *name)
{
	LOCAL_FCINFO(fcinfo, 1);

	InitFunctionCallInfoData(*fcinfo, nullptr, 1, InvalidOid, nullptr, nullptr);
	fcinfo->args[0] = (NullableDatum){.value = CStringGetTextDatum(name)};

	Datum result = to_regclass(fcinfo);

	return fcinfo->isnull ? InvalidOid : DatumGetObjectId(result);
}

static void
add_source_digest(const List *fields)
{
	check_record(list_length(fields) == 5 && !list_member_ptr(fields, nullptr), RECORD_SOURCE_ROWS);

	TableDigest digest = {.table_id = find_table(lsecond(fields)),
						  .row_count = strtoll(lthird(fields), nullptr, 10),
						  .checksum = (uint32) strtoul(lfourth(fields), nullptr, 10),
						  .first_row_checksum = (uint32) strtoul(llast(fields), nullptr, 10)};

	if (!OidIsValid(digest.table_id))
		return;

	MemoryContext oldcontext = MemoryContextSwitchTo(TopMemoryContext);

	import.source_digests =
		lappend(import.source_digests, memcpy(palloc_object(TableDigest), &digest, sizeof(digest)));
	MemoryContextSwitchTo(oldcontext);
}

/*
 * Fills row->values and row->nulls from a record.  A missing table becomes NULL.  Returns false,
 * with a warning, if the row names a role that does not exist.
 */
static bool
parse_row(RowScan *row, const List *fields)
{
	check_record(list_length(fields) == 1 + get_private_column_count(row->table_id) &&
					 lsecond(fields) != nullptr,
				 linitial(fields));
	for (int i = 0; i < list_length(fields) - 1; i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(row->table), i);
		char *text = list_nth(fields, i + 1);
		Oid input_function;
		Oid io_parameter;

		check_record(text || !column->attnotnull, linitial(fields));
		row->nulls[i] =
			text == nullptr || (column->atttypid == REGCLASSOID && !OidIsValid(find_table(text)));
		if (row->nulls[i])
			continue;
		getTypeInputInfo(column->atttypid, &input_function, &io_parameter);
		row->values[i] = OidInputFunctionCall(input_function, text, io_parameter, -1);
		if (is_grantee_type(column->atttypid) &&
			DatumGetObjectId(row->values[i]) == MISSING_ROLE_ID)
			return false;
	}
	return true;
}

static void
load_row(const List *fields)
{
	Oid table_id = get_relname_relid(linitial(fields), get_namespace_oid(PRIVATE_SCHEMA, false));

	check_record(OidIsValid(table_id) && is_private_table(table_id), linitial(fields));

	RowScan row = {.table_id = find_private_table(table_id)};

	if (row.table_id != TABLE_STREAM && import.stream_id == 0)
		return;
	row.table = open_private_table(row.table_id, RowExclusiveLock);

	bool is_loadable = parse_row(&row, fields);

	if (is_loadable && row.table_id == TABLE_STREAM)
	{
		check_record(!row.nulls[1], linitial(fields));
		begin_history_import(&import, read_definition(&row));
	}
	else if (is_loadable)
		insert_row(&(StreamStorage){.stream_id = get_int64_column(&row, STREAM_ID_COLUMN)},
				   row.table_id, row.values, row.nulls);
	table_close(row.table, NoLock);
}

static void
load_record(const List *fields)
{
	const char *kind = fields && linitial(fields) ? linitial(fields) : "NULL";

	check_record(fields && linitial(fields), kind);
	if (strcmp(kind, RECORD_BEGIN) == 0)
	{
		list_free_deep(import.source_digests);
		import = (HistoryImport){};
		check_record(list_length(fields) == 2 && lsecond(fields) &&
						 strcmp(lsecond(fields), DUMP_VERSION) == 0,
					 kind);
	}
	else if (strcmp(kind, RECORD_SOURCE_ROWS) == 0)
		add_source_digest(fields);
	else if (strcmp(kind, RECORD_END) != 0)
		load_row(fields);
	else if (import.stream_id != 0)
		finish_history_import(&import);
}

static bool
is_dump_table(Oid table_id)
{
	return table_id == get_relname_relid(DUMP_TABLE_NAME, get_namespace_oid(PRIVATE_SCHEMA, false));
}

/* The BEFORE INSERT row trigger of topk_internal.dump.  Loads the record, and suppresses the row.
 */
Datum
topk_load_record(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !is_dump_table(RelationGetRelid(trigger->tg_relation)) ||
		!TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("only the trigger of table \"%s.%s\" may load streams", PRIVATE_SCHEMA,
					   DUMP_TABLE_NAME));

	bool is_null;
	Datum record =
		heap_getattr(trigger->tg_trigtuple, 1, RelationGetDescr(trigger->tg_relation), &is_null);
	List *fields = NIL;
	Datum *values;
	bool *nulls;
	int count = 0;

	if (!is_null)
		deconstruct_array_builtin(DatumGetArrayTypeP(record), TEXTOID, &values, &nulls, &count);
	for (int i = 0; i < count; i++)
		fields = lappend(fields, nulls[i] ? nullptr : TextDatumGetCString(values[i]));
	load_record(fields);
	return PointerGetDatum(NULL);
}

/* The default of topk_internal.stream.restore_id, which only a dump of version 1.0.0 leaves out. */
Datum
topk_begin_restore(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(begin_restore());
}

/*
 * Called after every ALTER TABLE.  Keeps the trigger of topk_internal.dump enabled, since any role
 * could read a record that stayed in that table.  pg_restore --disable-triggers tries to disable
 * it.
 */
void
keep_dump_trigger_enabled(Oid table_id)
{
	if (!is_dump_table(table_id))
		return;

	Relation table = table_open(table_id, AccessShareLock);
	bool is_enabled = true;

	for (int i = 0; table->trigdesc && i < table->trigdesc->numtriggers; i++)
		if (strcmp(table->trigdesc->triggers[i].tgname, "load_record") == 0)
			is_enabled = table->trigdesc->triggers[i].tgenabled == TRIGGER_FIRES_ALWAYS;
	table_close(table, NoLock);
	if (is_enabled)
		return;
	SPI_connect();
	SPI_execute("ALTER TABLE " PRIVATE_SCHEMA "." DUMP_TABLE_NAME
				" ENABLE ALWAYS TRIGGER load_record",
				false, 0);
	SPI_finish();
}
