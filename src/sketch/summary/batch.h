/*
 * batch.h
 *		The inline fast path of summary_add(), for per-row callers.
 */
#ifndef TOPK_SUMMARY_BATCH_H
#define TOPK_SUMMARY_BATCH_H

#include "sketch/summary/internal.h"

/* A pending addition in the batch buffer.  EVENT_SIZE() pads it to a multiple of 8 bytes. */
typedef struct BatchedEvent
{
	int64_t weight;
	uint32_t length;
	char item[];
} BatchedEvent;

#define EVENT_SIZE(length) ((offsetof(BatchedEvent, item) + (size_t) (length) + 7) & ~(size_t) 7)

static_assert(BATCH_BYTES <= TOPK_MAX_ITEM_BYTES,
			  "an item that fits the batch needs no length check");

/*
 * Append an event to the batch.  Returns false and changes nothing if there is no batch, the event
 * does not fit, or the total would overflow; the caller must then use summary_add().
 */
[[nodiscard]] ALWAYS_INLINE bool
summary_try_add(Summary *summary, const char *item, uint32_t length, int64_t weight)
{
	BatchedEvent *event = (BatchedEvent *) summary->batch_next;
	int64_t total;

	if (__builtin_expect((uintptr_t) summary->batch_end - (uintptr_t) event < EVENT_SIZE(length),
						 0) ||
		ckd_add(&total, summary->total, weight))
		return false;
	summary->total = total;
	summary->batch_next += EVENT_SIZE(length);
	event->weight = weight;
	event->length = length;
	item_copy(event->item, item, length);
	return true;
}

#endif
