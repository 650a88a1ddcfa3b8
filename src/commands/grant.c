/*
 * grant.c
 *		topk_grant() and topk_revoke().
 */
#include "postgres.h"

#include "utils/acl.h"
#include "utils/guc.h"

#include "commands/command.h"
#include "common/arguments.h"
#include "definition/dimensions.h"
#include "definition/privileges.h"
#include "definition/stream_arguments.h"
#include "definition/value_types.h"
#include "refresh/refresh.h"
#include "storage/locks.h"
#include "storage/slice.h"

PG_FUNCTION_INFO_V1(topk_grant);
PG_FUNCTION_INFO_V1(topk_revoke);

/*
 * Returns whether the role had the grant.  It may also be stored under the given spelling, because
 * version 1.0.0 did not canonicalize it, and a type can change.
 */
static bool
revoke_slice_grant(const StreamDefinition *definition, Oid role_id, Bytes key)
{
	bool was_granted = revoke_read_privilege(definition->id, role_id, key);
	Bytes canonical_key = canonicalize_slice_key(definition, key, was_granted);

	if (!are_bytes_equal(canonical_key, key))
		was_granted |= revoke_read_privilege(definition->id, role_id, canonical_key);
	return was_granted;
}

/*
 * Returns the key for the arguments "dimension", "value" and "setting".  The dimension may
 * also be a field of a multi-column one.  The value is not canonicalized.
 */
static Bytes
get_privilege_key(FunctionCallInfo fcinfo, const StreamDefinition *definition, const char *setting)
{
	char *dimension = get_optional_text(fcinfo, 2);
	char *value = get_optional_text(fcinfo, 3);

	if (setting && (value || !dimension))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("setting needs a dimension, and cannot be combined with value"),
				errhint("Write dimension => 'site_id', setting => 'app.site_id'."));
	if (setting && strchr(setting, '.') == nullptr &&
		!GetConfigOptionByName(setting, nullptr, true))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("setting \"%s\" does not exist", setting),
				errhint("The name of a custom setting has a dot, as in app.site_id."));
	if (!dimension || !(value || setting))
		return get_slice_key_argument(fcinfo, 2, definition);
	if (!find_dimension_field(definition, dimension, &(int){}))
		require_dimension(definition, dimension);
	return setting ? make_setting_key(dimension, setting) :
					 make_slice_key(dimension, get_string_bytes(value));
}

/* Grants or revokes the privilege in the arguments (stream, role, dimension, value, setting). */
static void
change_privilege(FunctionCallInfo fcinfo, bool is_grant)
{
	const StreamDefinition *opened = open_owned_stream(fcinfo, NoLock);
	char *role_name = get_required_text(fcinfo, 1, "role");
	Oid role_id =
		pg_strcasecmp(role_name, "public") == 0 ? ACL_ID_PUBLIC : get_role_oid(role_name, false);
	StreamState state = make_stream_state(opened->id);

	/* LOCK_REFRESH would mean waiting for a backfill. */
	lock_stream(opened->id, LOCK_GRANTS, ExclusiveLock);
	push_latest_snapshot();

	const StreamDefinition *definition = reload_stream(&state);

	/* This raises the error for a stream that is dropped or partly restored. */
	if (definition == nullptr)
		definition = lock_stream_state(opened, &state);

	char *setting = PG_NARGS() > 4 ? get_optional_text(fcinfo, 4) : nullptr;
	Bytes slice_key = get_privilege_key(fcinfo, definition, setting);

	if (is_grant)
	{
		bool is_canonical =
			setting || (slice_key.length > 0 && find_slice(&state, slice_key, &(Slice){}));

		grant_read_privilege(definition->id, role_id,
							 is_canonical ? slice_key :
											canonicalize_slice_key(definition, slice_key, false));
	}
	else if (setting ? !revoke_read_privilege(definition->id, role_id, slice_key) :
					   !revoke_slice_grant(definition, role_id, slice_key))
		ereport(
			WARNING, errcode(ERRCODE_WARNING_PRIVILEGE_NOT_REVOKED),
			errmsg("role \"%s\" had no such grant on stream \"%s\"", role_name, definition->name),
			errhint("A role that may read every row of the source needs no grant."));
	pop_latest_snapshot();
}

/* Lets a role read a stream or one slice.  Holds LOCK_GRANTS until the transaction ends. */
Datum
topk_grant(PG_FUNCTION_ARGS)
{
	change_privilege(fcinfo, true);
	PG_RETURN_VOID();
}

/* Revokes what topk_grant() gave.  Holds LOCK_GRANTS until the transaction ends. */
Datum
topk_revoke(PG_FUNCTION_ARGS)
{
	change_privilege(fcinfo, false);
	PG_RETURN_VOID();
}
