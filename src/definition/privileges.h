/*
 * privileges.h
 *		Who may read and manage a stream.
 */
#ifndef TOPK_PRIVILEGES_H
#define TOPK_PRIVILEGES_H

#include "definition/stream_definition.h"
#include "storage/tombstone.h"

extern Oid get_stored_owner(int64 stream_id);
extern Oid get_stream_owner(const StreamDefinition *definition);

extern bool may_manage_stream(const StreamDefinition *definition);
extern bool may_read_stream(const StreamDefinition *definition);
extern bool may_read_slice(const StreamDefinition *definition, Bytes slice_key);
extern bool may_dump_stream(const StreamDefinition *definition);
extern bool may_see_stream(const StreamDefinition *definition);

extern Bytes make_setting_key(const char *dimension, const char *setting);
extern void grant_read_privilege(int64 stream_id, Oid role_id, Bytes slice_key);
extern bool revoke_read_privilege(int64 stream_id, Oid role_id, Bytes slice_key);
extern void revoke_forgotten_privileges(int64 stream_id, const TombstoneSet *tombstones);
extern void save_stream_owner(int64 stream_id, Oid owner_id);
extern void move_privileges(int64 from_stream_id, int64 to_stream_id);

#endif
