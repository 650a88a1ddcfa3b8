/*
 * scan_path.h
 *		Builds the path that reads a table, or its partitions, in batches.
 */
#ifndef TOPK_SCAN_PATH_H
#define TOPK_SCAN_PATH_H

#include "nodes/pathnodes.h"

/* What a scan of a table reads. */
typedef struct ScanSource
{
	RelOptInfo *relation;
	List *inputs; /* the expressions of each batch */
	List *leaves; /* RelOptInfos: the table itself, or its unpruned descendants */
	double page_count;
	bool has_row_expressions; /* the server evaluates a qual or an input for each row */
} ScanSource;

[[nodiscard]] extern bool match_scan_source(PlannerInfo *root, RelOptInfo *relation, List *inputs,
											ScanSource *source);
extern int choose_worker_count(const ScanSource *source);
extern double get_process_count(int worker_count);
extern CustomPath *create_custom_path(RelOptInfo *relation, PathTarget *target,
									  const CustomPathMethods *methods, int worker_count);
extern Path *create_batch_scan_path(PlannerInfo *root, const ScanSource *source, int worker_count);

#endif
