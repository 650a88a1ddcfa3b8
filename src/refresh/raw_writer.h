/*
 * raw_writer.h
 *		Writing the new events of a small slice as raw events.
 */
#ifndef TOPK_RAW_WRITER_H
#define TOPK_RAW_WRITER_H

#include "refresh/refresh_context.h"

/* A slice with more events than this writes the later ones to its buckets. */
constexpr int64 MAX_RAW_EVENTS = 512;

[[nodiscard]] extern bool try_write_raw_events(SliceRefreshState *refresh);

#endif
