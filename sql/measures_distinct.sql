-- Distinct counts equal count(DISTINCT) while they are small, and bound it when they are large.
\set ECHO none
\i test/oracle.sql
\i test/measure_oracle.sql
\set ECHO all
SET TimeZone = 'UTC';
\pset tuples_only on
\pset format unaligned
SELECT ARRAY['count(DISTINCT customer_id) AS buyers', 'sum(quantity) AS units',
	'count(DISTINCT unit_price) FILTER (WHERE quantity > 4) AS prices'] AS measures \gset

-- Half of the rows are backfilled, and half are captured.
INSERT INTO oracle.orders SELECT * FROM oracle.generate_orders(1, 500);
SELECT topk_create('sales', 'oracle.orders', 'sku', 'ts', dimensions => '{country}', k => 10,
	measures => :'measures', exact => true, on_delete => 'subtract', refresh_every => NULL);
SELECT topk_refresh('sales', '2024-03-02');
INSERT INTO oracle.orders SELECT * FROM oracle.generate_orders(501, 1000);
SELECT topk_refresh('sales', '2024-03-05');
SELECT oracle.check_measures('sales', :'measures');
SELECT item, value, total, confidence FROM topk_query('sales', 'all', 1, 'prices');
SELECT item, measure_value, total, is_exact FROM topk_measure_rankings
WHERE window_name = 'all' AND measure = 'prices' AND rank = 1;
SELECT count(*), bool_and(value = (SELECT count(DISTINCT customer_id) FROM oracle.orders
	WHERE sku = item AND ts >= window_start AND ts < window_end))
FROM topk_query('sales', k => 3, measure => 'buyers', since => '2024-03-02', until => '2024-03-03',
	step => '6h');
SELECT item, value, is_exact FROM topk_query('sales', measure => 'buyers', items => '{unknown}');
SELECT * FROM topk_query('sales', measure => 'buyers', half_life => '1d');

-- A range that cuts buckets has bounds that hold.
SELECT count(*), count(*) FILTER (WHERE NOT is_exact) > 0,
	bool_and((SELECT count(DISTINCT unit_price) FROM oracle.orders
		WHERE quantity > 4 AND sku = item AND ts >= window_start AND ts < window_end)
		BETWEEN min_value AND max_value)
FROM generate_series(1, 12) n, topk_query('sales', k => 5, measure => 'prices',
	since => timestamptz '2024-03-01' + n * interval '97min 3s',
	until => timestamptz '2024-03-02' + n * interval '61min 7s');

-- A member that is updated or deleted leaves its hour once that is repaired.
UPDATE oracle.orders SET customer_id = 1 WHERE id % 3 = 0;
UPDATE oracle.orders SET country = 'FR', sku = 'sku1' WHERE id % 11 = 0;
DELETE FROM oracle.orders WHERE id % 13 = 0 OR customer_id = 7;
SELECT topk_refresh('sales', '2024-03-05');
SELECT oracle.check_measures('sales', :'measures');
SELECT count(*) > 0 FROM topk_reconcile('sales', '2024-03-01', '2024-03-04');
SELECT oracle.check_measures('sales', :'measures');

-- A new distinct count is filled from the source, and can have an alert.
SELECT ARRAY['count(DISTINCT id / 3) AS baskets', 'count(DISTINCT customer_id) AS buyers'] AS measures \gset
SELECT topk_alter('sales', measures => :'measures');
SELECT topk_refresh('sales', '2024-03-05');
SELECT oracle.check_measures('sales', :'measures');
SELECT topk_create_alert('popular', 'sales', 'all', 25, measure => 'buyers');
INSERT INTO oracle.orders SELECT 0, '2024-03-02', 'new', 'US', 1, 1, n % 24 FROM generate_series(1, 99) n;
SELECT topk_refresh('sales', '2024-03-05');
SELECT count(*) FROM topk_alert_events;
INSERT INTO oracle.orders VALUES (0, '2024-03-03', 'new', 'US', 1, 1, 99);
SELECT topk_refresh('sales', '2024-03-05');
SELECT item, event, measure_value FROM topk_alert_events;

-- A forgotten item leaves every bucket, and its members stay in the total.
SELECT topk_forget('sales', 'new');
INSERT INTO oracle.orders VALUES (0, '2024-03-02', 'new', 'DE', 1, 1, 100);
SELECT topk_refresh('sales', '2024-03-05');
SELECT count(*) FROM topk_internal.bucket WHERE position('new' IN summary) > 0;
SELECT value, total = (SELECT count(DISTINCT customer_id) FROM oracle.orders)
FROM topk_query('sales', measure => 'buyers', items => '{new}');
SELECT topk_drop('sales');

-- Each minute has 150 items with 30 members of their own.  "steady" leads no minute, but the sum.
-- "scanner" has the most events, from 2 members.  "broad" has too many members to be exact.
TRUNCATE oracle.orders;
SELECT topk_create('sales', 'oracle.orders', 'sku', 'ts', k => 10, refresh_every => NULL,
	measures => '{"count(DISTINCT customer_id) AS buyers"}');
INSERT INTO oracle.orders (ts, sku, customer_id)
SELECT timestamptz '2024-03-01' + minute * interval '1min', sku, customer_id
FROM generate_series(0, 39) minute, LATERAL (
	SELECT 'burst' || minute * 150 + n / 30, n FROM generate_series(0, 4499) n
	UNION ALL SELECT 'steady', minute * 20 + n FROM generate_series(1, 20) n
	UNION ALL SELECT 'broad', minute * 500 + n FROM generate_series(1, 1000) n
	UNION ALL SELECT 'scanner', n % 2 FROM generate_series(1, 500) n) e (sku, customer_id);
SELECT topk_refresh('sales', '2024-03-01 00:50');
SELECT item, expected BETWEEN min_value AND max_value, max_value - min_value < 0.12 * expected,
	is_exact, confidence
FROM topk_query('sales', k => 2, measure => 'buyers'), LATERAL (
	SELECT count(DISTINCT customer_id) FROM oracle.orders WHERE sku = item) e (expected);
SELECT 2 BETWEEN min_value AND max_value, max_value < 800
FROM topk_query('sales', measure => 'buyers', items => '{scanner}');
SELECT topk_drop('sales');
SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
