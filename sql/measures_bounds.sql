-- With far more items than a bucket keeps, the bounds of every measure hold.  The items that lead by
-- revenue are rare, so only shared pins keep their counts exact.
SET TimeZone = 'UTC';
\pset tuples_only on
\pset format unaligned
CREATE TABLE sales (ts timestamptz, sku text, amount numeric(10, 2));
SELECT topk_create('sales', 'sales', 'sku', 'ts', k => 5, windows => '{1d,all}', refresh_every => NULL,
	reconcile_after => NULL, measures => '{sum(amount) AS revenue}');
DO $$
BEGIN
	FOR hour IN 0 .. 5 LOOP
		INSERT INTO sales
		SELECT timestamptz '2024-03-01' + hour * interval '1h' + n * interval '0.5s',
			CASE WHEN n <= 5 THEN 'rare' || n WHEN n % 7 = 0 THEN 'frequent' || n % 5
				ELSE hashint4(hour * 10000 + n / 2) % 8000 || '' END,
			CASE WHEN n <= 5 THEN 999.99 * n WHEN n % 7 = 0 THEN 0.01 ELSE n % 90 / 10.0 - 1 END
		FROM generate_series(1, 7000) n;
		PERFORM topk_refresh('sales', timestamptz '2024-03-01 00:59:59' + hour * interval '1h');
	END LOOP;
END
$$;
SELECT topk_refresh('sales', '2024-03-01 07:00');

CREATE VIEW checked AS
SELECT measure, since, item, key, measure_bounds -> key IS NULL AS is_exact,
	expected BETWEEN coalesce(measure_bounds -> key -> 0, m.value)::numeric
		AND coalesce(measure_bounds -> key -> 1, m.value)::numeric AS is_bounded
FROM unnest('{count,revenue}'::text[]) measure,
	unnest('{2024-03-01 00:00, 2024-03-01 02:00, 2024-03-01 03:17}'::timestamptz[]) since,
	(VALUES (NULL), (ARRAY(SELECT n::text FROM generate_series(1, 20) n))) t (items),
	topk_query('sales', measure => measure, since => since, items => items), jsonb_each(measures) m,
	LATERAL (SELECT CASE key WHEN 'count' THEN count(*) ELSE coalesce(sum(amount), 0) END
		FROM sales WHERE sku = item AND ts >= since) e (expected);
CREATE INDEX ON sales (sku);
SELECT item ~ '^[a-z]' AS is_ranked, count(*), bool_and(is_bounded), bool_and(is_exact)
FROM checked GROUP BY 1 ORDER BY 1;
SELECT item, measures FROM topk_query('sales', '1d', 2, 'revenue');
DROP VIEW checked;
SELECT topk_drop('sales');
DROP TABLE sales;
