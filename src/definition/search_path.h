/*
 * search_path.h
 *		Detecting functions that work only under their caller's search_path.
 */
#ifndef TOPK_SEARCH_PATH_H
#define TOPK_SEARCH_PATH_H

#include "nodes/nodes.h"

extern void check_search_path_independence(Node *expression, const char *argument_name);
extern void add_search_path_hint(void *argument);

#endif
