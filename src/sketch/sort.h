/*
 * sort.h
 *		Sorting and selection by an integer key.
 */
#ifndef TOPK_SORT_H
#define TOPK_SORT_H

#include <stdint.h>

typedef struct SortElement
{
	uint64_t key;
	const void *value;
} SortElement;

extern void sort_by_key(SortElement *array, uint32_t count);
extern void select_by_key(SortElement *array, uint32_t count, uint32_t n);
extern uint32_t partition_by_key(SortElement *array, uint32_t count, uint64_t limit);

#endif
