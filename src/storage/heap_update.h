/*
 * heap_update.h
 *		Updating a row whose unique keys stay the same.
 */
#ifndef TOPK_HEAP_UPDATE_H
#define TOPK_HEAP_UPDATE_H

#include "access/htup.h"
#include "utils/relcache.h"

extern void update_tuple_with_same_keys(Relation table, ItemPointer old_tid, HeapTuple tuple);

#endif
