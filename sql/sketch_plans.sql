-- Under capacity a value depends only on its events, so every plan must give the same bytes.
SET jit = off;
SET topk_window.enable_batch_scan = off;
CREATE SCHEMA sketch_plans;
SET search_path = sketch_plans, public;
CREATE TABLE events (n integer, g integer, item text, weight integer) PARTITION BY HASH (n);
CREATE TABLE events_0 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE events_1 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO events SELECT n, n % 2000, 'item ' || n * n % 997, n % 5 - 1 FROM generate_series(1, 20000) AS n;
ANALYZE events;

CREATE VIEW by_group AS
SELECT g, topk_from(item, 100, weight)::text AS s, cms_agg(item, weight)::text AS c,
       topk_from(item) FILTER (WHERE g % 2 = 0)::text AS even
FROM events GROUP BY g;
CREATE VIEW overall AS
SELECT topk_from(item, 100, weight)::text AS s, cms_agg(item, weight)::text AS c FROM events;

CREATE FUNCTION plan_has(query text, pattern text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || query INTO plan;
    RETURN plan ~ pattern;
END
$$;

SET max_parallel_workers_per_gather = 0;
SET enable_hashagg = off;
CREATE TABLE expected_by_group AS TABLE by_group;
CREATE TABLE expected_overall AS TABLE overall;
SELECT count(*) AS groups, count(even) AS not_emptied FROM expected_by_group;
CREATE VIEW differences AS
SELECT (SELECT count(*) FROM by_group AS a FULL JOIN expected_by_group AS b USING (g) WHERE a::text IS DISTINCT FROM b::text)
     + (SELECT count(*) FROM overall AS a, expected_overall AS b WHERE a::text <> b::text) AS differences;
RESET enable_hashagg;

-- Hashing that spills
SET enable_sort = off;
SET work_mem = '64kB';
SELECT plan_has('TABLE by_group', '"Disk Usage": [1-9]'), * FROM differences;
RESET work_mem;

-- Partitionwise
SET enable_partitionwise_aggregate = on;
SELECT plan_has('TABLE overall', '"Partial"'), * FROM differences;
RESET enable_partitionwise_aggregate;
RESET enable_sort;

-- Parallel
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT plan_has('TABLE overall', '"Gather".*"Partial"'), * FROM differences;
SELECT plan_has('SELECT topk_merge(s::topk_summary), cms_merge(c::cms) FROM expected_by_group', '"Partial"'),
       (topk_merge(s::topk_summary)::text, cms_merge(c::cms)::text) = (TABLE expected_overall) AS same
FROM expected_by_group;
SET max_parallel_workers_per_gather = 0;

-- Grouping sets, DISTINCT, ORDER BY, and a state that two calls share
SELECT count(*) AS differences
FROM (SELECT g, topk_from(item, 100, weight)::text, cms_agg(item, weight)::text FROM events GROUP BY ROLLUP (g)
      EXCEPT (SELECT g, s, c FROM expected_by_group UNION ALL SELECT NULL, s, c FROM expected_overall)) AS d;
SELECT count(DISTINCT item), topk_info(topk_from(DISTINCT item)), cms_info(cms_agg(DISTINCT item)),
       topk_from(item ORDER BY item DESC)::text = topk_from(item)::text AS same,
       topk_estimate(topk_add(topk_from(item), 'new'), 'new') AS added, topk_estimate(topk_from(item), 'new') AS not_added
FROM events;

-- Growing and moving frames
SELECT bool_and(growing = (SELECT topk_from(item)::text FROM events WHERE n <= w.n)) AS growing,
       bool_and(moving = (SELECT topk_from(item)::text || cms_agg(item)::text
                          FROM events WHERE n BETWEEN w.n - 5 AND w.n)) AS moving,
       bool_and(merged = growing) AS merged
FROM (SELECT n, topk_from(item) OVER growing::text AS growing,
             topk_from(item) OVER moving::text || cms_agg(item) OVER moving::text AS moving,
             topk_merge(topk_add(NULL, item)) OVER growing::text AS merged
      FROM events WHERE n <= 40
      WINDOW growing AS (ORDER BY n), moving AS (ORDER BY n ROWS 5 PRECEDING)) AS w;

-- Past capacity too, reading a state on the way does not change where it ends.
CREATE TABLE tail AS SELECT n, CASE n % 3 WHEN 0 THEN n % 900 ELSE n END AS item FROM generate_series(1, 50000) AS n;
SELECT s::text = (SELECT topk_from(item)::text FROM (SELECT item FROM tail ORDER BY n) AS t) AS same
FROM (SELECT n, topk_from(item) OVER (ORDER BY n / 7001) AS s FROM (SELECT * FROM tail ORDER BY n / 7001, n) AS t) AS w
WHERE n = 50000;

-- A tiny group takes a few hundred bytes: 20,000 of them fit in under 20 MB.
SET enable_sort = off;
SET work_mem = '256MB';
SELECT plan_has('SELECT topk_from(item) FROM events GROUP BY n', '"Peak Memory Usage": (\d{4}|1\d{4}),\s+"Disk Usage": 0') AS summary,
       plan_has('SELECT cms_agg(item) FROM events GROUP BY n', '"Peak Memory Usage": (\d{4}|1\d{4}),\s+"Disk Usage": 0') AS sketch;

SET client_min_messages = warning;
DROP SCHEMA sketch_plans CASCADE;
