/*
 * row_writer.c
 *		Building the rows of a function's or a view's result.
 *
 * Columns are appended in their declared order.  Values are allocated in the current
 * memory context, and copied when the row is finished.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "common/compat.h"
#include "query/row_writer.h"

/* Prepares to write the result of a set-returning function, in materialize mode. */
void
init_function_result(RowWriter *writer, FunctionCallInfo fcinfo)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	/* The executor's descriptor saves reading the function's from the catalog. */
	InitMaterializedSRF(fcinfo, result && IsA(result, ReturnSetInfo) && result->expectedDesc ?
									MAT_SRF_USE_EXPECTED_DESC :
									0);
	Assert(result != nullptr);
	writer->store = result->setResult;
	writer->descriptor = result->setDesc;
	writer->next_column = writer->schema_column = 0;
	writer->converts_counts = false;
}

/* Fills in the column stream_schema, if there is one, for all following rows. */
void
set_schema_column(RowWriter *writer, const StreamDefinition *definition)
{
	for (int i = writer->descriptor->natts - 1; i > 0; i--)
		if (namestrcmp(&TupleDescAttr(writer->descriptor, i)->attname, "stream_schema") == 0)
		{
			const char *name = get_stream_schema(definition);

			writer->schema_column = i;
			writer->values[i] = name ? CStringGetTextDatum(name) : (Datum) 0;
			writer->nulls[i] = name == nullptr;
			return;
		}
}

static void
store_converted_row(RowWriter *writer)
{
	Datum values[MAX_RESULT_COLUMNS];

	for (int i = 0; i < writer->descriptor->natts; i++)
		values[i] = TupleDescAttr(writer->descriptor, i)->atttypid == NUMERICOID ?
						NumericGetDatum(convert_count_to_numeric(DatumGetInt64(writer->values[i]),
																 writer->count_scale)) :
						writer->values[i];
	tuplestore_putvalues(writer->store, writer->descriptor, values, writer->nulls);
	for (int i = 0; i < writer->descriptor->natts; i++)
		if (TupleDescAttr(writer->descriptor, i)->atttypid == NUMERICOID)
			pfree(DatumGetPointer(values[i]));
}

/* Stores the row, which must be complete.  The next one keeps its first "shared_column_count". */
void
finish_row(RowWriter *writer, int shared_column_count)
{
	skip_schema_column(writer);
	if (writer->next_column != writer->descriptor->natts)
		elog(ERROR, "built a row of %d columns, not %d", writer->next_column,
			 writer->descriptor->natts);
	if (writer->converts_counts)
		store_converted_row(writer);
	else
		tuplestore_putvalues(writer->store, writer->descriptor, writer->values, writer->nulls);
	writer->next_column = shared_column_count;
}

/* Appends NULL for all remaining columns. */
void
fill_row_with_nulls(RowWriter *writer)
{
	for (skip_schema_column(writer); writer->next_column < writer->descriptor->natts;
		 skip_schema_column(writer))
		append_null_columns(writer, 1);
}

/* Appends "count" NULL columns. */
void
append_null_columns(RowWriter *writer, int count)
{
	while (count-- > 0)
		append_column(writer, (Datum) 0, true);
}

/* Appends a text column. */
void
append_bytes_column(RowWriter *writer, Bytes text)
{
	append_column(writer, make_bytea_datum(text), false);
}

/* Appends a text column, which is NULL if "text" is null. */
void
append_string_column(RowWriter *writer, const char *text)
{
	append_column(writer, text ? CStringGetTextDatum(text) : (Datum) 0, text == nullptr);
}

/* Appends a timestamptz column, which is NULL if "time" is infinite. */
void
append_timestamp_column(RowWriter *writer, TimestampTz time)
{
	append_column(writer, Int64GetDatum(time), !is_finite_time(time));
}

/* The same for a time in whole seconds. */
void
append_seconds_column(RowWriter *writer, EpochSeconds time)
{
	append_timestamp_column(writer, convert_to_timestamp(time));
}

/* Appends count, min_count and max_count. */
void
append_bounds_columns(RowWriter *writer, Bounds bounds)
{
	append_int64_column(writer, bounds.count);
	append_int64_column(writer, bounds.min);
	append_int64_column(writer, bounds.max);
}

/* Appends window_start, window_end and as_of. */
void
append_range_columns(RowWriter *writer, const StreamReader *reader, TimeRange range)
{
	append_seconds_column(writer, range.start);
	append_seconds_column(writer, range.end);
	append_timestamp_column(writer, reader->state->as_of);
}

/* Appends the columns of topk(), from rank to as_of, for ranking->rows[index]. */
void
append_ranked_columns(RowWriter *writer, const StreamReader *reader, const Ranking *ranking,
					  uint32 index, TimeRange range)
{
	fill_ranked_row(ranking, index, ITEM_TEXT, writer->values + writer->next_column,
					writer->nulls + writer->next_column);
	writer->next_column += RANKED_COLUMNS;
	append_int64_column(writer, ranking->total);
	append_range_columns(writer, reader, range);
}

/* Returns the value of the column "period" for a minute, an hour or a day. */
const char *
get_period_name(BucketLevel level)
{
	return level == LEVEL_MINUTE ? "minute" : level == LEVEL_HOUR ? "hour" : "day";
}

/* Appends the columns of topk_reconciliations that follow "stream". */
void
append_reconciliation_columns(RowWriter *writer, const StreamDefinition *definition,
							  const Reconciliation *reconciliation)
{
	bool is_mismatch = reconciliation->outcome == OUTCOME_MISMATCH;

	append_string_column(writer, get_period_name(reconciliation->level));
	append_seconds_column(writer, reconciliation->start);
	append_seconds_column(writer, get_bucket_end(definition->time_zone, reconciliation->level,
												 reconciliation->start));
	append_string_column(writer, get_outcome_status(reconciliation->outcome));
	append_int64_column(writer, reconciliation->streamed_total);
	append_column(writer, Int64GetDatum(reconciliation->recounted_total), is_mismatch);
	append_column(writer, Int64GetDatum(reconciliation->items_differed), is_mismatch);
	append_int64_column(writer, reconciliation->rows_inserted);
	append_column(writer, Int64GetDatum(reconciliation->rows_found),
				  reconciliation->outcome == OUTCOME_PROVEN);
	append_timestamp_column(writer, reconciliation->reconciled_at);
}
