/*
 * measure_results.c
 *		Reading a measure, and all measures of the items that a query returns.
 *
 * Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "common/compat.h"
#include "common/jsonb_builder.h"
#include "query/measure_results.h"

/*
 * Returns a reader of "measure", which may be null, for the slices of "base".  Of each slice only
 * the id changes, so what holds for a base slice's key, such as a privilege, holds for the result.
 */
StreamReader
select_measure(const StreamReader *base, const Measure *measure)
{
	StreamReader reader = *base;

	Assert(base->measure == nullptr);
	if (measure == nullptr)
		return reader;
	reader.measure = measure;
	reader.invalid_ranges = list_measure_invalid_ranges(base->invalid_ranges, measure);
	reader.slice.id = find_measure_slice_id(base->state, measure, base->slice.key);
	reader.other_slices = NIL;
	foreach_ptr(Slice, base_slice, base->other_slices)
	{
		Slice *slice = palloc_object(Slice);

		*slice = *base_slice;
		slice->id = find_measure_slice_id(base->state, measure, base_slice->key);
		reader.other_slices = lappend(reader.other_slices, slice);
	}
	return reader;
}

static int
compare_json_keys(const void *left, const void *right)
{
	const char *a = ((const MeasureResult *) left)->name;
	const char *b = ((const MeasureResult *) right)->name;

	return strlen(a) != strlen(b) ? (int) strlen(a) - (int) strlen(b) : strcmp(a, b);
}

/*
 * Fills "results" for "items", in their given order, with the range and decay of "query".  "base"
 * reads the stream's own weight in the query's slices, and "own_values" has the query's measure.
 */
void
load_measure_results(MeasureResults *results, const StreamReader *base, const StreamQuery *query,
					 const ItemSet *items, const QueryResult *own_values)
{
	results->count = 0;
	for (int i = -1; i < base->definition->measure_count; i++)
	{
		const Measure *measure = get_measure(base->definition, i);
		MeasureResult *result = &results->measures[results->count++];

		*result = (MeasureResult){.name = get_measure_name(measure)};
		if (measure == query->reader->measure)
			result->values = *own_values;
		else if (!is_distinct_measure(measure) || query->decay.half_life == 0)
		{
			StreamReader reader = select_measure(base, measure);

			reader.is_auxiliary = true;
			result->values = run_query(&(StreamQuery){.reader = &reader,
													  .range = query->range,
													  .edge_policy = query->edge_policy,
													  .decay = query->decay,
													  .k = items->count,
													  .items = items,
													  .omits_ranks = true});
		}
	}
	qsort(results->measures, results->count, sizeof(MeasureResult), compare_json_keys);
}

static void
append_object_column(RowWriter *writer, JsonbPair *pairs, int count)
{
	JsonbValue object = {.type = jbvObject, .val.object = {.nPairs = count, .pairs = pairs}};

	append_column(writer, count > 0 ? JsonbPGetDatum(JsonbValueToJsonb(&object)) : (Datum) 0,
				  count == 0);
}

/* Appends the columns "measures" and "measure_bounds" for the item at "index". */
void
append_measure_columns(RowWriter *writer, const MeasureResults *results, uint32 index)
{
	JsonbPair values[MAX_MEASURES + 1];
	JsonbPair inexact[MAX_MEASURES + 1];
	JsonbValue limits[MAX_MEASURES + 1][2];
	int inexact_count = 0;

	for (int i = 0; i < results->count; i++)
	{
		const QueryResult *result = &results->measures[i].values;

		values[i] =
			(JsonbPair){.key = make_json_string(get_string_bytes(results->measures[i].name)),
						.value = {.type = jbvNull}};
		if (result->ranking.count == 0)
			continue;

		Bounds bounds = result->ranking.rows[index].bounds;

		values[i].value = make_json_number(convert_count_to_numeric(bounds.count, result->scale));
		if (bounds.min == bounds.max)
			continue;
		limits[i][0] = make_json_number(convert_count_to_numeric(bounds.min, result->scale));
		limits[i][1] = make_json_number(convert_count_to_numeric(bounds.max, result->scale));
		inexact[inexact_count++] = (JsonbPair){
			.key = values[i].key,
			.value = {.type = jbvArray, .val.array = {.nElems = 2, .elems = limits[i]}}};
	}
	append_object_column(writer, values, results->count);
	append_object_column(writer, inexact, inexact_count);
}
