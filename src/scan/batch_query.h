/*
 * batch_query.h
 *		Runs a SELECT of one table, and passes its rows to a callback in batches.
 */
#ifndef TOPK_BATCH_QUERY_H
#define TOPK_BATCH_QUERY_H

#include "access/tupdesc.h"

#include "scan/row_batch.h"

/* The batch and its values are valid until the function returns. */
typedef void (*BatchReceiver)(void *argument, TupleDesc descriptor, const RowBatch *batch);

extern void run_batch_query(const char *sql, BatchReceiver receive, void *argument);

#endif
