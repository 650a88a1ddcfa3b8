-- Altering a stream, forgetting, and health.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
CREATE TABLE visits (ts timestamptz, who text, city text, id int);
SELECT topk_create('people', 'visits', 'who', 'ts', k => 2, refresh_every => NULL, exact => true);
INSERT INTO visits SELECT '2024-05-01 10:00', who, 'Oslo'
FROM (VALUES ('annabel', 4), ('bo', 3), ('cy', 2), ('di', 1)) t (who, n), generate_series(1, n);
SELECT topk_refresh('people', '2024-05-01 10:20');

-- A larger k and new windows are materialized immediately, from the history.
SELECT topk_alter('people', k => 3, windows => '{30m,all}', keep_days => '1 year', close_after => '1h');
SELECT window_name, item, count, window_start FROM topk_rankings;
SELECT k, windows, keep_days, close_after, watermark, as_of FROM topk_streams;

-- A filter and a dimension apply to the rows that come after them.
INSERT INTO visits VALUES ('2024-05-01 10:01', 'bo', 'Oslo');
SELECT topk_alter('people', filter => $$who <> 'bo'$$, dimensions => '{city}');
INSERT INTO visits VALUES ('2024-05-01 10:02', 'bo', 'Rome'), ('2024-05-01 10:02', 'annabel', 'Rome'),
	('2024-05-01 10:02', 'cy', 'Kyiv');
SELECT topk_alter('people', reset => '{filter, keep_days}');
SELECT item, count FROM topk('people', 'all');
SELECT value, item, count FROM topk_rankings_by_slice WHERE window_name = 'all' ORDER BY 1;

-- An invalid call changes nothing.
\set SHOW_CONTEXT never
SELECT topk_alter('people', k => 7, filter => 'nobody');
SELECT topk_alter('people', reset => '{k}');
SELECT topk_alter('people', reset => '{close_after}');
SELECT topk_alter('people', filter => 'true', reset => '{filter}');
SELECT k, filter, keep_days FROM topk_streams;

-- Forgetting reaches the queue, future events, buckets, exact counts, rankings and the ledger.
CREATE FUNCTION pg_temp.find_tables_containing(word text) RETURNS text LANGUAGE sql AS $$
	SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
	WHERE relnamespace = 'topk_internal'::regnamespace AND relkind = 'r' AND
		query_to_xml(format('SELECT 1 AS hit FROM %s t WHERE t::text ~ %L', oid::regclass,
			encode(word::bytea, 'hex')), false, false, '')::text ~ '<hit>'
$$;
SELECT topk_refresh('people', '2024-05-02 03:00');
SELECT count(*) FROM topk_reconcile('people', '2024-05-01', '2024-05-02');
INSERT INTO visits VALUES ('2024-06-01', 'annabel', 'Rome');
SELECT topk_refresh('people', '2024-05-02 03:00');
INSERT INTO visits VALUES ('2024-05-02', 'annabel', 'Rome');
SELECT pg_temp.find_tables_containing('nnabel');
SELECT topk_forget('people', 'annabel');
SELECT pg_temp.find_tables_containing('nnabel');
SELECT item, count, total FROM topk('people', 'all');
SELECT item, count FROM topk_ledger ORDER BY 1;

-- New rows and reconciliation do not restore it, and totals keep its weight.
INSERT INTO visits VALUES ('2024-05-01 10:00', 'annabel', 'Oslo');
SELECT topk_refresh('people', '2024-06-02');
SELECT period, streamed_total, recounted_total FROM topk_reconcile('people', '2024-05-01', '2024-05-02');
SELECT pg_temp.find_tables_containing('nnabel');
SELECT DISTINCT total, (SELECT count(*) FROM visits) FROM topk('people', 'all');

-- The same for a slice.  Its events stay in the overall rankings.
INSERT INTO visits VALUES ('2024-05-01 10:00', 'di', 'Kyiv'), ('2025-01-01', 'di', 'Kyiv');
SELECT pg_temp.find_tables_containing('Kyiv');
SELECT topk_forget('people', 'city', 'Kyiv');
INSERT INTO visits VALUES ('2024-05-01 10:00', 'di', 'Kyiv');
SELECT count(*) FROM topk_reconcile('people', '2024-05-01', '2024-05-02');
SELECT pg_temp.find_tables_containing('Kyiv');
SELECT DISTINCT value FROM topk_history_by_slice ORDER BY 1;
SELECT count FROM topk_estimate('people', 'di', 'all');
SELECT topk_forget('people', 'town', 'Kyiv');
SELECT topk_drop('people');

-- Also before the first refresh, and among events that wait for their ids to be checked.
SELECT topk_create('people', 'visits', 'who', 'ts', event_id => 'id', refresh_every => NULL);
INSERT INTO visits VALUES ('2024-05-01', 'annabel', 'Oslo', 1);
SELECT topk_forget('people', 'annabel');
SELECT pg_temp.find_tables_containing('nnabel');
SELECT topk_drop('people');

-- Nor does the old ranking of a low-traffic slice among many pin it in a new bucket.
TRUNCATE visits;
SELECT topk_create('people', 'visits', 'who', 'ts', dimensions => '{city}', k => 1, refresh_every => NULL);
INSERT INTO visits VALUES ('2024-05-01 11:00', 'annabel', 'Oslo');
SELECT topk_refresh('people', '2024-05-01 11:00');
INSERT INTO visits SELECT '2024-05-01 10:00', i, 'Oslo' FROM generate_series(1, 320) i;
INSERT INTO visits SELECT '2024-05-01 10:00', 'bo', i % 260 FROM generate_series(1, 85000) i;
SELECT topk_forget('people', 'annabel');
SELECT pg_temp.find_tables_containing('nnabel');
SELECT topk_drop('people');

-- Each state.  Inside one transaction, the worker cannot see the stream.
TRUNCATE visits;
INSERT INTO visits SELECT '2024-05-01', i::text FROM generate_series(1, 250000) i;
BEGIN;
SELECT topk_create('flat', 'visits', 'who', 'ts', reconcile_after => NULL);
SELECT state FROM topk_streams;
SELECT topk_refresh('flat', '2024-05-01 00:01');
SELECT state, lag >= 60 AS is_late FROM topk_streams;
SELECT topk_refresh('flat');
SELECT state, events, bytes > 0 AS has_bytes, advice FROM topk_streams;
SELECT topk_alter('flat', reset => '{refresh_every}');
SELECT state FROM topk_streams;
ALTER TABLE visits DISABLE TRIGGER ALL;
SELECT state FROM topk_streams;
SELECT topk_alter('flat');
SELECT state FROM topk_streams;
ROLLBACK;

DROP TABLE visits;
