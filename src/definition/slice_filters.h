/*
 * slice_filters.h
 *		Resolving the argument "filters" to the slices that it selects.
 */
#ifndef TOPK_SLICE_FILTERS_H
#define TOPK_SLICE_FILTERS_H

#include "utils/jsonb.h"

#include "definition/stream_definition.h"

extern List *resolve_filter_slice_keys(const StreamDefinition *definition, Jsonb *filters);

#endif
