/*
 * batch_filter.h
 *		Applies the quals of a scan to the rows of a page.
 */
#ifndef TOPK_BATCH_FILTER_H
#define TOPK_BATCH_FILTER_H

#include "scan/page_rows.h"

typedef struct BatchFilter BatchFilter;

extern bool is_batch_qual(Expr *qual);
extern BatchFilter *batch_filter_create(PageRows *rows, List *quals);
extern void batch_filter_reset(BatchFilter *filter);
extern void batch_filter_apply(BatchFilter *filter);

#endif
