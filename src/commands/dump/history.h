/*
 * history.h
 *		Deciding whether a dump's history replaces what a stream has counted.
 */
#ifndef TOPK_HISTORY_H
#define TOPK_HISTORY_H

#include "definition/stream_definition.h"

/* One stream of a dump. */
typedef struct HistoryImport
{
	List *source_digests; /* the TableDigests in the dump */
	int64 stream_id;	  /* 0 unless its rows are being loaded */
	bool changes_rankings;
} HistoryImport;

extern void begin_history_import(HistoryImport *import, StreamDefinition *dumped);
extern void finish_history_import(HistoryImport *import);

#endif
