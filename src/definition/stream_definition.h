/*
 * stream_definition.h
 *		What a stream counts and how: its row of topk_internal.stream.
 */
#ifndef TOPK_STREAM_DEFINITION_H
#define TOPK_STREAM_DEFINITION_H

#include "pgtime.h"

#include "definition/measure_label.h"
#include "definition/window_spec.h"
#include "storage/event.h"
#include "storage/idle_state.h"

/* In the order of their columns. */
typedef enum ExpressionRole
{
	EXPRESSION_ITEM,
	EXPRESSION_TIME,
	EXPRESSION_WEIGHT,
	EXPRESSION_FILTER,
	EXPRESSION_ID,
	EXPRESSION_COUNT
} ExpressionRole;

/* In the order of their columns. */
typedef enum IntervalOption
{
	OPTION_REFRESH_EVERY,
	OPTION_CLOSE_AFTER,
	OPTION_KEEP_MINUTES,
	OPTION_KEEP_HOURS,
	OPTION_KEEP_DAYS,
	OPTION_DEDUPE_FOR,
	OPTION_RECONCILE_AFTER,
	INTERVAL_OPTION_COUNT
} IntervalOption;

constexpr int DEFAULT_MAX_SLICES = 1000000;

typedef struct Dimension
{
	char *name;
	char *expression;
	char *descriptor; /* of its type; null if unknown */
} Dimension;

/* These numbers are stored.  Outside federation/ and commands/, test the StreamTraits instead. */
typedef enum StreamKind
{
	STREAM_PLAIN,
	STREAM_FEDERATED,	/* the sum of streams on foreign servers */
	STREAM_DISTRIBUTED, /* the sum of the node-local streams of a sharded table */
	STREAM_NODE_LOCAL	/* counts the rows in one node's shards */
} StreamKind;

/* How a kind of stream differs from a plain one, for which all are false or null. */
typedef struct StreamTraits
{
	bool is_coordinator; /* its buckets are the sums of other streams' */
	bool has_no_source;	 /* by design, not because the table was dropped */
	bool has_shards;	 /* its source's rows are in shards, which have copies of its triggers */
	bool is_node_local;	 /* it counts the rows of one node's shards */
	const char *reconcile_obstacle; /* a sentence on why it cannot be reconciled */
} StreamTraits;

/* Immutable once loaded: a command changes a copy, and saves that. */
typedef struct StreamDefinition /* NOLINT(*.Padding): few exist, so fields are grouped by topic */
{
	int64 id;
	int64 trigger_key; /* by which a plain stream's triggers name it; 0 if they use its id */
	int64 restore_id;  /* see restore_state.c; 0 if it was not restored */
	StreamKind kind;
	char *name;
	char *schema_name; /* as last stored, or null; see get_stream_schema() */
	Oid source_id;	   /* invalid if it has no source */
	char *encoding;
	Oid item_type;		   /* the kind of item that topk_summary_of() returns */
	char *item_descriptor; /* see type_descriptor.c; null if unknown, as the dimensions' then are */
	bool has_current_types;		/* the descriptors were just derived from the expressions */
	bool has_null_type_columns; /* the stored row has columns for descriptors, but no values */
	char *expressions[EXPRESSION_COUNT]; /* null where there is none */
	int dimension_count;
	Dimension dimensions[MAX_DIMENSIONS];
	int measure_count;
	Measure measures[MAX_MEASURES];
	int k;
	int window_count;
	WindowSpec windows[MAX_WINDOWS];
	char *time_zone_name;
	pg_tz *time_zone; /* null if this server does not know it */
	bool is_exact;
	bool ignores_updates;						/* on_update is "ignore", not "apply" */
	bool subtracts_deletes;						/* on_delete is "subtract", not "keep" */
	Interval *intervals[INTERVAL_OPTION_COUNT]; /* null: never, or without limit */
	int max_slices;
	char *alert_rules; /* see alert_rules.c; null if there are none */
} StreamDefinition;

extern const StreamTraits *get_stream_traits(const StreamDefinition *definition);
extern int64 get_paired_stream_id(int64 stream_id);
extern int64 get_capture_stream_id(const StreamDefinition *definition);
extern int64 choose_trigger_key(const char *name);
extern int64 get_trigger_key(const StreamDefinition *definition);
extern const char *get_expression_name(ExpressionRole role);
extern int64 get_option_seconds(const StreamDefinition *definition, IntervalOption option);
extern const Dimension *find_dimension(const StreamDefinition *definition, const char *name);
extern char *get_stream_schema(const StreamDefinition *definition);
extern bool is_stream_paused(const StreamDefinition *definition);
extern RefreshTiming get_refresh_timing(const StreamDefinition *definition);
extern void check_stream_usable(const StreamDefinition *definition);

extern StreamDefinition *read_definition(const RowScan *scan);
extern const StreamDefinition *load_definition_by_trigger_key(int64 key, const List *source_ids);
extern const StreamDefinition *load_definition(int64 stream_id);
extern const StreamDefinition *load_latest_definition(int64 stream_id);
extern List *list_definitions_by_name(const char *name);
extern List *list_definitions(void);
extern List *list_latest_definitions(void);
[[nodiscard]] extern const StreamDefinition *reload_stream(StreamState *state);
extern StreamDefinition *copy_definition(const StreamDefinition *definition);
extern void save_definition(const StreamDefinition *definition);
extern StreamState create_stream(const StreamDefinition *definition, bool is_backfilling);

#endif
