-- topk_query() against GROUP BY.
\set ECHO none
\i test/oracle.sql
\i test/query_oracle.sql
\set ECHO all
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SELECT topk_create('pages', 'oracle.visits', 'item', 'ts', 'weight', k => 20, refresh_every => NULL,
	dimensions => ARRAY['site_id', '(site_id, country)']);
INSERT INTO oracle.visits SELECT * FROM oracle.generate_visits('2024-11-12 15:20:30.9', 3000);
SELECT topk_refresh('pages', '2024-11-12 15:20:30.5');
SELECT * FROM oracle.check_dashboard('pages');

-- Seeded combinations of all arguments, over ranges that cut buckets of every level.
CREATE FUNCTION oracle.check_random_queries(name text, count integer) RETURNS text
LANGUAGE sql AS $$
	SELECT setseed(0.19);
	WITH queries AS MATERIALIZED (
		SELECT as_of - random() ^ 6 * interval '150 days' AS until,
			random() ^ 4 * interval '100 days' AS length,
			(ARRAY['{"site_id": 2}', '{"site_id": [1, 2, 3]}'])[1 + floor(random() * 4)]::jsonb AS filters,
			('{3s,20 min,5 days}'::interval[])[1 + floor(random() * 7)] AS half_life,
			CASE WHEN random() < 0.2 THEN '{/1,/7,/none}'::text[] END AS items,
			CASE WHEN random() < 0.2 THEN '{/2,/7}'::text[] END AS excluded_items,
			CASE WHEN random() < 0.2 THEN 12.5 END AS threshold, random() < 0.1 AS is_unbounded
		FROM generate_series(1, count), topk_streams WHERE stream = name)
	SELECT oracle.summarize_results(r)
	FROM queries, oracle.compare_query(name, NULL, NULL, filters,
		CASE WHEN NOT is_unbounded THEN until - length END, until, NULL, NULL, half_life, threshold,
		items, excluded_items) r
$$;
SELECT oracle.check_random_queries('pages', 120);

-- Another zone's day is answered for exactly that day, also where only whole hours or days are kept.
SELECT zone, window_start, window_end, is_exact, min_value, max_value,
	(SELECT sum(weight) FROM oracle.visits WHERE item = '/1' AND ts >= window_start AND ts < window_end)
FROM (VALUES ('America/New_York', date '2024-11-03'), ('America/New_York', '2024-07-10'),
	('Asia/Kolkata', '2024-11-06')) d (zone, day),
	topk_query('pages', since => day::timestamp AT TIME ZONE zone,
		until => (day + 1)::timestamp AT TIME ZONE zone, items => '{/1}');

-- topk_between() shows the range that it widens to, and does not call that the exact day.
SELECT zone, window_start, window_end, is_exact, min_count, count
FROM (VALUES ('America/New_York', date '2024-11-03'), ('America/New_York', '2024-07-10'),
	('Asia/Kolkata', '2024-11-06')) d (zone, day),
	topk_between('pages', day::timestamp AT TIME ZONE zone, (day + 1)::timestamp AT TIME ZONE zone, 1);

-- An unfinished period is compared with the same part of the one before, also step by step.
SELECT window_start, window_end, value, previous_value, previous_rank,
	(SELECT sum(weight) FROM oracle.visits v WHERE v.item = q.item
		AND ts >= window_start - interval '7 days' AND ts < window_end - interval '7 days') AS expected
FROM topk_query('pages', 'this_week', 1, step => '1 day', compare_previous => true) q;

-- Steps follow the wall clock through its changes.
SELECT step, string_agg(to_char(window_start AT TIME ZONE 'Europe/Paris', 'HH24'), ' ') AS starts
FROM unnest('{1h,2h,6h,12h}'::interval[]) step, topk_query('pages', since => '2024-10-27 00:00+02',
	until => timestamptz '2024-10-27 00:00+02' + 5 * step, time_zone => 'Europe/Paris', step => step, k => 1)
GROUP BY 1 ORDER BY 1;
SELECT oracle.summarize_results(r)
FROM (VALUES ('all', interval '1 month', NULL::interval), ('this_month', '5 days', '1 day'),
	('1h', '17 min', NULL)) t (w, step, half_life),
	oracle.compare_query('pages', w, 2, zone => 'Asia/Kolkata', step => step, half_life => half_life,
		excluded_items => '{/1}') r;

-- The bounds of a decayed value are a few percent apart.
SELECT max((max_value - min_value) / value) < 0.04 AS is_tight
FROM topk_query('pages', k => 5, half_life => '1 hour');

-- Given items that have no events, and slices that have none.
SELECT rank, item, value, is_exact, total FROM topk_query('pages', '1h', items => '{/none,/2}');
SELECT rank, item, value, total FROM topk_query('pages', filters => '{"site_id": 9}', items => '{/1}');
SELECT (SELECT count(*) FROM topk_query('pages', items => '{}')) AS no_items,
	(SELECT count(*) FROM topk_query('pages', filters => '{"site_id": []}')) AS no_slices,
	(SELECT count(*) FROM topk_query('pages', since => '2030-01-01')) AS future,
	(SELECT count(*) FROM topk_query('pages', until => '-infinity', step => '1 day')) AS past;

