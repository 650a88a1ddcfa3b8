-- Series, trends, documents and views.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE posts (ts timestamptz, tag text, country text, n int DEFAULT 1);
SELECT topk_create('tags', 'posts', 'tag', 'ts', 'n', dimensions => '{country}', k => 5,
	refresh_every => NULL, keep_days => '100 days');
SELECT topk_json('tags', '5m');

-- Twelve five-minute steps of baseline, and then the window.
INSERT INTO posts
SELECT timestamptz '2024-05-01 10:55' + step * interval '5 min', tag, 'US', counts[1 + step / 12]
FROM generate_series(0, 12) step, (VALUES ('steady', '{1000,1000}'::int[]), ('viral', '{5,500}'),
	('blip', '{0,2}'), ('fading', '{300,10}')) t (tag, counts)
WHERE counts[1 + step / 12] > 0;
SELECT topk_refresh('tags', '2024-05-01 12:00');
SELECT rank, item, count, round(expected) AS expected, round(score::numeric, 1) AS score, previous_rank
FROM topk_trending('tags', '5m', '1h');
SELECT item FROM topk_trending('tags', '5m', '1h', 1, 'country', 'US');

-- Time before the first event does not dilute the baseline.
SELECT item, round(expected) AS expected FROM topk_trending('tags', '5m', '1 day') WHERE item = 'steady';
SELECT * FROM topk_trending('tags', 'all', '1h');
SELECT * FROM topk_trending('tags', '5m', '0');

SELECT jsonb_pretty(topk_json('tags', '5 minutes', 1, 'country', 'US'));
SELECT topk_json('tags', 'all', 1) -> 'window_start' AS all_starts;

-- A series has no gaps, and ends at as_of.
SELECT rank, item, count, total, window_start, window_end
FROM topk_series('tags', '2024-05-01 11:48', '2024-05-01 13:00', '4 min', 2);
SELECT item, count, window_start
FROM topk_series('tags', '2024-05-01 10:30', '2024-05-01 12:00', '1h', items => '{blip,none,blip}');

-- The step rounds up to the buckets still kept, and an expired step is NULL.
INSERT INTO posts VALUES ('2024-04-20 10:07', 'old'), ('2024-01-23 10:00', 'old'), ('2024-01-10', 'old');
SELECT topk_refresh('tags', '2024-05-01 12:00');
SELECT count, window_start, window_end
FROM topk_series('tags', '2024-04-20 10:00', '2024-04-20 12:00', '1 min', items => '{old}');
SELECT count, total, window_start, window_end
FROM topk_series('tags', '2024-01-21', '2024-01-24', '1 hour', items => '{old}');
SELECT count, window_start, window_end
FROM topk_series('tags', '2024-02-10', 'infinity', '1 month', items => '{old}');
SELECT * FROM topk_series('tags', '2024-01-01', '2024-02-01', '0');
SELECT topk_drop('tags');

-- An item that the baseline has dropped is not called new.  It is steady at 3 a minute.
TRUNCATE posts;
SELECT topk_create('tags', 'posts', 'tag', 'ts', 'n', k => 5, refresh_every => NULL);
INSERT INTO posts SELECT timestamptz '2024-05-01 09:00' + m * interval '1 min', i::text, NULL, 4
FROM generate_series(0, 19) m, generate_series(1, 3000) i;
INSERT INTO posts SELECT timestamptz '2024-05-01 09:00' + m * interval '1 min', 'quiet', NULL, 3
FROM generate_series(0, 19) m;
SELECT topk_refresh('tags', '2024-05-01 09:24:59');
INSERT INTO posts VALUES ('2024-05-01 09:21', 'quiet', NULL, 15), ('2024-05-01 09:21', 'rising', NULL, 90);
SELECT topk_refresh('tags', '2024-05-01 09:25');
SELECT min_count, max_count FROM topk_estimate(topk_summary_of('tags', '2024-05-01', '2024-05-01 09:20'), 'quiet');
SELECT item, score > 3 AS is_surprising FROM topk_trending('tags', '5m', '20 min');
SELECT topk_drop('tags');

-- Conditions on a view narrow what it reads, and never what it answers.
TRUNCATE posts;
SELECT topk_create('tags', 'posts', 'tag', 'ts', dimensions => '{country, n}', refresh_every => NULL),
	topk_create('other', 'posts', 'country', 'ts', refresh_every => NULL);
INSERT INTO posts SELECT timestamptz '2024-05-01' + i * interval '7s', 't' || i % 150, 'c' || i % 40, i % 3
FROM generate_series(1, 3000) i;
SELECT topk_refresh('tags', '2024-05-01 05:50'), topk_refresh('other', '2024-05-01 05:50');

CREATE FUNCTION pg_temp.explain_view(view text, condition text, OUT expected bigint, OUT read bigint,
	OUT same boolean, OUT estimate_is_near boolean)
LANGUAGE plpgsql AS $$
DECLARE
	plan json;
BEGIN
	EXECUTE format('EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM %I WHERE %s', view, condition) INTO plan;
	plan := plan -> 0 -> 'Plan';
	expected := (plan ->> 'Actual Rows')::numeric;
	read := expected + coalesce((plan ->> 'Rows Removed by Filter')::numeric, 0);
	estimate_is_near := (plan ->> 'Plan Rows')::numeric / greatest(expected, 1) BETWEEN 0.05 AND 20;
	EXECUTE format('WITH everything AS MATERIALIZED (TABLE %I) SELECT count(*) = $1 FROM everything WHERE %s',
		view, condition) INTO same USING expected;
END
$$;
SELECT p.*, condition FROM (VALUES
	('topk_rankings', $$stream = 'tags' AND window_name = '1h' AND rank <= 10$$),
	('topk_rankings', $$stream IN ('other', 'none', 'other') AND 3::bigint > rank$$),
	('topk_rankings_by_slice', $$dimension = 'country' AND value = 'c7' AND window_name = 'all'$$),
	('topk_rankings_by_slice', $$value IN ('c7', '1') AND rank = 1$$),
	('topk_history', $$stream = 'tags' AND period = 'hour' AND window_start = '2024-05-01 02:00'$$),
	('topk_history', $$period = 'minute' AND rank = 1 AND window_start BETWEEN
		timestamp '2024-05-01 02:10' AND '2024-05-01 02:40'$$),
	('topk_history_by_slice', $$dimension = 'n' AND period = 'day' AND window_start >= date '2024-05-01'$$)
) t (view, condition), pg_temp.explain_view(view, condition) p;

-- Also where the values come from another table's rows.
SELECT c, top.* FROM unnest('{c1,c2,none}'::text[]) c LEFT JOIN LATERAL (
	SELECT item, count FROM topk_rankings_by_slice
	WHERE stream = 'tags' AND value = c AND window_name = 'all' LIMIT 1) top ON true;

-- A cursor keeps reading the ranking that it started on.
BEGIN;
DECLARE ranking CURSOR FOR SELECT window_name, total FROM topk_rankings WHERE rank = 1 AND window_name = 'all';
FETCH 1 FROM ranking;
INSERT INTO posts VALUES ('2024-05-01', 'late', 'c1');
SELECT topk_refresh('tags', '2024-05-01 05:50');
FETCH 1 FROM ranking;
COMMIT;

SELECT topk_drop('tags'), topk_drop('other');
DROP TABLE posts;
