/*
 * row_writer.h
 *		Building the rows of a function's or a view's result.
 */
#ifndef TOPK_ROW_WRITER_H
#define TOPK_ROW_WRITER_H

#include "funcapi.h"
#include "utils/tuplestore.h"

#include "query/query_engine.h"
#include "storage/reconciliation_log.h"

constexpr int MAX_RESULT_COLUMNS = 48;

typedef struct RowWriter
{
	Tuplestorestate *store;
	TupleDesc descriptor;
	int next_column;
	Datum values[MAX_RESULT_COLUMNS];
	bool nulls[MAX_RESULT_COLUMNS];
	int schema_column;	  /* the position of stream_schema, which is filled in already; or 0 */
	bool converts_counts; /* a numeric column is appended as a bigint in units of 10^-count_scale */
	int count_scale;
} RowWriter;

extern void init_function_result(RowWriter *writer, FunctionCallInfo fcinfo);
extern void set_schema_column(RowWriter *writer, const StreamDefinition *definition);
extern void finish_row(RowWriter *writer, int shared_column_count);
extern void append_string_column(RowWriter *writer, const char *text);
extern void append_timestamp_column(RowWriter *writer, TimestampTz time);
extern void append_reconciliation_columns(RowWriter *writer, const StreamDefinition *definition,
										  const Reconciliation *reconciliation);
extern void fill_row_with_nulls(RowWriter *writer);
extern void append_null_columns(RowWriter *writer, int count);
extern void append_bytes_column(RowWriter *writer, Bytes text);
extern void append_seconds_column(RowWriter *writer, EpochSeconds time);
extern void append_bounds_columns(RowWriter *writer, Bounds bounds);
extern void append_range_columns(RowWriter *writer, const StreamReader *reader, TimeRange range);
extern void append_ranked_columns(RowWriter *writer, const StreamReader *reader,
								  const Ranking *ranking, uint32 index, TimeRange range);
extern const char *get_period_name(BucketLevel level);

/* Moves past the column stream_schema, if that is the next one. */
static inline void
skip_schema_column(RowWriter *writer)
{
	if (writer->schema_column > 0 && writer->next_column == writer->schema_column)
		writer->next_column++;
}

/* Sets the next column.  A value passed by reference must stay valid until the row is finished. */
static inline void
append_column(RowWriter *writer, Datum value, bool isnull)
{
	skip_schema_column(writer);
	writer->values[writer->next_column] = value;
	writer->nulls[writer->next_column++] = isnull;
}

/* Appends a bigint column. */
static inline void
append_int64_column(RowWriter *writer, int64 value)
{
	append_column(writer, Int64GetDatum(value), false);
}

#endif
