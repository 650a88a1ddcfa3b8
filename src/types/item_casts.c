/*
 * item_casts.c
 *		Refusing items that are cast to a type whose equality is not bytewise.
 *
 * In topk_from(x::citext), the parser casts the item back to text.  The planner then removes both
 * casts, so item_check_call() cannot see them.  Each query is therefore checked before it is
 * planned.  The statement that loads the library is past that point, so it is analyzed again.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "parser/analyze.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/resowner.h"

#include "common/compat.h"
#include "common/extension.h"
#include "types/item_casts.h"
#include "types/item_datum.h"

static planner_hook_type previous_planner;
static ExecutorRun_hook_type previous_executor_run;

/* The running statement may have been planned before the hook was installed. */
static bool is_statement_unchecked = true;

/* Checks "item" if it may be a cast from a user's type, and "function_id" is this extension's. */
static void
check_item_argument(Oid function_id, const Expr *item)
{
	if (IsA(item, RelabelType) && function_id >= FirstNormalObjectId &&
		((const RelabelType *) item)->resulttype == TEXTOID &&
		exprType((Node *) ((const RelabelType *) item)->arg) >= FirstNormalObjectId)
	{
		Oid extension_id = getExtensionOfObject(ProcedureRelationId, function_id);

		if (OidIsValid(extension_id) && extension_id == get_extension_oid(EXTENSION_NAME, true))
			check_text_equality(item);
	}
}

/* The item is an aggregate's first argument, and follows the summary or sketch in a function. */
static bool
check_item_casts(Node *node, void *context) /* NOLINT(misc-no-recursion) */
{
	if (node == nullptr)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, check_item_casts, context, 0);

	if (IsA(node, Aggref) && ((Aggref *) node)->args != NIL)
		check_item_argument(((Aggref *) node)->aggfnoid,
							linitial_node(TargetEntry, ((Aggref *) node)->args)->expr);
	else if (IsA(node, WindowFunc) && ((WindowFunc *) node)->args != NIL)
		check_item_argument(((WindowFunc *) node)->winfnoid, linitial(((WindowFunc *) node)->args));
	else if (IsA(node, FuncExpr) && list_length(((FuncExpr *) node)->args) >= 2 &&
			 exprType(linitial(((FuncExpr *) node)->args)) >= FirstNormalObjectId)
		check_item_argument(((FuncExpr *) node)->funcid, lsecond(((FuncExpr *) node)->args));
	return expression_tree_walker(node, check_item_casts, context);
}

static PlannedStmt *
plan_checked_query(PLANNER_HOOK_PARAMETERS)
{
	is_statement_unchecked = false;
	check_item_casts((Node *) query, nullptr);
	return (previous_planner ? previous_planner : standard_planner)(PLANNER_HOOK_ARGUMENTS);
}

/* Returns the rewritten Queries of the statement that "descriptor" executes. */
static List *
analyze_statement(const QueryDesc *descriptor)
{
	const ParamListInfo parameters = descriptor->params;
	int location =
		descriptor->plannedstmt->stmt_len > 0 ? descriptor->plannedstmt->stmt_location : -1;
	List *queries = NIL;

	foreach_node(RawStmt, statement, pg_parse_query(descriptor->sourceText))
	{
		ParseState *parser = make_parsestate(nullptr);

		if (location >= 0 && statement->stmt_len > 0 &&
			(location < statement->stmt_location ||
			 location >= statement->stmt_location + statement->stmt_len))
			continue;
		if (IsA(statement->stmt, PrepareStmt))
			statement->stmt = ((PrepareStmt *) statement->stmt)->query;
		parser->p_sourcetext = descriptor->sourceText;
		if (parameters && parameters->parserSetup)
			parameters->parserSetup(parser, parameters->parserSetupArg);

		Query *query = transformTopLevelStmt(parser, statement);

		if (query->commandType == CMD_UTILITY)
			query = UtilityContainsQuery(query->utilityStmt);
		if (query)
			queries = list_concat(queries, QueryRewrite(query));
	}
	return queries;
}

/* As analyze_statement(), but returns NIL for a text that only its own caller can analyze. */
static List *
try_analyze_statement(const QueryDesc *descriptor)
{
	MemoryContext oldcontext = CurrentMemoryContext;
	ResourceOwner oldowner = CurrentResourceOwner;
	List *volatile queries = NIL;

	BeginInternalSubTransaction(nullptr);
	MemoryContextSwitchTo(oldcontext);
	PG_TRY();
	{
		queries = analyze_statement(descriptor);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(oldcontext);
		if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_OPERATOR_INTERVENTION)
		{
			ErrorData *error = CopyErrorData();

			FlushErrorState();
			RollbackAndReleaseCurrentSubTransaction();
			ReThrowError(error);
		}
		FlushErrorState();
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(oldcontext);
	CurrentResourceOwner = oldowner;
	return queries;
}

static void
run_checked_executor(EXECUTOR_RUN_PARAMETERS)
{
	if (unlikely(is_statement_unchecked))
	{
		is_statement_unchecked = false;
		if (!IsInParallelMode() && descriptor->sourceText &&
			OidIsValid(get_extension_oid("citext", true)))
			check_item_casts((Node *) try_analyze_statement(descriptor), nullptr);
	}
	(previous_executor_run ? previous_executor_run : standard_ExecutorRun)(EXECUTOR_RUN_ARGUMENTS);
}

/* Installs the planner and executor hooks.  Called once, by _PG_init(). */
void
install_item_cast_check(void)
{
	previous_planner = planner_hook;
	planner_hook = plan_checked_query;
	previous_executor_run = ExecutorRun_hook;
	ExecutorRun_hook = run_checked_executor;
}
