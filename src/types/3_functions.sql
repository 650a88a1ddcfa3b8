-- The scalar and set-returning functions on topk_summary and cms.

CREATE FUNCTION topk_new(k bigint DEFAULT 100) RETURNS topk_summary
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_new(bigint) IS 'an empty summary that ranks the top k items';

CREATE FUNCTION topk_items(summary topk_summary, k integer DEFAULT NULL, sketch cms DEFAULT NULL)
	RETURNS TABLE (rank integer, item text, count bigint, min_count bigint, max_count bigint,
		is_exact boolean, is_rank_certain boolean, share float8)
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000 ROWS 100;
COMMENT ON FUNCTION topk_items(topk_summary, integer, cms)
	IS 'the top k items of a summary; a sketch of the same events tightens their bounds';

CREATE FUNCTION topk_heavy_hitters(summary topk_summary, share float8,
	OUT rank integer, OUT item text, OUT count bigint, OUT min_count bigint, OUT max_count bigint,
	OUT is_exact boolean, OUT is_rank_certain boolean, OUT share float8) RETURNS SETOF record
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1000 ROWS 20;
COMMENT ON FUNCTION topk_heavy_hitters(topk_summary, float8)
	IS 'every item that may exceed a share of the total';

CREATE FUNCTION topk_info(summary topk_summary,
	OUT k integer, OUT total bigint, OUT tracked integer, OUT max_untracked bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION topk_info(topk_summary)
	IS 'the size of a summary, its total, and the upper bound of untracked items';

CREATE FUNCTION cms_new(epsilon float8 DEFAULT 0.001, delta float8 DEFAULT 0.01,
	conservative boolean DEFAULT false) RETURNS cms
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION cms_new(float8, float8, boolean) IS 'an empty sketch of a given accuracy';

CREATE FUNCTION cms_info(sketch cms, OUT width integer, OUT depth integer, OUT total bigint,
	OUT max_error bigint, OUT conservative boolean)
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION cms_info(cms)
	IS 'the dimensions of a sketch, its total, and its probabilistic error bound';

CREATE FUNCTION topk_add(summary topk_summary, item text, weight bigint DEFAULT 1)
	RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_add_text' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION topk_add(topk_summary, text, bigint) IS 'a summary with one event more';

CREATE FUNCTION topk_add(summary topk_summary, item bigint, weight bigint DEFAULT 1)
	RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_add_bigint' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION topk_add(topk_summary, bigint, bigint) IS 'a summary with one event more';

CREATE FUNCTION topk_add(summary topk_summary, item uuid, weight bigint DEFAULT 1)
	RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_add_uuid' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION topk_add(topk_summary, uuid, bigint) IS 'a summary with one event more';

CREATE FUNCTION topk_add(summary topk_summary, item inet, weight bigint DEFAULT 1)
	RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_add_inet' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION topk_add(topk_summary, inet, bigint) IS 'a summary with one event more';

CREATE FUNCTION topk_estimate(summary topk_summary, item text,
	OUT count bigint, OUT min_count bigint, OUT max_count bigint)
	AS 'MODULE_PATHNAME', 'topk_estimate_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_estimate(topk_summary, text)
	IS 'the count of any item, tracked or not, with its bounds';

CREATE FUNCTION topk_estimate(summary topk_summary, item bigint,
	OUT count bigint, OUT min_count bigint, OUT max_count bigint)
	AS 'MODULE_PATHNAME', 'topk_estimate_bigint' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_estimate(topk_summary, bigint)
	IS 'the count of any item, tracked or not, with its bounds';

CREATE FUNCTION topk_estimate(summary topk_summary, item uuid,
	OUT count bigint, OUT min_count bigint, OUT max_count bigint)
	AS 'MODULE_PATHNAME', 'topk_estimate_uuid' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_estimate(topk_summary, uuid)
	IS 'the count of any item, tracked or not, with its bounds';

CREATE FUNCTION topk_estimate(summary topk_summary, item inet,
	OUT count bigint, OUT min_count bigint, OUT max_count bigint)
	AS 'MODULE_PATHNAME', 'topk_estimate_inet' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_estimate(topk_summary, inet)
	IS 'the count of any item, tracked or not, with its bounds';

CREATE FUNCTION cms_add(sketch cms, item text, weight bigint DEFAULT 1) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_add_text' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION cms_add(cms, text, bigint) IS 'a sketch with one event more';

CREATE FUNCTION cms_add(sketch cms, item bigint, weight bigint DEFAULT 1) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_add_bigint' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION cms_add(cms, bigint, bigint) IS 'a sketch with one event more';

CREATE FUNCTION cms_add(sketch cms, item uuid, weight bigint DEFAULT 1) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_add_uuid' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION cms_add(cms, uuid, bigint) IS 'a sketch with one event more';

CREATE FUNCTION cms_add(sketch cms, item inet, weight bigint DEFAULT 1) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_add_inet' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION cms_add(cms, inet, bigint) IS 'a sketch with one event more';

CREATE FUNCTION cms_estimate(sketch cms, item text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'cms_estimate_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION cms_estimate(cms, text) IS 'the estimated count of any item';

CREATE FUNCTION cms_estimate(sketch cms, item bigint) RETURNS bigint
	AS 'MODULE_PATHNAME', 'cms_estimate_bigint' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION cms_estimate(cms, bigint) IS 'the estimated count of any item';

CREATE FUNCTION cms_estimate(sketch cms, item uuid) RETURNS bigint
	AS 'MODULE_PATHNAME', 'cms_estimate_uuid' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION cms_estimate(cms, uuid) IS 'the estimated count of any item';

CREATE FUNCTION cms_estimate(sketch cms, item inet) RETURNS bigint
	AS 'MODULE_PATHNAME', 'cms_estimate_inet' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION cms_estimate(cms, inet) IS 'the estimated count of any item';
