/*
 * view_plan.c
 *		The foreign tables under the views, and planning a scan of one.
 *
 * A BI tool's queries have few conditions, and an estimate that is far too high makes
 * the server JIT-compile them, which takes longer than the scan.  Estimates therefore use
 * the stream's contents, unless EXPLAIN would reveal those to a role that may not read them.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "definition/privileges.h"
#include "query/views/view_filter.h"
#include "query/views/view_plan.h"
#include "query/views/view_rows.h"

FederationHooks federation_hooks;

#define PRODUCER(function) (&(const ViewProducer){function})

static const ViewDescriptor views[] = {
	{"rankings", PRODUCER(produce_ranking_rows), SCOPE_SLICE, 0, LEVEL_ALL, false},
	{"history", PRODUCER(produce_history_rows), SCOPE_SLICE, 0, LEVEL_MINUTE, false},
	{"exact_counts", PRODUCER(produce_exact_count_rows), SCOPE_SLICE, 1000, LEVEL_MINUTE, true},
	{"ledger", PRODUCER(produce_ledger_rows), SCOPE_OVERALL, 1000, LEVEL_DAY, true},
	{"measure_rankings", PRODUCER(produce_measure_ranking_rows), SCOPE_SLICE, 0, LEVEL_ALL, false},
	{"measure_exact_counts", PRODUCER(produce_measure_exact_count_rows), SCOPE_SLICE, 1000,
	 LEVEL_MINUTE, true},
	{"measure_ledger", PRODUCER(produce_measure_ledger_rows), SCOPE_OVERALL, 1000, LEVEL_DAY, true},
	{"reconciliations", PRODUCER(produce_reconciliation_rows), SCOPE_OVERALL, 1, LEVEL_HOUR, false},
	{"health", PRODUCER(produce_health_row), SCOPE_STREAM, 1, LEVEL_ALL, false},
	{"alerts", PRODUCER(produce_alert_rows), SCOPE_STREAM, 1, LEVEL_ALL, false},
	{"alert_events", PRODUCER(produce_alert_event_rows), SCOPE_STREAM, 3, LEVEL_ALL, false},
	{"nodes", &federation_hooks.produce_node_rows, SCOPE_STREAM, 3, LEVEL_ALL, false},
	{"replies", &federation_hooks.produce_export_rows, SCOPE_STREAM, 1, LEVEL_ALL, false},
};

/* An estimate counts at most this many values of each dimension. */
constexpr int MAX_COUNTED_SLICES = 50;

/* The number of values of hash_slice_key(). */
constexpr double SLICE_ID_RANGE = 0x1p62;

/* Finding one ranking takes about as long as returning this many rows. */
constexpr double ROWS_PER_LOOKUP_COST = 15;

typedef struct ScanEstimate
{
	double row_count;
	double lookup_count;
} ScanEstimate;

/* Returns the descriptor of one of the extension's foreign tables. */
const ViewDescriptor *
get_view_descriptor(Oid table_id)
{
	char *name = get_rel_name(table_id);

	for (size_t i = 0; i < lengthof(views); i++)
		if (strcmp(views[i].table_name, name) == 0)
			return &views[i];
	elog(ERROR, "foreign table \"%s\" is not one of topk_window's", name);
}

static double
count_allowed_values(const ViewFilter *filter, FilterColumn column, double if_unlimited)
{
	return filter->is_limited[column] ? list_length(filter->allowed_values[column]) : if_unlimited;
}

static double
estimate_slice_count(const ViewFilter *filter, const StreamDefinition *definition, bool reads_all)
{
	Slice slice = {.id = OVERALL_SLICE_ID};
	int count = 0;

	if (definition->dimension_count == 0)
		return 0;
	if (filter->is_limited[FILTER_VALUE] || !reads_all)
		return count_allowed_values(filter, FILTER_VALUE, 1);
	while (count < MAX_COUNTED_SLICES * definition->dimension_count &&
		   load_next_slice(definition->id, &slice) && !is_measure_slice(slice.id))
		count++;

	/* Ids are hashes, so the last one tells which fraction of the slices has been counted. */
	double fraction = count < MAX_COUNTED_SLICES * definition->dimension_count ?
						  1 :
						  (double) slice.id / SLICE_ID_RANGE;

	return count / fraction *
		   count_allowed_values(filter, FILTER_DIMENSION, definition->dimension_count) /
		   definition->dimension_count;
}

