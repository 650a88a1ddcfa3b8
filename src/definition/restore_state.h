/*
 * restore_state.h
 *		Which rows of a source are still to come from the dump that held its stream's history.
 */
#ifndef TOPK_RESTORE_STATE_H
#define TOPK_RESTORE_STATE_H

#include "definition/table_digest.h"

/* The row count that stands for all rows until the restore ends. */
constexpr int64 UNKNOWN_ROW_COUNT = PG_INT64_MAX;

/* The restore id of the sessions that have registered a stream from its trigger. */
constexpr int64 SCHEMA_RESTORE_ID = 0;

extern int64 begin_restore(void);
extern void resume_restore(const StreamDefinition *definition);
extern void begin_schema_restore(void);
extern bool is_other_session_restoring_schema(void);
extern bool is_restore_running(const StreamDefinition *definition);

extern void set_awaited_rows(int64 stream_id, TableDigest rows);
extern TableDigest load_awaited_digest(const StreamDefinition *definition, Oid table_id);
extern int64 get_awaited_rows(const StreamDefinition *definition, Oid table_id);
extern bool is_stream_restored(const StreamDefinition *definition);

extern bool is_from_version_1_dump(const StreamDefinition *definition);
extern bool has_version_1_markers(int64 stream_id);
extern void delete_version_1_markers(int64 stream_id);

#endif
