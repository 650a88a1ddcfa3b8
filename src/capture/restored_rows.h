/*
 * restored_rows.h
 *		Skipping the inserted rows that a stream's restored history has counted.
 */
#ifndef TOPK_RESTORED_ROWS_H
#define TOPK_RESTORED_ROWS_H

#include "capture/capture_target.h"

typedef struct AwaitedRows AwaitedRows;

extern AwaitedRows *find_awaited_rows(const CaptureTarget *target);
[[nodiscard]] extern bool skip_awaited_row(AwaitedRows *rows);
extern void subtract_uncaptured_rows(const StreamDefinition *definition, Oid table_id);

#endif
