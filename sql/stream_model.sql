-- Seeded random histories: every read of a stream against plain SQL over its source.
\set ECHO none
\i test/oracle.sql
\set ECHO all
SET client_min_messages = warning;
SET jit = off;

CREATE TABLE events (ts timestamptz, item text, weight bigint, value text);
CREATE INDEX ON events (ts);
CREATE VIEW oracle.truth AS TABLE events;

-- In [0, 1), and the same on every platform and version.
CREATE SEQUENCE oracle.random_state;
CREATE FUNCTION oracle.next_random() RETURNS float8 LANGUAGE sql
RETURN (hashint8extended(nextval('oracle.random_state'), 0) & 1073741823) / 1073741824.0::float8;
CREATE FUNCTION oracle.pick_choice(VARIADIC choices text[]) RETURNS text LANGUAGE sql
RETURN choices[1 + floor(oracle.next_random() * cardinality(choices))];

-- Compares the estimates, series and exact counts of some items. Each result row is one case.
CREATE FUNCTION oracle.compare_items(since timestamptz, until timestamptz, slice text)
RETURNS SETOF oracle.result LANGUAGE sql AS $$
	WITH request AS (
		SELECT ARRAY['i1', 'i40', 'i900', 'never'] AS items, s.*,
			CASE WHEN slice IS NOT NULL THEN 'value' END AS dimension
		FROM topk_streams s WHERE stream = 'model'),
	series AS (
		SELECT r.*, lag(window_end) OVER (PARTITION BY r.item ORDER BY window_start) AS last_end
		FROM request, topk_series('model', since, until, (until - since) / 6, NULL, items,
			dimension, slice) r),
	results AS (
		SELECT 'estimate' AS call, requested_item AS item, min_count, max_count, window_start, window_end
		FROM request, unnest(items) requested_item, string_to_table(windows, ', ') w,
			topk_estimate('model', requested_item, w, dimension, slice)
		UNION ALL
		SELECT 'series', item, min_count, max_count, window_start, window_end FROM series
		UNION ALL
		SELECT 'summary', requested_item, min_count, max_count, window_start, window_end
		FROM request, unnest(items) requested_item,
			LATERAL (SELECT window_start, window_end
				FROM topk_between('model', since, until, 1, dimension, slice)) r,
			topk_estimate(topk_summary_of('model', since, until, dimension, slice), requested_item)
		UNION ALL
		SELECT 'trending', t.item, min_count, max_count, window_start, window_end
		FROM request, topk_trending('model', split_part(windows, ', ', 1), '1h', 1, dimension, slice) t
		UNION ALL
		SELECT 'exact', item, count, count, window_start, window_end FROM topk_exact_counts
		WHERE stream = 'model' AND slice IS NULL AND item = 'i40' AND window_start >= since
		UNION ALL
		SELECT 'exact', item, count, count, window_start, window_end FROM topk_exact_counts_by_slice
		WHERE stream = 'model' AND value = slice AND item = 'i40' AND window_start >= since)
	SELECT 1, CASE WHEN n NOT BETWEEN min_count AND max_count
		THEN format('%s: %s, expected %s', slice, a, n) END
	FROM results a, LATERAL (
		SELECT coalesce(sum(weight), 0) AS n FROM events e
		WHERE e.item = a.item AND (slice IS NULL OR value = slice) AND
			ts >= coalesce(window_start, '-infinity') AND ts < window_end) truth
	UNION ALL
	SELECT 0, format('gap before %s', window_start) FROM series WHERE window_start <> last_end
$$;

CREATE PROCEDURE oracle.run_model(seed integer, zone text, clock timestamptz, signed boolean,
	exact boolean, rounds integer, burst integer)
LANGUAGE plpgsql AS $$
DECLARE
	added_windows boolean := false;
	time_spread interval;
	since timestamptz;
	until timestamptz;
	slice text;
	result oracle.result;
	case_count bigint := 0;
	dropped boolean := false;
