-- Compares the results of a stream with GROUP BY. A test includes this file, and defines
-- oracle.truth (ts, item, weight, value) as the events that must be counted. Each check_* function
-- returns "N cases checked", followed by one line per violation, and raises an error if N is 0. To
-- combine several comparisons, aggregate the rows of the compare_* functions with
-- oracle.summarize_results().
CREATE SCHEMA oracle;

CREATE TYPE oracle.ranked AS (
	label text, value text, rank integer, item text, count bigint, min_count bigint,
	max_count bigint, is_exact boolean, is_rank_certain boolean, share float8, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz);

-- A number of checked cases, or one violation.
CREATE TYPE oracle.result AS (case_count bigint, violation text);

CREATE FUNCTION oracle.format_results(results oracle.result[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	total_cases bigint := (SELECT sum(case_count) FROM unnest(results));
	violations text := (SELECT string_agg(violation, E'\n') FROM unnest(results));
BEGIN
	IF coalesce(total_cases, 0) = 0 THEN
		RAISE 'the oracle checked 0 cases' USING DETAIL = coalesce(violations, 'No row was compared.');
	END IF;
	RETURN concat_ws(E'\n', total_cases || ' cases checked', violations);
END
$$;

CREATE FUNCTION oracle.append_result(results oracle.result[], result oracle.result)
RETURNS oracle.result[] LANGUAGE sql RETURN results || result;

CREATE AGGREGATE oracle.summarize_results(oracle.result) (
	sfunc = oracle.append_result, stype = oracle.result[], finalfunc = oracle.format_results);

-- Compares rankings, which differ by label, value or window_start, with oracle.truth.
-- Each ranking is one case.
CREATE FUNCTION oracle.find_violations(k integer, rankings oracle.ranked[])
RETURNS SETOF oracle.result
LANGUAGE plpgsql SET jit = off SET enable_nestloop = on AS $$
DECLARE
	w record;
BEGIN
	FOR w IN
		SELECT label, value, window_start, window_end, as_of, total, array_agg(r ORDER BY rank) AS rows
		FROM unnest(rankings) r GROUP BY 1, 2, 3, 4, 5, 6
	LOOP
		RETURN NEXT (1, NULL)::oracle.result;
		RETURN QUERY EXECUTE $query$
		WITH truth AS MATERIALIZED (
			SELECT item, sum(weight) AS n FROM oracle.truth
			WHERE ts >= coalesce($2, '-infinity') AND ts < $3 AND ($1 IS NULL OR value = $1)
			GROUP BY item HAVING sum(weight) <> 0),
		joined AS (
			SELECT r.*, coalesce(n, 0) AS n, row_number() OVER by_count AS position,
				max(coalesce(n, 0)) OVER (ORDER BY rank DESC NULLS FIRST
					ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS max_lower_ranked
			FROM unnest($4) r FULL JOIN truth USING (item)
			WINDOW by_count AS (ORDER BY count DESC NULLS LAST, item COLLATE "C")),
		violations (violation) AS (
			SELECT format('total %s, not %s', $5, coalesce(sum(n), 0)) FROM truth
			HAVING coalesce(sum(n), 0) <> $5
			UNION ALL
			SELECT format('%s rows of %s items', cardinality($4), count(*)) FROM truth
			HAVING cardinality($4) <> least($6, count(*))
			UNION ALL
			SELECT 'ends after the second of as_of' WHERE $3 > date_trunc('second', $7) + '1s'
			UNION ALL
			SELECT format('%s %s: %s, expected %s', item, violation, (count, min_count, max_count), n)
			FROM joined, LATERAL (VALUES
				('is out of bounds', n NOT BETWEEN min_count AND max_count),
				('has a count out of bounds', count NOT BETWEEN min_count AND max_count),
				('has a wrong is_exact', is_exact <> (min_count = max_count)),
				('has a wrong is_rank_certain', is_rank_certain AND max_lower_ranked > n),
				('is out of order', rank <> position),
				('has a wrong share',
					share IS DISTINCT FROM CASE WHEN $5 > 0 THEN count::float8 / $5 END)
			) checks (violation, failed)
			WHERE rank IS NOT NULL AND failed)
		SELECT 0::bigint, format('%s %s [%s, %s): %s', $8, $1, $2, $3, violation) FROM violations
		$query$ USING w.value, w.window_start, w.window_end, w.rows, w.total, k, w.as_of, w.label;
	END LOOP;
END
$$;

-- Compares the materialized rankings, overall and by slice, and checks that none is missing.
-- check_lengths also checks the window lengths; pass false if a window was added later, because its
-- length then depends on the retained buckets.
CREATE FUNCTION oracle.compare_windows(name text, check_lengths boolean DEFAULT true)
RETURNS SETOF oracle.result LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
	s record := (SELECT t FROM topk_streams t WHERE stream = name);
	materialized oracle.ranked[];
BEGIN
	materialized := ARRAY(
		SELECT (window_name, value, rank, item, count, min_count, max_count, is_exact,
			is_rank_certain, share, total, window_start, window_end, as_of)::oracle.ranked
		FROM (SELECT * FROM topk_rankings_by_slice UNION ALL
			SELECT stream, NULL, NULL, window_name, rank, item, count, min_count, max_count, is_exact,
				is_rank_certain, share, total, window_start, window_end, as_of, stream_schema
			FROM topk_rankings) r
		WHERE stream = name);
	RETURN QUERY SELECT * FROM oracle.find_violations(s.k, materialized);

	RETURN QUERY
	SELECT DISTINCT 0::bigint,
		format('%s covers [%s, %s) at %s', label, window_start, window_end, as_of)
	FROM unnest(materialized), LATERAL (SELECT extract(epoch FROM nullif(label, 'all')::interval) AS l) l
	WHERE window_end <= as_of OR
		((check_lengths OR s.keep_days IS NULL) AND window_start > as_of - l * interval '1s') OR
		(check_lengths AND extract(epoch FROM window_end - window_start) > l + greatest(1, l / 60));

	-- No ranking lists an item whose weights add up to zero.
	RETURN QUERY
	WITH windows (label, start) AS MATERIALIZED (
		SELECT w, coalesce(
			(SELECT min(window_start) FROM unnest(materialized) m WHERE m.label = w AND w <> 'all'),
			s.as_of - extract(epoch FROM nullif(w, 'all')::interval) * interval '1s', '-infinity')
		FROM string_to_table(s.windows, ', ') w)
	SELECT 0::bigint, format('%s %s is not materialized', label, value) FROM (
		SELECT label, slice.value
		FROM oracle.truth t, windows, LATERAL (VALUES (t.value, true), (NULL, false)) slice (value, is_slice)
		WHERE ts <= s.as_of AND (NOT is_slice OR slice.value IS NOT NULL AND s.dimensions IS NOT NULL) AND
			(check_lengths OR s.keep_days IS NULL) AND ts >= start
		GROUP BY label, slice.value, t.item HAVING sum(t.weight) <> 0
		EXCEPT SELECT label, value FROM unnest(materialized)) missing;
END
$$;

-- Compares topk_between(since, until), overall or for one value of the stream's only dimension.
CREATE FUNCTION oracle.compare_range(name text, since timestamptz, until timestamptz,
	slice text DEFAULT NULL)
RETURNS SETOF oracle.result LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
	s record := (SELECT t FROM topk_streams t WHERE stream = name);
	rows oracle.ranked[] := ARRAY(
		SELECT ROW('between', slice, r.*)::oracle.ranked FROM topk_between(name, since, until,
			dimension => CASE WHEN slice IS NOT NULL THEN s.dimensions END, value => slice) r);
BEGIN
	RETURN QUERY SELECT * FROM oracle.find_violations(s.k, rows);
	RETURN QUERY
	SELECT 0::bigint, format('[%s, %s) %s omits %s', since, until, slice, min(ts)) FROM oracle.truth
	WHERE ts >= since AND ts < until AND ts <= s.as_of AND (slice IS NULL OR value = slice) AND
		(ts < rows[1].window_start OR ts >= rows[1].window_end) IS NOT FALSE AND s.keep_days IS NULL
	GROUP BY CASE WHEN rows = '{}' THEN item END HAVING count(*) > 0 AND (rows <> '{}' OR sum(weight) <> 0);
END
$$;

-- Compares the history of one period type from "since" on, overall or for one slice.
CREATE FUNCTION oracle.compare_history(name text, of_period text,
	since timestamptz DEFAULT '-infinity', slice text DEFAULT NULL)
RETURNS SETOF oracle.result LANGUAGE sql AS $$
	SELECT * FROM oracle.find_violations((SELECT k FROM topk_streams WHERE stream = name), ARRAY(
		SELECT (period, slice, rank, item, count, min_count, max_count, is_exact, is_rank_certain,
			share, total, window_start, window_end, as_of)::oracle.ranked
		FROM topk_history WHERE slice IS NULL AND stream = name AND period = of_period AND
			window_start >= since
		UNION ALL
		SELECT (period, slice, rank, item, count, min_count, max_count, is_exact, is_rank_certain,
			share, total, window_start, window_end, as_of)::oracle.ranked
		FROM topk_history_by_slice WHERE value = slice AND stream = name AND period = of_period AND
			window_start >= since))
$$;

CREATE FUNCTION oracle.check_windows(name text, check_lengths boolean DEFAULT true)
RETURNS text LANGUAGE sql AS $$
	SELECT oracle.summarize_results(r) FROM oracle.compare_windows(name, check_lengths) r
$$;

CREATE FUNCTION oracle.check_range(name text, since timestamptz, until timestamptz,
	slice text DEFAULT NULL)
RETURNS text LANGUAGE sql AS $$
	SELECT oracle.summarize_results(r) FROM oracle.compare_range(name, since, until, slice) r
$$;

CREATE FUNCTION oracle.check_history(name text, of_period text,
	since timestamptz DEFAULT '-infinity', slice text DEFAULT NULL)
RETURNS text LANGUAGE sql AS $$
	SELECT oracle.summarize_results(r) FROM oracle.compare_history(name, of_period, since, slice) r
$$;
