/*
 * id_retraction.h
 *		Retracting the event ids of rows that may have left the source without a row trigger.
 */
#ifndef TOPK_ID_RETRACTION_H
#define TOPK_ID_RETRACTION_H

#include "common/time_units.h"
#include "definition/stream_definition.h"

extern TimeRange retract_event_ids(const StreamDefinition *definition, TimeRange range);

#endif
