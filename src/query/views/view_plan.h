/*
 * view_plan.h
 *		The foreign tables under the views, and planning a scan of one.
 */
#ifndef TOPK_VIEW_PLAN_H
#define TOPK_VIEW_PLAN_H

#include "foreign/fdwapi.h"

#include "query/views/view.h"

/* What a view has rows for. */
typedef enum ViewScope
{
	SCOPE_STREAM,  /* each stream that the user may see, even before its first refresh */
	SCOPE_OVERALL, /* the overall slice; the first column is the stream */
	SCOPE_SLICE	   /* each slice; the first columns are the stream, the dimension and the value */
} ViewScope;

typedef struct ViewDescriptor
{
	const char *table_name;
	const ViewProducer *producer;
	ViewScope scope;

	/* For row estimates. */
	double item_count;		   /* in each window or period; 0 for the stream's k */
	BucketLevel finest_period; /* LEVEL_ALL if it has no periods */
	bool needs_exact_mode;
} ViewDescriptor;

extern const ViewDescriptor *get_view_descriptor(Oid table_id);
extern void set_view_planner_callbacks(FdwRoutine *routine);

#endif
