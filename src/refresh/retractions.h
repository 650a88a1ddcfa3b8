/*
 * retractions.h
 *		Logging the ranges in which a refresh has applied retractions.
 */
#ifndef TOPK_RETRACTIONS_H
#define TOPK_RETRACTIONS_H

#include "refresh/refresh_context.h"

extern void log_retractions(const RefreshContext *context, const SliceBatch *batch);
extern void log_retracted_members(const RefreshContext *context, const SliceBatch *batch);

#endif
