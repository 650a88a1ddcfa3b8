-- Compares the measures of a stream on oracle.orders with SQL's own aggregates.
CREATE TABLE oracle.orders (id integer, ts timestamptz, sku text, country text, quantity integer,
	unit_price numeric(10, 2), customer_id integer);

CREATE FUNCTION oracle.generate_orders(first_id integer, last_id integer)
RETURNS SETOF oracle.orders LANGUAGE sql IMMUTABLE AS $$
	SELECT n, timestamptz '2024-03-01 UTC' + abs(hashint4(n)) % (3 * 86400) * interval '1s',
		'sku' || abs(hashint4(-n)) % 6 * (abs(hashint4(n * 3)) % 6),
		(ARRAY['US', 'DE', 'FR', NULL])[1 + abs(hashint4(n * 5)) % 4],
		nullif(abs(hashint4(n * 7)) % 9, 0), nullif(abs(hashint4(n * 11)) % 50, 0) * 1.37,
		nullif(abs(hashint4(n * 13)) % 20, 0)
	FROM generate_series(first_id, last_id) n
$$;

CREATE FUNCTION oracle.list_measures() RETURNS text[] LANGUAGE sql IMMUTABLE AS $$
	SELECT ARRAY['sum(quantity) AS units', 'sum(quantity * unit_price) AS revenue',
		'count(*) FILTER (WHERE quantity > 5) AS bulk',
		'sum(unit_price) FILTER (WHERE country = ''US'') AS "US prices"']
$$;

-- Ranks by each of "measures" and by count, over several ranges and slices.  Each result must be
-- exact, have SQL's values of all measures and SQL's total, and have the greatest k values.
CREATE FUNCTION oracle.check_measures(name text, measures text[] DEFAULT oracle.list_measures(),
	source regclass DEFAULT 'oracle.orders', slices jsonb[] DEFAULT ARRAY[NULL,
		'{"country": ["US"]}', '{"country": ["DE", "FR"]}']::jsonb[])
RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
	aggregates text := array_to_string('count(*) AS count'::text || measures, ', ');
	query record;
	result record;
	row_count integer := 0;
BEGIN
	FOR query IN
		SELECT trim(split_part(m, ' AS ', -1), '"') AS measure, filters, since, until
		FROM unnest('count'::text || measures) m, unnest(slices) filters,
			(VALUES (NULL::timestamptz, NULL::timestamptz),
				('2024-03-02 03:00 UTC', '2024-03-03 17:00 UTC')) r (since, until)
	LOOP
		EXECUTE format($sql$
			WITH expected AS (
				SELECT sku, (SELECT jsonb_object_agg(key, coalesce(value::numeric, 0))
					FROM jsonb_each_text(to_jsonb(g) - 'sku')) AS measures
				FROM (SELECT sku, %s FROM %s
					WHERE ts <@ tstzrange($3, $4) AND ($2 IS NULL OR $2 -> 'country' ? country)
					GROUP BY ROLLUP (sku)) g)
			SELECT count(*) AS row_count,
				bool_and(a.is_exact AND a.measure_bounds IS NULL AND a.measures = e.measures
					AND a.value = (e.measures ->> $1)::numeric
					AND a.total = (SELECT (measures ->> $1)::numeric FROM expected WHERE sku IS NULL))
					IS NOT FALSE AND count(e.sku) = count(*)
				AND coalesce(array_agg(a.value ORDER BY a.rank) FILTER (WHERE a.value > 0), '{}')
					= ARRAY(SELECT v FROM expected, CAST(measures ->> $1 AS numeric) v
						WHERE sku IS NOT NULL AND v > 0 ORDER BY 1 DESC LIMIT 5) AS is_correct
			FROM topk_query($5, k => 5, measure => $1, filters => $2, since => $3, until => $4) a
			LEFT JOIN expected e ON e.sku = a.item
		$sql$, aggregates, source)
		INTO result USING query.measure, query.filters, query.since, query.until, name;
		IF NOT result.is_correct THEN
			RETURN format('wrong: %s', query);
		END IF;
		row_count := row_count + result.row_count;
	END LOOP;
	RETURN format('%s rows equal GROUP BY', row_count);
END
$$;
