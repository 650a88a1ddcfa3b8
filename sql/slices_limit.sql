-- Past max_slices, new dimension values count overall only, and no read takes them to be absent.
\set ECHO none
\i test/oracle.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
SET timezone = 'UTC';
SET datestyle = 'ISO';
CREATE TABLE limited (ts timestamptz, item text, weight integer DEFAULT 1, value text);
CREATE VIEW oracle.truth AS TABLE limited;
INSERT INTO limited (ts, item, value) VALUES ('2024-05-01 09:10', 'x', 'a');
SELECT topk_create('limited', 'limited', 'item', 'ts', max_slices => 0);
SELECT topk_create('limited', 'limited', 'item', 'ts', dimensions => '{value}', windows => '{1h,all}',
	max_slices => 2, refresh_every => NULL, reconcile_after => NULL);
SELECT topk_get_definition('limited') ~ 'max_slices => 2';
SELECT max_slices, on_update, on_delete FROM topk_streams;
CREATE FUNCTION oracle.ingest(at timestamptz, slices text[]) RETURNS void LANGUAGE sql AS $$
	INSERT INTO limited (ts, item, value) SELECT at, 'x', unnest(slices);
	SELECT topk_refresh('limited', at);
$$;

-- Until its backfill is done, a stream says that its results are incomplete.
BEGIN;
SELECT topk_create('new', 'limited', 'item', 'ts');
SELECT count(*) FROM topk('new', 'all');
\set VERBOSITY terse
SELECT count(*) FROM topk_rankings WHERE stream = 'new';
SELECT topk_json('new', 'all') - '{as_of,watermark,window_start,window_end}'::text[];
SELECT topk_refresh('new');
SELECT topk_json('new', 'all') ? 'incomplete';
ROLLBACK;

SELECT oracle.ingest('2024-05-01 09:10', '{b}');
SELECT count(*) FROM topk('limited', 'all', dimension => 'value', value => 'c');
SELECT oracle.ingest('2024-05-01 09:20', '{a,c,d}');
SELECT count FROM topk('limited', 'all');
SELECT value, count FROM topk_rankings_by_slice WHERE window_name = 'all' ORDER BY 1;
SELECT advice FROM topk_streams;
\set VERBOSITY default
SELECT count FROM topk('limited', 'all', dimension => 'value', value => 'c');
\set VERBOSITY terse
SELECT value FROM topk_query('limited', filters => '{"value": ["a", "d"]}', window_name => 'all');
SELECT count FROM topk_rankings_by_slice WHERE value = 'c';

-- Reconciliation keeps the limit.
SELECT topk_refresh('limited', '2024-05-01 11:00');
SELECT count(*) FROM topk_reconcile('limited', '2024-05-01 09:00', '2024-05-01 10:00');
SELECT value, count FROM topk_rankings_by_slice WHERE window_name = 'all' ORDER BY 1;

-- A missing slice can be read in a range that starts after the last refused event.
SELECT count(*) FROM topk('limited', '1h', dimension => 'value', value => 'c');
SELECT count(*) FROM topk_query('limited', filters => '{"value": ["a", "c", "d"]}', window_name => '1h');
SELECT count(*) FROM topk_between('limited', '2024-05-01 10:00', '2024-05-02', dimension => 'value', value => 'c');
SELECT topk_json('limited', '1h', dimension => 'value', value => 'c') -> 'total';
SELECT count(*) FROM topk_between('limited', '2024-05-01 09:00', '2024-05-02', dimension => 'value', value => 'c');
SELECT topk_json('limited', 'all', dimension => 'value', value => 'c');
SELECT count FROM topk_estimate('limited', 'x', 'all', 'value', 'c');
SELECT topk_summary_of('limited', '2024-05-01 09:00', '2024-05-02', 'value', 'c');
SELECT count(*) FROM topk_series('limited', '2024-05-01 09:00', '2024-05-02', '1h', dimension => 'value', value => 'c');
SELECT count(*) FROM topk_trending('limited', '1h', '1 day', dimension => 'value', value => 'c');
SELECT count(*) FROM topk_query('limited', filters => '{"value": "c"}', since => '2024-05-01 09:00', step => '1h');

-- A slice that gets room later can be read from then on.
SELECT topk_alter('limited', max_slices => 10);
SELECT oracle.ingest('2024-05-01 11:10', '{a,c}');
SELECT count FROM topk('limited', '1h', dimension => 'value', value => 'c');
SELECT count FROM topk('limited', 'all', dimension => 'value', value => 'c');
SELECT count FROM topk_between('limited', '2024-05-01 09:00', '2024-05-02', dimension => 'value', value => 'c');
SELECT value, window_name, count FROM topk_rankings_by_slice ORDER BY 1, 2;
SELECT value, window_start, count FROM topk_history_by_slice WHERE period = 'hour' ORDER BY 1, 2;

SELECT topk_reset('limited');
SELECT topk_refresh('limited', '2024-05-01 11:10');
SELECT advice IS NULL FROM topk_streams;
SELECT oracle.check_windows('limited');

SELECT topk_drop('limited');
SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
DROP TABLE limited;
