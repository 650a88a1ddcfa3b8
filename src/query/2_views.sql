-- The views that read streams, and the foreign tables that implement them.

CREATE FUNCTION topk_internal.view_handler()
RETURNS fdw_handler AS 'MODULE_PATHNAME', 'topk_view_handler' LANGUAGE c STRICT;
COMMENT ON FUNCTION topk_internal.view_handler() IS 'handler of the wrapper under the views';

CREATE FOREIGN DATA WRAPPER topk_window HANDLER topk_internal.view_handler;
COMMENT ON FOREIGN DATA WRAPPER topk_window IS 'reads streams for the views of topk_window';

CREATE SERVER topk_window FOREIGN DATA WRAPPER topk_window;
COMMENT ON SERVER topk_window IS 'the streams of this database';

-- Each foreign table is exposed by one view.  A table with slices has two, one for the overall rows
-- and one for the rows of slices, so that a sum over a view counts no event twice.

CREATE FOREIGN TABLE topk_internal.rankings (
	stream text, dimension text, value text, window_name text,
	rank integer, item text, count bigint, min_count bigint, max_count bigint,
	is_exact boolean, is_rank_certain boolean, share float8, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz,
	stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.rankings IS 'the rows of topk_rankings';

CREATE VIEW topk_rankings AS
SELECT stream, window_name, rank, item, count, min_count, max_count, is_exact, is_rank_certain,
	share, total, window_start, window_end, as_of, stream_schema
FROM topk_internal.rankings WHERE dimension IS NULL;
COMMENT ON VIEW topk_rankings IS 'the materialized ranking of each rolling window';

CREATE VIEW topk_rankings_by_slice AS
SELECT * FROM topk_internal.rankings WHERE dimension IS NOT NULL;
COMMENT ON VIEW topk_rankings_by_slice
	IS 'the materialized ranking of each rolling window, for each slice';
GRANT SELECT ON topk_rankings, topk_rankings_by_slice TO PUBLIC;

CREATE FOREIGN TABLE topk_internal.history (
	stream text, dimension text, value text, period text,
	rank integer, item text, count bigint, min_count bigint, max_count bigint,
	is_exact boolean, is_rank_certain boolean, share float8, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz,
	status text, version bigint,
	stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.history IS 'the rows of topk_history';

CREATE VIEW topk_history AS
SELECT stream, period, rank, item, count, min_count, max_count, is_exact, is_rank_certain, share,
	total, window_start, window_end, as_of, status, version, stream_schema
FROM topk_internal.history WHERE dimension IS NULL;
COMMENT ON VIEW topk_history IS 'the ranking of each minute, hour and day';

CREATE VIEW topk_history_by_slice AS
SELECT * FROM topk_internal.history WHERE dimension IS NOT NULL;
COMMENT ON VIEW topk_history_by_slice IS 'the ranking of each minute, hour and day, for each slice';
GRANT SELECT ON topk_history, topk_history_by_slice TO PUBLIC;

CREATE FOREIGN TABLE topk_internal.exact_counts (
	stream text, dimension text, value text, period text,
	window_start timestamptz, window_end timestamptz, status text, item text, count bigint,
	stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.exact_counts IS 'the rows of topk_exact_counts';

CREATE VIEW topk_exact_counts AS
SELECT stream, period, window_start, window_end, status, item, count, stream_schema
FROM topk_internal.exact_counts WHERE dimension IS NULL;
COMMENT ON VIEW topk_exact_counts IS 'every item''s count per minute, hour and day';

CREATE VIEW topk_exact_counts_by_slice AS
SELECT * FROM topk_internal.exact_counts WHERE dimension IS NOT NULL;
COMMENT ON VIEW topk_exact_counts_by_slice
	IS 'every item''s count per minute, hour and day, for each slice';
GRANT SELECT ON topk_exact_counts, topk_exact_counts_by_slice TO PUBLIC;

CREATE FOREIGN TABLE topk_internal.ledger (
	stream text, day timestamptz, item text, version integer,
	count bigint, adjustment bigint, recorded_at timestamptz,
	stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.ledger IS 'the rows of topk_ledger';

CREATE VIEW topk_ledger AS SELECT * FROM topk_internal.ledger;
COMMENT ON VIEW topk_ledger IS 'finalized daily counts and their adjustments';
GRANT SELECT ON topk_ledger TO PUBLIC;

CREATE FOREIGN TABLE topk_internal.reconciliations (
	stream text, period text, window_start timestamptz, window_end timestamptz, status text,
	streamed_total bigint, recounted_total bigint, items_differed bigint,
	rows_inserted bigint, rows_found bigint, recounted_at timestamptz,
	stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.reconciliations IS 'the rows of topk_reconciliations';

CREATE VIEW topk_reconciliations AS SELECT * FROM topk_internal.reconciliations;
COMMENT ON VIEW topk_reconciliations IS 'the result of each reconciliation';
GRANT SELECT ON topk_reconciliations TO PUBLIC;

CREATE FOREIGN TABLE topk_internal.health (
	stream text, source text, item text, event_time text, weight text, filter text, event_id text,
	dimensions text, k integer, windows text, time_zone text, exact boolean,
	refresh_every text, close_after text, keep_minutes text, keep_hours text, keep_days text,
	dedupe_for text, reconcile_after text,
	state text, as_of timestamptz, watermark timestamptz, reconciled_through timestamptz,
	lag float8, first_event timestamptz, last_event timestamptz, backlog bigint, events bigint,
	events_late bigint, events_future bigint, events_skipped bigint, events_duplicate bigint,
	bytes bigint, rows_backfilled bigint, last_error text, advice text,
	stream_schema text, measures text, on_update text, on_delete text, max_slices integer
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.health IS 'the rows of topk_streams';

CREATE VIEW topk_streams AS SELECT * FROM topk_internal.health;
COMMENT ON VIEW topk_streams IS 'the definition and health of each stream';
GRANT SELECT ON topk_streams TO PUBLIC;

CREATE FOREIGN TABLE topk_internal.nodes (
	stream text, node text, state text, as_of timestamptz, gathered_at timestamptz,
	events bigint, bytes bigint, bytes_received bigint, last_error text,
	stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.nodes IS 'the rows of topk_nodes';

CREATE VIEW topk_nodes AS SELECT * FROM topk_internal.nodes;
COMMENT ON VIEW topk_nodes IS 'the nodes that each coordinator stream synchronizes from';
GRANT SELECT ON topk_nodes TO PUBLIC;
