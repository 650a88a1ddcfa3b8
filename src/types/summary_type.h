/*
 * summary_type.h
 *		The SQL type topk_summary: a varlena header, then summary_encode()'s bytes.
 */
#ifndef TOPK_SUMMARY_TYPE_H
#define TOPK_SUMMARY_TYPE_H

#include "fmgr.h"

#include "sketch/summary.h"

#define TOPK_DEFAULT_K 100

extern Datum summary_to_datum(Summary *summary);
extern Datum summary_to_datum_as(Summary *summary, ItemKind kind);
extern struct varlena *summary_to_varlena(Summary *summary, uint32 keep);
extern Summary *summary_create_for_k(MemoryContext context, ItemKind kind, int k);
extern Summary *summary_from_datum(MemoryContext context, Datum datum);
extern void summary_merge_datum(Summary *summary, Datum datum);

#endif
