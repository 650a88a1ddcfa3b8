/*
 * privileges.c
 *		Who may read and manage a stream.
 *
 * Privileges follow those on the source at the time of the call.  Only grants, and the
 * owner of a stream without a source, are stored.  Unless noted, functions use the active
 * snapshot.  Those that write need LOCK_GRANTS, or a stream that no one else can change.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/formatting.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "common/compat.h"
#include "common/security_context.h"
#include "definition/dimensions.h"
#include "definition/owner_marker.h"
#include "definition/privileges.h"
#include "definition/value_types.h"
#include "storage/key_projection.h"
#include "storage/slice.h"

enum
{
	PRIVILEGE_COLUMN_SLICE_HASH = 1,
	PRIVILEGE_COLUMN_ID,
	PRIVILEGE_COLUMN_ROLE,
	PRIVILEGE_COLUMN_MANAGES,
	PRIVILEGE_COLUMN_SLICE_KEY,
	PRIVILEGE_COLUMN_COUNT
};

static Oid
get_grantee(const RowScan *scan)
{
	return scan->nulls[PRIVILEGE_COLUMN_ROLE] ?
			   ACL_ID_PUBLIC :
			   DatumGetObjectId(scan->values[PRIVILEGE_COLUMN_ROLE]);
}

static bool
is_owner_row(const RowScan *scan)
{
	return DatumGetBool(scan->values[PRIVILEGE_COLUMN_MANAGES]);
}

/*
 * Returns the key under which a grant by setting is stored: in place of a value, which
 * cannot contain one, it has a zero byte, and then the setting's name in lower case.
 */
Bytes
make_setting_key(const char *dimension, const char *setting)
{
	char *value = psprintf("%c%s", ' ', asc_tolower(setting, strlen(setting)));

	value[0] = '\0';
	return make_slice_key(dimension, (Bytes){value, strlen(setting) + 1});
}

/* Returns the setting that "key" names, or null if it has a value. */
static char *
get_key_setting(Bytes key)
{
	Bytes value = key.length > 0 ? get_slice_value(key) : EMPTY_BYTES;

	return value.length > 0 && value.data[0] == '\0' ? pnstrdup(value.data + 1, value.length - 1) :
													   nullptr;
}

/* All grants by setting on one dimension have the same hash, so one scan finds them. */
static int64
hash_privilege_key(Bytes key)
{
	return hash_slice_key(get_key_setting(key) ? make_setting_key(key.data, "") : key);
}

static bool
is_granted_to_user(const RowScan *scan)
{
	return get_grantee(scan) == ACL_ID_PUBLIC || has_privs_of_role(GetUserId(), get_grantee(scan));
}

/* Scans the rows for the slice "key", whose empty value is the whole stream; or if null, all. */
static void
begin_privilege_scan(RowScan *scan, int64 stream_id, const Bytes *key)
{
	begin_prefix_scan(scan, stream_id, TABLE_PRIVILEGE,
					  key ? KEYS(hash_privilege_key(*key)) : NO_KEYS);
}

static bool
fetch_next_privilege(RowScan *scan, const Bytes *key)
{
	while (fetch_next_row(scan))
		if (!key || are_bytes_equal(*key, get_bytea_column(scan, PRIVILEGE_COLUMN_SLICE_KEY)))
			return true;
	return false;
}

/* Returns the stored owner, or InvalidOid if that role does not exist.  Takes its own snapshot. */
Oid
get_stored_owner(int64 stream_id)
{
	Oid owner_id = InvalidOid;
	RowScan scan;

	push_latest_snapshot();
	begin_privilege_scan(&scan, stream_id, &EMPTY_BYTES);
	while (!OidIsValid(owner_id) && fetch_next_row(&scan))
		if (is_owner_row(&scan) &&
			SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(get_grantee(&scan))))
			owner_id = get_grantee(&scan);
	end_row_scan(&scan);
	pop_latest_snapshot();
	return owner_id;
}

/* Returns the owner of the source or of the marker, or InvalidOid if there is neither. */
static Oid
get_catalog_owner(const StreamDefinition *definition)
{
	Oid owner_id = get_relation_owner(definition->source_id);

	return OidIsValid(owner_id) ? owner_id : get_marker_owner(definition);
}

