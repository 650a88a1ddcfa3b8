/*
 * slice_refresh.h
 *		What one step of a refresh does for one slice.
 */
#ifndef TOPK_SLICE_REFRESH_H
#define TOPK_SLICE_REFRESH_H

#include "refresh/refresh_context.h"

extern void refresh_slice(RefreshContext *context, Slice *slice, const SliceBatch *batch);

#endif
