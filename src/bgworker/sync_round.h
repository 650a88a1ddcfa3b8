/*
 * sync_round.h
 *		One synchronization of a coordinator stream with its nodes, in a worker.
 */
#ifndef TOPK_SYNC_ROUND_H
#define TOPK_SYNC_ROUND_H

extern int run_sync_round(int64 stream_id);

#endif