static double
estimate_period_count(const ViewDescriptor *view, const ViewFilter *filter,
					  const StreamState *state)
{
	EpochSeconds first =
		Max(filter->start_range.start, convert_to_epoch_seconds(state->first_event));
	EpochSeconds end = Min(filter->start_range.end, compute_end_time(state->last_event));
	double count = 0;

	for (BucketLevel level = view->finest_period; level <= LEVEL_DAY; level++)
	{
		EpochSeconds start = Max(first, state->retention.start[level]);

		if (start < end && level != LEVEL_QUARTER &&
			is_value_allowed(filter, FILTER_PERIOD, get_period_name(level)))
			count += 1 + (double) (end - start) / (double) get_level_length(level);
	}
	return count;
}

/* Returns the rows of one ranking, or of whatever else the view reads with one lookup. */
static double
estimate_rows_per_lookup(const ViewDescriptor *view, const ViewFilter *filter,
						 const StreamDefinition *definition)
{
	return count_allowed_values(
		filter, FILTER_ITEM,
		view->item_count > 0 ? view->item_count : (double) Min(definition->k, filter->max_rank));
}

static double
estimate_stream_rows(const ViewDescriptor *view, const ViewFilter *filter,
					 const StreamDefinition *definition)
{
	double rows = estimate_rows_per_lookup(view, filter, definition);
	bool reads_all = may_read_stream(definition);
	StreamState state = make_stream_state(definition->id);

	if (view->needs_exact_mode && !definition->is_exact)
		return 0;
	if (strncmp(view->table_name, "measure_", strlen("measure_")) == 0)
		rows *= count_allowed_values(filter, FILTER_MEASURE, 1 + definition->measure_count);
	if (view->scope == SCOPE_SLICE)
		rows *= filter->includes_overall +
				(filter->includes_slices ? estimate_slice_count(filter, definition, reads_all) : 0);
	if (view->scope == SCOPE_STREAM)
		return rows;
	if (view->finest_period == LEVEL_ALL)
		return rows * count_allowed_values(filter, FILTER_WINDOW_NAME, definition->window_count);

	if (!reads_all || !load_stream_state(&state))
	{
		state.last_event = GetCurrentTimestamp();
		state.first_event = state.last_event - USECS_PER_DAY;
		state.events.counted = PG_INT32_MAX;
	}

	/* An event is in one minute, hour and day of one slice for each dimension. */
	rows *= estimate_period_count(view, filter, &state);
	return Min(rows, 3 * (double) state.events.counted * (1 + definition->dimension_count));
}

/* If the stream's name is a parameter, the estimate is the mean over the streams. */
static ScanEstimate
estimate_view_rows(const ViewDescriptor *view, const ViewFilter *filter)
{
	bool is_name_unknown =
		filter->is_limited[FILTER_STREAM] && is_value_allowed(filter, FILTER_STREAM, "");
	ScanEstimate sum = {};
	int stream_count = 0;

	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
	foreach_ptr(StreamDefinition, definition,
				is_name_unknown ? list_definitions() : list_filtered_streams(filter))
	{
		if (!may_see_stream(definition))
			continue;

		double stream_rows = estimate_stream_rows(view, filter, definition);

		sum.row_count += stream_rows;
		sum.lookup_count +=
			stream_rows / Max(1, estimate_rows_per_lookup(view, filter, definition));
		stream_count++;
	}
	PopActiveSnapshot();

	int divisor = is_name_unknown ? Max(1, stream_count) : 1;

	return (ScanEstimate){clamp_row_est(sum.row_count / divisor), sum.lookup_count / divisor};
}

/* Returns the size of one scan with the view's restrictions and "join_clauses". */
static ScanEstimate
estimate_scan(const ViewRelation *view, const List *join_clauses)
{
	ViewConditions conditions = find_view_conditions(view, view->relation->baserestrictinfo);
	ViewFilter filter = make_view_filter();

	foreach_int(test, conditions.tests)
	{
		Const *value = (Const *) estimate_expression_value(
			view->root, list_nth(conditions.operands, foreach_current_index(test)));

		if (IsA(value, Const))
			apply_condition(&filter, test, value->constvalue, value->constisnull);
		else
			apply_unknown_condition(&filter, test);
	}
	foreach_int(test, find_view_conditions(view, join_clauses).tests)
		if (is_slice_comparison(test))
			apply_unknown_condition(&filter, test);
	return estimate_view_rows(get_view_descriptor(view->table_id), &filter);
}

