/*
 * shard.h
 *		Handling the copies of a stream's triggers that Citus puts on the tables it creates.
 */
#ifndef TOPK_SHARD_H
#define TOPK_SHARD_H

#include "utils/reltrigger.h"

extern void handle_shard_trigger(const Trigger *trigger, Oid table_id);
extern void handle_shard_partition(Oid table_id, Oid partition_id);

#endif
