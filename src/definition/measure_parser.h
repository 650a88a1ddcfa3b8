/*
 * measure_parser.h
 *		The syntax of a measure, and the scale of a sum.
 */
#ifndef TOPK_MEASURE_PARSER_H
#define TOPK_MEASURE_PARSER_H

#include "nodes/parsenodes.h"

#include "definition/measures.h"

/* The trees of a measure.  The value of count(*) is the constant 1. */
typedef struct MeasureExpression
{
	Node *value;
	Node *filter; /* null if it has none */
} MeasureExpression;

extern MeasureKind split_measure_call(const ResTarget *target, MeasureExpression *raw);
extern int choose_sum_scale(Node *value);
extern Node *strip_true_filter(Node *filter);

#endif
