/*
 * private_tables.h
 *		The private tables and their indexes, and checking that DDL has left them usable.
 */
#ifndef TOPK_PRIVATE_TABLES_H
#define TOPK_PRIVATE_TABLES_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

#include "common/extension.h"

/* A TABLE_ value names a table and its primary key.  Every key starts with the stream's id. */
typedef enum PrivateIndex
{
	TABLE_STREAM,
	TABLE_PRIVILEGE,
	TABLE_PROGRESS,
	TABLE_INVALIDATION, /* missing until ALTER EXTENSION UPDATE */
	TABLE_AWAITED_ROWS, /* missing until ALTER EXTENSION UPDATE */
	TABLE_QUEUE,
	TABLE_WAITING,
	TABLE_SLICE,
	TABLE_BUCKET,
	TABLE_RANKING,
	TABLE_TOMBSTONE,
	TABLE_SEEN_IDS,
	TABLE_RUN,
	TABLE_RUN_BLOCK,
	TABLE_UNSETTLED,
	TABLE_RECONCILIATION,
	TABLE_NODE,
	TABLE_ALERT_STATE, /* missing until ALTER EXTENSION UPDATE */
	TABLE_ALERT_EVENT, /* missing until ALTER EXTENSION UPDATE */
	INDEX_STREAM_NAME,
	INDEX_SLICE_DUE,
	INDEX_BUCKET_TIME,
	INDEX_BUCKET_PASS,
	INDEX_SEEN_IDS_EXPIRY,
	INDEX_RUN_TIME
} PrivateIndex;

constexpr int PRIVATE_TABLE_COUNT = INDEX_STREAM_NAME;
constexpr int MAX_PRIVATE_COLUMNS = 40;

extern bool has_private_table(PrivateIndex table);
extern Relation open_private_table(PrivateIndex table, LOCKMODE mode);
extern Relation open_private_index(PrivateIndex index);
extern PrivateIndex get_indexed_table(PrivateIndex index);
extern int get_private_column_count(PrivateIndex table);
extern void check_private_relation(Relation relation, PrivateIndex table, bool for_write);

extern int find_private_table(Oid relation_id);
extern bool is_private_table(Oid relation_id);
extern void check_private_table(Oid relation_id);
[[noreturn]] extern void report_unsupported_feature(Oid relation_id, const char *feature);

#endif
