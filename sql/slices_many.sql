-- A refresh with very many slices materializes the rankings of the busiest. Readers compute the
-- others from buckets.
\set ECHO none
\i test/oracle.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
CREATE TABLE sliced (ts timestamptz, item text, value text);
CREATE VIEW oracle.truth AS SELECT ts, item, 1 AS weight, value FROM sliced;
CREATE INDEX ON sliced (value);
SELECT topk_create('sliced', 'sliced', 'item', 'ts', dimensions => '{value}', k => 3,
	windows => '{1m,all}', refresh_every => NULL);

-- Inserts "events" rows into the first "slices" slices, half of them into slice 0. Returns the
-- oracle's result and the number of materialized slices.
CREATE FUNCTION oracle.ingest_and_check(at timestamptz, events integer, slices integer) RETURNS SETOF text
LANGUAGE sql AS $$
	INSERT INTO sliced SELECT at - i % 50 * interval '1s', i % 13 % 5, i % 2 * (i / 2 % slices)
	FROM generate_series(1, events) i;
	SELECT topk_refresh('sliced', at);
	SELECT oracle.check_windows('sliced') UNION ALL
	SELECT count(DISTINCT slice)::text FROM topk_internal.ranking WHERE slice <> 0;
$$;

SELECT oracle.ingest_and_check('2024-03-01 12:00:10Z', 600, 100);
SELECT oracle.ingest_and_check('2024-03-01 12:00:30Z', 1800, 300);
SELECT oracle.ingest_and_check('2024-03-01 12:00:55Z', 40, 10);
SELECT oracle.ingest_and_check('2024-03-01 12:01:15Z', 0, 1);

SELECT topk_drop('sliced');
SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
DROP TABLE sliced;
