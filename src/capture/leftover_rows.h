/*
 * leftover_rows.h
 *		Recognizing the rows that FOR PORTION OF inserts.
 */
#ifndef TOPK_LEFTOVER_ROWS_H
#define TOPK_LEFTOVER_ROWS_H

#include "capture/capture_target.h"

extern void init_leftover_rows(void);
extern bool inserts_only_leftovers(const CaptureTarget *target, MemoryContext query_context);

#endif
