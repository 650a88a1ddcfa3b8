-- The types topk_summary and cms.  Their encodings are compact, so TOAST does not compress them.

CREATE TYPE topk_summary;

CREATE FUNCTION topk_internal.topk_summary_in(cstring) RETURNS topk_summary
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_internal.topk_summary_in(cstring)
	IS 'reads the text form of a topk_summary';

CREATE FUNCTION topk_internal.topk_summary_out(topk_summary) RETURNS cstring
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_internal.topk_summary_out(topk_summary)
	IS 'writes the text form of a topk_summary';

CREATE FUNCTION topk_internal.topk_summary_recv(internal) RETURNS topk_summary
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_internal.topk_summary_recv(internal)
	IS 'reads the binary form of a topk_summary';

CREATE FUNCTION topk_internal.topk_summary_send(topk_summary) RETURNS bytea
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_internal.topk_summary_send(topk_summary)
	IS 'writes the binary form of a topk_summary';

CREATE TYPE topk_summary (
	INPUT = topk_internal.topk_summary_in, OUTPUT = topk_internal.topk_summary_out,
	RECEIVE = topk_internal.topk_summary_recv, SEND = topk_internal.topk_summary_send,
	STORAGE = external);
COMMENT ON TYPE topk_summary IS 'the top items of a set of events, with bounds on every count';

CREATE FUNCTION topk_internal.topk_summary_to_jsonb(topk_summary) RETURNS jsonb
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION topk_internal.topk_summary_to_jsonb(topk_summary)
	IS 'the top items of a summary and its properties, as one JSON document';

CREATE CAST (topk_summary AS jsonb) WITH FUNCTION topk_internal.topk_summary_to_jsonb(topk_summary);
COMMENT ON CAST (topk_summary AS jsonb) IS 'the top items of a summary and its properties';

CREATE TYPE cms;

CREATE FUNCTION topk_internal.cms_in(cstring) RETURNS cms
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_internal.cms_in(cstring) IS 'reads the text form of a cms';

CREATE FUNCTION topk_internal.cms_out(cms) RETURNS cstring
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_internal.cms_out(cms) IS 'writes the text form of a cms';

CREATE FUNCTION topk_internal.cms_recv(internal) RETURNS cms
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_internal.cms_recv(internal) IS 'reads the binary form of a cms';

CREATE FUNCTION topk_internal.cms_send(cms) RETURNS bytea
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_internal.cms_send(cms) IS 'writes the binary form of a cms';

CREATE TYPE cms (
	INPUT = topk_internal.cms_in, OUTPUT = topk_internal.cms_out,
	RECEIVE = topk_internal.cms_recv, SEND = topk_internal.cms_send,
	STORAGE = external);
COMMENT ON TYPE cms IS 'a Count-Min sketch, which bounds the count of any item from above';
