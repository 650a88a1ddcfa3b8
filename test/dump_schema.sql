-- A migration with each kind of source, for the tests of dumps. Schema "app" is dumped before
-- topk_internal, and schema "web" after it.
CREATE SCHEMA app;
CREATE SCHEMA web;
CREATE TABLE app.orders (id bigint, sku text, quantity int, shop text, at timestamp);
CREATE TABLE web.hits (url text, ts timestamptz, part int) PARTITION BY LIST (part);
CREATE TABLE web.hits_0 PARTITION OF web.hits FOR VALUES IN (0);
CREATE TABLE web.hits_1 PARTITION OF web.hits FOR VALUES IN (1);
CREATE TABLE web.visits (url text);
CREATE TABLE web.sunk (url text) USING topk_sink;

SELECT topk_create('order''s = "all"', 'app.orders', 'upper(sku)', 'at', weight => 'quantity',
	filter => 'quantity > 0', dimensions => '{shop, "id % 2 AS parity"}', k => 20,
	windows => '{90s,all}', time_zone => 'Asia/Tokyo', event_id => 'id', exact => true,
	keep_hours => NULL, keep_days => '1 year 2 days', refresh_every => NULL);
SELECT topk_create('orders', 'app.orders', 'sku', NULL, refresh_every => NULL);
SELECT topk_create('hits', 'web.hits', 'url', 'ts', refresh_every => NULL, reconcile_after => NULL);
SELECT topk_create('visits', 'web.visits', 'url', NULL, refresh_every => NULL);
SELECT topk_create('sunk', 'web.sunk', 'url', NULL, refresh_every => NULL);
SELECT topk_alter('hits', k => 7, windows => '{1h,all}');

-- Inserts the events "first" to "last" into every source.
CREATE PROCEDURE public.write_events(first int, last int) LANGUAGE sql AS $$
	INSERT INTO app.orders
	SELECT i, 'i' || i % 5, 1, 's' || i % 3, now() AT TIME ZONE 'Asia/Tokyo'
	FROM generate_series(first, last) i;
	INSERT INTO web.hits
	SELECT 'i' || i % 5, '2020-01-01', i % 2 FROM generate_series(first, last) i;
	INSERT INTO web.visits SELECT 'i' || i % 5 FROM generate_series(first, last) i;
	INSERT INTO web.sunk SELECT 'i' || i % 5 FROM generate_series(first, last) i;
$$;
