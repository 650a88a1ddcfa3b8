/*
 * options.h
 *		Validating and setting the parts of a definition that a user gives.
 */
#ifndef TOPK_OPTIONS_H
#define TOPK_OPTIONS_H

#include "definition/expressions.h"

extern void set_stream_k(StreamDefinition *definition, int k);
extern void set_stream_windows(StreamDefinition *definition, const List *names);
extern void set_stream_dimensions(StreamDefinition *definition, StreamExpressions *expressions,
								  const List *texts);
extern void set_stream_measures(StreamDefinition *definition, StreamExpressions *expressions,
								const List *texts);
extern pg_tz *parse_time_zone(const char *name);
extern void set_stream_time_zone(StreamDefinition *definition, const char *name);
extern void set_interval_option(StreamDefinition *definition, IntervalOption option,
								Interval *value);

#endif
