/*
 * expressions.h
 *		A stream's expression trees: reading them from its trigger, and deparsing them.
 */
#ifndef TOPK_EXPRESSIONS_H
#define TOPK_EXPRESSIONS_H

#include "nodes/primnodes.h"
#include "utils/reltrigger.h"

#include "definition/expression_parser.h"

/* Expression trees over the source as range table entry 1.  Null where the stream has none. */
typedef struct StreamExpressions
{
	Node *by_role[EXPRESSION_COUNT];
	Node *dimensions[MAX_DIMENSIONS];
	MeasureExpression measures[MAX_MEASURES];
} StreamExpressions;

/*
 * A row's values are its time, its item, and pairs of a label and a value.  A label is one of
 * these, or that of a measure.
 */
#define LABEL_WEIGHT "weight"
#define LABEL_ID "id"
#define LABEL_UNNEST "unnest" /* the item is an array to unnest; the value is unused */
#define LABEL_DIMENSION "by " /* followed by its name */

[[nodiscard]] extern bool read_when_clause(const Trigger *trigger, StreamDefinition *definition,
										   StreamExpressions *expressions);
[[nodiscard]] extern bool read_trigger_expressions(const StreamDefinition *definition,
												   StreamExpressions *expressions);
extern void load_stream_expressions(const StreamDefinition *definition,
									StreamExpressions *expressions);

extern char *deparse_stream_expression(Oid source_id, Node *expression, const char *alias);
extern char *deparse_event_time(const StreamDefinition *definition,
								const StreamExpressions *expressions, const char *alias);
extern void append_event_value(StringInfo sql, const char *label, const char *value,
							   const char *condition);
extern void append_event_values(StringInfo sql, const StreamDefinition *definition,
								const StreamExpressions *expressions, const char *alias,
								const char *condition);
extern void set_value_types(StreamDefinition *definition, const StreamExpressions *expressions);
extern void set_expression_texts(StreamDefinition *definition,
								 const StreamExpressions *expressions);

/* Returns whether the item is unnest() of an array.  No other deparsed item starts that way. */
static inline bool
is_item_unnested(const StreamDefinition *definition)
{
	return strncmp(definition->expressions[EXPRESSION_ITEM], "unnest(", strlen("unnest(")) == 0;
}

/* Returns whether a row changes no count by more than 1. */
static inline bool
has_unit_weights(const StreamDefinition *definition)
{
	return definition->expressions[EXPRESSION_WEIGHT] == nullptr && !is_item_unnested(definition);
}

#endif
