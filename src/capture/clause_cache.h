/*
 * clause_cache.h
 *		The WHEN clauses of the capture triggers, kept planned between statements.
 */
#ifndef TOPK_CLAUSE_CACHE_H
#define TOPK_CLAUSE_CACHE_H

extern void enable_clause_cache(void);

#endif
