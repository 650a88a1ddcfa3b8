-- The functions that manage federated streams.

CREATE FUNCTION topk_federate(stream text, servers text[])
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_federate(text, text[])
	IS 'makes a stream the sum of the streams of that name on postgres_fdw servers, or adds servers';

CREATE FUNCTION topk_retire(stream text, node text, keep_history boolean DEFAULT true)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_retire(text, text, boolean)
	IS 'permanently stops synchronizing a node of a stream';
