/*
 * table_access.h
 *		Reading and writing the rows of the private tables by index, without SQL.
 */
#ifndef TOPK_TABLE_ACCESS_H
#define TOPK_TABLE_ACCESS_H

#include "access/genam.h"
#include "access/htup.h"
#include "utils/relcache.h"

#include "common/byte_buffer.h"
#include "storage/private_tables.h"

/* The zero-based column that holds the stream's id in every private table. */
constexpr int STREAM_ID_COLUMN = 0;

/* A value up to this size stays inline, with one row to a page. */
constexpr int MAX_INLINE_BYTES = 8000;

/* The handle through which one stream's rows are written.  Reading takes only the id. */
typedef struct StreamStorage
{
	int64 stream_id;
	int64 size_delta;  /* bytes added since the stream's state was last saved */
	int64 slice_delta; /* slices added since then */
} StreamStorage;

/* An index scan in the active snapshot, with the columns of its current row. */
typedef struct RowScan
{
	PrivateIndex table_id;
	Relation table;
	Relation index;
	SysScanDesc descriptor;
	Snapshot index_snapshot;
	Snapshot visibility_snapshot; /* if not null, filters what index_snapshot returns */
	bool is_unique_lookup;		  /* at most one row matches */
	HeapTuple tuple;
	void *detoasted[2];
	int detoasted_count;
	Datum values[MAX_PRIVATE_COLUMNS];
	bool nulls[MAX_PRIVATE_COLUMNS];
} RowScan;

/* Values for the leading key columns after the stream's id. */
typedef struct KeyPrefix
{
	int count;
	const int64 *values;
} KeyPrefix;

#define KEYS(...) ((KeyPrefix) {lengthof(((int64[]) {__VA_ARGS__})), (int64[]) {__VA_ARGS__}})
#define NO_KEYS ((KeyPrefix) {0, nullptr})

extern int64 generate_unique_id(void);

extern void begin_prefix_scan(RowScan *scan, int64 stream_id, PrivateIndex index, KeyPrefix keys);
extern void begin_range_scan(RowScan *scan, int64 stream_id, PrivateIndex index, KeyPrefix keys,
							 int64 start, int64 end);
extern void begin_bytea_scan(RowScan *scan, int64 stream_id, PrivateIndex index, Bytes start);
extern void begin_stream_name_scan(RowScan *scan, const char *name);
extern bool fetch_next_row(RowScan *scan);
extern bool has_column(const RowScan *scan, int column);
extern int64 get_optional_int64_column(const RowScan *scan, int column, int64 default_value);
extern Bytes get_bytea_column(RowScan *scan, int column);
extern uint32 get_bytea_column_size(const RowScan *scan, int column);
extern char *get_text_column(const RowScan *scan, int column);
extern void set_text_column(Datum *values, bool *nulls, int column, const char *text);
extern bool is_row_written_since(const RowScan *scan, CommandId command_id);
extern void end_row_scan(RowScan *scan);
extern bool has_rows_in_range(int64 stream_id, PrivateIndex index, KeyPrefix keys, int64 start,
							  int64 end);

extern void insert_row(StreamStorage *storage, PrivateIndex table, Datum *values, bool *nulls);
extern void upsert_row(StreamStorage *storage, PrivateIndex table, KeyPrefix keys, Datum *values,
					   bool *nulls);
extern void update_current_row(StreamStorage *storage, RowScan *scan, Datum *values, bool *nulls);
extern void delete_current_row(StreamStorage *storage, RowScan *scan);
extern void delete_rows_in_range(StreamStorage *storage, PrivateIndex index, KeyPrefix keys,
								 int64 start, int64 end);
extern void delete_rows(StreamStorage *storage, PrivateIndex index, KeyPrefix keys);

extern void push_latest_snapshot(void);
extern void push_fresh_snapshot(void);
extern void make_writes_visible(void);
extern void pop_latest_snapshot(void);

extern bool is_storage_complete(int64 stream_id);
extern void drop_stream_storage(int64 stream_id);

/* Returns a bigint or timestamptz column of the current row. */
static inline int64
get_int64_column(const RowScan *scan, int column)
{
	return DatumGetInt64(scan->values[column]);
}

#endif
