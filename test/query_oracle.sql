-- Compares topk_query() with GROUP BY. A test includes test/oracle.sql and this file, and fills
-- oracle.visits with the events that must be counted. The ranges come from the server's own date
-- arithmetic.
CREATE TABLE oracle.visits (ts timestamptz, item text, weight integer, site_id integer, country text);
CREATE INDEX ON oracle.visits (ts);

-- Returns the range of a query and of the period before it. end_time ends the second of as_of.
CREATE FUNCTION oracle.get_query_ranges(window_name text, since timestamptz, until timestamptz,
	zone text, end_time timestamptz, window_start timestamptz,
	OUT current tstzrange, OUT previous tstzrange)
LANGUAGE plpgsql AS $$
DECLARE
	unit text := CASE WHEN window_name IN ('today', 'yesterday') THEN 'day'
		ELSE substring(window_name FROM '^(?:this|last)_(.*)') END;
	length interval := ('1 ' || unit)::interval;
	start timestamp := date_trunc(unit, (end_time - interval '1s') AT TIME ZONE zone);
BEGIN
	IF window_name ~ '^(yesterday|last_)' THEN
		current := tstzrange((start - length) AT TIME ZONE zone, start AT TIME ZONE zone);
		previous := tstzrange((start - 2 * length) AT TIME ZONE zone, lower(current));
	ELSIF unit IS NOT NULL THEN
		current := tstzrange(start AT TIME ZONE zone, end_time);
		since := (start - length) AT TIME ZONE zone;
		previous := tstzrange(since, least(since + (end_time - lower(current)), lower(current)));
	ELSIF window_name <> 'all' THEN
		window_start := coalesce(window_start, end_time - window_name::interval);
		ASSERT end_time - window_start BETWEEN window_name::interval AND
			window_name::interval * 1.02 + '61s', 'the rolling window starts at ' || window_start;
		current := tstzrange(window_start, end_time);
		previous := tstzrange(window_start - window_name::interval, window_start);
	ELSE
		current := tstzrange(since, least(until, end_time));
		previous := tstzrange(since - (upper(current) - since), since);
	END IF;
END
$$;

-- Returns the value of each item in a range. Ages count from "origin".
CREATE FUNCTION oracle.sum_visits(range tstzrange, filters jsonb, half_life interval,
	origin timestamptz, excluded_items text[])
RETURNS TABLE (item text, expected numeric) LANGUAGE sql STABLE AS $$
	SELECT item, sum(CASE WHEN half_life IS NULL THEN weight ELSE (weight * 2 ^ greatest(-200,
		date_part('epoch', ts - origin) / date_part('epoch', half_life)))::numeric END)
	FROM oracle.visits
	WHERE ts >= coalesce(lower(range), '-infinity') AND ts < upper(range)
		AND item <> ALL (coalesce(excluded_items, '{}'))
		AND (filters -> 'site_id' IS NULL OR filters -> 'site_id' @> to_jsonb(site_id))
		AND (filters -> 'country' IS NULL OR filters -> 'country' @> to_jsonb(country))
	GROUP BY item
$$;

-- Runs one query, and returns its violations; each range or step is one case. With expects_exact,
-- all values and totals must be exact, and with expects_exact_previous the previous ones too.
CREATE FUNCTION oracle.compare_query(name text, window_name text DEFAULT NULL,
	k integer DEFAULT NULL, filters jsonb DEFAULT NULL,
	since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL, zone text DEFAULT NULL,
	step interval DEFAULT NULL, half_life interval DEFAULT NULL, threshold numeric DEFAULT NULL,
	items text[] DEFAULT NULL, excluded_items text[] DEFAULT NULL,
	expects_exact boolean DEFAULT false, expects_exact_previous boolean DEFAULT false)
