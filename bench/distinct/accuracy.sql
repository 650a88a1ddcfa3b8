-- Compares the top 100 by distinct members with GROUP BY, over ranges that end with the data.
SET TimeZone = 'UTC';
SET client_min_messages = warning;
CREATE TABLE events (ts timestamptz, item text, member text);
CREATE TABLE results (data text, range interval, recall numeric, mean_error_percent numeric,
	bounds_held numeric, exact_rows bigint, false_exact_rows bigint, size_ratio numeric);

CREATE FUNCTION get_size_ratio() RETURNS numeric LANGUAGE sql AS $$
	SELECT round(sum(pg_column_size(summary))::numeric
		/ sum(pg_column_size(summary)) FILTER (WHERE slice = 0), 1)
	FROM topk_internal.bucket
$$;

-- An item is recalled if its true count reaches the true 100th.
CREATE FUNCTION record_accuracy(name text, range interval, end_time timestamptz) RETURNS void
LANGUAGE sql AS $$
	INSERT INTO results
	WITH expected AS (
		SELECT item, count(DISTINCT member COLLATE "C") AS members FROM events
		WHERE ts >= end_time - range GROUP BY item),
	top AS (SELECT min(members) AS least_members, count(*) AS item_count
		FROM (SELECT members FROM expected ORDER BY 1 DESC LIMIT 100) t)
	SELECT name, range,
		round(count(*) FILTER (WHERE members >= least_members)::numeric / min(item_count), 2),
		round(avg(abs(value - members) / members) * 100, 2),
		round(avg((members BETWEEN min_value AND max_value)::integer), 2),
		count(*) FILTER (WHERE is_exact), count(*) FILTER (WHERE is_exact AND value <> members),
		get_size_ratio()
	FROM topk_query('bench', k => 100, measure => 'members', since => end_time - range,
		until => end_time) LEFT JOIN expected USING (item), top
$$;

CREATE PROCEDURE measure_accuracy(name text, ranges interval[]) LANGUAGE plpgsql AS $$
DECLARE
	end_time timestamptz := (SELECT date_trunc('hour', max(ts)) + '1h' FROM events);
BEGIN
	PERFORM topk_create('bench', 'events', 'item', 'ts', keep_hours => NULL, refresh_every => NULL,
		measures => '{"count(DISTINCT member) AS members"}');
	PERFORM topk_refresh('bench', end_time + '5min');
	PERFORM record_accuracy(name, range, end_time) FROM unnest(ranges) range;
	PERFORM topk_drop('bench');
	TRUNCATE events;
END
$$;

-- The real data has no members of its own, so other columns take their place.
\if :has_real_data
CREATE TABLE loaded (ts timestamptz, item text, weight bigint, dimension text);
\copy loaded FROM PROGRAM 'gzip -dc "$TOPK_TEST_DATA/online_retail.csv.gz"' CSV HEADER
INSERT INTO events SELECT ts, item, ts || dimension FROM loaded;
CALL measure_accuracy('online_retail: products by orders', '{1h,1d,30d,400d}');
TRUNCATE loaded;
\copy loaded FROM PROGRAM 'gzip -dc "$TOPK_TEST_DATA/nasa_http.csv.gz"' CSV HEADER
INSERT INTO events SELECT ts, item, ts FROM loaded;
CALL measure_accuracy('nasa_http: URLs by seconds', '{1h,1d}');
TRUNCATE loaded;
\copy loaded FROM PROGRAM 'gzip -dc "$TOPK_TEST_DATA/wikipedia_edits.csv.gz"' CSV HEADER
INSERT INTO events SELECT ts, dimension, item FROM loaded;
CALL measure_accuracy('wikipedia_edits: wikis by pages', '{1h,1d}');
\endif

-- Items follow Zipf 1.1 or 0.8 over 1M keys, and members are uniform over 1M.
SELECT setseed(0.5) \g /dev/null
INSERT INTO events SELECT timestamptz '2024-03-01' + (n - 1) * interval '30d' / :rows,
	floor((1 - random() * (1 - 1e6::float8 ^ -0.1)) ^ -10), floor(random() * 1e6)
FROM generate_series(1, :rows) n;
CALL measure_accuracy('Zipf 1.1 over 30 days', '{10min,1h,1d,30d}');
INSERT INTO events SELECT timestamptz '2024-03-01' + (n - 1) * interval '1d' / :rows,
	floor((1 + random() * (1e6::float8 ^ 0.2 - 1)) ^ 5), floor(random() * 1e6)
FROM generate_series(1, :rows) n;
CALL measure_accuracy('Zipf 0.8 over 1 day', '{10min,1h,1d}');

-- The same keys arrive over an hour, with a refresh every minute, and windows are read.
SELECT topk_create('bench', 'events', 'item', 'ts', refresh_every => NULL,
	measures => '{"count(DISTINCT member) AS members"}') \g /dev/null
\o /dev/null
SELECT format($$INSERT INTO events SELECT %1$L::timestamptz - (1 + n %% 60) * interval '1s',
		floor((1 + random() * (1e6::float8 ^ 0.2 - 1)) ^ 5), floor(random() * 1e6)
	FROM generate_series(1, %2$s) n$$, step_end, :rows / 60),
	format($$SELECT topk_refresh('bench', %L)$$, step_end)
FROM generate_series(timestamptz '2024-03-01 00:01', '2024-03-01 01:00', '1min') step_end \gexec
\o
SELECT record_accuracy('Zipf 0.8, refreshed live', range, '2024-03-01 01:00')
FROM unnest('{5min,1h}'::interval[]) range \g /dev/null

TABLE results;
