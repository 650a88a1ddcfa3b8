/*
 * measures.c
 *		Finding a stream's measures, and the slices that hold them.
 *
 * Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "common/arguments.h"
#include "common/compat.h"
#include "definition/measures.h"
#include "storage/invalidation_log.h"
#include "storage/slice.h"

/* Returns the element of the option "measures" that defines "measure". */
char *
format_measure(const Measure *measure)
{
	return psprintf("%s AS %s", measure->text, quote_identifier(measure->name));
}

/* Returns the declared measure "name", or null. */
const Measure *
find_measure(const StreamDefinition *definition, const char *name)
{
	for (int i = 0; i < definition->measure_count; i++)
		if (strcmp(definition->measures[i].name, name) == 0)
			return &definition->measures[i];
	return nullptr;
}

/* Returns the measure whose slice keys start with "prefix", or null. */
const Measure *
find_measure_by_prefix(const StreamDefinition *definition, const char *prefix)
{
	for (int i = 0; i < definition->measure_count; i++)
		if (strcmp(definition->measures[i].prefix, prefix) == 0)
			return &definition->measures[i];
	return nullptr;
}

/* Returns the measure "name"; null if that is null or "count"; or raises an error. */
const Measure *
require_measure(const StreamDefinition *definition, const char *name)
{
	if (name == nullptr || strcmp(name, DEFAULT_MEASURE_NAME) == 0)
		return nullptr;

	const Measure *measure = find_measure(definition, name);
	List *names = NIL;

	if (measure)
		return measure;
	for (int i = -1; i < definition->measure_count; i++)
		names = lappend(names, pstrdup(get_measure_name(get_measure(definition, i))));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("stream \"%s\" has no measure \"%s\"", definition->name, name),
			definition->measure_count ? errdetail("Its measures are %s.", format_name_list(names)) :
										0,
			errhint("Leave measure out to rank by count, or add the measure with topk_alter()."));
}

/* Returns whether the stream has the measure and the dimension, if any, of the slice "key". */
bool
is_slice_defined(const StreamDefinition *definition, Bytes key)
{
	Bytes base_key = get_base_slice_key(key);

	return (!is_measure_key(key) || find_measure_by_prefix(definition, key.data)) &&
		   (base_key.length == 0 || find_dimension(definition, base_key.data));
}

/*
 * Returns the id of the slice that holds "measure", which may be null, for the slice "base_key".
 * If the active snapshot sees no such slice, nothing is stored under the id.
 */
int64
find_measure_slice_id(const StreamState *state, const Measure *measure, Bytes base_key)
{
	Slice slice;

	if (measure == nullptr && base_key.length == 0)
		return OVERALL_SLICE_ID;
	if (base_key.length == 0)
		base_key = EMPTY_BYTES;
	find_slice(state, measure ? make_slice_key(measure->prefix, base_key) : base_key, &slice);
	return slice.id;
}

/*
 * Returns "invalid_ranges" as get_slice_error() must see them for "measure" and a base slice's key.
 * An error that is bounded in the stream's own weights says nothing about another measure.
 */
List *
list_measure_invalid_ranges(const List *invalid_ranges, const Measure *measure)
{
	int64 own_magnitude = get_dimension_magnitude(get_string_bytes(measure->prefix));
	List *ranges = NIL;

	foreach_ptr(Invalidation, invalidation, invalid_ranges)
	{
		Invalidation *copy = palloc_object(Invalidation);

		*copy = *invalidation;
		if (copy->magnitude < UNKNOWN_ERROR || copy->magnitude == own_magnitude)
			copy->magnitude = UNKNOWN_ERROR;
		ranges = lappend(ranges, copy);
	}
	return ranges;
}

/* Returns whether the slice "key" holds "measure" for "dimension".  Null is the overall slice. */
bool
is_slice_of_measure(Bytes key, const Measure *measure, const char *dimension)
{
	Bytes base_key = get_base_slice_key(key);

	if (is_measure_key(key) ? !measure || strcmp(key.data, measure->prefix) != 0 :
							  measure != nullptr)
		return false;
	return dimension ? base_key.length > 0 && strcmp(base_key.data, dimension) == 0 :
					   base_key.length == 0;
}
