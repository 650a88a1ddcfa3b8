/*
 * stream_reader.c
 *		What every read of a stream has in common.
 *
 * A read uses its statement's snapshot throughout, takes no stream lock and writes
 * nothing.  Results are allocated in the current memory context.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "aggregate/window_range.h"
#include "common/arguments.h"
#include "common/compat.h"
#include "definition/privileges.h"
#include "definition/slice_filters.h"
#include "definition/stream_arguments.h"
#include "definition/value_types.h"
#include "query/stream_reader.h"
#include "storage/backfill_progress.h"
#include "storage/queue.h"
#include "storage/stored_items.h"
#include "storage/worker_control.h"

/*
 * Prepares to read the overall slice, and returns whether a refresh has finished.  The
 * caller checks privileges, and sets reader->has_rows.
 */
bool
init_stream_reader(StreamReader *reader, const StreamDefinition *definition)
{
	StreamState *state = palloc_object(StreamState);

	*state = make_stream_state(definition->id);
	if (load_stream_state(state) && !is_stream_paused(definition))
		ensure_worker_running();
	advance_reader_state(state, get_refresh_timing(definition));
	*reader = (StreamReader){.definition = definition,
							 .state = state,
							 .end_time = compute_end_time(state->as_of),
							 .retention = state->retention};
	if (state->as_of == TIME_NEG_INFINITY || definition->time_zone == nullptr)
		return false;

	reader->invalid_ranges = list_invalid_ranges(definition->id);
	for (BucketLevel level = LEVEL_SECOND; level < LEVEL_ALL; level++)
		if (convert_to_epoch_seconds(state->first_event) >= state->retention.start[level])
			reader->retention.start[level] = TIME_NEG_INFINITY;
	return true;
}

/* Returns whether the stream has no counts yet, because its first refresh has not finished. */
bool
is_backfill_unfinished(const StreamReader *reader)
{
	const StreamState *state = reader->state;

	return state->as_of == TIME_NEG_INFINITY &&
		   (state->is_backfilling || state->is_refresh_unfinished ||
			!is_stream_paused(reader->definition));
}

/* Raises a notice if is_backfill_unfinished(). */
void
report_unfinished_backfill(const StreamReader *reader)
{
	if (is_backfill_unfinished(reader))
		ereport(NOTICE, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("stream \"%s\" is still backfilling, so the result is incomplete",
					   reader->definition->name),
				errhint("Wait until its state in topk_streams changes, or call topk_refresh()."));
}

/* Raises the error for the slice "key", whose events before "until" may have been refused. */
void
report_incomplete_slice(const StreamDefinition *definition, Bytes key, EpochSeconds until)
{
	Bytes value = get_slice_value(key);

	ereport(
		ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
		errmsg("stream \"%s\" may lack events of the slice %s = \"%.*s\"", definition->name,
			   key.data, (int) value.length, value.data),
		errdetail("It reached max_slices, and counted new dimension values only overall until %s.",
				  format_timestamp(
					  convert_to_timestamp(Max(until, convert_to_epoch_seconds(MIN_EVENT_TIME))))),
		errhint("Raise max_slices with topk_alter(), and then call topk_reset() to count the "
				"source again."));
}

/*
 * Returns whether max_slices has kept events out of the slices that the stream does not have.  Such
 * a slice is read as the empty one of find_slice(), which slice_limit.c checks against each range.
 */
static bool
has_refused_slices(const StreamReader *reader)
{
	return reader->state->slices_refused_until != TIME_NEG_INFINITY;
}

/* Raises an error unless the slice "key", which the stream does not have, has had no event. */
void
check_missing_slice(const StreamReader *reader, Bytes key)
{
	if (has_refused_slices(reader))
		report_incomplete_slice(reader->definition, key, reader->state->slices_refused_until);
}

static void
report_read_denied(const StreamDefinition *definition)
{
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for stream \"%s\"", definition->name),
			errdetail("It takes the right to read every row of the source, or a grant."),
			errhint("Its owner can grant the stream, or one slice of it, with topk_grant()."));
}

static const StreamDefinition *
open_visible_stream(const char *name, bool *reads_all)
{
	const StreamDefinition *definition = open_stream(name);

	*reads_all = may_read_stream(definition);
	if (!*reads_all && !may_see_stream(definition))
		report_read_denied(definition);
	return definition;
}

/*
 * Opens the slice that a SQL function names: its first argument is the stream, and its
 * last two are the dimension and the value.  Raises an error if the user may not read it.
 */
