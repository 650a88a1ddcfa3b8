/*
 * option_table.h
 *		The options of a stream, by the names of their SQL arguments.
 */
#ifndef TOPK_OPTION_TABLE_H
#define TOPK_OPTION_TABLE_H

#include "definition/expressions.h"

typedef enum OptionFlag
{
	OPTION_NOT_NULL = 1 << 0,		 /* NULL is an error */
	OPTION_RESETTABLE = 1 << 1,		 /* topk_alter(reset => ...) can make it NULL */
	OPTION_FIXED = 1 << 2,			 /* history cannot be kept across a change */
	OPTION_IN_TRIGGER = 1 << 3,		 /* a change replaces the triggers, so it needs a source */
	OPTION_REDEFINES = 1 << 4,		 /* after a change, the same rows give other counts */
	OPTION_IN_RANKINGS = 1 << 5,	 /* a change invalidates the materialized rankings */
	OPTION_IN_WHEN_CLAUSE = 1 << 12, /* an expression; other options are trigger arguments */
	OPTION_HAS_NO_DEFAULT = 1 << 6	 /* topk_create() requires the argument */
} OptionFlag;

/* A definition that is being built or changed, with the trees of its expressions. */
typedef struct DefinitionDraft
{
	StreamDefinition *definition;
	StreamExpressions expressions;
} DefinitionDraft;

typedef struct StreamOption StreamOption;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered as entries are written. */
struct StreamOption
{
	const char *name;		  /* of the argument */
	Oid type;				  /* of the argument */
	const char *default_text; /* as in topk_create(), in the type's output format; null for NULL */
	int flags;				  /* OptionFlag bits */

	/* Validates and stores a value.  It may rely on the options before it in the table. */
	void (*set)(DefinitionDraft *draft, const StreamOption *option, NullableDatum value);

	/* Returns the value that would recreate the definition. */
	NullableDatum (*get)(const StreamDefinition *definition, const StreamOption *option);

	int index; /* for accessors that several options share */
};

/* An option with a value to give it. */
typedef struct OptionValue
{
	const StreamOption *option;
	NullableDatum value;
} OptionValue;

extern List *list_stream_options(void);
extern OptionValue *make_option_value(const StreamOption *option, NullableDatum value);
extern NullableDatum parse_option_value(const StreamOption *option, const char *text);
extern char *format_option(const StreamDefinition *definition, const StreamOption *option);
extern bool has_option_text(const StreamDefinition *definition, const StreamOption *option,
							const char *text);
extern void apply_option_values(DefinitionDraft *draft, const List *values);
extern List *list_changed_options(const StreamDefinition *before, const StreamDefinition *after);
extern int get_option_flags(const List *values);

#endif
