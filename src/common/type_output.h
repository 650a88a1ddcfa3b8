/*
 * type_output.h
 *		A type's text output, independent of the session's settings.
 */
#ifndef TOPK_TYPE_OUTPUT_H
#define TOPK_TYPE_OUTPUT_H

#include "lib/stringinfo.h"

typedef struct TypeOutput TypeOutput;

extern TypeOutput *create_type_output(Oid type);
extern void append_type_output(StringInfo out, TypeOutput *output, Datum value);

#endif
