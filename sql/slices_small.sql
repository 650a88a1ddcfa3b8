-- Small slices keep raw events outside the buckets. Every read gives the same results for them.
\set ECHO none
\i test/oracle.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
SET timezone = 'UTC';
SET client_min_messages = warning;

-- random() differs between versions, even with a seed.
CREATE SEQUENCE oracle.random_state;
CREATE FUNCTION oracle.next_random() RETURNS float8 LANGUAGE sql
RETURN (hashint8extended(nextval('oracle.random_state'), 0) & 1073741823) / 1073741824.0::float8;
CREATE TABLE small (ts timestamptz, item text, weight integer, value text);
CREATE INDEX ON small (value);
CREATE VIEW oracle.truth AS TABLE small;
SELECT topk_create('small', 'small', 'item', 'ts', weight => 'weight', dimensions => '{value}', k => 5,
	windows => '{2m,all}', keep_minutes => '1 hour', time_zone => 'UTC', refresh_every => NULL,
	reconcile_after => NULL);
SELECT topk_refresh('small', '2024-03-01 23:50');

-- One event for each of 300 slices, and "count" more for each of the slices 0 to 3.
CREATE FUNCTION oracle.ingest(at timestamptz, count integer, age interval DEFAULT '90s') RETURNS void
LANGUAGE sql AS $$
	INSERT INTO small SELECT at - oracle.next_random() * age, 'i' || floor(oracle.next_random() * 8),
		1 + floor(oracle.next_random() * 3), slice
	FROM (SELECT generate_series(0, 299) UNION ALL SELECT i % 4 FROM generate_series(1, 4 * count) i
		UNION ALL SELECT 299 FROM generate_series(1, 1200 * count)) slices (slice);
	SELECT topk_refresh('small', at);
$$;
CREATE FUNCTION oracle.check_slices() RETURNS text LANGUAGE sql AS $$
	SELECT oracle.summarize_results(r) FROM unnest('{0,3,100}'::text[]) slice, LATERAL (
		SELECT * FROM oracle.compare_range('small', '2024-03-01 23:52:20', '2024-03-01 23:57:10', slice)
		UNION ALL SELECT * FROM oracle.compare_range('small', '2024-03-01', '2024-03-03', slice)
		UNION ALL SELECT h.* FROM unnest('{minute,hour,day}'::text[]) period,
			oracle.compare_history('small', period, slice => slice) h
		UNION ALL SELECT * FROM oracle.find_violations(5, ARRAY(
			SELECT ROW(name, slice, t.*)::oracle.ranked
			FROM unnest('{2m,all}'::text[]) name, topk('small', name, dimension => 'value', value => slice) t))
		UNION ALL SELECT 1, format('%s: the days of %s omit events', slice, count(*))
			FROM topk_history_by_slice WHERE stream = 'small' AND value = slice AND period = 'day' AND rank = 1
			HAVING sum(total) IS DISTINCT FROM (SELECT sum(weight) FROM small WHERE value = slice)) r
$$;
CREATE VIEW oracle.levels AS
SELECT level = 9 AS is_raw, count(DISTINCT slice) AS slices FROM topk_internal.bucket
WHERE stream > 0 AND slice <> 0 GROUP BY 1 ORDER BY 1;

-- Only the busy slice has buckets, also after parts are compacted and a day ends.
SELECT count(oracle.ingest(timestamptz '2024-03-01 23:52' + i * interval '1 minute', 1))
FROM generate_series(0, 9) i;
TABLE oracle.levels;
SELECT max(count) < 8 FROM (SELECT count(*) FROM topk_internal.bucket WHERE level = 9 GROUP BY slice) parts;
SELECT oracle.check_slices();

-- topk_query() decays raw events, sums slices, and picks items.
SELECT count(*), bool_and(expected BETWEEN min_value AND max_value), bool_and(max_value - min_value < 0.1)
FROM topk_query('small', 'all', filters => '{"value": ["100", "101"]}') q, LATERAL (
	SELECT sum(weight) AS expected FROM small WHERE value IN ('100', '101') AND item = q.item) truth;
