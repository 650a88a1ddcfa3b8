/*
 * measure_label.c
 *		A measure, and the label that identifies it in triggers and in storage.
 *
 * A label is a measure's kind, scale and name, as in "sum 2 revenue".  The keys of the measure's
 * slices contain it, so counts of another kind or scale are never merged with them.  Results are
 * allocated in the current memory context.
 */
#include "postgres.h"

#include "definition/measure_label.h"

static const char *const kind_words[] = {
	[MEASURE_COUNT] = "count", [MEASURE_SUM] = "sum", [MEASURE_DISTINCT] = DISTINCT_LABEL_WORD};

/* Returns a measure that has no text yet. */
Measure
make_measure(MeasureKind kind, int scale, const char *name)
{
	return (Measure){.name = pstrdup(name),
					 .prefix = psprintf(MEASURE_MARKER "%s %d %s", kind_words[kind], scale, name),
					 .kind = kind,
					 .scale = scale};
}

/* The inverse of get_measure_label().  Returns false if "label" is not that of a measure. */
bool
parse_measure_label(const char *label, Measure *measure)
{
	for (MeasureKind kind = 0; kind < lengthof(kind_words); kind++)
	{
		size_t length = strlen(kind_words[kind]);
		char *end;

		if (strncmp(label, kind_words[kind], length) != 0)
			continue;

		long scale = strtol(label + length, &end, 10);

		if (scale < 0 || scale > (kind == MEASURE_SUM ? MAX_MEASURE_SCALE : 0) || end[0] != ' ' ||
			end[1] == '\0')
			return false;
		*measure = make_measure(kind, (int) scale, end + 1);
		return strcmp(get_measure_label(measure), label) == 0;
	}
	return false;
}
