/*
 * view.h
 *		The views over streams, and what a query's conditions select from them.
 */
#ifndef TOPK_VIEW_H
#define TOPK_VIEW_H

#include "query/row_writer.h"

/* The text columns whose conditions narrow a scan. */
typedef enum FilterColumn
{
	FILTER_STREAM,
	FILTER_DIMENSION,
	FILTER_VALUE,
	FILTER_WINDOW_NAME,
	FILTER_MEASURE,
	FILTER_PERIOD,
	FILTER_ITEM,
	FILTER_REQUEST,
	FILTER_COLUMN_COUNT
} FilterColumn;

/* It may accept more rows than the query does, since the executor rechecks each. */
typedef struct ViewFilter
{
	bool is_limited[FILTER_COLUMN_COUNT];
	List *allowed_values[FILTER_COLUMN_COUNT]; /* distinct strings */
	List *window_spellings;					   /* the names that may match a window by meaning */
	bool includes_overall;
	bool includes_slices;
	bool needs_queue_size;
	TimeRange start_range; /* of window_start or day */
	int64 max_rank;
	int64 min_id;
} ViewFilter;

/* Adds the rows of one slice, whose leading columns are in "writer" already. */
typedef void (*ViewProducer)(RowWriter *writer, StreamReader *reader, const ViewFilter *filter);

/* What topk_streams shows of the other servers that a stream depends on. */
typedef struct RemoteHealth
{
	const char *error;				 /* why the nodes cannot be summed, or null */
	const char *capture_advice;		 /* why new rows are not counted, or null */
	const char *advice;				 /* any other; or null */
	const char *slowest_node;		 /* or null */
	EpochSeconds reconciled_through; /* set only for a coordinator stream */
	int64 replica_bytes;
} RemoteHealth;

/* The views' entry points into federation/, which is a later layer and fills them in at load time.
 */
typedef struct FederationHooks
{
	ViewProducer produce_node_rows;
	ViewProducer produce_export_rows;
	RemoteHealth (*get_remote_health)(const StreamReader *reader); /* called for every stream */
} FederationHooks;

extern FederationHooks federation_hooks;

#endif