-- Each error names its argument.
\set VERBOSITY terse
SELECT topk_query(NULL);
SELECT topk_query('pages', 'fortnight');
SELECT topk_query('pages', '-1h');
SELECT topk_query('pages', '1h', since => '2024-01-01');
SELECT topk_query('pages', since => '2024-01-02', until => '2024-01-01');
SELECT topk_query('pages', k => 21);
SELECT topk_query('pages', k => 0, threshold => 1);
SELECT topk_query('pages', measure => 'revenue');
SELECT topk_query('pages', filters => '{"country": "US"}');
SELECT topk_query('pages', time_zone => 'Mars/Olympus');
SELECT topk_query('pages', step => '-1 day');
SELECT topk_query('pages', '1 day', step => '1 min', half_life => '0');
SELECT topk_query('pages', threshold => 'NaN');
SELECT topk_query('pages', items => '{/1,NULL}');
SELECT topk_query('pages', excluded_items => '{NULL}');
SELECT topk_query('pages', compare_previous => true);
SELECT topk_query('pages', until => '2024-01-01', compare_previous => true);
\set VERBOSITY default

-- Bounds hold for ranges in days that have expired.
SELECT topk_alter('pages', keep_hours => '5 days', keep_days => '30 days');
SELECT oracle.check_random_queries('pages', 50);
SELECT topk_drop('pages');

-- More items than a bucket tracks: 292 of them have over 50 requests in the last minute.
TRUNCATE oracle.visits;
SELECT topk_create(name, 'oracle.visits', 'item', 'ts', 'weight', k => 5, dimensions => '{site_id}',
	exact => name = 'exact', refresh_every => NULL, reconcile_after => NULL)
FROM unnest('{ips,exact}'::text[]) name;
INSERT INTO oracle.visits
SELECT timestamptz '2024-11-12 12:00' - n * interval '0.1s', 'busy' || n, 51 + n % 9, 1
FROM generate_series(1, 292) n
UNION ALL
SELECT timestamptz '2024-11-12 11:00' + n % 2 * interval '1 min', 'rare' || n, 1 + n % 5, 1
FROM generate_series(1, 9000) n;
SELECT topk_refresh(name, '2024-11-12 12:00') FROM unnest('{ips,exact}'::text[]) name;
SELECT count(*), bool_and(is_exact) FROM topk_query('ips', '1 minute', threshold => 51);
SELECT count(*) FROM topk_query('ips', '1 minute', 7, threshold => 51);
SELECT count(*) FROM topk_query('ips', since => '2024-11-12 11:00', threshold => 4);
SELECT oracle.summarize_results(r)
FROM oracle.compare_query('exact', since => '2024-11-12 11:00', threshold => 2, expects_exact => true) r;
SELECT item, value, is_exact FROM topk_query('exact', 'today', items => '{rare5}');
SELECT oracle.summarize_results(r)
FROM unnest('{NULL,1h}'::interval[]) h, oracle.compare_query('ips', since => '2024-11-12 11:00:20',
	half_life => h, items => '{rare5,rare9,busy1}') r;
SELECT topk_drop('ips'), topk_drop('exact');

-- Decayed values that bigint cannot hold at six decimal places have fewer.
CREATE TABLE oracle.transfers (ts timestamptz, bytes bigint);
INSERT INTO oracle.transfers VALUES ('2024-11-12 11:00', 8e15);
SELECT topk_create('bytes', 'oracle.transfers', '1', 'ts', 'bytes', refresh_every => NULL);
SELECT count(*) AS before_first_refresh FROM topk_query('bytes');
SELECT topk_refresh('bytes', '2024-11-12 12:00');
SELECT 4e15 BETWEEN min_value AND max_value AS is_bounded, round(value / 1e15) AS petabytes
FROM topk_query('bytes', half_life => '1 hour');

-- A negative weight hides in its bucket's sum, even within one second. Other days are unaffected,
-- and so is a day whose negative weight was rolled back.
INSERT INTO oracle.transfers VALUES ('2024-11-10 11:10:00.1', 100), ('2024-11-10 11:10:00.9', -90);
BEGIN;
SAVEPOINT retry;
INSERT INTO oracle.transfers VALUES ('2024-11-08 11:10', -1), ('2024-11-09 11:10', -1);
ROLLBACK TO retry;
INSERT INTO oracle.transfers VALUES ('2024-11-08 11:10', -1), ('2024-11-09 11:10', 5);
COMMIT;
SELECT topk_create('backfilled', 'oracle.transfers', '1', 'ts', 'bytes', refresh_every => NULL);
SELECT topk_refresh(name, '2024-11-12 12:00') FROM unnest('{bytes,backfilled}'::text[]) name;
SELECT value FROM topk_query('bytes', since => '2024-11-10', until => '2024-11-10 11:10:00.5');
SELECT value FROM topk_query('bytes', since => '2024-11-10', until => '2024-11-10 12:00');
SELECT min_value, max_value FROM topk_query('bytes', since => '2024-11-09', until => '2024-11-09 11:30');
\set VERBOSITY terse
SELECT value FROM topk_query('bytes', since => '2024-11-08', until => '2024-11-08 11:30');
SELECT value FROM topk_query('backfilled', since => '2024-11-10', until => '2024-11-10 11:10:30');
SELECT value FROM topk_query('bytes', half_life => '1 day');

-- Version 1.0.0, whose definitions have no type descriptors, did not log negative weights.
UPDATE topk_internal.stream SET item_descriptor = NULL, dimension_descriptors = NULL WHERE name = 'bytes';
SELECT topk_refresh('bytes', '2024-11-12 12:00');
SELECT value FROM topk_query('bytes', since => '2024-11-09', until => '2024-11-09 11:30');
\set VERBOSITY default
SELECT topk_drop('bytes'), topk_drop('backfilled');

-- A stream that has not read its source has no answer.
INSERT INTO oracle.transfers SELECT '2024-11-12', 1 FROM generate_series(1, 50000);
SELECT topk_create('bytes', 'oracle.transfers', '1', 'ts', refresh_every => NULL);
SELECT value FROM topk_query('bytes');
SELECT topk_drop('bytes');

SELECT jsonb_pretty(topk_from(n % 2, 1)::jsonb) FROM generate_series(1, 5) n;

SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
