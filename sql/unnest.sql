-- A stream whose item is unnest() of an array equals GROUP BY over the elements.
\set ECHO none
\i test/oracle.sql
\i test/measure_oracle.sql
\set ECHO all
SET TimeZone = 'UTC';
\pset tuples_only on
\pset format unaligned
SELECT ARRAY['sum(quantity) AS units', 'count(DISTINCT customer_id) AS buyers'] AS measures \gset

-- Arrays are NULL, empty or two-dimensional, and have NULLs and repeats.
CREATE VIEW oracle.generated AS
SELECT id, ts, CASE id % 9 WHEN 0 THEN NULL WHEN 1 THEN '{}' WHEN 2 THEN ARRAY[sku, NULL, sku]
	WHEN 3 THEN ARRAY[[sku, 'x'], ['', 'y']] ELSE ARRAY[sku, 'sku' || id % 5] END AS tags,
	country, quantity, customer_id
FROM oracle.generate_orders(1, 600);
CREATE TABLE oracle.posts AS SELECT * FROM oracle.generated WHERE id <= 300;
CREATE VIEW oracle.elements AS
SELECT ts, sku, country, quantity, customer_id FROM oracle.posts, unnest(tags) sku WHERE sku IS NOT NULL;
SELECT topk_create('tags', 'oracle.posts', 'unnest(tags)', 'ts', dimensions => '{country}', k => 10,
	measures => :'measures', exact => true, on_delete => 'subtract', refresh_every => NULL);
INSERT INTO oracle.posts SELECT * FROM oracle.generated WHERE id > 300;
SELECT topk_refresh('tags', '2024-03-05');
SELECT oracle.check_measures('tags', :'measures', 'oracle.elements');
SELECT item, events_skipped FROM topk_streams;

-- An update queues only the elements that changed.
UPDATE oracle.posts SET tags = ARRAY['first', 'second', 'third'] WHERE id = 5;
SELECT topk_refresh('tags', '2024-03-05');
UPDATE oracle.posts SET tags = ARRAY['third', 'fourth', 'first'] WHERE id = 5;
SELECT tag, EXISTS (SELECT FROM topk_internal.queue q
	WHERE position(encode(tag::bytea, 'hex') IN q::text) > 0)
FROM unnest('{first,second,third,fourth}'::text[]) tag;
UPDATE oracle.posts SET tags = tags || '{sku1}' WHERE id % 4 = 0 AND id % 9 <> 3;
UPDATE oracle.posts SET tags = tags[2:] WHERE id % 5 = 0;
UPDATE oracle.posts SET tags = '{x}', quantity = 7, country = 'DE' WHERE id % 7 = 0;
DELETE FROM oracle.posts WHERE id % 11 = 0;
SELECT topk_refresh('tags', '2024-03-05');
SELECT oracle.check_measures('tags', :'measures', 'oracle.elements');
SELECT count(*), bool_and(rows_found = rows_inserted AND streamed_total = recounted_total)
FROM topk_reconcile('tags', '2024-03-01', '2024-03-04');
SELECT oracle.check_measures('tags', :'measures', 'oracle.elements');

-- The definition follows a rename, and runs.
ALTER TABLE oracle.posts RENAME tags TO labels;
SELECT topk_get_definition('tags') AS definition, item FROM topk_streams \gset
\echo :item
SELECT replace(:'definition', 'measures =>', 'or_replace => true, measures =>') AS replacement \gset
:replacement
SELECT topk_drop('tags');
ALTER TABLE oracle.posts RENAME labels TO tags;

-- An event_id stands for its whole row.  Forgetting an element leaves the others of a queued row.
SELECT topk_create('tags', 'oracle.posts', 'unnest(tags)', 'ts', dimensions => '{country}',
	event_id => 'id', measures => :'measures', refresh_every => NULL);
INSERT INTO oracle.posts SELECT * FROM oracle.posts;
CREATE OR REPLACE VIEW oracle.elements AS
SELECT ts, sku, country, quantity, customer_id FROM (SELECT DISTINCT * FROM oracle.posts) p, unnest(tags) sku
WHERE sku IS NOT NULL;
SELECT topk_refresh('tags', '2024-03-05');
SELECT oracle.check_measures('tags', :'measures', 'oracle.elements');
INSERT INTO oracle.posts VALUES (1000, '2024-03-02', '{secret,public}');
SELECT topk_forget('tags', 'secret');
SELECT count(*) FROM topk_internal.queue q WHERE position(encode('secret', 'hex') IN q::text) > 0;
SELECT topk_refresh('tags', '2024-03-05');
SELECT count(*) > 0 FROM topk_reconcile('tags', '2024-03-01', '2024-03-04');
SELECT item, value, total = (SELECT count(*) FROM oracle.elements)
FROM topk_query('tags', items => '{secret,public}') ORDER BY 1;
SELECT topk_drop('tags');

-- Limits, a filter, and a domain over an array of another type.
CREATE DOMAIN oracle.numbers AS bigint[];
CREATE TABLE oracle.lists (ts timestamptz DEFAULT '2024-03-02', numbers oracle.numbers, words text);
SELECT topk_create('numbers', 'oracle.lists', 'unnest(numbers)', 'ts', refresh_every => NULL),
	topk_create('words', 'oracle.lists', $$unnest(string_to_array(words COLLATE "C", ' '))$$, 'ts',
		filter => $$words <> 'a z'$$, refresh_every => NULL);
INSERT INTO oracle.lists (numbers, words) VALUES (array_fill(7, '{10000}'), 'a b a'),
	(array_fill(8, '{10001}'), 'a ' || repeat('x', 16385)), ('{9}', 'a z');
SELECT topk_refresh('numbers', '2024-03-05'), topk_refresh('words', '2024-03-05');
SELECT stream, s.item, events_skipped, t.item, count, total FROM topk_streams s, topk(stream, 'all') t
ORDER BY 1, rank;
SELECT count FROM topk_estimate('numbers', '+07', 'all');
SELECT topk_create('bad', 'oracle.lists', 'unnest(numbers) + 1', 'ts');
\set VERBOSITY terse
SELECT topk_create('bad', 'oracle.lists', 'unnest(ARRAY[unnest(numbers)])', 'ts');
SELECT topk_create('bad', 'oracle.lists', 'words', 'ts', dimensions => '{"unnest(numbers) AS n"}');
SELECT topk_create('bad', 'oracle.lists', 'words', 'ts', measures => '{"count(DISTINCT unnest(numbers)) AS n"}');
SELECT topk_create('bad', 'oracle.lists', 'unnest(ARRAY[random()])', 'ts');
SELECT topk_drop('numbers'), topk_drop('words');
SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
