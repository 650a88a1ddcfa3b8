/*
 * trigger_clauses.h
 *		The SQL of the WHEN clauses of a stream's triggers.
 */
#ifndef TOPK_TRIGGER_CLAUSES_H
#define TOPK_TRIGGER_CLAUSES_H

#include "definition/expressions.h"

extern char *build_insert_clause(const StreamDefinition *definition,
								 const StreamExpressions *expressions);
extern char *build_update_clause(const StreamDefinition *definition,
								 const StreamExpressions *expressions);
extern char *build_delete_clause(const StreamDefinition *definition,
								 const StreamExpressions *expressions);

#endif
