/*
 * export.h
 *		A node's side of synchronization: replying to a request.
 */
#ifndef TOPK_EXPORT_H
#define TOPK_EXPORT_H

#include "definition/stream_definition.h"

extern char *build_export_reply(const StreamDefinition *definition, const char *request_text);

#endif
