-- Materialized rankings on steady skewed traffic, against GROUP BY.  The benchmarks do this at scale.
SET jit = off;
CREATE TABLE traffic (ts timestamptz, item bigint);

-- Zipf by inversion, over ten million keys.
CREATE FUNCTION pg_temp.draw_zipf(i bigint, s float8) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN floor(((1e7 ^ (1 - s) - 1) * (hashint8extended(i, 0) & 1073741823) / 1073741824.0::float8 + 1) ^ (1 / (1 - s)));

CREATE FUNCTION pg_temp.measure_accuracy(name text, k integer)
RETURNS TABLE (window_name text, recall numeric, within_a_thousandth boolean, mostly_exact boolean)
LANGUAGE sql AS $$
	SELECT w.window_name, s.* FROM topk_rankings w, LATERAL (
		WITH truth AS MATERIALIZED (
			SELECT item::text, count(*) AS n FROM traffic
			WHERE ts >= coalesce(w.window_start, '-infinity') AND ts < w.window_end GROUP BY traffic.item)
		SELECT trunc(count(*) FILTER (WHERE n >= (SELECT n FROM truth ORDER BY n DESC OFFSET k - 1 LIMIT 1))
				/ k::numeric, 2),
			bool_and(abs(count - n) <= n / 1000.0), avg(is_exact::int) >= 0.95
		FROM topk(name, w.window_name) JOIN truth USING (item)) s
	WHERE stream = name AND rank = 1
$$;

-- Two hours across midnight, with a refresh every 40 seconds.
SELECT topk_create('top100', 'traffic', 'item', 'ts', refresh_every => NULL, windows => '{1h,1d,all}'),
	topk_create('top1000', 'traffic', 'item', 'ts', refresh_every => NULL, windows => '{all}', k => 1000);
DO $$
BEGIN
	FOR batch_index IN 1..180 LOOP
		INSERT INTO traffic
		SELECT timestamptz '2024-05-01 22:30Z' + i * interval '10ms', pg_temp.draw_zipf(i, 0.8)
		FROM generate_series((batch_index - 1) * 4000, batch_index * 4000 - 1) i;
		PERFORM topk_refresh(stream, timestamptz '2024-05-01 22:30Z' + batch_index * interval '40s')
		FROM unnest('{top100,top1000}'::text[]) stream;
	END LOOP;
END
$$;
SELECT * FROM pg_temp.measure_accuracy('top100', 100);
SELECT recall >= 0.99 AS recalls FROM pg_temp.measure_accuracy('top1000', 1000);
SELECT topk_drop('top100'), topk_drop('top1000');

-- An item that is steady all hour, and in no minute's top k, ranks first for the hour.
TRUNCATE traffic;
SELECT topk_create('hour', 'traffic', 'item', 'ts', refresh_every => NULL, k => 10);
DO $$
BEGIN
	FOR minute IN 0..59 LOOP
		INSERT INTO traffic SELECT timestamptz '2024-05-01 10:00Z' + minute * interval '1 min',
			CASE WHEN i > 0 THEN minute * 10000 + i ELSE -1 END
		FROM generate_series(0, 1000) i, generate_series(1, CASE WHEN i > 0 THEN 3 ELSE 2 END);
		PERFORM topk_refresh('hour', timestamptz '2024-05-01 10:01Z' + minute * interval '1 min');
	END LOOP;
END
$$;
SELECT topk_refresh('hour', '2024-05-01 11:00Z');
SELECT count(*) AS minutes_that_rank_it FROM topk_history WHERE period = 'minute' AND item = '-1';
SELECT item, count, is_exact, is_rank_certain FROM topk('hour', '1h', 1);
SELECT topk_drop('hour');

-- All time does not lose accuracy with age: 200 days, each too large to keep whole.
TRUNCATE traffic;
SELECT topk_create('old', 'traffic', 'item', 'ts', refresh_every => NULL, windows => '{all}', k => 10,
	keep_minutes => '0', keep_hours => '0', keep_days => '5 days');
DO $$
BEGIN
	FOR day IN 1..200 LOOP
		INSERT INTO traffic SELECT timestamptz '2024-01-01Z' + day * interval '24h', pg_temp.draw_zipf(i, 1.1)
		FROM generate_series(day * 3000, day * 3000 + 2999) i;
		PERFORM topk_refresh('old', timestamptz '2024-01-02Z' + day * interval '24h');
	END LOOP;
END
$$;
SELECT * FROM pg_temp.measure_accuracy('old', 10);
SELECT topk_drop('old');
DROP TABLE traffic;