static void
estimate_view_size(PlannerInfo *root, RelOptInfo *relation, Oid table_id)
{
	ScanEstimate *estimate = palloc_object(ScanEstimate);

	*estimate = estimate_scan(&(ViewRelation){root, relation, table_id}, NIL);
	relation->rows = relation->tuples = estimate->row_count;
	relation->fdw_private = estimate;
}

typedef struct SliceColumnMatch
{
	const ViewRelation *view;
	Expr *column; /* the one whose equalities are being generated */
	List *finished_columns;
} SliceColumnMatch;

/* A callback of generate_implied_equalities_for_column() that accepts one column per call. */
static bool
match_slice_column(PlannerInfo *root, RelOptInfo *relation, EquivalenceClass *class,
				   EquivalenceMember *member, void *argument)
{
	SliceColumnMatch *match = argument;

	if (match->column == nullptr && is_slice_column(match->view, (Node *) member->em_expr) &&
		!list_member(match->finished_columns, member->em_expr))
		match->column = member->em_expr;
	return equal(member->em_expr, match->column);
}

/* Returns the view's join clauses, with the equalities that the planner can derive for slices. */
static List *
list_join_clauses(const ViewRelation *view)
{
	RelOptInfo *relation = view->relation;
	List *clauses = list_copy(relation->joininfo);
	SliceColumnMatch match = {.view = view};

	while (relation->has_eclass_joins)
	{
		match.column = nullptr;
		clauses = list_concat(clauses, generate_implied_equalities_for_column(
										   view->root, relation, match_slice_column, &match,
										   relation->lateral_referencers));
		if (match.column == nullptr)
			break;
		match.finished_columns = lappend(match.finished_columns, match.column);
	}
	return clauses;
}

/* Adds a scan that is repeated for each row of the relations "outer", if there are any. */
static void
add_view_path(const ViewRelation *view, Relids outer)
{
	RelOptInfo *relation = view->relation;
	ParamPathInfo *parameters = get_baserel_parampathinfo(view->root, relation, outer);
	ScanEstimate estimate = parameters ? estimate_scan(view, parameters->ppi_clauses) :
										 *(ScanEstimate *) relation->fdw_private;
	double rows = Min(estimate.row_count, relation->rows);
	Cost startup_cost = seq_page_cost;

	if (parameters)
		parameters->ppi_rows = rows;
	add_path(relation, (Path *) create_foreignscan_path(
						   view->root, relation, nullptr, rows, 0, startup_cost,
						   startup_cost + 2 * cpu_tuple_cost *
											  (rows + ROWS_PER_LOOKUP_COST * estimate.lookup_count),
						   NIL, outer, nullptr, NIL, NIL));
}

/* Adds the plain scan, one for each join clause that selects slices, and one for all of those. */
static void
add_view_paths(PlannerInfo *root, RelOptInfo *relation, Oid table_id)
{
	ViewRelation view = {root, relation, table_id};
	Relids all_outer = relation->lateral_relids;

	add_view_path(&view, all_outer);
	foreach_ptr(RestrictInfo, clause, list_join_clauses(&view))
	{
		List *tests = find_view_conditions(&view, list_make1(clause)).tests;

		if (tests == NIL || !is_slice_comparison(linitial_int(tests)) ||
			!join_clause_is_movable_to(clause, relation))
			continue;

		Relids outer = bms_del_member(bms_union(clause->clause_relids, relation->lateral_relids),
									  (int) relation->relid);

		add_view_path(&view, outer);
		if (!bms_is_subset(outer, all_outer) && !bms_is_subset(all_outer, outer))
			add_view_path(&view, bms_union(all_outer, outer));
		all_outer = bms_union(all_outer, outer);
	}
}

/* The plan has the operands in fdw_exprs, and the list of tests as the only member of fdw_private.
 */
static ForeignScan *
create_view_plan(PlannerInfo *root, RelOptInfo *relation, Oid table_id, ForeignPath *path,
				 List *targets, List *clauses, Plan *outer)
{
	ViewConditions conditions =
		find_view_conditions(&(ViewRelation){root, relation, table_id}, clauses);

	return make_foreignscan(targets, extract_actual_clauses(clauses, false), relation->relid,
							conditions.operands, list_make1(conditions.tests), NIL, NIL, outer);
}

/* Fills in the planner's callbacks of the wrapper. */
void
set_view_planner_callbacks(FdwRoutine *routine)
{
	routine->GetForeignRelSize = estimate_view_size;
	routine->GetForeignPaths = add_view_paths;
	routine->GetForeignPlan = create_view_plan;
}
