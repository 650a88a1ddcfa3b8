/*
 * protocol.h
 *		The requests of a coordinator and the replies of a node.  See README.md.
 */
#ifndef TOPK_PROTOCOL_H
#define TOPK_PROTOCOL_H

#include "storage/bucket.h"

/* A position in the order in which a node sends its buckets, by the node's own numbers. */
typedef struct ExportPosition
{
	int64 refresh_number;
	int64 slice_id;
	int64 level;
	EpochSeconds start;
} ExportPosition;

/* Precedes every bucket. */
constexpr ExportPosition FIRST_PAGE = {.refresh_number = -1};

/* A state of a node's stream.  Refresh numbers are comparable only within one incarnation. */
typedef struct SyncCursor
{
	int64 incarnation;
	int64 refresh_number;
} SyncCursor;

typedef struct SyncRequest
{
	SyncCursor cursor;	  /* the state that the replica has */
	ExportPosition after; /* a refresh number of ANY_REFRESH requests no buckets */
} SyncRequest;

typedef struct ReplyHeader
{
	int64 lineage; /* the same on all copies of a stream */
	SyncCursor cursor;
	EpochSeconds resend_start; /* all buckets that end later are sent again; +infinity for none */
	int64 rewrite_refresh_number;
	int64 has_more; /* nonzero if another page follows */
	ExportPosition last_position;
	TimestampTz as_of;
	TimestampTz first_event;
	TimestampTz last_event;
	EpochSeconds reconciled_through;
	EventCounters events;
	Retention retention;
} ReplyHeader;

/* One page. */
typedef struct SyncReply
{
	ReplyHeader header;
	Bytes definition;	  /* see encode_definition() */
	Bytes buckets;		  /* ExportedBuckets */
	Bytes nested_origins; /* see origins.c; version 1.0.0 neither writes nor reads them */
	EpochSeconds slices_refused_until; /* as in StreamState; 1.0.0 does not know it either */
	Bytes invalidations;			   /* see node_invalidations.c; the same applies */
	int64 size_bytes;				   /* of the received text */
} SyncReply;

typedef struct ExportedBucket
{
	Bytes slice_key;
	BucketLevel level;
	EpochSeconds start;
	int64 source_row_count;
	int64 revision_count;
	Bytes summary;
} ExportedBucket;

extern char *encode_message_text(Bytes message);
extern Bytes decode_message_text(const char *text);

extern char *encode_sync_request(const SyncRequest *request);
extern SyncRequest decode_sync_request(const char *text);
extern char *encode_sync_reply(const SyncReply *reply);
extern SyncReply *decode_sync_reply(const char *text);

extern void write_exported_bucket(StringInfo buffer, const ExportedBucket *bucket);
extern bool read_exported_bucket(ByteReader *reader, ExportedBucket *bucket);

#endif
