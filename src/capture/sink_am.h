/*
 * sink_am.h
 *		The table access method that stores nothing.
 */
#ifndef TOPK_SINK_AM_H
#define TOPK_SINK_AM_H

#include "utils/relcache.h"

extern void check_sink_triggers(Relation table);
extern bool has_sink_table(Oid source_id);

#endif