BEGIN
	PERFORM setval('oracle.random_state', seed * 1e9::bigint);
	TRUNCATE events;
	PERFORM topk_create('model', 'events', 'item', 'ts', weight => 'weight', dimensions => '{value}',
		k => 5, windows => '{10s,5m,1h,1d,all}', time_zone => zone, refresh_every => NULL,
		exact => exact, keep_minutes => oracle.pick_choice('1h', '2d')::interval,
		keep_hours => oracle.pick_choice('1d', '90d')::interval, keep_days => oracle.pick_choice('3d', NULL)::interval);

	FOR round IN 1..rounds LOOP
		time_spread := oracle.pick_choice('2s', '1min', '20min', '5h', '3d', '800d');
		PERFORM set_config('TimeZone', oracle.pick_choice('UTC', 'Asia/Tokyo', 'America/St_Johns'), true);
		INSERT INTO events
		SELECT to_timestamp(extract(epoch FROM clock) + extract(epoch FROM time_spread) * (0.1 - oracle.next_random() ^ 3)),
			'i' || floor(20000 ^ oracle.next_random()),
			CASE WHEN signed THEN floor(oracle.next_random() * 15) - 5 ELSE 1 + floor(oracle.next_random() * 3) END,
			oracle.pick_choice('a', 'a', 'a', 'b', NULL)
		FROM generate_series(1, (CASE WHEN round = 3 THEN burst ELSE 3000 * oracle.next_random() ^ 3 END)::int);

		clock := clock + oracle.next_random() * oracle.pick_choice('0s', '3s', '2min', '40min', '3h', '30h')::interval;
		PERFORM topk_refresh('model', clock);

		since := clock - oracle.next_random() * oracle.pick_choice('1min', '1h', '6h', '4d')::interval - interval '1s';
		until := since + (0.1 + oracle.next_random()) * (clock - since);
		CASE floor(oracle.next_random() * 10)
		WHEN 0 THEN
			PERFORM topk_alter('model', k => 1 + (oracle.next_random() * 20)::int);
		WHEN 1 THEN
			PERFORM topk_alter('model', windows => oracle.pick_choice('{45s,30m,20h,70d}', '{2m,3d,all}')::text[]);
			added_windows := true;
		WHEN 2 THEN
			PERFORM topk_alter('model', keep_minutes => oracle.pick_choice('0', '5d')::interval,
				close_after => oracle.pick_choice('0', '1h')::interval);
		WHEN 3, 4 THEN
			-- A correction to closed hours, which reconciliation must propagate to every level.
			UPDATE events SET weight = weight + 1, item = 'i' || length(item), value = nullif('b', value)
			WHERE hashtext(item) % 5 = 0 AND ts >= since AND EXISTS (
				SELECT FROM topk_reconcile('model', since, until) WHERE ts >= window_start AND ts < window_end);
			PERFORM topk_reconcile('model', since, until);
		ELSE
		END CASE;

		slice := oracle.pick_choice(NULL, 'a', 'b');
		FOR result IN
			SELECT * FROM oracle.compare_windows('model', NOT added_windows)
			UNION ALL SELECT * FROM oracle.compare_range('model', since, until, slice)
			UNION ALL SELECT * FROM oracle.compare_history('model', 'minute', clock - interval '12 min', slice)
			UNION ALL SELECT * FROM oracle.compare_history('model', 'hour', clock - interval '5h', slice)
			UNION ALL SELECT * FROM oracle.compare_history('model', 'day', clock - interval '3d', slice)
			UNION ALL SELECT * FROM oracle.compare_items(since, until, slice)
		LOOP
			ASSERT result.violation IS NULL, format('seed %s, round %s: %s', seed, round, result.violation);
			case_count := case_count + result.case_count;
		END LOOP;
		dropped := dropped OR (topk_estimate(topk_summary_of('model', '-infinity', clock), 'never')).max_count > 0;
	END LOOP;

	ASSERT (SELECT events + events_future FROM topk_streams) = (SELECT count(*) FROM events);
	ASSERT case_count > 0, 'the oracle checked 0 cases';
	RAISE INFO 'seed %: % cases checked', seed, case_count;
	ASSERT dropped, 'no summary ever dropped an item';
	PERFORM topk_drop('model');
END
$$;

CALL oracle.run_model(1, 'UTC', '2024-12-31 22:58', signed => false, exact => false, rounds => 14, burst => 9000);
CALL oracle.run_model(2, 'Asia/Kathmandu', '2024-06-01', signed => true, exact => false, rounds => 14, burst => 9000);
CALL oracle.run_model(3, 'Australia/Lord_Howe', '2024-04-04', signed => true, exact => true, rounds => 14, burst => 9000);
CALL oracle.run_model(4, 'America/Havana', '2024-11-01', signed => false, exact => true, rounds => 14, burst => 9000);

DROP SCHEMA oracle CASCADE;
DROP TABLE events;
