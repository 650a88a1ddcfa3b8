/*
 * measure_parser.c
 *		The syntax of a measure, and the scale of a sum.
 *
 * A sum is kept as a bigint in units of 10^-scale.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "nodes/primnodes.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"

#include "common/compat.h"
#include "definition/measure_parser.h"

/* The scale of a value whose own is unknown, and the most that is inferred for an expression. */
constexpr int DEFAULT_SCALE = 6;

/* Returns the unqualified name of a built-in aggregate in a plain call, or "". */
static const char *
get_aggregate_name(const FuncCall *call)
{
	if (!IsA(call, FuncCall) || call->over || call->agg_order || call->func_variadic ||
		list_length(call->funcname) > 2 ||
		(list_length(call->funcname) == 2 &&
		 strcmp(strVal(linitial(call->funcname)), "pg_catalog") != 0))
		return "";
	return strVal(llast(call->funcname));
}

static Node *
make_raw_one(void)
{
	RawStmt *statement = linitial(raw_parser("1", RAW_PARSE_PLPGSQL_EXPR));

	return linitial_node(ResTarget, castNode(SelectStmt, statement->stmt)->targetList)->val;
}

/* Returns the kind of the measure "target", and sets its raw trees; or raises an error. */
MeasureKind
split_measure_call(const ResTarget *target, MeasureExpression *raw)
{
	const FuncCall *call = (const FuncCall *) target->val;
	const char *name = get_aggregate_name(call);
	bool has_value =
		name[0] && list_length(call->args) == 1 && !IsA(linitial(call->args), NamedArgExpr);
	bool is_count = strcmp(name, "count") == 0;

	if (is_count ? !call->agg_star && !(has_value && call->agg_distinct) :
				   strcmp(name, "sum") != 0 || !has_value || call->agg_distinct)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a measure must be count(*), sum(expression) or count(DISTINCT expression)"),
				is_count ?
					errhint("For count(x), write count(*) FILTER (WHERE x IS NOT NULL).") :
					errhint("For an average or a ratio, declare two measures and divide them."));
	if (target->name == nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("a measure needs a name"),
				errhint("Write it as \"sum(price) AS revenue\"."));
	if (strcmp(target->name, DEFAULT_MEASURE_NAME) == 0)
		ereport(ERROR, errcode(ERRCODE_RESERVED_NAME),
				errmsg("a measure cannot be named \"%s\"", DEFAULT_MEASURE_NAME),
				errdetail("That is the name of the stream's own weight."),
				errhint("Give it another name."));

	*raw = (MeasureExpression){has_value ? linitial(call->args) : make_raw_one(), call->agg_filter};
	return !is_count ? MEASURE_SUM : call->agg_distinct ? MEASURE_DISTINCT : MEASURE_COUNT;
}

/* Returns "filter", or null if it is the constant true. */
Node *
strip_true_filter(Node *filter)
{
	const Const *constant = (const Const *) filter;

	return filter && IsA(filter, Const) && !constant->constisnull &&
				   DatumGetBool(constant->constvalue) ?
			   nullptr :
			   filter;
}

/* Returns the scale that the type of "value" declares, or -1. */
static int
get_declared_scale(Node *value)
{
	int32 typmod = exprTypmod(value);
	Oid type = getBaseTypeAndTypmod(exprType(value), &typmod);

	if (type == INT2OID || type == INT4OID || type == INT8OID)
		return 0;
	if (type != NUMERICOID || typmod < (int32) VARHDRSZ)
		return -1;

	/* The scale is a signed number in the low 11 bits. */
	return (typmod - VARHDRSZ) & 0x400 ? 0 : (typmod - VARHDRSZ) & 0x3ff;
}

static int infer_scale(Node *value);

static int
infer_greatest_scale(const List *values)
{
	int scale = 0;

	foreach_ptr(Node, value, values)
	{
		int value_scale =
			infer_scale(IsA(value, CaseWhen) ? (Node *) ((CaseWhen *) value)->result : value);

		scale = Max(scale, value_scale);
	}
	return scale;
}

