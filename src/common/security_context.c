/*
 * security_context.c
 *		Running generated SQL and users' expressions as a given role, with fixed settings.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "common/security_context.h"

/* Changes a setting until leave_restricted_context(). */
void
set_restricted_option(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/*
 * Fixes the settings that determine how SQL is deparsed and parsed.  If "role_id" is
 * valid, also becomes that role in a security-restricted operation.  The same function
 * must call leave_restricted_context(); after an error, the abort restores everything.
 */
SavedSecurityContext
enter_restricted_context(Oid role_id)
{
	SavedSecurityContext saved;

	GetUserIdAndSecContext(&saved.user_id, &saved.security_flags);
	if (OidIsValid(role_id))
		SetUserIdAndSecContext(role_id, saved.security_flags | SECURITY_RESTRICTED_OPERATION |
											SECURITY_LOCAL_USERID_CHANGE | SECURITY_NOFORCE_RLS);
	saved.guc_nest_level = NewGUCNestLevel();
	set_restricted_option("search_path", "pg_catalog, pg_temp");
	set_restricted_option("DateStyle", "ISO");
	set_restricted_option("IntervalStyle", "postgres");
	set_restricted_option("TimeZone", "UTC");
	set_restricted_option("extra_float_digits", "1");
	set_restricted_option("standard_conforming_strings", "on");
	set_restricted_option("array_nulls", "on");
	set_restricted_option("transform_null_equals", "off");
	set_restricted_option("row_security", "off");
	return saved;
}

/* Restores the role and the settings from before enter_restricted_context(). */
void
leave_restricted_context(SavedSecurityContext saved)
{
	AtEOXact_GUC(false, saved.guc_nest_level);
	SetUserIdAndSecContext(saved.user_id, saved.security_flags);
}

/* Returns the owner of a relation, or InvalidOid if there is no such relation.  Takes no lock. */
Oid
get_relation_owner(Oid relation_id)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation_id));

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;

	Oid owner_id = ((Form_pg_class) GETSTRUCT(tuple))->relowner;

	ReleaseSysCache(tuple);
	return owner_id;
}

/* Returns the quoted, schema-qualified name of a locked relation, in the current memory context. */
char *
get_qualified_relation_name(Oid relation_id)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation_id)),
									  get_rel_name(relation_id));
}
