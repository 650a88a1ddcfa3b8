/*
 * table_digest.h
 *		Describing the rows of a source, so that a restore can tell whether it has loaded them.
 */
#ifndef TOPK_TABLE_DIGEST_H
#define TOPK_TABLE_DIGEST_H

#include "definition/stream_definition.h"

typedef struct TableDigest
{
	Oid table_id;
	int64 row_count;
	uint32 checksum; /* of the columns that the stream uses, whatever the order of the rows */
	uint32 first_row_checksum; /* in physical order, which is that of a dump; 0 if unknown */
} TableDigest;

/* The first rows, in physical order, that certain transactions have inserted. */
typedef struct RowSelection
{
	TransactionId *xids; /* sorted by xidComparator() */
	size_t xid_count;
	int64 max_row_count;
} RowSelection;

extern void subtract_table_digest(TableDigest *digest, TableDigest loaded);
extern List *list_source_tables(Oid source_id, LOCKMODE mode);
extern TableDigest compute_table_digest(const StreamDefinition *definition, Oid table_id,
										const RowSelection *selection);

#endif