RETURNS SETOF oracle.result LANGUAGE plpgsql SET jit = off SET TimeZone = 'UTC' AS $$
DECLARE
	s record := (SELECT t FROM topk_streams t WHERE stream = name);
	label text := concat_ws(' ', name, window_name, k, filters, since, until, zone, step, half_life,
		threshold, items, excluded_items);
	rows jsonb := (
		SELECT jsonb_agg(q) FROM topk_query(name, window_name, k, NULL, filters, since, until, zone,
			step, half_life, threshold, items, excluded_items, expects_exact_previous) q);
	ranges record := oracle.get_query_ranges(window_name, since, until, coalesce(zone, s.time_zone),
		date_trunc('second', s.as_of) + '1s', (rows -> 0 ->> 'window_start')::timestamptz);
	origin timestamptz := least(s.as_of, upper(ranges.current));
	page record;
	next_start timestamptz := lower(ranges.current);
BEGIN
	FOR page IN
		SELECT (r ->> 'window_start')::timestamptz AS start,
			(r ->> 'window_end')::timestamptz AS stop, jsonb_agg(r) AS rows
		FROM jsonb_array_elements(rows) r GROUP BY 1, 2
		UNION ALL
		SELECT lower(ranges.current), upper(ranges.current), '[]' WHERE rows IS NULL
		ORDER BY 2
	LOOP
		RETURN NEXT (1, NULL)::oracle.result;
		RETURN QUERY
		WITH actual AS (
			SELECT * FROM jsonb_to_recordset(page.rows) r (rank integer, item text, value numeric,
				min_value numeric, max_value numeric, is_exact boolean, is_rank_certain boolean,
				share float8, total numeric, confidence float8, measures jsonb, measure_bounds jsonb,
				previous_value numeric, previous_rank integer)),
		truth AS (
			SELECT *, row_number() OVER (ORDER BY expected DESC, item COLLATE "C") AS true_rank
			FROM oracle.sum_visits(tstzrange(page.start, page.stop), filters, half_life, origin,
				excluded_items)),
		previous AS (
			SELECT item, expected AS before,
				row_number() OVER (ORDER BY expected DESC, item COLLATE "C") AS rank_before
			FROM oracle.sum_visits(ranges.previous, filters, NULL, NULL, excluded_items)
			WHERE expects_exact_previous),
		joined AS (
			SELECT a.*, item AS name, coalesce(expected, 0) AS n, true_rank, before, rank_before,
				sum(expected) OVER () AS true_total,
				max(coalesce(expected, 0)) OVER (ORDER BY rank DESC NULLS FIRST
					ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS max_lower_ranked
			FROM actual a FULL JOIN truth USING (item) LEFT JOIN previous USING (item)),
		violations (violation) AS (
			SELECT format('%s %s: %s, expected %s', j.name, violation, (value, min_value, max_value), n)
			FROM joined j, LATERAL (VALUES
				('is out of bounds', n NOT BETWEEN min_value - 1e-7 AND max_value + 1e-7),
				('has a value out of bounds', value NOT BETWEEN min_value AND max_value),
				('has no value', item IS NOT NULL AND value IS NULL),
				('has a wrong is_exact', is_exact <> (min_value = max_value)),
				('is not exact', expects_exact AND NOT is_exact),
				('has a wrong total', expects_exact AND total <> coalesce(true_total, 0)),
				('has a wrong share', abs(share - value / nullif(total, 0)) > 1e-9),
				('has a wrong confidence', confidence <> 1),
				('has wrong measures', measures <> jsonb_build_object('count', value)),
				('has wrong measure_bounds', measure_bounds IS DISTINCT FROM CASE WHEN NOT is_exact
					THEN jsonb_build_object('count', ARRAY[min_value, max_value]) END),
				('has a wrong is_rank_certain',
					step IS NULL AND items IS NULL AND is_rank_certain AND max_lower_ranked > n),
				('has a wrong rank', step IS NULL AND expects_exact AND item IS NOT NULL AND
					rank IS DISTINCT FROM true_rank),
				('is missing', step IS NULL AND item IS NULL AND CASE
					WHEN items IS NOT NULL THEN j.name = ANY (items) AND n >= coalesce(threshold, n)
					WHEN threshold IS NOT NULL AND k IS NULL THEN n >= threshold
					ELSE expects_exact AND true_rank <= coalesce(k, s.k) AND
						n >= coalesce(threshold, n) END),
				('was not asked for', item <> ALL (items) OR item = ANY (excluded_items) OR
					(step IS NULL AND max_value < threshold) OR (items IS NULL AND rank > k)),
				('has a wrong previous_value or previous_rank',
					expects_exact_previous AND step IS NULL AND item IS NOT NULL AND
					(previous_value, previous_rank) IS DISTINCT FROM (coalesce(before, 0), rank_before))
			) checks (violation, failed)
			WHERE failed
			UNION ALL
			SELECT 'starts at the wrong time' WHERE page.start IS DISTINCT FROM next_start AND
				(step IS NULL OR next_start IS NOT NULL))
		SELECT 0::bigint, format('%s [%s, %s): %s', label, page.start, page.stop, violation)
		FROM violations LIMIT 5;
		next_start := page.stop;
	END LOOP;
	IF next_start <> upper(ranges.current) THEN
		RETURN NEXT (0, format('%s: ends at %s', label, next_start))::oracle.result;
	END IF;
END
$$;

-- Events in the 140 days before "until", denser toward it. Items are skewed, and "seed" varies them.
CREATE FUNCTION oracle.generate_visits(until timestamptz, count integer, seed integer DEFAULT 0)
RETURNS TABLE (ts timestamptz, item text, weight integer, site_id integer, country text)
LANGUAGE sql IMMUTABLE AS $$
	SELECT until - (n::float8 / count) ^ 5 * interval '3360 hours',
		'/' || floor(60 ^ ((hashint4(n + seed) & 1023) / 1024.0)), 1 + n % 3,
		1 + abs(hashint4(n + seed + 1) / 7) % 2, ('{US,DE,IN}'::text[])[1 + n % 7 % 3]
	FROM generate_series(1, count) n
$$;

-- The questions of a web analytics dashboard, for a stream over oracle.generate_visits() with the
-- dimensions site_id and (site_id, country), and the default retention.
CREATE FUNCTION oracle.check_dashboard(name text)
RETURNS TABLE (question text, result text) LANGUAGE sql AS $$
	WITH results (question, result) AS (
		SELECT 'calendar periods', r
		FROM unnest('{today,yesterday,this_week,last_week,this_month,last_month}'::text[]) w,
			unnest('{UTC,America/New_York,Asia/Kolkata}'::text[]) z,
			oracle.compare_query(name, w, 10, '{"site_id": 1}', zone => z,
				expects_exact => z <> 'Asia/Kolkata' OR w = 'today') r
		UNION ALL
		SELECT 'the period before', r
		FROM unnest('{yesterday,last_week,last_month,1h,7 days}'::text[]) w,
			oracle.compare_query(name, w, 10, zone => 'America/New_York', expects_exact => true,
				expects_exact_previous => true) r
		UNION ALL
		SELECT 'a daily chart', r FROM oracle.compare_query(name, 'last_week', 3, '{"site_id": 2}',
			zone => 'America/New_York', step => '1 day', expects_exact => true) r
		UNION ALL
		SELECT 'two countries', r FROM unnest('{1h,this_month,all}'::text[]) w,
			oracle.compare_query(name, w, 20, '{"site_id": 1, "country": ["US", "DE"]}',
				expects_exact => true) r
		UNION ALL
		SELECT 'a threshold', r FROM unnest('{1 minute,1h,all}'::text[]) w, unnest('{1,9.5,200}'::numeric[]) t,
			oracle.compare_query(name, w, threshold => t, expects_exact => true) r
		UNION ALL
		SELECT 'a half-life', r FROM unnest('{all,1d,yesterday}'::text[]) w, unnest('{10s,1h,30d}'::interval[]) h,
			oracle.compare_query(name, w, 10, half_life => h) r
		UNION ALL
		SELECT 'a blocklist', r FROM unnest('{1h,this_week}'::text[]) w,
			oracle.compare_query(name, w, 5, excluded_items => '{/1,/3,/none}',
				expects_exact => true) r
		UNION ALL
		SELECT 'given items', r FROM unnest('{1h,last_month}'::text[]) w,
			(VALUES ('{/2,/1}'::text[]), ('{/50,/none,/1}')) i (items),
			oracle.compare_query(name, w, items => items, expects_exact => true) r)
	SELECT question, oracle.summarize_results(result) FROM results GROUP BY 1 ORDER BY 1
$$;
