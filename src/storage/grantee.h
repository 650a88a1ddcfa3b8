/*
 * grantee.h
 *		The type of the role in a stored privilege.
 */
#ifndef TOPK_GRANTEE_H
#define TOPK_GRANTEE_H

extern bool is_grantee_type(Oid type);
extern Oid parse_grantee(const char *name);

/* The result of parse_grantee() for a missing role.  No role has this OID, and 0 means PUBLIC. */
constexpr Oid MISSING_ROLE_ID = 1;

#endif
