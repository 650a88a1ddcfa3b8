/*
 * measure_results.h
 *		Reading a measure, and all measures of the items that a query returns.
 */
#ifndef TOPK_MEASURE_RESULTS_H
#define TOPK_MEASURE_RESULTS_H

#include "query/row_writer.h"

typedef struct MeasureResult
{
	const char *name;
	QueryResult values; /* has no rows if the measure overflows, or cannot decay */
} MeasureResult;

/* Each measure's values for the same items, in the order of the keys of a jsonb object. */
typedef struct MeasureResults
{
	int count;
	MeasureResult measures[MAX_MEASURES + 1];
} MeasureResults;

extern StreamReader select_measure(const StreamReader *base, const Measure *measure);
extern void load_measure_results(MeasureResults *results, const StreamReader *base,
								 const StreamQuery *query, const ItemSet *items,
								 const QueryResult *own_values);
extern void append_measure_columns(RowWriter *writer, const MeasureResults *results, uint32 index);

#endif
