/*
 * node_invalidations.h
 *		Carrying the invalid ranges of nodes to their coordinator.
 */
#ifndef TOPK_NODE_INVALIDATIONS_H
#define TOPK_NODE_INVALIDATIONS_H

#include "federation/nodes.h"

extern Bytes encode_invalidations(int64 stream_id);
extern bool store_invalidations(int64 stream_id, Bytes encoded);
extern bool merge_node_invalidations(int64 stream_id, const List *nodes);

#endif
