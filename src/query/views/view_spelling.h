/*
 * view_spelling.h
 *		Matching a view's conditions on item and value by meaning.
 */
#ifndef TOPK_VIEW_SPELLING_H
#define TOPK_VIEW_SPELLING_H

#include "query/views/view.h"

/* A spelling from a query's condition, and the different canonical text that it names. */
typedef struct ValueAlias
{
	Bytes canonical; /* an item, or a slice key */
	char *spelling;
} ValueAlias;

/* Each list holds ValueAliases, sorted by their distinct canonical texts. */
typedef struct StreamAliases
{
	int64 stream_id;
	List *items;
	List *slices;
} StreamAliases;

extern List *resolve_aliases(const ViewFilter *filter);
extern StreamAliases get_stream_aliases(const List *all_aliases, int64 stream_id);
extern const char *find_alias_spelling(const List *aliases, Bytes canonical);
extern const char *get_window_spelling(const ViewFilter *filter, const StreamDefinition *definition,
									   int index);

#endif
