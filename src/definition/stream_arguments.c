/*
 * stream_arguments.c
 *		Resolving the arguments that name a stream or a slice.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "common/arguments.h"
#include "common/compat.h"
#include "definition/dimensions.h"
#include "definition/privileges.h"
#include "definition/stream_arguments.h"
#include "definition/stream_names.h"
#include "storage/lock_conflict.h"
#include "sketch/item.h"
#include "storage/slice.h"
#include "storage/source_lock.h"

/* Returns the definition of the stream "name" in the active snapshot, or raises an error. */
const StreamDefinition *
open_stream(const char *name)
{
	const StreamDefinition *definition = find_stream(name);
	List *visible_names = NIL;

	if (definition)
		return definition;
	foreach_ptr(StreamDefinition, other, list_definitions())
		if (may_see_stream(other))
			visible_names = lappend(visible_names,
									list_length(list_definitions_by_name(other->name)) > 1 ?
										format_stream_name(get_stream_schema(other), other->name) :
										other->name);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("stream \"%s\" does not exist", name),
			visible_names ? errdetail("The streams are %s.", format_name_list(visible_names)) :
							errdetail("There are no streams that you may read."),
			errhint("Look in topk_streams, or define it with topk_create()."));
}

static void
check_stream_privilege(const StreamDefinition *definition, AclMode privilege)
{
	if (privilege == REQUIRE_OWNERSHIP && !may_manage_stream(definition))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of stream \"%s\"", definition->name),
				errhint("The owner of a table manages its streams."));
	if (privilege != REQUIRE_OWNERSHIP && OidIsValid(definition->source_id) &&
		pg_class_aclcheck(definition->source_id, GetUserId(), privilege) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to feed stream \"%s\"", definition->name),
				errhint("It needs the INSERT privilege on the stream's source."));
}

/* Looks the stream up by "name", or if that is null as the latest version of "known". */
static const StreamDefinition *
open_and_lock_stream(const char *name, const StreamDefinition *known, LOCKMODE source_lock_mode,
					 AclMode privilege)
{
	Oid locked_id = InvalidOid;

	lock_extension();
	for (;;)
	{
		push_latest_snapshot();

		const StreamDefinition *definition = name ? open_stream(name) : load_definition(known->id);

		if (definition == nullptr)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("stream \"%s\" does not exist", known->name),
					errdetail("Another transaction has dropped it."));
		check_stream_privilege(definition, privilege);
		pop_latest_snapshot();
		if (source_lock_mode == NoLock || !OidIsValid(definition->source_id) ||
			definition->source_id == locked_id)
			return definition;

		/* The stream may have changed during the wait, so it is looked up again. */
		locked_id = definition->source_id;
		if (source_lock_mode >= ShareLock)
			lock_table_trees(list_make1_oid(locked_id), source_lock_mode);
		else
			LockRelationOid(locked_id, source_lock_mode);
	}
}

/*
 * Returns the latest definition of the stream "name", with the extension locked and the source
 * locked in "source_lock_mode"; its partitions too, if that blocks writers.  "privilege" is
 * REQUIRE_OWNERSHIP or a privilege on the source, and is checked before waiting for it.  It takes
 * its own snapshots.
 */
const StreamDefinition *
open_stream_with_lock(const char *name, LOCKMODE source_lock_mode, AclMode privilege)
{
	return open_and_lock_stream(name, nullptr, source_lock_mode, privilege);
}

/* The same for a stream that has been looked up, and that the user must own. */
const StreamDefinition *
reopen_owned_stream(const StreamDefinition *definition, LOCKMODE source_lock_mode)
{
	return open_and_lock_stream(nullptr, definition, source_lock_mode, REQUIRE_OWNERSHIP);
}

/*
 * Returns the slice key for the arguments "dimension", at "dimension_index", and "value",
 * after it; the empty key if both are NULL.  The value is not canonicalized.
 */
Bytes
get_slice_key_argument(FunctionCallInfo fcinfo, int dimension_index,
					   const StreamDefinition *definition)
{
	char *dimension = get_optional_text(fcinfo, dimension_index);
	char *value = get_optional_text(fcinfo, dimension_index + 1);

	if (!dimension && !value)
		return EMPTY_BYTES;
	if (!dimension || !value)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a slice needs both a dimension and a value"),
				errhint("Pass both, as in dimension => 'country', value => 'US', or neither."));
	if (strlen(value) > TOPK_MAX_ITEM_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a value of dimension \"%s\" is longer than %d bytes", dimension,
					   TOPK_MAX_ITEM_BYTES),
				errdetail("Rows with such a value have no slice of this dimension."),
				errhint("Use a shorter expression as the dimension, such as md5(x)."));
	return make_slice_key(require_dimension(definition, dimension)->name, get_string_bytes(value));
}
