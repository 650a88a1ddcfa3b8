-- The views that have a row for each measure.

CREATE FOREIGN TABLE topk_internal.measure_rankings (
	stream text, dimension text, value text, measure text, window_name text,
	rank integer, item text, measure_value numeric, min_value numeric, max_value numeric,
	is_exact boolean, is_rank_certain boolean, share float8, total numeric,
	window_start timestamptz, window_end timestamptz, as_of timestamptz,
	stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.measure_rankings IS 'the rows of topk_measure_rankings';

CREATE VIEW topk_measure_rankings AS
SELECT stream, window_name, measure, rank, item, measure_value, min_value, max_value, is_exact,
	is_rank_certain, share, total, window_start, window_end, as_of, stream_schema
FROM topk_internal.measure_rankings WHERE dimension IS NULL;
COMMENT ON VIEW topk_measure_rankings IS 'the ranking of each window by each measure';

CREATE VIEW topk_measure_rankings_by_slice AS
SELECT stream, dimension, value, window_name, measure, rank, item, measure_value, min_value,
	max_value, is_exact, is_rank_certain, share, total, window_start, window_end, as_of,
	stream_schema
FROM topk_internal.measure_rankings WHERE dimension IS NOT NULL;
COMMENT ON VIEW topk_measure_rankings_by_slice
	IS 'the ranking of each window by each measure, for each slice';

CREATE FOREIGN TABLE topk_internal.measure_exact_counts (
	stream text, dimension text, value text, measure text, period text,
	window_start timestamptz, window_end timestamptz, status text, item text, measure_value numeric,
	stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.measure_exact_counts
	IS 'the rows of topk_measure_exact_counts';

CREATE VIEW topk_measure_exact_counts AS
SELECT stream, measure, period, window_start, window_end, status, item, measure_value, stream_schema
FROM topk_internal.measure_exact_counts WHERE dimension IS NULL;
COMMENT ON VIEW topk_measure_exact_counts IS 'every item''s sums per minute, hour and day';

CREATE VIEW topk_measure_exact_counts_by_slice AS
SELECT * FROM topk_internal.measure_exact_counts WHERE dimension IS NOT NULL;
COMMENT ON VIEW topk_measure_exact_counts_by_slice
	IS 'every item''s sums per minute, hour and day, for each slice';

CREATE FOREIGN TABLE topk_internal.measure_ledger (
	stream text, measure text, day timestamptz, item text, version integer,
	measure_value numeric, adjustment numeric, recorded_at timestamptz,
	stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.measure_ledger IS 'the rows of topk_measure_ledger';

CREATE VIEW topk_measure_ledger AS SELECT * FROM topk_internal.measure_ledger;
COMMENT ON VIEW topk_measure_ledger IS 'finalized daily sums and their adjustments';

GRANT SELECT ON topk_measure_rankings, topk_measure_rankings_by_slice, topk_measure_exact_counts,
	topk_measure_exact_counts_by_slice, topk_measure_ledger TO PUBLIC;

COMMENT ON COLUMN topk_measure_rankings.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_measure_rankings.window_name IS 'windows overlap, so choose one';
COMMENT ON COLUMN topk_measure_rankings.measure IS 'count, or a declared measure';
COMMENT ON COLUMN topk_measure_rankings.rank IS '1 for the greatest value';
COMMENT ON COLUMN topk_measure_rankings.item IS 'what is measured';
COMMENT ON COLUMN topk_measure_rankings.measure_value IS 'the value of the measure';
COMMENT ON COLUMN topk_measure_rankings.min_value IS 'the lower bound of the true value';
COMMENT ON COLUMN topk_measure_rankings.max_value IS 'the upper bound of the true value';
COMMENT ON COLUMN topk_measure_rankings.is_exact IS 'whether the bounds are equal';
COMMENT ON COLUMN topk_measure_rankings.is_rank_certain
	IS 'whether no item ranked lower can have a greater true value';
COMMENT ON COLUMN topk_measure_rankings.share IS 'measure_value divided by total';
COMMENT ON COLUMN topk_measure_rankings.total IS 'the measure over all items';
COMMENT ON COLUMN topk_measure_rankings.window_start IS 'where the range begins';
COMMENT ON COLUMN topk_measure_rankings.window_end IS 'where the range ends, exclusive';
COMMENT ON COLUMN topk_measure_rankings.as_of IS 'the time of the last refresh';
COMMENT ON COLUMN topk_measure_rankings.stream_schema IS 'the schema of the stream';

COMMENT ON COLUMN topk_measure_rankings_by_slice.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_measure_rankings_by_slice.dimension
	IS 'the dimension that the slice belongs to';
COMMENT ON COLUMN topk_measure_rankings_by_slice.value IS 'the slice: one value of the dimension';
COMMENT ON COLUMN topk_measure_rankings_by_slice.window_name IS 'windows overlap, so choose one';
COMMENT ON COLUMN topk_measure_rankings_by_slice.measure IS 'count, or a declared measure';
COMMENT ON COLUMN topk_measure_rankings_by_slice.rank IS '1 for the greatest value';
COMMENT ON COLUMN topk_measure_rankings_by_slice.item IS 'what is measured';
COMMENT ON COLUMN topk_measure_rankings_by_slice.measure_value IS 'the value of the measure';
COMMENT ON COLUMN topk_measure_rankings_by_slice.min_value IS 'the lower bound of the true value';
COMMENT ON COLUMN topk_measure_rankings_by_slice.max_value IS 'the upper bound of the true value';
COMMENT ON COLUMN topk_measure_rankings_by_slice.is_exact IS 'whether the bounds are equal';
COMMENT ON COLUMN topk_measure_rankings_by_slice.is_rank_certain
	IS 'whether no item ranked lower can have a greater true value';
COMMENT ON COLUMN topk_measure_rankings_by_slice.share IS 'measure_value divided by total';
COMMENT ON COLUMN topk_measure_rankings_by_slice.total IS 'the measure over all items';
COMMENT ON COLUMN topk_measure_rankings_by_slice.window_start IS 'where the range begins';
COMMENT ON COLUMN topk_measure_rankings_by_slice.window_end IS 'where the range ends, exclusive';
COMMENT ON COLUMN topk_measure_rankings_by_slice.as_of IS 'the time of the last refresh';
COMMENT ON COLUMN topk_measure_rankings_by_slice.stream_schema IS 'the schema of the stream';

COMMENT ON COLUMN topk_measure_exact_counts.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_measure_exact_counts.measure IS 'count, or a declared measure';
COMMENT ON COLUMN topk_measure_exact_counts.period IS 'minute, hour or day; choose one';
COMMENT ON COLUMN topk_measure_exact_counts.window_start IS 'where the range begins';
COMMENT ON COLUMN topk_measure_exact_counts.window_end IS 'where the range ends, exclusive';
COMMENT ON COLUMN topk_measure_exact_counts.status IS 'provisional, closed, reconciled or mismatch';
COMMENT ON COLUMN topk_measure_exact_counts.item IS 'what is measured';
COMMENT ON COLUMN topk_measure_exact_counts.measure_value IS 'the value of the measure';
COMMENT ON COLUMN topk_measure_exact_counts.stream_schema IS 'the schema of the stream';

COMMENT ON COLUMN topk_measure_exact_counts_by_slice.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.dimension
	IS 'the dimension that the slice belongs to';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.value
	IS 'the slice: one value of the dimension';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.measure IS 'count, or a declared measure';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.period IS 'minute, hour or day; choose one';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.window_start IS 'where the range begins';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.window_end
	IS 'where the range ends, exclusive';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.status
	IS 'provisional, closed, reconciled or mismatch';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.item IS 'what is measured';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.measure_value IS 'the value of the measure';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.stream_schema IS 'the schema of the stream';

COMMENT ON COLUMN topk_measure_ledger.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_measure_ledger.measure IS 'count, or a declared measure';
COMMENT ON COLUMN topk_measure_ledger.day IS 'the start of the day';
COMMENT ON COLUMN topk_measure_ledger.item IS 'what is measured';
COMMENT ON COLUMN topk_measure_ledger.version IS '1, and then one more for each adjustment';
COMMENT ON COLUMN topk_measure_ledger.measure_value IS 'the value of the measure';
COMMENT ON COLUMN topk_measure_ledger.adjustment IS 'the change from the previous version';
COMMENT ON COLUMN topk_measure_ledger.recorded_at IS 'when this version was recorded';
COMMENT ON COLUMN topk_measure_ledger.stream_schema IS 'the schema of the stream';
