/*
 * read.h
 *		Loading the records that a restore inserts into topk_internal.dump.
 */
#ifndef TOPK_READ_H
#define TOPK_READ_H

extern void keep_dump_trigger_enabled(Oid table_id);

#endif
