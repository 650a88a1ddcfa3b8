-- No row can stop a stream or fail its own INSERT: extreme weights and values, and long items.
\set ECHO none
\i test/oracle.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse

-- A weight past 2^53 is skipped on a table, and refused by a sink and by topk_ingest().
CREATE TABLE weighted (ts timestamptz, item text, weight bigint, value text);
CREATE VIEW oracle.truth AS SELECT * FROM weighted WHERE weight BETWEEN -(1::bigint << 53) AND 1::bigint << 53;
SELECT topk_create('weighted', 'weighted', 'item', 'ts', weight => 'weight', refresh_every => NULL);
SELECT topk_refresh('weighted', '2024-05-01 09:00Z');
INSERT INTO weighted SELECT '2024-05-01 09:30Z', 'w' || weight, weight FROM unnest(ARRAY[
	9223372036854775807, -9223372036854775808, 9007199254740993, 9007199254740992,
	-9007199254740992, 7]) weight;
SELECT topk_refresh('weighted', '2024-05-01 10:00Z');
SELECT events, events_skipped, last_error FROM topk_streams WHERE stream = 'weighted';
SELECT oracle.check_windows('weighted');
CREATE TABLE weighted_sink (ts timestamptz, item text, weight bigint) USING topk_sink;
SELECT topk_create('weighted_sink', 'weighted_sink', 'item', 'ts', weight => 'weight', refresh_every => NULL);
\set VERBOSITY default
INSERT INTO weighted_sink VALUES ('2024-05-01 09:30Z', 'a', 9223372036854775807);
\set VERBOSITY terse
SELECT topk_ingest('weighted_sink', ARRAY['a'], weights => ARRAY[9007199254740993]);

-- Long items are written once, and not with each change of their rankings.
TRUNCATE weighted;
SELECT topk_drop('weighted');
SELECT topk_create('weighted', 'weighted', 'item', 'ts', weight => 'weight', refresh_every => NULL);
INSERT INTO weighted SELECT '2024-05-01 10:00Z', string_agg(md5(i || '.' || j), ''), 10 + i
FROM generate_series(1, 100) i, generate_series(1, 512) j GROUP BY i;
SELECT topk_refresh('weighted', '2024-05-01 10:00Z');
CREATE FUNCTION oracle.measure_refresh(at timestamptz, item text, weight bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
	plan json;
BEGIN
	INSERT INTO weighted VALUES (at, item, weight);
	EXECUTE format('EXPLAIN (ANALYZE, WAL, FORMAT JSON) SELECT topk_refresh(''weighted'', %L)', at)
		INTO plan;
	RETURN plan -> 0 -> 'Plan' ->> 'WAL Bytes';
END
$$;
SELECT max(oracle.measure_refresh(timestamptz '2024-05-01 10:00Z' + i * interval '1s', 'short' || i, 1000))
	BETWEEN 1 AND 200000 FROM generate_series(1, 5) i;
SELECT oracle.check_windows('weighted');
-- The rows of items that leave a ranking are deleted.
SELECT count(*) FROM topk_internal.ranking WHERE window_length < -(2 ^ 40);
SELECT topk_refresh('weighted', '2024-05-03 10:00Z');
SELECT count(*) FROM topk_internal.ranking WHERE window_length < -(2 ^ 40);
SELECT oracle.check_windows('weighted');

-- Values without a canonical text are skipped, as an item, a dimension or an id.
CREATE TABLE extreme (ts timestamptz DEFAULT '2024-05-01Z', span interval DEFAULT '1 day',
	document jsonb DEFAULT '1', numbers numeric[] DEFAULT '{1}');
SELECT count(topk_create(name, 'extreme', item, 'ts', dimensions => dimensions::text[],
	event_id => id, refresh_every => NULL))
FROM (VALUES ('x_span', 'span', '{}', NULL), ('x_document', 'document', '{}', NULL),
	('x_numbers', 'numbers', '{}', NULL), ('x_row', '(span, document)', '{}', NULL),
	('x_dimension', '1', '{span,document}', NULL), ('x_id', '1', '{}', 'document')
) streams (name, item, dimensions, id);
INSERT INTO extreme (span) VALUES ('178956970 years 7 months 30 days'),
	('-178956970 years -8 months -2147483648 days'), ('178956970 years 7 months');
INSERT INTO extreme (document) VALUES ((repeat('[', 9000) || repeat(']', 9000))::jsonb),
	(('[' || repeat('1e131071,', 9000) || '1]')::jsonb);
INSERT INTO extreme (numbers) VALUES (array_fill(1e131071, '{9000}'));
SELECT count(topk_refresh(stream, '2024-05-01Z')) FROM topk_streams WHERE stream LIKE 'x\_%';
SELECT stream, events + events_duplicate, events_skipped FROM topk_streams WHERE stream LIKE 'x\_%' ORDER BY 1;
SELECT item, count FROM topk('x_span', 'all');
SELECT count FROM topk_estimate('x_span', '178956970 years 7 months 30 days', 'all');

SELECT count(topk_drop(stream)) FROM topk_streams;
SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
DROP TABLE weighted, weighted_sink, extreme;