SELECT value = (SELECT sum(weight) FROM small WHERE value = '0' AND item = 'i3')
FROM topk_query('small', 'all', filters => '{"value": "0"}', items => '{i3}');
SELECT count(*), bool_and(abs(count - expected) = 0)
FROM topk_series('small', '2024-03-01 23:50', '2024-03-02 00:02', '4 minutes', items => '{i1,i2}',
	dimension => 'value', value => '0') s, LATERAL (
	SELECT coalesce(sum(weight), 0) AS expected FROM small
	WHERE value = '0' AND item = s.item AND ts >= window_start AND ts < window_end) truth;

-- Nothing is due for a small slice when minutes, hours and days end.
CREATE TEMP TABLE slices_before AS SELECT ctid AS tid FROM topk_internal.slice;
SELECT topk_refresh('small', '2024-03-02 00:30');
SELECT count(*) FROM (SELECT ctid FROM topk_internal.slice EXCEPT TABLE slices_before) changed;

-- A late event raises the version of its bucket, and a slice that gets busy is materialized.
INSERT INTO small VALUES ('2024-03-01 23:55', 'late', 50, '100');
INSERT INTO small SELECT '2024-03-02 00:30', 'busy', 1, '3' FROM generate_series(1, 600);
SELECT topk_refresh('small', '2024-03-02 00:31');
SELECT DISTINCT version FROM topk_history_by_slice
WHERE stream = 'small' AND value = '100' AND period = 'day' AND window_start = '2024-03-01';
SELECT oracle.check_slices();

-- Reconciliation replaces the raw events of its range, and keeps the others.
SELECT oracle.ingest('2024-03-02 01:20', 0);
SELECT count(*) FROM topk_reconcile('small', '2024-03-01 23:00', '2024-03-02 00:00');
TABLE oracle.levels;
SELECT oracle.check_slices();

-- A forgotten item is erased from raw events, and its weight stays in the totals.
INSERT INTO small SELECT '2024-03-02 01:20', 'secret', 9, i FROM generate_series(0, 299) i;
SELECT topk_refresh('small', '2024-03-02 01:21');
SELECT count(DISTINCT slice) FROM topk_internal.bucket WHERE level = 9 AND position('secret' IN summary) > 0;
SELECT topk_forget('small', 'secret');
SELECT count(*) FROM topk_internal.bucket WHERE position('secret' IN summary) > 0;
SELECT DISTINCT total = (SELECT sum(weight) FROM small WHERE value = '100')
FROM topk('small', 'all', dimension => 'value', value => '100');

-- A slice whose days have expired stays while the window "all" reads it.
CREATE VIEW oracle.stored AS SELECT (SELECT slice_count FROM topk_internal.progress),
	(SELECT count(*) FROM topk_internal.slice WHERE stream > 0 AND id <> 0) AS slices,
	(SELECT count(DISTINCT slice) FROM topk_internal.bucket WHERE slice <> 0) AS with_buckets,
	(SELECT count(DISTINCT slice) FROM topk_internal.ranking WHERE slice <> 0) <= 2 AS few_rankings;
SELECT topk_alter('small', keep_hours => '1 day', keep_days => '2 days');
INSERT INTO small SELECT '2024-03-09', 'kept', 1, i FROM unnest('{3,new}'::text[]) i;
SELECT topk_refresh('small', '2024-03-09');
SELECT slice_count, slices, with_buckets FROM oracle.stored;
SELECT topk_alter('small', windows => '{2m}');
TABLE oracle.stored;
INSERT INTO small VALUES ('2024-03-20', 'kept', 1, 'newer');
SELECT topk_refresh('small', '2024-03-20');
TABLE oracle.stored;
-- Those of a dropped dimension go, with events that were waiting for their time.
INSERT INTO small VALUES ('2024-03-21', 'future', 1, 'future');
SELECT topk_alter('small', dimensions => '{}');
SELECT topk_refresh('small', '2024-03-21');
TABLE oracle.stored;

SELECT topk_drop('small');
DROP SCHEMA oracle CASCADE;
DROP TABLE small;
