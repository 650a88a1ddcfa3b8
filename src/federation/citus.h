/*
 * citus.h
 *		Tables and shards in Citus's catalogs.
 */
#ifndef TOPK_CITUS_H
#define TOPK_CITUS_H

#include "definition/expressions.h"

extern bool is_citus_installed(void);
extern bool is_citus_backend(void);
extern bool is_citus_table(Oid table_id);
extern char *get_node_local_name(const char *coordinator_name);
extern char *format_node_local_name(const StreamDefinition *coordinator);
extern const char *wrap_citus_ddl(const char *sql);

extern void check_distributed_source(Oid source_id, const StreamExpressions *expressions);
extern void lock_distributed_source(Oid source_id, const StreamExpressions *expressions);

extern int64 parse_shard_id(const char *name);
extern List *list_local_shards(Oid table_id);
extern bool is_shard_local(int64 shard_id);

#endif
