/*
 * measure_reader.h
 *		Converting the values of a row's measures into weights.
 */
#ifndef TOPK_MEASURE_READER_H
#define TOPK_MEASURE_READER_H

#include "definition/measures.h"

extern List *append_measure_reader(List *readers, const Measure *measure, int index, Oid type);
extern void read_measure_values(const List *readers, const NullableDatum *values, Event *event);
extern void remove_unchanged_members(Event *old_event, Event *new_event);

#endif
