-- Loading and reading 30 days of Zipf 1.1 events: streams on sinks, and an hourly rollup of hll.
SET TimeZone = 'UTC';
SET client_min_messages = warning;
SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'hll') AS has_hll \gset
\o /dev/null
SELECT setseed(0.5);
CREATE TABLE events AS SELECT timestamptz '2024-03-01' + (n - 1) * interval '30d' / :rows AS ts,
	floor((1 - random() * (1 - 1e6::float8 ^ -0.1)) ^ -10)::text AS item,
	(random() * 1e6)::integer AS member, n % 10 AS amount
FROM generate_series(1, :rows) n;
CREATE TABLE expected AS SELECT item, count(DISTINCT member) AS members FROM events GROUP BY 1;

CREATE FUNCTION measure_ms(sql text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
	start_time timestamptz := clock_timestamp();
BEGIN
	EXECUTE sql;
	RETURN round(extract(epoch FROM clock_timestamp() - start_time) * 1000, 1);
END
$$;
CREATE TABLE results (method text, write_ms numeric, refresh_ms numeric, read_ms numeric,
	size_kb bigint, mean_error_percent numeric);
CREATE FUNCTION get_mean_error() RETURNS numeric LANGUAGE plpgsql AS $$
BEGIN
	RETURN (SELECT round(avg(abs(value::numeric - members) / members) * 100, 2)
		FROM ranked JOIN expected USING (item));
END
$$;

CREATE PROCEDURE measure_stream(method text, measures text[], measure text) LANGUAGE plpgsql AS $$
DECLARE
	result results := ROW(method, NULL, NULL, NULL, NULL, NULL);
BEGIN
	CREATE TABLE sink (LIKE events) USING topk_sink;
	PERFORM topk_create('bench', 'sink', 'item', 'ts', measures => measures, refresh_every => NULL);
	COMMIT;
	result.write_ms := measure_ms('INSERT INTO sink TABLE events');
	COMMIT;
	result.refresh_ms := measure_ms($sql$SELECT topk_refresh('bench', '2024-03-31 01:00')$sql$);
	COMMIT;
	result.read_ms := measure_ms(format($sql$CREATE TABLE ranked AS SELECT item, value
		FROM topk_query('bench', k => 100, measure => %L, since => '2024-03-01', until => '2024-03-31')$sql$,
		measure));
	result.size_kb := (SELECT sum(pg_column_size(summary)) / 1024 FROM topk_internal.bucket);
	result.mean_error_percent := CASE WHEN measure = 'members' THEN get_mean_error() END;
	INSERT INTO results SELECT (result).*;
	PERFORM topk_drop('bench');
	DROP TABLE sink, ranked;
END
$$;
CALL measure_stream('count', '{}', 'count');
CALL measure_stream('count, sum, distinct',
	'{"sum(amount) AS amount", "count(DISTINCT member) AS members"}', 'members');

\if :has_hll
CREATE EXTENSION hll;
INSERT INTO results (method, write_ms) SELECT 'hll by hour and item', measure_ms($$
	CREATE TABLE rollup AS SELECT date_trunc('hour', ts) AS hour, item, count(*), sum(amount),
		hll_add_agg(hll_hash_integer(member), 12, 6) AS members FROM events GROUP BY 1, 2$$);
UPDATE results SET size_kb = pg_table_size('rollup') / 1024, read_ms = measure_ms($$
	CREATE TABLE ranked AS SELECT item, hll_cardinality(hll_union_agg(members)) AS value
	FROM rollup GROUP BY 1 ORDER BY 2 DESC LIMIT 100$$) WHERE method LIKE 'hll%';
\endif
\o
TABLE results;
