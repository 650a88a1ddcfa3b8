-- The batch scan of GROUP BY queries: plans, edge cases, and what it declines.
-- compare_query() raises an error unless the rows equal those of the server's own plan.
\set ECHO none
\i test/batch_scan.sql
\set ECHO all

CREATE TABLE hits (n integer, url text, site integer, bytes bigint, price numeric, ratio float8,
	page integer) WITH (autovacuum_enabled = off);
INSERT INTO hits
SELECT n, nullif('/' || floor(1000000 ^ get_uniform(n, 1)), '/3'), n % 3, n % 100,
	trim_scale(n % 50 / 4.0), get_uniform(n, 2), floor(get_uniform(n, 3) * 4000)
FROM generate_series(1, 20000) AS n;
ALTER TABLE hits ADD bonus integer GENERATED ALWAYS AS (nullif(site, 0)) STORED,
	ADD loss bigint GENERATED ALWAYS AS (-1 - bytes) STORED,
	ADD huge bigint GENERATED ALWAYS AS (bytes + 9223372036854775000) STORED;
CREATE INDEX ON hits (n);
ANALYZE hits;

EXPLAIN (COSTS off) SELECT url, count(*) FROM hits WHERE site > 0 GROUP BY url ORDER BY 2 DESC LIMIT 3;
SELECT url, count(*) FROM hits GROUP BY url ORDER BY 2 DESC LIMIT 3;

CREATE FUNCTION explain_analyze(query text, VARIADIC labels text[]) RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
	line text;
BEGIN
	FOR line IN EXECUTE 'EXPLAIN (ANALYZE, COSTS off, TIMING off) ' || query LOOP
		IF line ~ array_to_string(labels, '|') THEN
			RETURN NEXT regexp_replace(btrim(line, ' ->'), '\.00\M', '');
		END IF;
	END LOOP;
END
$$;
SELECT explain_analyze(
	'SELECT url, count(*), max(n) FROM hits WHERE site > 0 GROUP BY url ORDER BY 2 DESC LIMIT 3',
	'^ *Method', 'Scans', 'Candidates', 'BatchHeapScan', 'Removed');

CREATE VIEW url_counts AS SELECT url, count(*) AS hit_count, sum(bytes) AS bytes FROM hits GROUP BY url;
CREATE TABLE queries (id serial, label text, query text);
CREATE VIEW comparison AS
SELECT label, compare_query(query) AS method FROM (SELECT * FROM queries ORDER BY id) AS ordered;

INSERT INTO queries (label, query) VALUES
('unselected key', 'SELECT count(*) FROM hits GROUP BY url ORDER BY 1 DESC LIMIT 5'),
('key fixed by WHERE', 'SELECT site, url, count(*) FROM hits WHERE site = 1 GROUP BY 1, 2 ORDER BY 3 DESC, 2 LIMIT 5'),
('expression fixed by WHERE', $$SELECT upper(left(url, 2)), site, count(*) FROM hits WHERE left(url, 2) = '/1'
	GROUP BY left(url, 2), site ORDER BY 3 DESC, 2 LIMIT 5$$),
