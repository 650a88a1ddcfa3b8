-- Declared calendar windows, the names of windows, and conditions on the views.
\set ECHO none
\i test/oracle.sql
\i test/query_oracle.sql
\set ECHO all
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;

-- Refreshes step over the ends of a day, a week, a month and a year, with and without new or late
-- events. The declared windows keep the days that they need.
SELECT topk_create('pages', 'oracle.visits', 'item', 'ts', 'weight', k => 5, dimensions => '{site_id}',
	windows => '{today,yesterday,this_week,last_week,this_month,last_month,this_year}',
	time_zone => 'America/New_York', keep_minutes => '0', keep_hours => '0', keep_days => '0',
	refresh_every => NULL);
CREATE FUNCTION oracle.refresh_and_compare(as_of timestamptz, event_count integer)
RETURNS SETOF oracle.result LANGUAGE sql AS $$
	INSERT INTO oracle.visits SELECT * FROM oracle.generate_visits(as_of, event_count, event_count);
	SELECT topk_refresh('pages', as_of);
	SELECT r FROM topk_streams, string_to_table(windows, ', ') w,
		(VALUES (NULL::jsonb), ('{"site_id": 2}')) f (filters),
		oracle.compare_query('pages', w, filters => filters, expects_exact => true) r
$$;
SELECT oracle.summarize_results(r)
FROM (VALUES (timestamptz '2024-11-03 23:59:59-05', 200), ('2024-11-04 00:00:00-05', 0),
	('2024-11-04 00:00:01-05', 0), ('2024-11-05 09:00-05', 50), ('2024-11-20 09:00-05', 0),
	('2024-12-31 23:59:59-05', 90), ('2025-01-01 00:00:00-05', 0), ('2025-01-01 00:00:00-05', 30),
	('2025-01-06 00:00:00-05', 0)) t (as_of, event_count), oracle.refresh_and_compare(as_of, event_count) r;
SELECT window_name, window_start, window_end, total,
	(SELECT sum(weight) FROM oracle.visits WHERE ts >= window_start AND ts < window_end) AS expected,
	topk_json('pages', window_name) ->> 'status' AS status
FROM topk_rankings WHERE rank = 1;
SELECT topk_alter('pages', windows => '{today,TODAY}');
SELECT topk_drop('pages');

-- A rolling year has 365 days, also in a stream that stored it as 360.
SELECT topk_create('pages', 'oracle.visits', 'item', 'ts', windows => '{1d,1 year}', k => 5,
	dimensions => '{site_id,country}', time_zone => 'Europe/Paris', refresh_every => NULL);
INSERT INTO oracle.visits VALUES ('2024-01-10', '/old', 1, 1, 'US'), ('2025-01-06', '/new', 1, 1, 'US');
SELECT topk_refresh('pages', '2025-01-06 12:00');
CREATE VIEW oracle.year AS
SELECT window_start, total, total = (SELECT count(*) FROM oracle.visits) AS has_all_events
FROM topk('pages', '365 days', 1);
TABLE oracle.year;
UPDATE topk_internal.stream SET window_lengths[2] = 360 * 86400 WHERE name = 'pages';
UPDATE topk_internal.ranking SET window_length = 360 * 86400, total = total - 1
WHERE window_length = 365 * 86400;
TABLE oracle.year;

-- Steps of several hours stay on the wall clock when it changes.
SELECT since, string_agg(to_char(window_start AT TIME ZONE 'Europe/Paris', 'HH24'), ' ') AS starts
FROM (VALUES (timestamptz '2024-10-26 12:00+02', interval '6h'), ('2024-10-26 00:00+02', '12h')) t (since, step),
	topk_series('pages', since, since + 5 * step, step, items => '{/1}')
GROUP BY 1 ORDER BY 1;

-- A view matches a constant by meaning, and shows its spelling. A join compares text.
SELECT window_name, item FROM topk_rankings WHERE window_name = '24h';
SELECT window_name, item FROM topk_rankings_by_slice WHERE window_name IN ('24h', '1d', 'x') AND value = 'US';
SELECT count(*) FROM topk_rankings JOIN unnest('{24h}'::text[]) w ON window_name = w;

-- A join condition selects the slices to read.
INSERT INTO oracle.visits SELECT '2025-01-06', '/' || n % 7, 1, n % 400, 'US' FROM generate_series(1, 2000) n;
SELECT topk_create('other', 'oracle.visits', 'item', 'ts', dimensions => '{site_id}', refresh_every => NULL);
SELECT topk_refresh(name, '2025-01-06 12:00') FROM unnest('{pages,other}'::text[]) name;
CREATE TABLE oracle.sites AS
SELECT 'pages' AS stream, 'site_id' AS dimension, n::text AS value FROM generate_series(10, 600, 10) n
UNION ALL VALUES ('pages', 'site_id', NULL), ('pages', 'site_id', '010');
CREATE TABLE oracle.streams AS SELECT 'pages' AS name;
ANALYZE oracle.sites, oracle.streams;
CREATE FUNCTION oracle.explain_join(query text, OUT row_count bigint, OUT rows_read numeric,
	OUT is_same boolean)
LANGUAGE plpgsql AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || format(query, 'topk_rankings_by_slice') INTO plan;
	row_count := (plan #>> '{0,Plan,Actual Rows}')::numeric;
	SELECT round(((scan ->> 'Actual Rows')::numeric + (scan ->> 'Rows Removed by Filter')::numeric) *
		(scan ->> 'Actual Loops')::numeric) INTO rows_read
	FROM jsonb_path_query(plan, 'strict $.** ? (@."Node Type" == "Foreign Scan")') scan;
	EXECUTE format('WITH everything AS MATERIALIZED (TABLE topk_rankings_by_slice)
		SELECT NOT EXISTS ((%1$s EXCEPT ALL %2$s) UNION ALL (%2$s EXCEPT ALL %1$s))',
		format(query, 'everything'), format(query, 'topk_rankings_by_slice')) INTO is_same;
END
$$;
SELECT row_count, is_same,
	rows_read < least(3 * row_count, (SELECT count(*) FROM topk_rankings_by_slice)) AS reads_less
FROM (VALUES
	('SELECT r.* FROM oracle.sites JOIN %s r USING (stream, dimension, value)'),
	('SELECT s.value, item FROM oracle.sites s LEFT JOIN %s r ON r.value = s.value AND rank = 1'),
	('SELECT r.* FROM oracle.sites s, oracle.streams, %s r WHERE r.value = s.value AND r.stream = name'),
	('SELECT r.* FROM oracle.streams JOIN %s r ON stream = name')
) t (query), oracle.explain_join(query);

SELECT topk_drop('pages'), topk_drop('other');
DROP SCHEMA oracle CASCADE;
