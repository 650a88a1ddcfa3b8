/*
 * expression_parser.h
 *		Parsing and validating the expressions that define a stream.
 */
#ifndef TOPK_EXPRESSION_PARSER_H
#define TOPK_EXPRESSION_PARSER_H

#include "nodes/primnodes.h"

#include "definition/measure_parser.h"

extern Node *get_unnested_array(Node *item);
extern Node *parse_stream_expression(Oid source_id, ExpressionRole role, const char *text);
extern Node *parse_dimension(Oid source_id, const char *text, char **name);
extern Measure parse_measure(Oid source_id, const char *text, MeasureExpression *expression);

#endif
