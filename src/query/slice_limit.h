/*
 * slice_limit.h
 *		Refusing to read the counts of a slice that max_slices has kept events out of.
 */
#ifndef TOPK_SLICE_LIMIT_H
#define TOPK_SLICE_LIMIT_H

#include "query/stream_reader.h"

extern bool are_slices_complete(const StreamReader *reader, EpochSeconds start);
extern void check_slices_complete(const StreamReader *reader, EpochSeconds start);

#endif
