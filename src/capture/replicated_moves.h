/*
 * replicated_moves.h
 *		Rows that may have changed partition on a publisher.
 */
#ifndef TOPK_REPLICATED_MOVES_H
#define TOPK_REPLICATED_MOVES_H

#include "capture/capture_target.h"
#include "capture/move_log.h"

extern void remember_replicated_delete(const CaptureTarget *target, Bytes encoded_row,
									   RowOrigin origin);
extern void forget_replicated_delete(const CaptureTarget *target);
extern bool find_replicated_move(const CaptureTarget *target, const Event *event, Event *old_event);

#endif