/* Returns the owner in the catalogs, or else the result of get_stored_owner(). */
Oid
get_stream_owner(const StreamDefinition *definition)
{
	Oid owner_id = get_catalog_owner(definition);

	return OidIsValid(owner_id) ? owner_id : get_stored_owner(definition->id);
}

/* Returns whether a stored row gives the current user a privilege on "key", or if null on any
 * slice. */
static bool
has_stored_privilege(const StreamDefinition *definition, const Bytes *key, bool to_manage)
{
	bool uses_stored_owner = !OidIsValid(get_catalog_owner(definition));
	bool found = false;
	RowScan scan;

	begin_privilege_scan(&scan, definition->id, key);
	while (!found && fetch_next_privilege(&scan, key))
		found = (is_owner_row(&scan) ? uses_stored_owner : !to_manage) && is_granted_to_user(&scan);
	end_row_scan(&scan);
	return found;
}

/* Returns whether the current user may read every row and column; without a source, of any table.
 */
static bool
may_read_source(Oid source_id)
{
	Oid user_id = GetUserId();

	if (!OidIsValid(get_relation_owner(source_id)))
		return has_privs_of_role(user_id, ROLE_PG_READ_ALL_DATA) &&
			   has_bypassrls_privilege(user_id);
	return object_aclcheck(NamespaceRelationId, get_rel_namespace(source_id), user_id, ACL_USAGE) ==
			   ACLCHECK_OK &&
		   (pg_class_aclcheck(source_id, user_id, ACL_SELECT) == ACLCHECK_OK ||
			pg_attribute_aclcheck_all(source_id, user_id, ACL_SELECT, ACLMASK_ALL) ==
				ACLCHECK_OK) &&
		   check_enable_rls(source_id, InvalidOid, true) != RLS_ENABLED;
}

/* Returns whether the current user has the privileges of the stream's owner. */
bool
may_manage_stream(const StreamDefinition *definition)
{
	Oid owner_id = get_catalog_owner(definition);

	if (OidIsValid(owner_id))
		return has_privs_of_role(GetUserId(), owner_id);
	return superuser() || has_stored_privilege(definition, &EMPTY_BYTES, true);
}

/*
 * Returns whether the current user may read all of the stream.  A coordinator reads a
 * node-local stream as its owner, whom forced row-level security must not stop.
 */
bool
may_read_stream(const StreamDefinition *definition)
{
	return may_read_source(definition->source_id) ||
		   has_stored_privilege(definition, &EMPTY_BYTES, false) ||
		   ((get_stream_traits(definition)->is_node_local ||
			 get_stream_traits(definition)->has_no_source) &&
			may_manage_stream(definition));
}

/*
 * Returns whether the current user has a grant by a setting that holds the value of "key".
 * An unset or empty setting matches nothing.  An invalid value is an error, as its cast
 * in a row-level security policy would be.
 */
static bool
has_setting_privilege(const StreamDefinition *definition, Bytes key)
{
	Bytes any_setting = make_setting_key(key.data, "");
	List *settings = NIL;
	RowScan scan;

	begin_privilege_scan(&scan, definition->id, &any_setting);
	while (fetch_next_row(&scan))
	{
		Bytes granted = get_bytea_column(&scan, PRIVILEGE_COLUMN_SLICE_KEY);

		if (get_key_setting(granted) && strcmp(granted.data, key.data) == 0 &&
			is_granted_to_user(&scan))
			settings = lappend(settings, get_key_setting(granted));
	}
	end_row_scan(&scan);

	foreach_ptr(char, setting, settings)
	{
		const char *value = GetConfigOptionByName(setting, nullptr, true);

		if (value && value[0] != '\0' &&
			are_bytes_equal(
				key, canonicalize_slice_key(
						 definition, make_slice_key(key.data, get_string_bytes(value)), false)))
			return true;
	}
	return false;
}

/* Returns whether the current user has a grant on this slice, or on a key that covers it. */
bool
may_read_slice(const StreamDefinition *definition, Bytes slice_key)
{
	if (slice_key.length == 0)
		return false;

	const Dimension *dimension = find_dimension(definition, slice_key.data);
	bool has_fields = dimension && is_multi_column_dimension(dimension);

	foreach_ptr(Bytes, key,
				list_covering_keys(has_fields ? list_key_projections(definition) : NIL, slice_key))
		if (has_stored_privilege(definition, key, false) || has_setting_privilege(definition, *key))
			return true;
	return false;
}

