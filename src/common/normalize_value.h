/*
 * normalize_value.h
 *		Choosing one representative of the values of a type that compare equal.
 */
#ifndef TOPK_NORMALIZE_VALUE_H
#define TOPK_NORMALIZE_VALUE_H

#include "datatype/timestamp.h"

extern bool can_justify_interval(const Interval *interval);
extern Datum normalize_value(Oid type, Datum value);

#endif
