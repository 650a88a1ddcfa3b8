-- The aggregates and the + operator.
--
-- Each item type has its own overloads, and the state type is the result type.  Citus pushes such
-- an aggregate down to shards, but not one with a polymorphic argument or an internal state.

CREATE FUNCTION topk_internal.sketch_step_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 2;
COMMENT ON FUNCTION topk_internal.sketch_step_support(internal)
	IS 'planner support of the transition functions; loads the library for the batch scan';

---- topk_merge and topk_summary + topk_summary ----------------------------------------------------

CREATE FUNCTION topk_internal.topk_summary_final(topk_summary) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'aggregate_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_internal.topk_summary_final(topk_summary)
	IS 'final function of the topk_summary aggregates';

CREATE FUNCTION topk_internal.topk_summary_merge_step(topk_summary, topk_summary)
	RETURNS topk_summary
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_internal.topk_summary_merge_step(topk_summary, topk_summary)
	IS 'transition function of topk_merge, and combine function of the topk_summary aggregates';

CREATE AGGREGATE topk_merge(topk_summary) (
	SFUNC = topk_internal.topk_summary_merge_step, STYPE = topk_summary, SSPACE = 65536,
	PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_merge(topk_summary) IS 'the topk_summary of the events of all inputs';

CREATE FUNCTION topk_internal.topk_summary_sum(topk_summary, topk_summary) RETURNS topk_summary
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION topk_internal.topk_summary_sum(topk_summary, topk_summary)
	IS 'implementation of the + operator';
GRANT EXECUTE ON FUNCTION topk_internal.topk_summary_sum(topk_summary, topk_summary) TO PUBLIC;

CREATE OPERATOR + (LEFTARG = topk_summary, RIGHTARG = topk_summary,
	FUNCTION = topk_internal.topk_summary_sum);
COMMENT ON OPERATOR + (topk_summary, topk_summary)
	IS 'the topk_summary of the events of both; NULL is empty';

---- topk_from(text) -------------------------------------------------------------------------------

CREATE FUNCTION topk_internal.topk_from_step(state topk_summary, item text) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_from_step_text' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.topk_from_step(topk_summary, text)
	IS 'transition function of topk_from';
CREATE AGGREGATE topk_from(item text) (
	SFUNC = topk_internal.topk_from_step, STYPE = topk_summary, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_from(text) IS 'a summary that ranks the top 100 items';

CREATE FUNCTION topk_internal.topk_from_step(state topk_summary, item text,
	k bigint) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_from_step_text' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.topk_from_step(topk_summary, text, bigint)
	IS 'transition function of topk_from';
CREATE AGGREGATE topk_from(item text, k bigint) (
	SFUNC = topk_internal.topk_from_step, STYPE = topk_summary, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_from(text, bigint) IS 'a summary that ranks the top k items';

CREATE FUNCTION topk_internal.topk_from_step(state topk_summary, item text, k bigint,
	weight bigint) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_from_step_text' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.topk_from_step(topk_summary, text, bigint, bigint)
	IS 'transition function of topk_from';
CREATE AGGREGATE topk_from(item text, k bigint, weight bigint) (
	SFUNC = topk_internal.topk_from_step, STYPE = topk_summary, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_from(text, bigint, bigint)
	IS 'a summary that ranks the top k items by weight';

---- topk_from(bigint) -----------------------------------------------------------------------------

CREATE FUNCTION topk_internal.topk_from_step(state topk_summary, item bigint) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_from_step_bigint' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.topk_from_step(topk_summary, bigint)
	IS 'transition function of topk_from';
CREATE AGGREGATE topk_from(item bigint) (
	SFUNC = topk_internal.topk_from_step, STYPE = topk_summary, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_from(bigint) IS 'a summary that ranks the top 100 items';

CREATE FUNCTION topk_internal.topk_from_step(state topk_summary, item bigint,
	k bigint) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_from_step_bigint' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.topk_from_step(topk_summary, bigint, bigint)
	IS 'transition function of topk_from';
CREATE AGGREGATE topk_from(item bigint, k bigint) (
	SFUNC = topk_internal.topk_from_step, STYPE = topk_summary, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_from(bigint, bigint) IS 'a summary that ranks the top k items';

CREATE FUNCTION topk_internal.topk_from_step(state topk_summary, item bigint, k bigint,
	weight bigint) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_from_step_bigint' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.topk_from_step(topk_summary, bigint, bigint, bigint)
	IS 'transition function of topk_from';
CREATE AGGREGATE topk_from(item bigint, k bigint, weight bigint) (
	SFUNC = topk_internal.topk_from_step, STYPE = topk_summary, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_from(bigint, bigint, bigint)
	IS 'a summary that ranks the top k items by weight';

---- topk_from(uuid) -------------------------------------------------------------------------------

CREATE FUNCTION topk_internal.topk_from_step(state topk_summary, item uuid) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_from_step_uuid' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.topk_from_step(topk_summary, uuid)
	IS 'transition function of topk_from';
CREATE AGGREGATE topk_from(item uuid) (
	SFUNC = topk_internal.topk_from_step, STYPE = topk_summary, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_from(uuid) IS 'a summary that ranks the top 100 items';

CREATE FUNCTION topk_internal.topk_from_step(state topk_summary, item uuid,
	k bigint) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_from_step_uuid' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.topk_from_step(topk_summary, uuid, bigint)
	IS 'transition function of topk_from';
CREATE AGGREGATE topk_from(item uuid, k bigint) (
	SFUNC = topk_internal.topk_from_step, STYPE = topk_summary, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_from(uuid, bigint) IS 'a summary that ranks the top k items';

CREATE FUNCTION topk_internal.topk_from_step(state topk_summary, item uuid, k bigint,
	weight bigint) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_from_step_uuid' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.topk_from_step(topk_summary, uuid, bigint, bigint)
	IS 'transition function of topk_from';
CREATE AGGREGATE topk_from(item uuid, k bigint, weight bigint) (
	SFUNC = topk_internal.topk_from_step, STYPE = topk_summary, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_from(uuid, bigint, bigint)
	IS 'a summary that ranks the top k items by weight';

---- topk_from(inet) -------------------------------------------------------------------------------

CREATE FUNCTION topk_internal.topk_from_step(state topk_summary, item inet) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_from_step_inet' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.topk_from_step(topk_summary, inet)
	IS 'transition function of topk_from';
CREATE AGGREGATE topk_from(item inet) (
	SFUNC = topk_internal.topk_from_step, STYPE = topk_summary, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_from(inet) IS 'a summary that ranks the top 100 items';

CREATE FUNCTION topk_internal.topk_from_step(state topk_summary, item inet,
	k bigint) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_from_step_inet' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.topk_from_step(topk_summary, inet, bigint)
	IS 'transition function of topk_from';
CREATE AGGREGATE topk_from(item inet, k bigint) (
	SFUNC = topk_internal.topk_from_step, STYPE = topk_summary, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_from(inet, bigint) IS 'a summary that ranks the top k items';

CREATE FUNCTION topk_internal.topk_from_step(state topk_summary, item inet, k bigint,
	weight bigint) RETURNS topk_summary
	AS 'MODULE_PATHNAME', 'topk_from_step_inet' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.topk_from_step(topk_summary, inet, bigint, bigint)
	IS 'transition function of topk_from';
CREATE AGGREGATE topk_from(item inet, k bigint, weight bigint) (
	SFUNC = topk_internal.topk_from_step, STYPE = topk_summary, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.topk_summary_merge_step,
	FINALFUNC = topk_internal.topk_summary_final);
COMMENT ON AGGREGATE topk_from(inet, bigint, bigint)
	IS 'a summary that ranks the top k items by weight';

---- cms_merge and cms + cms -----------------------------------------------------------------------

CREATE FUNCTION topk_internal.cms_final(cms) RETURNS cms
	AS 'MODULE_PATHNAME', 'aggregate_final' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_internal.cms_final(cms) IS 'final function of the cms aggregates';

CREATE FUNCTION topk_internal.cms_merge_step(cms, cms) RETURNS cms
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_internal.cms_merge_step(cms, cms)
	IS 'transition function of cms_merge, and combine function of the cms aggregates';

CREATE AGGREGATE cms_merge(cms) (
	SFUNC = topk_internal.cms_merge_step, STYPE = cms, SSPACE = 65536, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_merge(cms) IS 'the cms of the events of all inputs';

CREATE FUNCTION topk_internal.cms_sum(cms, cms) RETURNS cms
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION topk_internal.cms_sum(cms, cms) IS 'implementation of the + operator';
GRANT EXECUTE ON FUNCTION topk_internal.cms_sum(cms, cms) TO PUBLIC;

CREATE OPERATOR + (LEFTARG = cms, RIGHTARG = cms, FUNCTION = topk_internal.cms_sum);
COMMENT ON OPERATOR + (cms, cms) IS 'the cms of the events of both; NULL is empty';

---- cms_agg(text) ---------------------------------------------------------------------------------

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item text) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_text' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, text) IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item text) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(text) IS 'a sketch of the items';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item text, weight bigint) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_text' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, text, bigint)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item text, weight bigint) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(text, bigint) IS 'a sketch of the weighted items';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item text, epsilon float8,
	delta float8) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_text' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, text, float8, float8)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item text, epsilon float8, delta float8) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(text, float8, float8) IS 'a sketch of the items, of a given accuracy';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item text, epsilon float8, delta float8,
	weight bigint) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_text' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, text, float8, float8, bigint)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item text, epsilon float8, delta float8, weight bigint) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(text, float8, float8, bigint)
	IS 'a sketch of the weighted items, of a given accuracy';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item text, epsilon float8, delta float8,
	weight bigint, conservative boolean) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_text' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, text, float8, float8, bigint, boolean)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item text, epsilon float8, delta float8, weight bigint,
	conservative boolean) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(text, float8, float8, bigint, boolean)
	IS 'a plain or conservative sketch of the weighted items, of a given accuracy';

---- cms_agg(bigint) -------------------------------------------------------------------------------

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item bigint) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_bigint' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, bigint) IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item bigint) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(bigint) IS 'a sketch of the items';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item bigint, weight bigint) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_bigint' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, bigint, bigint)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item bigint, weight bigint) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(bigint, bigint) IS 'a sketch of the weighted items';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item bigint, epsilon float8,
	delta float8) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_bigint' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, bigint, float8, float8)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item bigint, epsilon float8, delta float8) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(bigint, float8, float8)
	IS 'a sketch of the items, of a given accuracy';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item bigint, epsilon float8, delta float8,
	weight bigint) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_bigint' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, bigint, float8, float8, bigint)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item bigint, epsilon float8, delta float8, weight bigint) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(bigint, float8, float8, bigint)
	IS 'a sketch of the weighted items, of a given accuracy';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item bigint, epsilon float8, delta float8,
	weight bigint, conservative boolean) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_bigint' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, bigint, float8, float8, bigint, boolean)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item bigint, epsilon float8, delta float8, weight bigint,
	conservative boolean) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(bigint, float8, float8, bigint, boolean)
	IS 'a plain or conservative sketch of the weighted items, of a given accuracy';

