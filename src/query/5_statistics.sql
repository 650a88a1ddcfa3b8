-- The view for monitoring.

CREATE FUNCTION topk_internal.get_stream_statistics()
RETURNS TABLE (stream text, state text, lag float8, backlog bigint, last_event timestamptz,
	events bigint, events_late bigint, events_future bigint, events_skipped bigint,
	events_duplicate bigint, bytes bigint, slice_count bigint, refresh_count bigint,
	total_refresh_time float8, last_error_code text, stream_schema text)
AS 'MODULE_PATHNAME', 'topk_get_stream_statistics'
LANGUAGE c STABLE PARALLEL RESTRICTED COST 10000 ROWS 10;
COMMENT ON FUNCTION topk_internal.get_stream_statistics() IS 'the rows of topk_stat_streams';
GRANT EXECUTE ON FUNCTION topk_internal.get_stream_statistics() TO PUBLIC;

CREATE VIEW topk_stat_streams AS SELECT * FROM topk_internal.get_stream_statistics();
COMMENT ON VIEW topk_stat_streams IS 'the health and counters of each stream, for pg_monitor';
GRANT SELECT ON topk_stat_streams TO PUBLIC;

COMMENT ON COLUMN topk_stat_streams.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_stat_streams.state IS 'live when the stream is healthy';
COMMENT ON COLUMN topk_stat_streams.lag IS 'the age of as_of, in seconds';
COMMENT ON COLUMN topk_stat_streams.backlog IS 'committed events that no refresh has processed';
COMMENT ON COLUMN topk_stat_streams.last_event IS 'the time of the latest counted event';
COMMENT ON COLUMN topk_stat_streams.events IS 'events that were counted';
COMMENT ON COLUMN topk_stat_streams.events_late IS 'events that arrived behind the watermark';
COMMENT ON COLUMN topk_stat_streams.events_future IS 'events whose time has not come';
COMMENT ON COLUMN topk_stat_streams.events_skipped IS 'rows that could not be counted';
COMMENT ON COLUMN topk_stat_streams.events_duplicate IS 'events discarded for a duplicate id';
COMMENT ON COLUMN topk_stat_streams.bytes IS 'the size of its live data';
COMMENT ON COLUMN topk_stat_streams.slice_count IS 'the number of dimension values';
COMMENT ON COLUMN topk_stat_streams.refresh_count IS 'refreshes that were stored';
COMMENT ON COLUMN topk_stat_streams.total_refresh_time IS 'milliseconds of refreshes since startup';
COMMENT ON COLUMN topk_stat_streams.last_error_code IS 'the SQLSTATE of the current error';
COMMENT ON COLUMN topk_stat_streams.stream_schema IS 'the schema of the stream';
