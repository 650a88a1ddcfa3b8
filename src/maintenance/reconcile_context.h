/*
 * reconcile_context.h
 *		The working state of one reconciliation against the source.
 *
 * A reconciliation runs in one snapshot, in which the last refresh has finished and the
 * queue has no event in its ranges.  The buckets that this snapshot sees then represent
 * exactly the rows that it sees.  Refreshes continue meanwhile, and their parts stay on
 * top of the replaced ones: LOCK_MAINTENANCE keeps them from compacting the two together.
 */
#ifndef TOPK_RECONCILE_CONTEXT_H
#define TOPK_RECONCILE_CONTEXT_H

#include "utils/hsearch.h"

#include "maintenance/reconcile_plan.h"
#include "common/record_sorter.h"
#include "storage/reconciliation_log.h"

/* What to do with a bucket for which the source has fewer rows than were inserted. */
typedef enum MissingRowsAction
{
	MISSING_ROWS_MISMATCH, /* keep its counts, and record a mismatch */
	MISSING_ROWS_ERROR,
	MISSING_ROWS_ACCEPT /* replace its counts */
} MissingRowsAction;

typedef struct ReconcileContext
{
	const StreamDefinition *definition;
	StreamState *state; /* as of the snapshot */
	const ReconcilePlan *plan;
	MissingRowsAction action; /* in plan->requested_range; elsewhere, MISSING_ROWS_MISMATCH */
	CommandId first_command_id;

	HTAB *bucket_index;	 /* the Reconciliations, by level and start */
	List *buckets;		 /* the same, sorted by start and level once the source is read */
	RecordSorter groups; /* the source's EventGroups, by slice and time */

	List *changed_slices; /* of Slice, with their last event times */
	TimestampTz first_event;
	TimestampTz last_event;
	EpochSeconds first_change; /* the earliest bucket whose counts changed */
	int64 new_slice_count;
	int64 last_new_slice_id;		   /* of the last base slice that max_slices has admitted */
	EpochSeconds slices_refused_until; /* as in StreamState */
} ReconcileContext;

extern ReconcileContext *create_reconcile_context(const StreamDefinition *definition,
												  StreamState *state, const ReconcilePlan *plan,
												  MissingRowsAction action);
extern Reconciliation *get_reconciliation(ReconcileContext *context, BucketLevel level,
										  EpochSeconds start, bool create);
extern BucketLevel get_comparison_level(const ReconcileContext *context, EpochSeconds time);
extern EpochSeconds get_reconciled_end(const ReconcileContext *context,
									   const Reconciliation *bucket);
extern bool is_bucket_replaced(ReconcileContext *context, BucketLevel level, EpochSeconds start);

#endif
