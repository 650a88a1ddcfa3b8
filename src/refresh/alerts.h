/*
 * alerts.h
 *		Evaluating alerts during a refresh, and notifying their listeners at commit.
 */
#ifndef TOPK_ALERTS_H
#define TOPK_ALERTS_H

#include "refresh/refresh_context.h"

extern void init_alerts(void);
extern List *prepare_alerts(const StreamDefinition *definition);
extern bool has_alerts(const SliceRefreshState *refresh);
extern EpochSeconds evaluate_alerts(SliceRefreshState *refresh);

#endif
