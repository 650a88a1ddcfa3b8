-- The scale of a sum, values that cannot be summed, and measures that are refused.
SET TimeZone = 'UTC';
\pset tuples_only on
\pset format unaligned
CREATE DOMAIN price AS numeric(18, 2);
CREATE TABLE payments (ts timestamptz DEFAULT '2024-03-01 12:25', item text, weight integer DEFAULT 1,
	cents price, plain numeric, ratio float8, big bigint, cash money);
SELECT topk_create('payments', 'payments', 'item', 'ts', 'weight', refresh_every => NULL,
	keep_minutes => '0', measures => ARRAY['sum(cents) AS cents', 'sum(plain) AS plain',
		'sum(ratio) AS ratio', 'sum(big) AS big', 'sum(cash) AS cash',
		'sum(coalesce(-cents, 0) * 0.5 + 1) AS derived', 'sum(plain::numeric(30, 9)) AS nanos']);
INSERT INTO payments (item, weight, cents, plain, ratio, big, cash) VALUES
	('large', 1, 999999999999999.99, NULL, NULL, 1e17, NULL), ('large', 1, 0.02, NULL, NULL, 1, NULL),
	('rounded', 1, 1, 0.1234565, 0.1, 1, '1.25'), ('rounded', 1, 1, -1e-20, 0.2, 1, '0.01'),
	('no weight', NULL, 5, 5, 5, 5, '5');
INSERT INTO payments (item, cents, plain, ratio, big) VALUES
	('invalid', 'NaN', 'NaN', 1, 1), ('invalid', 1, 1, 'Infinity', 1), ('invalid', 1, 1, 'NaN', 1),
	('invalid', 1, 1, 1, -9223372036854775807);
INSERT INTO payments (ts, item) VALUES ('2024-03-01 12:10', 'early'), ('2024-03-05', 'late');
SELECT topk_refresh('payments', '2024-03-09');
SELECT item, measures, measure_bounds FROM topk_query('payments', measure => 'cents');
SELECT events, events_skipped FROM topk_streams;
SELECT total = (SELECT sum(cents) FROM payments WHERE cents <> 'NaN')
FROM topk_query('payments', k => 1, measure => 'cents');

-- Negative values of one measure keep only that measure from being bounded inside a bucket.
\set VERBOSITY terse
SELECT item, min_value, max_value, ARRAY(SELECT key FROM jsonb_each(measure_bounds)
	WHERE (value -> 0)::numeric < 0)
FROM topk_query('payments', k => 1, since => '2024-03-01 12:20');
SELECT item, min_value, max_value
FROM topk_query('payments', k => 1, measure => 'cents', since => '2024-03-01 12:20');
SELECT item FROM topk_query('payments', measure => 'derived', since => '2024-03-01 12:20');
SELECT item FROM topk_query('payments', measure => 'derived', half_life => '1d');
SELECT item, measure_bounds ? 'derived' FROM topk_query('payments', k => 1, half_life => '7d');

-- A sum that overflows is an error, and the other measures stay readable.
INSERT INTO payments (item, plain) SELECT 'large', 9.9e11 FROM generate_series(1, 10);
SELECT topk_refresh('payments', '2024-03-09');
SELECT item FROM topk_query('payments', measure => 'plain');
SELECT item, value, measures -> 'plain', measures -> 'cents' FROM topk_query('payments', k => 1);

CREATE FUNCTION try_measures(measures text[]) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	PERFORM topk_alter('payments', measures => measures);
	RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;
SELECT measure, try_measures(ARRAY[measure])
FROM unnest(ARRAY['sum(big)', 'big AS a', 'avg(big) AS a', 'count(big) AS a', 'sum(DISTINCT big) AS a',
	'sum(big) + 1 AS a', 'sum(big) OVER () AS a', 'sum(*) AS a', 'sum(big, big) AS a',
	'public.sum(big) AS a', 'sum(big) AS count', 'sum(item) AS a', 'sum(sum(big)) AS a',
	'sum(random()) AS a', 'sum(missing) AS a', 'count(*) FILTER (WHERE big) AS a',
	'count(*) FILTER (WHERE ts < now()) AS a', 'sum(plain::numeric(30, 19)) AS a',
	'sum(big) AS a FROM payments', 'sum(big) AS a; SELECT 1', NULL]) measure;
SELECT try_measures('{count(*) AS a,sum(big) AS a}');
SELECT try_measures(ARRAY(SELECT 'count(*) AS m' || n FROM generate_series(1, 9) n));
SELECT try_measures(ARRAY['sum(length(item COLLATE "C")) AS "it''s; a ""name"""']);
SELECT topk_refresh('payments', '2024-03-09');
SELECT measures FROM topk_query('payments', k => 1);
SELECT try_measures('{}');
SELECT topk_refresh('payments', '2024-03-09');
SELECT count(*) FROM topk_internal.slice;
SELECT topk_drop('payments');
DROP TABLE payments;
DROP DOMAIN price;
DROP FUNCTION try_measures;
