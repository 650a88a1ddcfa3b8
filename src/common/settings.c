/*
 * settings.c
 *		The extension's configuration parameters.
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "utils/guc.h"

#include "common/settings.h"
#include "common/compat.h"

/* The launcher, a refresh worker and a maintenance worker: with fewer, a job delays refreshes. */
constexpr int MIN_DEFAULT_WORKERS = 3;

bool topk_enable_batch_scan = true;
int topk_max_workers;

/* Defines all parameters.  Called once, when the library is loaded. */
void
define_settings(void)
{
	DefineCustomIntVariable("topk_window.max_workers",
							"Sets the maximum number of background workers of topk_window.",
							"The launcher is one of them.", &topk_max_workers,
							Max(MIN_DEFAULT_WORKERS, max_worker_processes / 2), 1, INT_MAX,
							PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
	DefineCustomBoolVariable(
		"topk_window.enable_batch_scan", "Enables the planner's use of batch scan plans.", nullptr,
		&topk_enable_batch_scan, true, PGC_USERSET, GUC_EXPLAIN, nullptr, nullptr, nullptr);
}
