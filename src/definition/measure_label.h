/*
 * measure_label.h
 *		A measure, and the label that identifies it in triggers and in storage.
 */
#ifndef TOPK_MEASURE_LABEL_H
#define TOPK_MEASURE_LABEL_H

#include "storage/measure_slice.h"

typedef enum MeasureKind
{
	MEASURE_COUNT,
	MEASURE_SUM,
	MEASURE_DISTINCT
} MeasureKind;

typedef struct Measure
{
	char *name;
	char *prefix; /* of its slices' keys */
	char *text;	  /* the aggregate call, with any FILTER */
	MeasureKind kind;
	int scale; /* its counts are in units of 10^-scale */
} Measure;

/* The most decimal places of a sum. */
constexpr int MAX_MEASURE_SCALE = 18;

extern Measure make_measure(MeasureKind kind, int scale, const char *name);
[[nodiscard]] extern bool parse_measure_label(const char *label, Measure *measure);

/* Returns the text that names the measure's value in a trigger, and that is stored. */
static inline const char *
get_measure_label(const Measure *measure)
{
	return measure->prefix + strlen(MEASURE_MARKER);
}

#endif