('constant key', $$SELECT 'a'::text, url, count(*) FROM hits GROUP BY 1, 2 ORDER BY 3 DESC, 2 LIMIT 5$$),
('limit above a view', 'SELECT url, bytes FROM url_counts ORDER BY hit_count DESC, url LIMIT 5 OFFSET 2'),
('filter pushed into a view', 'SELECT * FROM (SELECT page, count(*) FROM hits GROUP BY 1) AS c
	WHERE count < 9 ORDER BY 2 DESC, 1 LIMIT 5'),
('HAVING a lower bound', 'SELECT url, count(*) FROM hits GROUP BY 1 HAVING count(*) > 400 ORDER BY 2 DESC LIMIT 9'),
('sum and avg share a state', 'SELECT url, count(*), sum(bytes), avg(bytes), sum(price), avg(price) FROM hits
	GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5'),
('numeric display scale', 'SELECT url, sum(price) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5'),
('float sum in scan order', 'SELECT page, sum(ratio), stddev(ratio) FROM hits GROUP BY 1 ORDER BY 2 DESC LIMIT 2000'),
('sum beyond bigint', 'SELECT url, sum(huge) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5'),
('negative sums only', 'SELECT url, sum(loss) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5'),
('NULL sums first', 'SELECT url, sum(bonus) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5'),
('NULL sums last', 'SELECT url, sum(bonus) FROM hits GROUP BY 1 ORDER BY 2 DESC NULLS LAST, 1 LIMIT 5'),
('FILTER guards its argument', 'SELECT url, sum(6 / site) FILTER (WHERE site > 0) FROM hits GROUP BY 1
	ORDER BY 2 DESC NULLS LAST, 1 LIMIT 5'),
('extreme bounds', 'SELECT url, count(*) FROM hits WHERE bytes > -9223372036854775808
	AND bytes < 9223372036854775807 AND site <> 5000000000 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5'),
('operand of no row', 'SELECT url, count(*) FROM hits WHERE site > 5 AND bytes < (SELECT 1 / (count(*) - 1) FROM generate_series(1, 1))
	GROUP BY 1 ORDER BY 2 DESC LIMIT 5'),
('one-time filter', $$SELECT url, count(*) FROM hits WHERE current_setting('jit') = 'off' GROUP BY 1
	ORDER BY 2 DESC, 1 LIMIT 5$$),
('subplans', 'SELECT (SELECT g FROM generate_series(site, 1) AS g LIMIT 1), count(*) FROM hits
	WHERE bytes NOT IN (SELECT generate_series(1, 9)) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5'),
('whole row', 'SELECT length(hits::text), count(*) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5'),
('rescans', 'SELECT s, top.* FROM generate_series(0, 3) AS s, LATERAL (SELECT url, count(*) FROM hits
	WHERE site <> s GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1 + s) AS top'),
('rescans of the limit alone', 'SELECT s, top.* FROM unnest(ARRAY[1, 900, NULL, 2]) AS s,
	LATERAL (SELECT url, count(*) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT s) AS top');
TABLE comparison;

-- The same in parallel plans.  Those add floats in another order, and run initplans in advance.
DELETE FROM queries WHERE label IN ('float sum in scan order', 'operand of no row');
SET max_parallel_workers_per_gather = 2;
SELECT count(*) AS compared, count(*) FILTER (WHERE method LIKE '%parallel') > 10 AS most_in_parallel
FROM comparison;
SET max_parallel_workers = 0;
SELECT count(method) AS compared_without_workers FROM comparison;
RESET max_parallel_workers;
SET max_parallel_workers_per_gather = 0;

-- What it declines
CREATE TABLE other_keys AS
SELECT (n % 9)::numeric * CASE n % 2 WHEN 0 THEN 1.0 ELSE 1 END AS amount,
	CASE n % 2 WHEN 0 THEN '-0' ELSE '0' END::float8 AS zero,
	CASE n % 2 WHEN 0 THEN '1 day' ELSE '24 hours' END::interval AS span,
	CASE n % 2 WHEN 0 THEN 'a' ELSE 'a ' END::bpchar AS padded
FROM hits;
ANALYZE other_keys;
TRUNCATE queries;
INSERT INTO queries (label, query)
SELECT 'key ' || key, format('SELECT count(*) FROM other_keys GROUP BY %s ORDER BY 1 DESC LIMIT 5', key)
FROM unnest('{amount, zero, span, padded}'::text[]) AS key;
INSERT INTO queries (label, query) VALUES
('ascending', 'SELECT url, count(*) FROM hits GROUP BY 1 ORDER BY 2, 1 LIMIT 5'),
('no limit', 'SELECT site, count(*) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ALL'),
('DISTINCT', 'SELECT DISTINCT count(*) FROM hits GROUP BY url ORDER BY 1 DESC LIMIT 50'),
('DISTINCT aggregate', 'SELECT url, count(DISTINCT site) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5'),
('window', 'SELECT url, count(*), sum(count(*)) OVER () FROM hits GROUP BY 1 ORDER BY 2 DESC LIMIT 3'),
('set-returning', 'SELECT generate_series(count(*), 5), count(*) FROM hits GROUP BY url ORDER BY 2 DESC, 1 LIMIT 3'),
('ROLLUP', 'SELECT url, count(*) FROM hits GROUP BY ROLLUP (1) ORDER BY 2 DESC LIMIT 3'),
('volatile', 'SELECT url, count(*) FROM hits WHERE random() < 2 GROUP BY 1 ORDER BY 2 DESC LIMIT 3'),
('system column', 'SELECT tableoid > 0, count(*) FROM hits GROUP BY 1 ORDER BY 2 DESC LIMIT 3'),
('TABLESAMPLE', 'SELECT url, count(*) FROM hits TABLESAMPLE bernoulli (90) REPEATABLE (1) GROUP BY 1
	ORDER BY 2 DESC LIMIT 3'),
('filter above a view', 'SELECT * FROM (SELECT * FROM url_counts OFFSET 0) AS c WHERE hit_count < 9
	ORDER BY hit_count DESC, url LIMIT 5'),
('filter that stays above a view', 'SELECT * FROM url_counts WHERE hit_count + random() * 0 < 9 AND hit_count IN
	(SELECT generate_series(1, 8)) ORDER BY hit_count DESC, url LIMIT 5'),
('all groups tie', 'SELECT n, count(*) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3'),
('selective index', 'SELECT url, count(*) FROM hits WHERE n < 50 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3');
TABLE comparison;
SET topk_window.enable_batch_scan = off;
SELECT get_method('SELECT url, count(*) FROM hits GROUP BY 1 ORDER BY 2 DESC LIMIT 3');
RESET topk_window.enable_batch_scan;

-- Generic plans, with partitions pruned when they run
CREATE TABLE parts (LIKE hits) PARTITION BY LIST (site);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES IN (0);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE parts_2 PARTITION OF parts FOR VALUES IN (2);
INSERT INTO parts TABLE hits;
ANALYZE parts;
SET plan_cache_mode = force_generic_plan;
PREPARE top_urls(integer, text, integer) AS
SELECT url, count(*) FROM parts WHERE site >= $1 AND url <> $2 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT $3;
SELECT explain_analyze($$EXECUTE top_urls(1, '/1', 2)$$, 'Batch', 'Append', 'Subplans');
EXECUTE top_urls(1, '/1', 2);
EXECUTE top_urls(7, '/1', 2);
EXECUTE top_urls(0, NULL, 2);
EXECUTE top_urls(0, '', -1);
SELECT fetch_expected_rows($$SELECT url, count(*) FROM hits WHERE site >= 1 AND url <> '/1'
	GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2$$);
DEALLOCATE top_urls;
SET max_parallel_workers_per_gather = 2;
PREPARE top_urls(integer, text) AS
SELECT url, count(*) FROM parts WHERE site >= $1 AND url <> $2 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2;
SELECT get_method($$EXECUTE top_urls(1, '/1')$$) LIKE '%parallel' AS is_parallel;
EXECUTE top_urls(1, '/1');
RESET plan_cache_mode;
SET max_parallel_workers_per_gather = 0;

-- A cursor keeps its snapshot, and scrolls.  A transaction sees its own changes.
BEGIN;
DECLARE top SCROLL CURSOR FOR SELECT url, count(*), max(site) FROM hits GROUP BY 1 ORDER BY 2 DESC LIMIT 3;
DELETE FROM hits WHERE url = '/1';
FETCH 2 FROM top;
FETCH BACKWARD 1 FROM top;
SELECT compare_query('SELECT url, count(*) FROM hits GROUP BY 1 ORDER BY 2 DESC LIMIT 3');
ROLLBACK;

-- Privileges and row-level security
CREATE ROLE regress_batch_reader;
GRANT USAGE ON SCHEMA batch_scan TO regress_batch_reader;
GRANT SELECT (url, site) ON hits TO regress_batch_reader;
ALTER TABLE hits ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_sites ON hits USING (site + 0 > 0);
CREATE FUNCTION reject_hidden(site integer) RETURNS boolean STABLE COST 0.001 LANGUAGE plpgsql AS
$$ BEGIN ASSERT site > 0, 'saw a hidden row'; RETURN true; END $$;
SET ROLE regress_batch_reader;
SELECT compare_query('SELECT site, count(*) FROM hits WHERE reject_hidden(site) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3');
SELECT site, count(*) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3;
SELECT url, sum(bytes) FROM hits GROUP BY 1 ORDER BY 2 DESC LIMIT 3;
RESET ROLE;
BEGIN;
REVOKE EXECUTE ON FUNCTION int4ne FROM PUBLIC;
SET ROLE regress_batch_reader;
SELECT url, count(*) FROM hits WHERE site <> 1 GROUP BY 1 ORDER BY 2 DESC LIMIT 3;
ROLLBACK;

SET client_min_messages = warning;
DROP SCHEMA batch_scan CASCADE;
DROP ROLE regress_batch_reader;
