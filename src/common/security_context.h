/*
 * security_context.h
 *		Running generated SQL and users' expressions as a given role, with fixed settings.
 */
#ifndef TOPK_SECURITY_CONTEXT_H
#define TOPK_SECURITY_CONTEXT_H

typedef struct SavedSecurityContext
{
	Oid user_id;
	int security_flags;
	int guc_nest_level;
} SavedSecurityContext;

[[nodiscard]] extern SavedSecurityContext enter_restricted_context(Oid role_id);
extern void set_restricted_option(const char *name, const char *value);
extern void leave_restricted_context(SavedSecurityContext saved);

extern Oid get_relation_owner(Oid relation_id);
extern char *get_qualified_relation_name(Oid relation_id);

#endif
