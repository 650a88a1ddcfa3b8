-- The functions that read streams.

CREATE FUNCTION topk_query(stream text, window_name text DEFAULT NULL, k integer DEFAULT NULL,
	measure text DEFAULT NULL, filters jsonb DEFAULT NULL,
	since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL, time_zone text DEFAULT NULL,
	step interval DEFAULT NULL, half_life interval DEFAULT NULL, threshold numeric DEFAULT NULL,
	items text[] DEFAULT NULL, excluded_items text[] DEFAULT NULL,
	compare_previous boolean DEFAULT false)
RETURNS TABLE (window_start timestamptz, window_end timestamptz, as_of timestamptz,
	rank integer, item text, value numeric, min_value numeric, max_value numeric,
	is_exact boolean, is_rank_certain boolean, share float8, total numeric, confidence float8,
	measures jsonb, measure_bounds jsonb, previous_value numeric, previous_rank integer)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000 ROWS 100;
COMMENT ON FUNCTION topk_query(text, text, integer, text, jsonb, timestamptz, timestamptz, text,
	interval, interval, numeric, text[], text[], boolean)
	IS 'the ranking of any window, period or range, with filters, steps, decay and thresholds';

CREATE FUNCTION topk(stream text, window_name text, k integer DEFAULT NULL,
	dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS TABLE (rank integer, item text, count bigint, min_count bigint, max_count bigint,
	is_exact boolean, is_rank_certain boolean, share float8, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100 ROWS 100;
COMMENT ON FUNCTION topk(text, text, integer, text, text)
	IS 'the materialized ranking of a rolling window';

CREATE FUNCTION topk_between(stream text, since timestamptz, until timestamptz,
	k integer DEFAULT NULL, dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS TABLE (rank integer, item text, count bigint, min_count bigint, max_count bigint,
	is_exact boolean, is_rank_certain boolean, share float8, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 10000 ROWS 100;
COMMENT ON FUNCTION topk_between(text, timestamptz, timestamptz, integer, text, text)
	IS 'the ranking of any time range, widened to the retained buckets';

CREATE FUNCTION topk_estimate(stream text, item text, window_name text,
	dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS TABLE (count bigint, min_count bigint, max_count bigint, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz)
AS 'MODULE_PATHNAME', 'topk_estimate_in_stream'
LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000 ROWS 1;
COMMENT ON FUNCTION topk_estimate(text, text, text, text, text)
IS 'the count of any item in a rolling window, with its bounds';

CREATE FUNCTION topk_series(stream text, since timestamptz, until timestamptz, step interval,
	k integer DEFAULT NULL, items text[] DEFAULT NULL,
	dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS TABLE (rank integer, item text, count bigint, min_count bigint, max_count bigint,
	is_exact boolean, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 10000 ROWS 1000;
COMMENT ON FUNCTION topk_series(text, timestamptz, timestamptz, interval, integer, text[], text,
	text) IS 'the counts of a range''s top items, or given ones, step by step';

CREATE FUNCTION topk_trending(stream text, window_name text, baseline interval,
	k integer DEFAULT NULL, dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS TABLE (rank integer, item text, count bigint, expected float8, score float8,
	previous_rank integer, min_count bigint, max_count bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 10000 ROWS 100;
COMMENT ON FUNCTION topk_trending(text, text, interval, integer, text, text)
	IS 'items by how far they exceed their own earlier rate';

CREATE FUNCTION topk_json(stream text, window_name text, k integer DEFAULT NULL,
	dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS jsonb AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION topk_json(text, text, integer, text, text)
	IS 'the materialized ranking of a rolling window, as one JSON document';

CREATE FUNCTION topk_summary_of(stream text, since timestamptz, until timestamptz,
	dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS topk_summary AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 10000;
COMMENT ON FUNCTION topk_summary_of(text, timestamptz, timestamptz, text, text)
	IS 'a range of a stream as a summary, to merge with others';
