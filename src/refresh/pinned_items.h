/*
 * pinned_items.h
 *		The items that the parts written by a refresh must not evict.
 */
#ifndef TOPK_PINNED_ITEMS_H
#define TOPK_PINNED_ITEMS_H

#include "refresh/refresh_context.h"

extern uint32 get_pin_depth(int k);
extern const Summary *get_pinned_items(SliceRefreshState *refresh);

#endif
