/*
 * measures.h
 *		Finding a stream's measures, and the slices that hold them.
 */
#ifndef TOPK_MEASURES_H
#define TOPK_MEASURES_H

#include "definition/stream_definition.h"

/* The name of the stream's own weight.  Where a Measure is expected, null stands for it. */
#define DEFAULT_MEASURE_NAME "count"

extern char *format_measure(const Measure *measure);
extern const Measure *find_measure(const StreamDefinition *definition, const char *name);
extern const Measure *find_measure_by_prefix(const StreamDefinition *definition,
											 const char *prefix);
extern const Measure *require_measure(const StreamDefinition *definition, const char *name);
extern bool is_slice_defined(const StreamDefinition *definition, Bytes key);
extern bool is_slice_of_measure(Bytes key, const Measure *measure, const char *dimension);
extern List *list_measure_invalid_ranges(const List *invalid_ranges, const Measure *measure);
extern int64 find_measure_slice_id(const StreamState *state, const Measure *measure,
								   Bytes base_key);

/* Returns the name of "measure", which may be null. */
static inline const char *
get_measure_name(const Measure *measure)
{
	return measure ? measure->name : DEFAULT_MEASURE_NAME;
}

/* Returns the number of decimal places in the counts of "measure", which may be null. */
static inline int
get_measure_scale(const Measure *measure)
{
	return measure ? measure->scale : 0;
}

/* Returns whether "measure", which may be null, is a distinct count. */
static inline bool
is_distinct_measure(const Measure *measure)
{
	return measure && measure->kind == MEASURE_DISTINCT;
}

/* Returns the measure at "index", which runs from -1, for the stream's own weight. */
static inline const Measure *
get_measure(const StreamDefinition *definition, int index)
{
	return index < 0 ? nullptr : &definition->measures[index];
}

#endif