/* Returns whether the current user may dump the stream.  With a source, no grant allows that. */
bool
may_dump_stream(const StreamDefinition *definition)
{
	return OidIsValid(definition->source_id) ? may_read_source(definition->source_id) :
											   may_read_stream(definition);
}

/* Returns whether the current user may know the stream's name, windows and dimensions. */
bool
may_see_stream(const StreamDefinition *definition)
{
	return may_read_source(definition->source_id) || may_manage_stream(definition) ||
		   has_stored_privilege(definition, nullptr, false);
}

static void
insert_privilege(int64 stream_id, Oid role_id, Bytes slice_key, bool is_owner)
{
	Datum values[PRIVILEGE_COLUMN_COUNT] = {
		[PRIVILEGE_COLUMN_SLICE_HASH] = Int64GetDatum(hash_privilege_key(slice_key)),
		[PRIVILEGE_COLUMN_ID] = Int64GetDatum(generate_unique_id()),
		[PRIVILEGE_COLUMN_ROLE] = ObjectIdGetDatum(role_id),
		[PRIVILEGE_COLUMN_MANAGES] = BoolGetDatum(is_owner),
		[PRIVILEGE_COLUMN_SLICE_KEY] = make_bytea_datum(slice_key)};
	bool nulls[PRIVILEGE_COLUMN_COUNT] = {[PRIVILEGE_COLUMN_ROLE] = role_id == ACL_ID_PUBLIC};

	insert_row(&(StreamStorage){.stream_id = stream_id}, TABLE_PRIVILEGE, values, nulls);
}

/* Deletes the owner rows or the grants that match "role_id" and "key", where null matches all. */
static bool
delete_privileges(int64 stream_id, const Oid *role_id, const Bytes *key, bool is_owner)
{
	bool found = false;
	RowScan scan;

	begin_privilege_scan(&scan, stream_id, key);
	while (fetch_next_privilege(&scan, key))
		if (is_owner_row(&scan) == is_owner && (!role_id || get_grantee(&scan) == *role_id))
		{
			delete_current_row(&(StreamStorage){.stream_id = stream_id}, &scan);
			found = true;
		}
	end_row_scan(&scan);
	return found;
}

/* Lets a role read one slice, or with the empty key the whole stream. */
void
grant_read_privilege(int64 stream_id, Oid role_id, Bytes slice_key)
{
	delete_privileges(stream_id, &role_id, &slice_key, false);
	insert_privilege(stream_id, role_id, slice_key, false);
}

/* Returns whether the role had the grant.  The empty key also revokes slices, as REVOKE does
 * columns. */
bool
revoke_read_privilege(int64 stream_id, Oid role_id, Bytes slice_key)
{
	return delete_privileges(stream_id, &role_id, slice_key.length > 0 ? &slice_key : nullptr,
							 false);
}

/* Revokes every role's grants on forgotten slices, which would otherwise keep their values. */
void
revoke_forgotten_privileges(int64 stream_id, const TombstoneSet *tombstones)
{
	RowScan scan;

	begin_privilege_scan(&scan, stream_id, nullptr);
	while (fetch_next_row(&scan))
	{
		Bytes key = get_bytea_column(&scan, PRIVILEGE_COLUMN_SLICE_KEY);

		if (key.length > 0 && is_forgotten(tombstones, key))
			delete_current_row(&(StreamStorage){.stream_id = stream_id}, &scan);
	}
	end_row_scan(&scan);
	make_writes_visible();
}

/* Stores the role that owns the stream whenever it has no source. */
void
save_stream_owner(int64 stream_id, Oid owner_id)
{
	delete_privileges(stream_id, nullptr, &EMPTY_BYTES, true);
	insert_privilege(stream_id, owner_id, EMPTY_BYTES, true);
}

/* Transfers all stored privileges from one stream to another. */
void
move_privileges(int64 from_stream_id, int64 to_stream_id)
{
	RowScan scan;

	begin_privilege_scan(&scan, from_stream_id, nullptr);
	while (fetch_next_row(&scan))
	{
		delete_current_row(&(StreamStorage){.stream_id = from_stream_id}, &scan);
		insert_row(&(StreamStorage){.stream_id = to_stream_id}, TABLE_PRIVILEGE, scan.values,
				   scan.nulls);
	}
	end_row_scan(&scan);
}
