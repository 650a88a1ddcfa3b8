-- A sum that overflows affects only the ranges that contain it, and the owner can repair it.
\set ECHO none
\i test/oracle.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
SET timezone = 'UTC';
SET client_min_messages = warning;
CREATE TABLE heavy (ts timestamptz, item text, weight bigint, value text);
CREATE VIEW oracle.truth AS TABLE heavy;
SELECT count(topk_create(name, 'heavy', 'item', 'ts', weight => 'weight', dimensions => '{value}',
	time_zone => 'UTC', exact => name = 'heavy_exact', refresh_every => NULL, reconcile_after => NULL))
FROM unnest('{heavy,heavy_exact}'::text[]) name;
CREATE FUNCTION oracle.ingest(at timestamptz, item text, weight bigint, count integer) RETURNS void
LANGUAGE sql AS $$
	INSERT INTO heavy SELECT at, item, weight, item FROM generate_series(1, count);
	SELECT topk_refresh('heavy', at);
	SELECT topk_refresh('heavy_exact', at);
$$;

-- Each hour fits, and their sum does not.
SELECT oracle.ingest('2024-05-01 08:30', 'a', 1::bigint << 53, 900);
SELECT oracle.check_windows('heavy');
SELECT oracle.ingest('2024-05-01 09:30', 'b', 1::bigint << 53, 900);
SELECT oracle.check_range('heavy', '2024-05-01 09:00', '2024-05-01 10:00');
SELECT count FROM topk('heavy', '1d');
-- One second overflows: by one item, and by two that cancel out in the total.
SELECT oracle.ingest('2024-05-01 10:30', 'c', 1::bigint << 53, 3000);
INSERT INTO heavy SELECT '2024-05-01 11:30', i % 2, (i % 2 * 2 - 1)::bigint << 53, 'd'
FROM generate_series(1, 5000) i;
SELECT oracle.ingest('2024-05-01 12:30', 'good', 2, 3);
SELECT oracle.ingest('2024-05-02 12:30', 'good', 2, 1);
SELECT stream, item, count FROM topk_rankings WHERE window_name = '1h' ORDER BY 1;
SELECT count FROM topk('heavy', 'all', dimension => 'value', value => 'good');
SELECT oracle.check_range('heavy', '2024-05-01 12:00', '2024-05-03');
SELECT count FROM topk('heavy', 'all');
\set VERBOSITY terse
SELECT count FROM topk_between('heavy', '2024-05-01 11:00', '2024-05-01 12:00');
SELECT stream, state, last_error, advice FROM topk_streams ORDER BY 1;

-- The remedy needs only the owner's functions.
UPDATE heavy SET weight = sign(weight) WHERE item <> 'good';
SELECT count(*) FROM topk_reconcile('heavy', '2024-05-01', '2024-05-02');
SELECT oracle.check_windows('heavy');
SELECT count(*) FROM topk_reconcile('heavy_exact', '2024-05-01', '2024-05-02');
SELECT oracle.check_windows('heavy_exact');

SELECT count(topk_drop(stream)) FROM topk_streams;
DROP SCHEMA oracle CASCADE;
DROP TABLE heavy;
