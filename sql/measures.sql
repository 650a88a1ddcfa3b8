-- Measures equal SQL's aggregates, together with each other feature.
\set ECHO none
\i test/oracle.sql
\i test/measure_oracle.sql
\set ECHO all
SET TimeZone = 'UTC';
\pset tuples_only on
\pset format unaligned

-- Half of the rows are backfilled, and half are captured.
INSERT INTO oracle.orders SELECT * FROM oracle.generate_orders(1, 1500);
SELECT topk_create('sales', 'oracle.orders', 'sku', 'ts', dimensions => '{country}', k => 10,
	measures => oracle.list_measures(), exact => true, on_delete => 'subtract',
	refresh_every => NULL);
SELECT topk_refresh('sales', '2024-03-02');
INSERT INTO oracle.orders SELECT * FROM oracle.generate_orders(1501, 3000);
SELECT topk_refresh('sales', '2024-03-05');
SELECT oracle.check_measures('sales');
SELECT item, value, total, confidence, measures FROM topk_query('sales', 'all', 2, 'revenue');
SELECT measures FROM topk_streams;

-- The views equal topk_query().
SELECT count(*), count(q.item)
FROM topk_measure_rankings_by_slice v
LEFT JOIN LATERAL topk_query('sales', 'all', measure => v.measure,
	filters => jsonb_build_object(v.dimension, v.value)) q
	ON (q.rank, q.item, q.value, q.total) = (v.rank, v.item, v.measure_value, v.total)
WHERE window_name = 'all';
SELECT measure, item, measure_value, total FROM topk_measure_rankings
WHERE window_name = 'all' AND rank = 1;
SELECT dimension, value FROM topk_rankings_by_slice GROUP BY 1, 2 ORDER BY 2;
SELECT slice_count FROM topk_stat_streams;

-- The other arguments are in the measure's units.
SELECT ARRAY(SELECT item FROM topk_query('sales', measure => 'revenue', threshold => 25000.01))
	= ARRAY(SELECT sku FROM oracle.orders GROUP BY 1 HAVING sum(quantity * unit_price) >= 25000.01
		ORDER BY sum(quantity * unit_price) DESC);
SELECT count(*), bool_and((value, (measures -> 'units')::numeric, previous_value) = (
	SELECT sum(quantity * unit_price) FILTER (WHERE ts >= window_start),
		sum(quantity) FILTER (WHERE ts >= window_start),
		sum(quantity * unit_price) FILTER (WHERE ts < window_end - interval '1d')
	FROM oracle.orders
	WHERE sku = item AND ts >= window_start - interval '1d' AND ts < window_end))
FROM topk_query('sales', k => 3, measure => 'revenue', since => '2024-03-02', until => '2024-03-03',
	step => '6h', excluded_items => '{sku0}', compare_previous => true);
SELECT count(*), bool_and((SELECT sum(quantity * unit_price
		* 2 ^ (extract(epoch FROM ts - as_of) / 86400)) FROM oracle.orders WHERE sku = item)
	BETWEEN min_value AND max_value AND max_value < 1.1 * min_value)
FROM topk_query('sales', measure => 'revenue', half_life => '1d');
SELECT * FROM topk_query('sales', measure => 'profit');

-- Row changes move every measure, also where only a measure's column changes.
UPDATE oracle.orders SET unit_price = unit_price + 0.01 WHERE id % 7 = 0;
UPDATE oracle.orders SET quantity = 9 - quantity, country = 'FR', sku = 'sku1' WHERE id % 11 = 0;
DELETE FROM oracle.orders WHERE id % 13 = 0;
SELECT topk_refresh('sales', '2024-03-05');
SELECT oracle.check_measures('sales');

-- Reconciliation corrects the sums, which reach the exact counts and the ledger.
CREATE VIEW oracle.daily AS
SELECT date_trunc('day', ts) AS day, sku AS item, sum(quantity * unit_price) AS revenue
FROM oracle.orders GROUP BY 1, 2 HAVING sum(quantity * unit_price) <> 0;
SELECT count(*) > 0 FROM topk_reconcile('sales', '2024-03-01', '2024-03-04');
SELECT min(id) AS id FROM oracle.orders WHERE quantity * unit_price > 0 \gset
ALTER TABLE oracle.orders DISABLE TRIGGER USER;
UPDATE oracle.orders SET unit_price = unit_price + 1 WHERE id = :id;
SELECT topk_alter('sales');
SELECT count(*) > 0 FROM topk_reconcile('sales', '2024-03-01', '2024-03-04');
SELECT topk_refresh('sales', '2024-03-05');
SELECT oracle.check_measures('sales');
SELECT count(*), bool_and(revenue IS NOT DISTINCT FROM measure_value)
FROM oracle.daily FULL JOIN (SELECT window_start AS day, item, measure_value
	FROM topk_measure_exact_counts WHERE measure = 'revenue' AND period = 'day') e USING (day, item);
SELECT count(*), bool_and(revenue IS NOT DISTINCT FROM sum)
FROM oracle.daily FULL JOIN (SELECT day, item, sum(adjustment) FROM topk_measure_ledger
	WHERE measure = 'revenue' GROUP BY 1, 2) l USING (day, item);
SELECT measure, adjustment = (SELECT quantity FROM oracle.orders WHERE id = :id)
FROM topk_measure_ledger WHERE version > 2 AND measure <> 'US prices';

-- A new or changed measure is not exact until it is filled, and the others stay exact.
SELECT ARRAY['sum(quantity * 2) AS units', 'sum(quantity * unit_price) AS revenue',
	'sum(unit_price::numeric(10, 1)) AS bulk'] AS altered \gset