---- cms_agg(uuid) ---------------------------------------------------------------------------------

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item uuid) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_uuid' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, uuid) IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item uuid) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(uuid) IS 'a sketch of the items';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item uuid, weight bigint) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_uuid' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, uuid, bigint)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item uuid, weight bigint) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(uuid, bigint) IS 'a sketch of the weighted items';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item uuid, epsilon float8,
	delta float8) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_uuid' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, uuid, float8, float8)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item uuid, epsilon float8, delta float8) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(uuid, float8, float8) IS 'a sketch of the items, of a given accuracy';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item uuid, epsilon float8, delta float8,
	weight bigint) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_uuid' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, uuid, float8, float8, bigint)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item uuid, epsilon float8, delta float8, weight bigint) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(uuid, float8, float8, bigint)
	IS 'a sketch of the weighted items, of a given accuracy';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item uuid, epsilon float8, delta float8,
	weight bigint, conservative boolean) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_uuid' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, uuid, float8, float8, bigint, boolean)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item uuid, epsilon float8, delta float8, weight bigint,
	conservative boolean) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(uuid, float8, float8, bigint, boolean)
	IS 'a plain or conservative sketch of the weighted items, of a given accuracy';

---- cms_agg(inet) ---------------------------------------------------------------------------------

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item inet) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_inet' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, inet) IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item inet) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(inet) IS 'a sketch of the items';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item inet, weight bigint) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_inet' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, inet, bigint)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item inet, weight bigint) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(inet, bigint) IS 'a sketch of the weighted items';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item inet, epsilon float8,
	delta float8) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_inet' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, inet, float8, float8)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item inet, epsilon float8, delta float8) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(inet, float8, float8) IS 'a sketch of the items, of a given accuracy';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item inet, epsilon float8, delta float8,
	weight bigint) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_inet' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, inet, float8, float8, bigint)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item inet, epsilon float8, delta float8, weight bigint) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(inet, float8, float8, bigint)
	IS 'a sketch of the weighted items, of a given accuracy';

CREATE FUNCTION topk_internal.cms_agg_step(state cms, item inet, epsilon float8, delta float8,
	weight bigint, conservative boolean) RETURNS cms
	AS 'MODULE_PATHNAME', 'cms_agg_step_inet' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2
	SUPPORT topk_internal.sketch_step_support;
COMMENT ON FUNCTION topk_internal.cms_agg_step(cms, inet, float8, float8, bigint, boolean)
	IS 'transition function of cms_agg';
CREATE AGGREGATE cms_agg(item inet, epsilon float8, delta float8, weight bigint,
	conservative boolean) (
	SFUNC = topk_internal.cms_agg_step, STYPE = cms, SSPACE = 1024, PARALLEL = SAFE,
	COMBINEFUNC = topk_internal.cms_merge_step, FINALFUNC = topk_internal.cms_final);
COMMENT ON AGGREGATE cms_agg(inet, float8, float8, bigint, boolean)
	IS 'a plain or conservative sketch of the weighted items, of a given accuracy';
