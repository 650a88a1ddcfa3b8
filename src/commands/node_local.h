/*
 * node_local.h
 *		Creating, altering and dropping a node-local stream as its trigger's argument says.
 */
#ifndef TOPK_NODE_LOCAL_H
#define TOPK_NODE_LOCAL_H

#include "utils/reltrigger.h"

extern void apply_trigger_argument(const Trigger *trigger, Oid table_id);
extern void save_node_local_owners(Oid table_id);

#endif
