/*
 * query_arguments.h
 *		Checking the arguments of topk_query(), and turning them into a StreamQuery.
 */
#ifndef TOPK_QUERY_ARGUMENTS_H
#define TOPK_QUERY_ARGUMENTS_H

#include "query/steps.h"

typedef struct QueryArguments
{
	StreamReader base_reader; /* of the stream's own weight */
	StreamReader reader;	  /* of the measure that ranks */
	StreamQuery query;
	bool has_steps;
	StepIterator steps;
	bool compares_previous;
	TimestampRange previous_range;
} QueryArguments;

extern void parse_query_arguments(QueryArguments *arguments, FunctionCallInfo fcinfo);

#endif
