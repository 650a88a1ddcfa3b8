/*
 * row_batch.h
 *		A batch of rows, stored by column.
 */
#ifndef TOPK_ROW_BATCH_H
#define TOPK_ROW_BATCH_H

#include "access/htup_details.h"

/* A batch holds rows of one heap page. */
static constexpr int BATCH_MAX_ROWS = MaxHeapTuplesPerPage;

/* A producer ends a batch early once the values that it computed or detoasted reach this size. */
static constexpr Size BATCH_MAX_BYTES = 256 * 1024;

/* A value may be compressed or external.  The value of a NULL row is undefined. */
typedef struct BatchColumn
{
	bool has_nulls; /* if false, no element of "nulls" is set */
	bool nulls[BATCH_MAX_ROWS];
	Datum values[BATCH_MAX_ROWS];
} BatchColumn;

typedef struct RowBatch
{
	int row_count;
	const BatchColumn **columns;

	/* Memory that the producer will read next, for row_batch_prefetch(); a size of 0 if none */
	const char *prefetch_start;
	uint32 prefetch_bytes_per_row;
} RowBatch;

/* How many rows a consumer should process for each call of row_batch_prefetch(). */
static constexpr int PREFETCH_STEP_ROWS = 32;
static constexpr uint32 PREFETCH_LINE_BYTES = 64;

/* Prefetches the cache lines that start at offsets from "start" to "end" - 1 of "base". */
static inline void
prefetch_range(const char *base, uint32 start, uint32 end)
{
	for (uint32 offset = TYPEALIGN(PREFETCH_LINE_BYTES, start); offset < end;
		 offset += PREFETCH_LINE_BYTES)
		__builtin_prefetch(base + offset, 0, 2);
}

/*
 * Prefetches the share of the next page that corresponds to the rows "first_row" to
 * "end_row" - 1.  Calling it is optional.  A core has few loads in flight, so the page
 * arrives without a stall only if its prefetches are spread over the work on this batch.
 */
static inline void
row_batch_prefetch(const RowBatch *batch, int first_row, int end_row)
{
	prefetch_range(batch->prefetch_start, first_row * batch->prefetch_bytes_per_row,
				   end_row * batch->prefetch_bytes_per_row);
}

#endif
