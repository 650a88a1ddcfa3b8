/*
 * json.c
 *		topk_json(): the ranking of a window as one jsonb document.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/json.h"

#include "query/query_engine.h"
#include "types/ranking_json.h"

PG_FUNCTION_INFO_V1(topk_json);

/* Returns an ISO 8601 string in UTC, or null for an infinite "time". */
static JsonbValue
make_json_time(TimestampTz time)
{
	if (!is_finite_time(time))
		return (JsonbValue){.type = jbvNull};
	return make_json_string(get_string_bytes(
		JsonEncodeDateTime(nullptr, Int64GetDatum(time), TIMESTAMPTZOID, &(int){0})));
}

/* topk_json(stream, window_name, k, dimension, value) */
Datum
topk_json(PG_FUNCTION_ARGS)
{
	JsonbInState state = {};
	StreamReader reader;

	open_stream_reader(&reader, fcinfo);

	int window_index = get_window_argument(&reader, fcinfo, 1);
	Ranking ranking =
		read_window_ranking(&reader, window_index, get_k_argument(&reader, fcinfo, 2));
	TimeRange range = get_window_range(&reader, window_index);

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, nullptr);
	push_json_member(&state, "stream", make_json_string(get_string_bytes(reader.definition->name)));
	push_json_member(
		&state, "window",
		make_json_string(get_string_bytes(reader.definition->windows[window_index].name)));
	if (reader.slice.key.length > 0)
	{
		push_json_member(&state, "dimension",
						 make_json_string(get_string_bytes(reader.slice.key.data)));
		push_json_member(&state, "value", make_json_string(get_slice_value(reader.slice.key)));
	}
	push_json_member(
		&state, "window_start",
		make_json_time(convert_to_timestamp(is_finite_time(range.end) ? range.start : range.end)));
	push_json_member(&state, "window_end", make_json_time(convert_to_timestamp(range.end)));
	push_json_member(&state, "as_of", make_json_time(reader.state->as_of));
	push_json_member(&state, "watermark", make_json_time(get_reader_watermark(&reader)));

	/* Only a calendar period can end by the watermark. */
	bool is_closed = is_finite_time(range.end) && range.end <= reader.state->watermark;

	push_json_member(&state, "status",
					 make_json_string(get_string_bytes(is_closed ? "closed" : "provisional")));
	push_ranking_members(&state, &ranking, ITEM_TEXT);

	/* Of two members with one key, jsonb keeps the later. */
	if (is_backfill_unfinished(&reader))
	{
		push_json_member(&state, "status", make_json_string(get_string_bytes("backfilling")));
		push_json_member(&state, "approximate", make_json_boolean(true));
		push_json_member(&state, "incomplete", make_json_boolean(true));
	}
	pushJsonbValue(&state, WJB_END_OBJECT, nullptr);
	PG_RETURN_POINTER(JsonbValueToJsonb(state.result));
}
