/*
 * owner_marker.c
 *		The catalog object that records the owner of a federated stream.
 *
 * Such a stream has no table whose owner it could follow, and REASSIGN OWNED fires no event
 * trigger.  So it has an empty composite type in the private schema, which the server reassigns,
 * and which keeps its owner from being dropped.  Without one, the stored owner applies.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "catalog/pg_authid.h"
#include "utils/lsyscache.h"

#include "common/security_context.h"
#include "definition/owner_marker.h"

static char *
get_marker_name(const StreamDefinition *definition)
{
	return psprintf("owner_" INT64_FORMAT, definition->id);
}

static Oid
get_marker_id(const StreamDefinition *definition)
{
	return definition->kind == STREAM_FEDERATED ?
			   get_relname_relid(get_marker_name(definition),
								 get_namespace_oid(PRIVATE_SCHEMA, false)) :
			   InvalidOid;
}

/* Returns the owner of the stream's marker, or InvalidOid if it has none.  Takes no lock. */
Oid
get_marker_owner(const StreamDefinition *definition)
{
	return get_relation_owner(get_marker_id(definition));
}

/* Creates the marker of a federated stream that has none.  The caller holds LOCK_REFRESH. */
void
create_owner_marker(const StreamDefinition *definition, Oid owner_id)
{
	CreateStmt *statement = makeNode(CreateStmt);
	SavedSecurityContext saved = enter_restricted_context(BOOTSTRAP_SUPERUSERID);

	Assert(definition->kind == STREAM_FEDERATED && !OidIsValid(get_marker_id(definition)));
	statement->relation = makeRangeVar(PRIVATE_SCHEMA, get_marker_name(definition), -1);
	DefineRelation(statement, RELKIND_COMPOSITE_TYPE, owner_id, nullptr, nullptr);
	CommandCounterIncrement();
	leave_restricted_context(saved);
}

/* Drops the stream's marker, if it has one. */
void
drop_owner_marker(const StreamDefinition *definition)
{
	Oid marker_id = get_marker_id(definition);
	ObjectAddress type;

	if (!OidIsValid(marker_id))
		return;
	ObjectAddressSet(type, TypeRelationId, get_rel_type_id(marker_id));
	performDeletion(&type, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}
