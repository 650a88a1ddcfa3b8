/*
 * alert_rules.h
 *		The rules of a stream's alerts, which are part of its definition.
 */
#ifndef TOPK_ALERT_RULES_H
#define TOPK_ALERT_RULES_H

#include "definition/stream_definition.h"

/* In the order of the arguments of topk_create_alert(), without the stream.  It is stored. */
typedef enum AlertField
{
	ALERT_NAME,
	ALERT_WINDOW,
	ALERT_THRESHOLD,
	ALERT_MAX_RANK,
	ALERT_MEASURE,
	ALERT_DIMENSION,
	ALERT_CHANNEL,
	ALERT_FIELD_COUNT
} AlertField;

constexpr int MAX_ALERTS = 100;

typedef struct AlertRule
{
	char *fields[ALERT_FIELD_COUNT]; /* the threshold, max_rank and dimension may be null */
} AlertRule;

extern List *list_alert_rules(const StreamDefinition *definition);
extern AlertRule *find_alert_rule(const List *rules, const char *name);
extern void set_alert_rules(StreamDefinition *definition, const List *rules);
extern int get_alert_window(const StreamDefinition *definition, const AlertRule *rule);
extern void check_alert_rules(const StreamDefinition *definition);

#endif
