-- Checks that a stream of few items has counted some rows exactly once each.
CREATE SCHEMA counted;

-- Returns 'match', or the differences between topk(name, 'all') and GROUP BY. "rows" is the text
-- after SELECT in a query that returns the item of each event. An empty query never matches.
CREATE FUNCTION counted.compare_counts(name text, rows text, dimension text DEFAULT NULL,
	value text DEFAULT NULL)
RETURNS text LANGUAGE plpgsql STABLE SET client_min_messages = warning SET jit = off AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format($query$
		WITH truth AS (SELECT item::text, count(*) AS n FROM (SELECT %s) t (item) GROUP BY 1)
		SELECT coalesce(string_agg(format('%%s: %%s of %%s, expected %%s of %%s',
			item, count, total, n, (SELECT sum(n) FROM truth)), '; ' ORDER BY item),
			CASE WHEN EXISTS (TABLE truth) THEN 'match' ELSE 'no rows to compare' END)
		FROM public.topk($1, 'all', NULL, $2, $3) FULL JOIN truth USING (item)
		WHERE (count, is_exact, total) IS DISTINCT FROM (n, true, (SELECT sum(n) FROM truth))
		$query$, rows) INTO result USING name, dimension, value;
	RETURN result;
END
$$;

-- Refreshes the stream, then returns the result of compare_counts() and the number of events.
CREATE FUNCTION counted.check_counts(name text, rows text) RETURNS text LANGUAGE sql AS $$
	SELECT public.topk_refresh(name);
	SELECT format('%s: %s events', counted.compare_counts(name, rows), events)
	FROM public.topk_streams WHERE stream = name;
$$;
