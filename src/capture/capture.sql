-- The capture functions that a stream's triggers call, sinks, and array ingestion.

CREATE FUNCTION topk_internal.capture(stream bigint, source oid, event_time "any", item "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_capture' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture(bigint, oid, "any", "any")
IS 'counts a row, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.capture(stream bigint, source oid, event_time "any", item "any",
	VARIADIC labelled "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_capture' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture(bigint, oid, "any", "any", "any")
IS 'counts a row with its weight, id or dimensions, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.capture(stream bigint, source oid, event_time "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_capture' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture(bigint, oid, "any")
	IS 'records a row that the filter rejected, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.capture_delete(stream bigint, source oid, old_row tid)
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_capture_delete' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture_delete(bigint, oid, tid)
	IS 'records a row that moves to another partition, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.never_fires()
RETURNS trigger AS 'MODULE_PATHNAME', 'topk_never_fires' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.never_fires()
IS 'the function of a stream''s triggers, whose WHEN clauses are never true';

-- Writers and source owners need EXECUTE, regardless of default privileges.
GRANT EXECUTE ON FUNCTION topk_internal.capture(bigint, oid, "any"),
	topk_internal.capture(bigint, oid, "any", "any"),
	topk_internal.capture(bigint, oid, "any", "any", "any"),
	topk_internal.capture_delete(bigint, oid, tid), topk_internal.never_fires() TO PUBLIC;

CREATE FUNCTION topk_internal.has_changed(stream bigint, source oid, VARIADIC old_and_new "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_has_changed' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.has_changed(bigint, oid, "any")
	IS 'whether a change concerns a stream, in the WHEN clause of its trigger';

CREATE FUNCTION topk_internal.make_event(stream bigint, source oid, VARIADIC event_values "any")
RETURNS bytea AS 'MODULE_PATHNAME', 'topk_make_event' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.make_event(bigint, oid, "any")
	IS 'encodes the event of a changed row, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.capture_update(stream bigint, source oid, old_event bytea,
	new_event bytea)
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_capture_update' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture_update(bigint, oid, bytea, bytea)
	IS 'moves the counts of an updated row, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.capture_delete(stream bigint, source oid, old_row tid, old_xmin xid,
	old_event bytea)
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_capture_deleted_row' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture_delete(bigint, oid, tid, xid, bytea)
	IS 'subtracts or records a deleted row, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.capture_truncate()
RETURNS trigger AS 'MODULE_PATHNAME', 'topk_capture_truncate' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture_truncate()
	IS 'subtracts the rows of a truncated table from a stream';

GRANT EXECUTE ON FUNCTION topk_internal.has_changed(bigint, oid, "any"),
	topk_internal.make_event(bigint, oid, "any"),
	topk_internal.capture_update(bigint, oid, bytea, bytea),
	topk_internal.capture_delete(bigint, oid, tid, xid, bytea),
	topk_internal.capture_truncate() TO PUBLIC;

CREATE FUNCTION topk_internal.sink_handler(internal)
RETURNS table_am_handler AS 'MODULE_PATHNAME', 'topk_sink_handler' LANGUAGE c STRICT;
COMMENT ON FUNCTION topk_internal.sink_handler(internal) IS 'handler of topk_sink';

CREATE ACCESS METHOD topk_sink TYPE TABLE HANDLER topk_internal.sink_handler;
COMMENT ON ACCESS METHOD topk_sink
	IS 'a table whose streams count its inserts, and that stores no rows';

CREATE FUNCTION topk_ingest(stream text, items anycompatiblearray,
	event_times timestamptz[] DEFAULT NULL, weights bigint[] DEFAULT NULL)
RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_ingest(text, anycompatiblearray, timestamptz[], bigint[])
	IS 'adds arrays of events to the stream of a sink, and returns the number of events';