SELECT topk_alter('sales', measures => :'altered');
SELECT measure, bool_and(is_exact) FROM topk_measure_rankings WHERE window_name = 'all'
GROUP BY 1 ORDER BY 1;
SELECT ARRAY(SELECT jsonb_object_keys(measure_bounds)) FROM topk_query('sales', k => 1);
SELECT topk_refresh('sales', '2024-03-05');
SELECT oracle.check_measures('sales', :'altered');
SELECT count(*) AS slice_count FROM topk_internal.slice;

-- The definition runs, and an equal one changes nothing.
SELECT topk_alter('sales', measures => oracle.list_measures()
	|| 'sum(CASE WHEN quantity > 1 THEN 0.5 END) AS half'::text);
SELECT topk_get_definition('sales') AS definition \gset
\echo :definition
SELECT array_agg(oid ORDER BY oid) AS triggers FROM pg_trigger \gset
SELECT replace(:'definition', 'measures =>', 'or_replace => true, measures =>') \gexec
SELECT array_agg(oid ORDER BY oid) = :'triggers' FROM pg_trigger;
ALTER TABLE oracle.orders RENAME unit_price TO price;
SELECT measures FROM topk_streams;
ALTER TABLE oracle.orders RENAME price TO unit_price;
SELECT topk_drop('sales');
:definition
SELECT topk_alter('sales', measures => oracle.list_measures());
SELECT topk_refresh('sales', '2024-03-05');
SELECT oracle.check_measures('sales');

-- An alert compares its measure, overall or in each slice.
SELECT topk_create_alert('large', 'sales', 'all', 30000.005, measure => 'revenue'),
	topk_create_alert('leader', 'sales', 'all', max_rank => 1, measure => 'bulk', dimension => 'country');
SELECT ARRAY(SELECT (item, measure_value) FROM topk_alert_events WHERE alert = 'large' ORDER BY 1)
	= ARRAY(SELECT (sku, sum(quantity * unit_price)) FROM oracle.orders GROUP BY sku
		HAVING sum(quantity * unit_price) >= 30000.005 ORDER BY 1);
INSERT INTO oracle.orders VALUES (0, '2024-03-02', 'new', 'US', 1, 30000, 1);
SELECT topk_refresh('sales', '2024-03-05');
UPDATE oracle.orders SET unit_price = 30000.01 WHERE id = 0;
SELECT topk_refresh('sales', '2024-03-05');
SELECT alert, value, item, event, measure_value FROM topk_alert_events
WHERE alert = 'leader' OR item = 'new' ORDER BY 1, 2;
SELECT topk_alter('sales', measures => '{}');
SELECT topk_alter('sales', measures => ARRAY['sum(quantity) AS revenue', 'count(*) AS bulk']);
SELECT event FROM topk_alert_events WHERE item = 'new' ORDER BY id;
SELECT topk_drop_alert('large'), topk_drop_alert('leader'),
	topk_alter('sales', measures => oracle.list_measures()), topk_refresh('sales', '2024-03-05');

-- A grant on a slice covers its measures, and no others.
CREATE ROLE regress_measure_reader;
SELECT topk_grant('sales', 'regress_measure_reader', 'country', 'DE');
SET ROLE regress_measure_reader;
SELECT value, count(DISTINCT measure) FROM topk_measure_rankings_by_slice GROUP BY 1;
SELECT (SELECT count(*) FROM topk_measure_rankings), (SELECT count(*) FROM topk_measure_ledger),
	(SELECT measures FROM topk_streams),
	(SELECT count(*) FROM topk_query('sales', measure => 'units', filters => '{"country": "DE"}'));
SELECT * FROM topk_query('sales', measure => 'units');
RESET ROLE;

-- What is forgotten leaves every measure, and does not return.
SELECT topk_forget('sales', 'sku0'), topk_forget('sales', 'country', 'DE');
INSERT INTO oracle.orders VALUES (0, '2024-03-02', 'sku0', 'DE', 1, 1, 1);
SELECT topk_refresh('sales', '2024-03-05');
SELECT (SELECT count(*) FROM topk_internal.slice WHERE position('DE' IN key) > 0),
	(SELECT count(*) FROM topk_measure_rankings_by_slice WHERE item = 'sku0'),
	(SELECT count(*) FROM topk_measure_exact_counts WHERE item = 'sku0'),
	(SELECT total FROM topk_query('sales', k => 1, measure => 'revenue'))
		= (SELECT sum(quantity * unit_price) FROM oracle.orders);
SELECT topk_drop('sales');
DROP ROLE regress_measure_reader;

-- A sink with event ids counts each row's measures once.  max_slices counts no measure's slices.
TRUNCATE oracle.orders;
INSERT INTO oracle.orders SELECT * FROM oracle.generate_orders(1, 500);
CREATE TABLE oracle.sink (LIKE oracle.orders) USING topk_sink;
SELECT topk_create('sales', 'oracle.sink', 'sku', 'ts', dimensions => '{country}', event_id => 'id',
	measures => oracle.list_measures(), max_slices => 3, refresh_every => NULL);
INSERT INTO oracle.sink SELECT * FROM oracle.orders UNION ALL SELECT * FROM oracle.orders;
SELECT topk_refresh('sales', '2024-03-05');
SELECT oracle.check_measures('sales');
INSERT INTO oracle.sink VALUES (0, '2024-03-02', 'sku0', 'IT', 1, 1, 1);
SELECT topk_refresh('sales', '2024-03-05');
SELECT count(*) FROM topk_internal.slice WHERE position('IT' IN key) > 0;
\set VERBOSITY terse
SELECT * FROM topk_query('sales', measure => 'units', filters => '{"country": "IT"}');
SELECT topk_drop('sales');
SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
