/*
 * module.c
 *		The library's entry point.
 */
#include "postgres.h"

#include "fmgr.h"

#include "bgworker/launcher.h"
#include "capture/capture_target.h"
#include "capture/leftover_rows.h"
#include "capture/transaction_buffer.h"
#include "common/compat.h"
#include "common/settings.h"
#include "federation/federation_views.h"
#include "refresh/alerts.h"
#include "scan/planner_hook.h"
#include "types/item_casts.h"

/* The Makefile defines TOPK_VERSION as the default_version of the control file. */
PG_MODULE_MAGIC_EXT(.name = "topk_window", .version = TOPK_VERSION);

extern PGDLLEXPORT void _PG_init(void);

/* Installs the callbacks and hooks of each layer, when the library is loaded or preloaded. */
void
_PG_init(void)
{
	define_settings();
	install_item_cast_check();
	install_batch_scan();
	init_transaction_buffers();
	init_capture_targets();
	init_leftover_rows();
	init_alerts();
	init_federation_views();
	register_launcher();
}