void
open_stream_reader(StreamReader *reader, FunctionCallInfo fcinfo)
{
	bool reads_all;
	const StreamDefinition *definition =
		open_visible_stream(get_required_text(fcinfo, 0, "stream"), &reads_all);

	/*
	 * The text of a stored slice needs no parsing, and stays valid when the type no
	 * longer accepts it.  The user must not learn whether an unreadable slice exists.
	 */
	Bytes key = get_slice_key_argument(fcinfo, PG_NARGS() - 2, definition);
	bool has_refreshed = init_stream_reader(reader, definition);
	bool is_readable = reads_all || may_read_slice(definition, key);
	bool is_stored = is_readable && has_refreshed &&
					 (key.length == 0 || find_slice(reader->state, key, &reader->slice));
	Bytes canonical_key = is_stored ? key : canonicalize_slice_key(definition, key, false);

	if (!are_bytes_equal(canonical_key, key))
	{
		is_readable = reads_all || may_read_slice(definition, canonical_key);
		is_stored = is_readable && has_refreshed &&
					find_slice(reader->state, canonical_key, &reader->slice);
	}
	if (!is_readable)
		report_read_denied(definition);

	check_stream_usable(definition);
	report_unfinished_backfill(reader);
	reader->has_rows = is_stored || (has_refreshed && has_refused_slices(reader));
	reader->slice.key = canonical_key;
}

/* Only a role that may read every row learns how many the backfill has read. */
static void
report_backfilling(const StreamDefinition *definition, bool reads_all)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("stream \"%s\" is still backfilling", definition->name),
			reads_all ? errdetail("It has read %lld rows of its source.",
								  (long long) get_backfill_progress(definition->id)) :
						0,
			errhint("Wait until its state in topk_streams changes, or call topk_refresh()."));
}

/*
 * Opens the sum of the slices that "filters" selects, or if that is null the overall slice.  Raises
 * an error if the user may not read one of them, or if the stream's backfill is unfinished.
 */
void
open_filtered_reader(StreamReader *reader, const char *stream_name, Jsonb *filters)
{
	bool reads_all;
	const StreamDefinition *definition = open_visible_stream(stream_name, &reads_all);
	Bytes overall_key = EMPTY_BYTES;
	List *keys =
		filters ? resolve_filter_slice_keys(definition, filters) : list_make1(&overall_key);

	foreach_ptr(Bytes, key, keys)
		if (!reads_all && !may_read_slice(definition, *key))
			report_read_denied(definition);
	check_stream_usable(definition);

	bool has_refreshed = init_stream_reader(reader, definition);

	if (is_backfill_unfinished(reader))
		report_backfilling(definition, reads_all);
	foreach_ptr(Bytes, key, has_refreshed ? keys : NIL)
	{
		Slice slice = {.id = OVERALL_SLICE_ID, .key = *key};

		/* A slice that is not stored may still have an invalid range. */
		if (!reader->has_rows)
			reader->slice.key = *key;
		if (key->length > 0 && !find_slice(reader->state, *key, &slice) &&
			!has_refused_slices(reader))
			continue;
		if (reader->has_rows)
			reader->other_slices =
				lappend(reader->other_slices, memcpy(palloc_object(Slice), &slice, sizeof(Slice)));
		else
			reader->slice = slice;
		reader->has_rows = true;
	}
}

/*
 * Returns the canonical text of an item.  "parser" is from create_item_parser().  An
 * invalid spelling is an error unless a slice stores it, as with a renamed enum label.
 */
Bytes
resolve_item(const StreamReader *reader, TypeTree *parser, const char *spelling)
{
	Bytes text = get_string_bytes(spelling);
	Bytes item;

	if (try_canonicalize_input(parser, text, &item))
		return item;
	for (int i = 0; i < count_reader_slices(reader); i++)
		if (is_item_stored(reader->definition->id, reader->definition->k,
						   &get_reader_slice(reader, i)->id, text))
			return text;
	return canonicalize_input(parser, text);
}

static void
name_argument_in_error(void *name)
{
	errcontext("an element of argument %s", (const char *) name);
}

/* Returns the canonical items of the text[] argument "name", or null if it is NULL. */
const ItemSet *
get_items_argument(const StreamReader *reader, FunctionCallInfo fcinfo, int index, const char *name)
{
	if (PG_ARGISNULL(index))
		return nullptr;

	List *spellings = get_text_list(fcinfo, index, name);
	Bytes *items = palloc_array(Bytes, list_length(spellings));
	TypeTree *parser = create_item_parser(reader->definition);
	ErrorContextCallback callback = {error_context_stack, name_argument_in_error,
									 unconstify(char *, name)};

	error_context_stack = &callback;
	foreach_ptr(char, spelling, spellings)
		items[foreach_current_index(spelling)] = resolve_item(reader, parser, spelling);
	error_context_stack = callback.previous;
	return create_item_set(items, list_length(spellings));
}

/* Returns the index of the declared window that "name" denotes, or -1. */
int
find_window(const StreamDefinition *definition, const char *name)
{
	for (int i = 0; i < definition->window_count; i++)
		if (strcmp(definition->windows[i].name, name) == 0)
			return i;

	int64 id = parse_window(name).id;

	for (int i = 0; i < definition->window_count; i++)
		if (definition->windows[i].id == id)
			return i;
	return -1;
}