static int
infer_call_scale(Oid function_id, const List *arguments)
{
	const Const *last = arguments ? llast(arguments) : nullptr;

	switch (function_id)
	{
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_NUMERIC_ADD:
		case F_NUMERIC_SUB:
		case F_NUMERIC_UMINUS:
		case F_ABS_NUMERIC:
			return infer_greatest_scale(arguments);
		case F_NUMERIC_MUL:
			return infer_scale(linitial(arguments)) + infer_scale(lsecond(arguments));
		case F_ROUND_NUMERIC:
		case F_TRUNC_NUMERIC:
		case F_CEIL_NUMERIC:
		case F_FLOOR_NUMERIC:
			return 0;
		case F_ROUND_NUMERIC_INT4:
		case F_TRUNC_NUMERIC_INT4:
			return last && IsA(last, Const) && !last->constisnull ?
					   Min(Max(DatumGetInt32(last->constvalue), 0), DEFAULT_SCALE) :
					   DEFAULT_SCALE;
		default:
			return DEFAULT_SCALE;
	}
}

/* Returns the most decimal places that "value" can have, or DEFAULT_SCALE if that is unknown. */
static int
infer_scale(Node *value)
{
	int declared_scale = get_declared_scale(value);

	if (declared_scale >= 0)
		return declared_scale;
	if (exprType(value) != NUMERICOID)
		return DEFAULT_SCALE;

	switch (nodeTag(value))
	{
		case T_Const:
		{
			Const *constant = (Const *) value;

			if (constant->constisnull)
				return 0;

			const char *fraction = strchr(
				DatumGetCString(DirectFunctionCall1(numeric_out, constant->constvalue)), '.');

			return fraction ? (int) strlen(fraction + 1) : 0;
		}
		case T_RelabelType:
			return infer_scale((Node *) ((RelabelType *) value)->arg);
		case T_OpExpr:
			return infer_call_scale(get_opcode(((OpExpr *) value)->opno), ((OpExpr *) value)->args);
		case T_FuncExpr:
			return infer_call_scale(((FuncExpr *) value)->funcid, ((FuncExpr *) value)->args);
		case T_NullIfExpr:
			return infer_scale(linitial(((NullIfExpr *) value)->args));
		case T_CoalesceExpr:
			return infer_greatest_scale(((CoalesceExpr *) value)->args);
		case T_MinMaxExpr:
			return infer_greatest_scale(((MinMaxExpr *) value)->args);
		case T_CaseExpr:
			return infer_greatest_scale(
				lappend(list_copy(((CaseExpr *) value)->args), ((CaseExpr *) value)->defresult));
		default:
			return DEFAULT_SCALE;
	}
}

/* Returns the scale at which "value" is summed, or raises an error if it cannot be. */
int
choose_sum_scale(Node *value)
{
	Oid type = getBaseType(exprType(value));
	int scale = get_declared_scale(value);

	if (type == MONEYOID)
	{
		int digit_count = (unsigned char) PGLC_localeconv()->frac_digits;

		/* As the type's own functions do. */
		return digit_count < 0 || digit_count > 10 ? 2 : digit_count;
	}
	if (scale < 0 && type != NUMERICOID && type != FLOAT4OID && type != FLOAT8OID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("a measure cannot sum values of type %s", format_type_be(type)),
				errhint("Cast them to a number, or for an interval use extract(epoch FROM x)."));
	if (scale > MAX_MEASURE_SCALE)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("a measure can have at most %d decimal places, not %d", MAX_MEASURE_SCALE,
					   scale),
				errhint("Cast the value to a smaller scale, as in x::numeric(20, 6)."));
	if (scale >= 0)
		return scale;
	scale = infer_scale(value);
	return Min(scale, DEFAULT_SCALE);
}
