/*
 * stored_items.h
 *		Finding and erasing an item in all parts of a stream's buckets.
 */
#ifndef TOPK_STORED_ITEMS_H
#define TOPK_STORED_ITEMS_H

#include "storage/table_access.h"

extern bool is_item_stored(int64 stream_id, int k, const int64 *slice_id, Bytes item);
extern void erase_item_from_buckets(StreamStorage *storage, int k, Bytes item);

#endif
