/*
 * stream_names.h
 *		The names of streams, which are unique within a schema.
 */
#ifndef TOPK_STREAM_NAMES_H
#define TOPK_STREAM_NAMES_H

#include "storage/lockdefs.h"

#include "definition/stream_definition.h"

/* A stream's name with its schema, which is null for a stream that has none. */
typedef struct QualifiedName
{
	char *schema_name;
	char *name;
} QualifiedName;

typedef List *(*NameLookup)(const char *name);

extern const StreamDefinition *resolve_name(const char *text, const char *noun, NameLookup lookup,
											const char **name);
extern void lock_name_text(const char *text, LOCKMODE mode);
extern List *list_name_splits(const char *text);
extern const StreamDefinition *find_stream(const char *text);
extern char *format_stream_name(const char *schema_name, const char *name);
extern const StreamDefinition *lock_stream_name(const char *schema_name, const char *name,
												int64 ignored_id);
extern void set_stream_name(StreamDefinition *definition, const char *name);

#endif
