/*
 * planner_hook.h
 *		Offers the batch scan to the planner.
 */
#ifndef TOPK_PLANNER_HOOK_H
#define TOPK_PLANNER_HOOK_H

extern void install_batch_scan(void);

#endif
