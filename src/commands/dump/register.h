/*
 * register.h
 *		Registering the stream that a restored trigger defines.
 */
#ifndef TOPK_REGISTER_H
#define TOPK_REGISTER_H

#include "nodes/parsenodes.h"
#include "utils/reltrigger.h"

extern void lock_stream_registration(const CreateTrigStmt *statement);
extern void register_trigger_stream(const Trigger *trigger, Oid table_id);

#endif
