/*
 * transaction_buffer.h
 *		The events that this transaction has not written to the queue yet.
 */
#ifndef TOPK_TRANSACTION_BUFFER_H
#define TOPK_TRANSACTION_BUFFER_H

#include "storage/event.h"

/* Caches a stream's buffer between rows.  Set the first two fields, and zero the rest. */
typedef struct BufferHandle
{
	int64 stream_id;
	bool is_retraction; /* its events are subtracted */
	uint64 generation;
	struct EventBuffer *buffer;
} BufferHandle;

extern void init_transaction_buffers(void);
extern void buffer_event(BufferHandle *handle, const Event *event);
extern void flush_transaction_buffers(void);

#endif
