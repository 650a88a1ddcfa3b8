/*
 * string_compare.h
 *		Comparing C strings that may be null, or that are in a List.
 */
#ifndef TOPK_STRING_COMPARE_H
#define TOPK_STRING_COMPARE_H

#include "nodes/pg_list.h"

/* Returns whether two strings are equal or both null. */
static inline bool
are_texts_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* The comparator of list_sort() for a List of C strings. */
static inline int
compare_strings(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

#endif
