/*
 * view_measures.c
 *		The rows of the views that have a row for each measure.
 *
 * Each external function is a ViewProducer.  It calls the producer of the view of counts for each
 * measure, and the RowWriter converts those counts to numeric.
 */
#include "postgres.h"

#include "query/measure_results.h"
#include "query/views/view_filter.h"
#include "query/views/view_rows.h"

static void
produce_measure_rows(RowWriter *writer, StreamReader *base, const ViewFilter *filter,
					 ViewProducer produce, bool includes_distinct_counts)
{
	int shared_count = writer->next_column;

	for (int i = -1; i < base->definition->measure_count; i++)
	{
		const Measure *measure = get_measure(base->definition, i);

		if (!is_value_allowed(filter, FILTER_MEASURE, get_measure_name(measure)) ||
			(is_distinct_measure(measure) && !includes_distinct_counts))
			continue;

		StreamReader reader = select_measure(base, measure);

		writer->next_column = shared_count;
		writer->converts_counts = true;
		writer->count_scale = get_measure_scale(measure);
		append_string_column(writer, get_measure_name(measure));
		produce(writer, &reader, filter);
	}
}

/* Writes the rows of topk_measure_rankings. */
void
produce_measure_ranking_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	produce_measure_rows(writer, reader, filter, produce_ranking_rows, true);
}

/* Writes the rows of topk_measure_exact_counts. */
void
produce_measure_exact_count_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	produce_measure_rows(writer, reader, filter, produce_exact_count_rows, false);
}

/* Writes the rows of topk_measure_ledger. */
void
produce_measure_ledger_rows(RowWriter *writer, StreamReader *reader, const ViewFilter *filter)
{
	produce_measure_rows(writer, reader, filter, produce_ledger_rows, false);
}
