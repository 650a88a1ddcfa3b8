/*
 * grantee.c
 *		The type of the role in a stored privilege.
 *
 * A dump of version 1.0.0 copies role names straight into topk_internal.privilege.  With regrole,
 * one missing role would fail that COPY, and so lose all other privileges.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "common/compat.h"
#include "common/extension.h"
#include "storage/grantee.h"

PG_FUNCTION_INFO_V1(topk_grantee_in);

/* Returns whether "type" is topk_internal.grantee, or regrole as before ALTER EXTENSION UPDATE. */
bool
is_grantee_type(Oid type)
{
	return type == REGROLEOID ||
		   (type >= FirstNormalObjectId &&
			type == GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("grantee"),
									ObjectIdGetDatum(get_namespace_oid(PRIVATE_SCHEMA, false))));
}

/* Returns the role that regrole prints as "name"; or, with a warning, MISSING_ROLE_ID. */
Oid
parse_grantee(const char *name)
{
	LOCAL_FCINFO(fcinfo, 1);

	InitFunctionCallInfoData(*fcinfo, nullptr, 1, InvalidOid, nullptr, nullptr);
	fcinfo->args[0] = (NullableDatum){.value = CStringGetTextDatum(name)};

	Datum role = to_regrole(fcinfo);

	if (!fcinfo->isnull && OidIsValid(DatumGetObjectId(role)))
		return DatumGetObjectId(role);
	ereport(WARNING, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("a privilege of role %s on a stream is not restored", name),
			errdetail("The role does not exist."));
	return MISSING_ROLE_ID;
}

/* The input function of topk_internal.grantee. */
Datum
topk_grantee_in(PG_FUNCTION_ARGS)
{
	PG_RETURN_OID(parse_grantee(PG_GETARG_CSTRING(0)));
}
