/*
 * item_set.h
 *		The items that a query names.
 */
#ifndef TOPK_ITEM_SET_H
#define TOPK_ITEM_SET_H

#include "common/byte_buffer.h"

typedef struct ItemSet
{
	int count;
	Bytes *items;	  /* distinct, in the order of their bytes, as in an encoded summary */
	int *given_order; /* indexes of "items", in the order in which they were first given */
} ItemSet;

extern ItemSet *create_item_set(const Bytes *items, int count);
extern const ItemSet *unite_item_sets(const ItemSet *left, const ItemSet *right);
extern int find_set_item(const ItemSet *set, Bytes item);

#endif
