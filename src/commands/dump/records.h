/*
 * records.h
 *		The records in which a dump holds the streams.
 *
 * A record is a text[] whose first element is its kind.  Each stream is this sequence:
 *
 *		{begin, VERSION}
 *		{source_rows, TABLE, ROW_COUNT, CHECKSUM, FIRST_ROW_CHECKSUM}
 *													for each table that holds rows of its source
 *		{stream, COLUMN...}
 *		{PRIVATE_TABLE, COLUMN...}					for each other row, those of its replicas too
 *		{progress, COLUMN...}						last, because a stream without it is not used
 *		{end}
 */
#ifndef TOPK_RECORDS_H
#define TOPK_RECORDS_H

#define DUMP_TABLE_NAME "dump"
#define DUMP_VERSION "2"

#define RECORD_BEGIN "begin"
#define RECORD_SOURCE_ROWS "source_rows"
#define RECORD_END "end"

#endif
