/*
 * arguments.h
 *		Reading the arguments of SQL functions.
 */
#ifndef TOPK_ARGUMENTS_H
#define TOPK_ARGUMENTS_H

#include "fmgr.h"

#include "common/time_units.h"

extern int find_argument(FunctionCallInfo fcinfo, const char *name);
extern NullableDatum get_named_argument(FunctionCallInfo fcinfo, const char *name);
extern bool get_flag_argument(FunctionCallInfo fcinfo, const char *name);
[[noreturn]] extern void report_null_argument(const char *name);
extern void require_argument(FunctionCallInfo fcinfo, int index, const char *name);
extern char *get_required_text(FunctionCallInfo fcinfo, int index, const char *name);
extern char *get_optional_text(FunctionCallInfo fcinfo, int index);
extern List *get_text_list(FunctionCallInfo fcinfo, int index, const char *name);
extern List *convert_to_text_list(NullableDatum array, const char *name);
extern TimeRange get_range_arguments(FunctionCallInfo fcinfo, int since_index);
extern char *format_name_list(const List *names);

#endif
