/*
 * slice_limit.c
 *		Refusing to read the counts of a slice that max_slices has kept events out of.
 *
 * A stream records until when it has refused events, but not their dimension values.  Any slice
 * that is missing may be one of those, and so may any that was created afterwards.
 */
#include "postgres.h"

#include "aggregate/slice_completeness.h"
#include "query/slice_limit.h"

static const Slice *
find_incomplete_slice(const StreamReader *reader, EpochSeconds start)
{
	for (int i = 0; i < count_reader_slices(reader); i++)
		if (start <
			get_incomplete_until(reader->definition, reader->state, get_reader_slice(reader, i)))
			return get_reader_slice(reader, i);
	return nullptr;
}

/* Returns whether the reader's slices have all of their events from "start" on. */
bool
are_slices_complete(const StreamReader *reader, EpochSeconds start)
{
	return find_incomplete_slice(reader, start) == nullptr;
}

/* Raises an error unless are_slices_complete(). */
void
check_slices_complete(const StreamReader *reader, EpochSeconds start)
{
	const Slice *slice = find_incomplete_slice(reader, start);

	if (slice)
		report_incomplete_slice(reader->definition, slice->key,
								get_incomplete_until(reader->definition, reader->state, slice));
}
