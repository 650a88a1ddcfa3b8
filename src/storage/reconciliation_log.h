/*
 * reconciliation_log.h
 *		Which hours and days await reconciliation, and the outcome of each one done.
 */
#ifndef TOPK_RECONCILIATION_LOG_H
#define TOPK_RECONCILIATION_LOG_H

#include "storage/bucket.h"

/* These numbers are stored. */
typedef enum ReconcileOutcome
{
	OUTCOME_NONE,	   /* finalized without a source to read */
	OUTCOME_RECOUNTED, /* replaced by what the source holds */
	OUTCOME_PROVEN,	   /* not read, since its bounds were exact; only 1.0.0 wrote this */
	OUTCOME_MISMATCH   /* the source has lost rows */
} ReconcileOutcome;

/* The reconciliation of one hour or day. */
typedef struct Reconciliation
{
	BucketLevel level;
	EpochSeconds start;
	TimestampTz reconciled_at;
	int64 refresh_number; /* the last refresh whose events it covers */
	ReconcileOutcome outcome;
	int64 streamed_total;
	int64 recounted_total;
	int64 items_differed;
	int64 rows_inserted;
	int64 rows_found;
	bool has_unknown_ids; /* not stored: a counted row may repeat the id of a purged one */
} Reconciliation;

extern const char *get_outcome_status(ReconcileOutcome outcome);
extern int compare_reconciliations(const ListCell *left, const ListCell *right);

extern void mark_unreconciled(StreamStorage *storage, BucketLevel level, EpochSeconds start,
							  bool is_mismatch);
extern bool is_unreconciled(int64 stream_id, BucketLevel level, EpochSeconds start);
extern EpochSeconds find_unreconciled_start(int64 stream_id, BucketRange range, bool *is_mismatch);
extern Reconciliation *find_first_unreconciled(const StreamState *state, BucketRange range);

extern List *list_reconciliations(int64 stream_id, BucketRange range);
extern ReconcileOutcome get_reconcile_outcome(int64 stream_id, BucketLevel level,
											  EpochSeconds start, int64 refresh_number);
extern void delete_expired_reconciliations(StreamState *state);
extern void insert_reconciliation(StreamStorage *storage, const Reconciliation *reconciliation);

#endif
