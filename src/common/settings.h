/*
 * settings.h
 *		The extension's configuration parameters.
 */
#ifndef TOPK_SETTINGS_H
#define TOPK_SETTINGS_H

extern bool topk_enable_batch_scan;
extern int topk_max_workers;

extern void define_settings(void);

#endif