/* Returns the index of the window that the argument names, which must be declared. */
int
get_window_argument(const StreamReader *reader, FunctionCallInfo fcinfo, int index)
{
	const StreamDefinition *definition = reader->definition;
	char *name = get_required_text(fcinfo, index, "window_name");
	int window_index = find_window(definition, name);
	List *names = NIL;

	if (window_index >= 0)
		return window_index;
	for (int i = 0; i < definition->window_count; i++)
		names = lappend(names, definition->windows[i].name);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("stream \"%s\" has no window \"%s\"", definition->name, name),
			errdetail("Its windows are %s.", format_name_list(names)),
			errhint("Use topk_between() for any range, or add the window with topk_alter()."));
}

/* Returns the argument k, which must not exceed the stream's and defaults to it. */
int
get_k_argument(const StreamReader *reader, FunctionCallInfo fcinfo, int index)
{
	int max_k = reader->definition->k;
	int k = PG_ARGISNULL(index) ? max_k : PG_GETARG_INT32(index);

	if (k < 1 || k > max_k)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("k must be between 1 and %d for stream \"%s\"", max_k, reader->definition->name),
			errhint("Leave k out to get all %d rows, or raise the stream's k with topk_alter().",
					max_k));
	return k;
}

/* Returns the range that a declared window covers. */
TimeRange
get_window_range(const StreamReader *reader, int window_index)
{
	const StreamDefinition *definition = reader->definition;

	if (!is_finite_time(reader->end_time))
		return (TimeRange){reader->end_time, reader->end_time};
	return compute_window_range(definition->time_zone, &reader->state->retention,
								&definition->windows[window_index], reader->end_time);
}

/* Returns the smallest range of retained buckets that covers what is stored of "range". */
TimeRange
widen_to_buckets(const StreamReader *reader, TimeRange range)
{
	const pg_tz *zone = reader->definition->time_zone;
	const Retention *retention = &reader->retention;

	if (range.start == TIME_NEG_INFINITY)
		range.start =
			get_bucket_start(zone, LEVEL_DAY, convert_to_epoch_seconds(reader->state->first_event));
	range.start = Max(range.start, retention->start[LEVEL_DAY]);
	range.end = Min(range.end, reader->end_time);
	if (range.start >= range.end)
		return (TimeRange){reader->end_time, reader->end_time};
	return (TimeRange){
		get_bucket_start(zone, get_retained_level(retention, LEVEL_SECOND, range.start),
						 range.start),
		round_up_to_bucket(zone, get_retained_level(retention, LEVEL_SECOND, range.end - 1),
						   range.end)};
}

/* Returns "time" as the session prints it, in the current memory context. */
char *
format_timestamp(TimestampTz time)
{
	return DatumGetCString(DirectFunctionCall1(timestamptz_out, TimestampTzGetDatum(time)));
}

/* Returns the watermark with the precision of as_of; -infinity before the first refresh. */
TimestampTz
get_reader_watermark(const StreamReader *reader)
{
	const StreamState *state = reader->state;

	if (state->as_of == TIME_NEG_INFINITY)
		return TIME_NEG_INFINITY;
	return Max(state->watermark * USECS_PER_SEC,
			   state->as_of -
				   get_interval_microseconds(reader->definition->intervals[OPTION_CLOSE_AFTER]));
}

/* If "ranking" is empty because the stream's events are at other times, raises a notice of those.
 */
void
report_empty_ranking(const StreamReader *reader, TimeRange range, const Ranking *ranking)
{
	const StreamDefinition *definition = reader->definition;
	const StreamState *state = reader->state;
	const char *message = "stream \"%s\" has no events in this window";

	if (ranking->count > 0 || ranking->total != 0 || !reader->has_rows ||
		!may_read_stream(definition))
		return;
	if (state->last_event == TIME_NEG_INFINITY)
	{
		int64 future_count = measure_queue(definition->id, TABLE_WAITING).event_count;

		if (future_count > 0)
			ereport(
				NOTICE, errmsg(message, definition->name),
				errdetail("All of its %lld events are in the future.", (long long) future_count),
				errhint("They count once their time has come. Check the source's time zone."));
	}
	else if (reader->slice.id == OVERALL_SLICE_ID ||
			 convert_to_epoch_seconds(state->last_event) < range.start ||
			 convert_to_epoch_seconds(state->first_event) >= range.end)
	{
		char *first = pstrdup(timestamptz_to_str(state->first_event));

		ereport(NOTICE, errmsg(message, definition->name),
				errdetail("Its events run from %s to %s.", first,
						  timestamptz_to_str(state->last_event)),
				errhint("Read that range with topk_between()."));
	}
}
