-- topk_from and cms_agg give the same bytes with the batch scan on and off.
\set ECHO none
\i test/batch_scan.sql
\set ECHO all

-- There are more distinct items than a summary tracks.
CREATE TABLE events AS
SELECT n, key, nullif(key::text, '5') || repeat('x', CASE WHEN key % 1000 = 7 THEN 9000 ELSE key % 40 END) AS name,
	md5(key::text)::uuid AS id, CASE key % 2 WHEN 0 THEN inet '10.0.0.0' ELSE '::1' END + key AS address,
	nullif(n % 9 - 2, 3) AS weight
FROM generate_series(1, 30000) AS n, CAST(floor(get_uniform(n, 1) ^ 4 * 1000000) AS integer) AS key;
ANALYZE events;

SELECT compare_query(format('SELECT %s FROM events', format(call, item))) AS method, count(*) AS compared
FROM unnest('{key, key::bigint * -3, name, id, address}'::text[]) AS item,
	unnest(ARRAY['topk_from(%s)', 'topk_from(%s, 10, weight)', 'cms_agg(%s)', 'cms_agg(%s, weight)',
				 'cms_agg(%s, 0.01, 0.1, key, true)',
				 'topk_from(%s, 5) FILTER (WHERE weight > 0), count(*), avg(weight)']) AS call
GROUP BY 1;

SELECT label, compare_query(query) AS method FROM (VALUES
	('no row', 'SELECT topk_from(name), cms_agg(name), count(*), sum(n) FROM events WHERE n < 0'),
	('NULL items only', 'SELECT topk_from(name), cms_agg(name) FROM events WHERE key = 5 OR key < 0'),
	('in FROM', 'SELECT i.* FROM topk_items((SELECT topk_from(name) FROM events), 3) AS i'),
	('rescans', 'SELECT (SELECT topk_from(key, k) FROM events WHERE n > k) FROM generate_series(1, 3) AS k'),
	('grouped', 'SELECT topk_from(key) FROM events GROUP BY n % 2 ORDER BY n % 2'),
	('ordered', 'SELECT topk_from(key ORDER BY n DESC) FROM events')) AS queries (label, query);

-- A parallel plan merges summaries, so it gives the same bytes only under capacity.
SET max_parallel_workers_per_gather = 2;
SELECT compare_query('SELECT topk_from(key % 500, 100, weight), cms_agg(name) FROM events');
SET max_parallel_workers_per_gather = 0;

-- The aggregates' own errors
SELECT topk_from(name, 0) FROM events;
SELECT topk_from(name, n) FROM events;
SELECT topk_from(repeat(name, 3)) FROM events;
SELECT topk_from(name, 10, 9223372036854775807) FROM events;
SELECT cms_agg(name, 0.01, 0.1, weight, true) FROM events;

-- The first query of a connection loads the library in time.
\connect
SET max_parallel_workers_per_gather = 0;
EXPLAIN (COSTS off) SELECT topk_from(name) FROM batch_scan.events;

SET client_min_messages = warning;
DROP SCHEMA batch_scan CASCADE;
