/*
 * launcher.h
 *		The process that runs the pool of workers.
 */
#ifndef TOPK_LAUNCHER_H
#define TOPK_LAUNCHER_H

extern void register_launcher(void);

#endif
