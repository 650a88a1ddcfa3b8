/*
 * group_spill.h
 *		Temporary files for the rows whose groups do not fit in memory.
 */
#ifndef TOPK_GROUP_SPILL_H
#define TOPK_GROUP_SPILL_H

#include "scan/group_key.h"

typedef struct GroupSpill GroupSpill;

extern GroupSpill *group_spill_create(List *inputs, int key_count, Size memory_limit);
extern void group_spill_write_row(GroupSpill *spill, uint64 hash, GroupKey key,
								  const RowBatch *batch, int row);
[[nodiscard]] extern bool group_spill_open_next_partition(GroupSpill *spill);
[[nodiscard]] extern bool group_spill_read(GroupSpill *spill, const RowBatch **batch,
										   const KeyBatch **keys);
extern uint64 group_spill_get_written_bytes(const GroupSpill *spill);
extern void group_spill_close(GroupSpill *spill);

#endif
