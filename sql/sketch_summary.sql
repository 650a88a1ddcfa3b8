-- topk_summary: ranking, lookups and merging, on input small enough to read.
CREATE TEMP TABLE sales (fruit text, quantity bigint);
INSERT INTO sales VALUES ('pear', 2), ('apple', 5), ('Fig', 2), ('pear', 3), ('', 1), ('plum', 4),
    ('plum', -4), ('lime', -3), (NULL, 9), ('kiwi', NULL);
CREATE TEMP TABLE built AS SELECT topk_from(fruit, 4, quantity) AS s FROM sales;

SELECT r.* FROM built, topk_items(s) AS r;
SELECT rank, item, count, is_rank_certain FROM built, topk_items(summary => s, k => 50);
SELECT item, count FROM topk_items((SELECT topk_from(fruit) FROM sales));
SELECT i.* FROM built, topk_info(s) AS i;
SELECT topk_estimate(s, 'lime'), topk_estimate(s, 'never') FROM built;
SELECT item, share FROM built, topk_heavy_hitters(s, share => 0.2);

-- 29 of 100 does not exceed 0.29, although 0.29 * 100 falls short of 29 in floating point.
SELECT item FROM topk_heavy_hitters(topk_add(topk_add(NULL, 'a', 29), 'b', 71), 0.29);

-- A total that is not positive has no shares.
SELECT item, count, share FROM topk_items(topk_add(topk_add(NULL, 'a', 1), 'b', -1));
SELECT * FROM topk_heavy_hitters(topk_add(NULL, 'a', -1), 0.1);

-- Empty input, and NULL
SELECT topk_from(fruit) IS NULL AS no_rows FROM sales WHERE false;
SELECT topk_from(fruit, 5, quantity) IS NULL AS all_skipped FROM sales WHERE fruit || quantity IS NULL;
SELECT topk_merge(NULL::topk_summary) IS NULL AS merged,
       NULL::topk_summary + NULL IS NULL AS sum,
       topk_add(NULL, NULL::text) IS NULL AS added,
       (SELECT count(*) FROM topk_items(NULL)) AS listed,
       (SELECT count(*) FROM topk_items(topk_new(5))) AS listed_new,
       topk_estimate(topk_new(5), 1);
SELECT (s + NULL)::text = s::text, (NULL + s)::text = s::text, (topk_new() + s)::text = s::text,
       topk_add(s, 'a', NULL)::text = s::text
FROM built;

-- Any split gives the same value, with the smaller k.
SELECT (SELECT topk_merge(s)::text FROM (SELECT topk_from(fruit, 4, quantity) AS s
                                         FROM sales GROUP BY quantity) AS parts) = s::text AS same,
       topk_info(s + topk_add(topk_new(2), 'apple')), topk_info(topk_new(2) + s)
FROM built;

-- Each kind of item reads as its type prints, and ties go by that text.
SELECT item FROM topk_items((SELECT topk_from(x)
    FROM unnest('{9,10,-1,-9223372036854775808,9223372036854775807}'::bigint[]) AS x));
SELECT item, count FROM topk_items((SELECT topk_from(x)
    FROM unnest('{9.0.0.1,10.0.0.1,10.0.0.1/32,10.0.0.1/8,::1,::ffff:9.0.0.1,2001:DB8::/32}'::inet[]) AS x));
SELECT item FROM topk_items((SELECT topk_from(md5(x)::uuid) FROM unnest('{a,b}'::text[]) AS x));
SELECT topk_estimate(topk_from(7::smallint), 7), topk_estimate(topk_from('a'::varchar), 'a'),
       topk_estimate(topk_from('a '::char(3)), 'a'), topk_estimate(topk_from('10.0/8'::cidr), '10.0.0.0/8'::inet);

-- Stored items may be compressed or out of line, up to the limit.
CREATE TEMP TABLE long_items AS
SELECT repeat('x', 16384) AS item UNION ALL SELECT string_agg(md5(i::text), '') FROM generate_series(1, 512) AS i;
SELECT length(item), item IN (TABLE long_items) FROM topk_items((SELECT topk_from(item) FROM long_items));
SELECT topk_from(item || '!') FROM long_items;
SELECT topk_add(NULL, repeat('x', 16385)) IS NULL;

-- Ties between items that share long prefixes, each a prefix of the next or not.
CREATE TEMP TABLE nested AS
SELECT repeat('x', i * 389 % 1009) || tail AS item FROM generate_series(1, 1009) AS i, unnest('{"",a,z}'::text[]) AS tail
WHERE i * 389 % 1009 > 200;
SELECT ARRAY(SELECT item FROM topk_items((SELECT topk_from(item, 2000) FROM nested)))
     = ARRAY(SELECT item FROM nested ORDER BY item COLLATE "C" LIMIT 2000) AS in_byte_order;

-- A value knows its kind.
SELECT topk_estimate(s, 1) FROM built;
SELECT topk_add(s, '::1'::inet) FROM built;
SELECT s + topk_add(NULL, 1) FROM built;

-- Where equal values can differ in their bytes, the call fails.
CREATE EXTENSION citext;
CREATE COLLATION pg_temp.any_case FROM "C";
UPDATE pg_collation SET collisdeterministic = false WHERE collname = 'any_case'; -- needs no ICU
CREATE TEMP TABLE tags AS SELECT 'Pear'::citext AS tag;
SELECT topk_from(tag) FROM tags;
SELECT topk_from(fruit COLLATE pg_temp.any_case) FROM sales;
\set VERBOSITY terse
SELECT topk_from(tag) OVER () FROM tags;
SELECT cms_agg(tag) FROM tags;
SELECT topk_estimate(s, tag) FROM built, tags;
SELECT cms_add(NULL, tag) FROM tags;
SELECT topk_info(topk_from(lower(tag))), topk_info(topk_from(tag::text)) FROM tags;
DROP TABLE tags;
DROP EXTENSION citext;

-- Invalid arguments
\set VERBOSITY default
SELECT topk_from(fruit, quantity) FROM sales;
SELECT topk_from(fruit, 10001) FROM sales;
CREATE TEMP SEQUENCE ks;
SELECT topk_from(fruit, nextval('ks')) FROM sales;
\set VERBOSITY terse
SELECT topk_from(fruit, quantity + 1) OVER () FROM sales;
SELECT topk_from(fruit, NULL) FROM sales;
SELECT topk_new(0);
SELECT r.* FROM built, topk_items(s, 0) AS r;
SELECT r.* FROM built, topk_heavy_hitters(s, 5) AS r;
SELECT r.* FROM built, topk_heavy_hitters(s, 'NaN') AS r;
SELECT topk_internal.topk_from_step(s, 'a') FROM built;
SELECT k, (SELECT topk_info(topk_from(fruit, k)) FROM sales) FROM generate_series(1, 2) AS k;

-- A parameter does not become a column by being a key to group or sort by, but a column stays one.
SET plan_cache_mode = force_generic_plan;
PREPARE keyed (integer) AS
SELECT topk_info(topk_from(fruit, $1)), topk_info(topk_from(min(fruit), $1) OVER (PARTITION BY $1))
FROM sales GROUP BY $1;
EXECUTE keyed(5);
RESET plan_cache_mode;
SELECT topk_from(fruit, abs(quantity) + 1) FROM sales GROUP BY abs(quantity);
SELECT topk_from(fruit, count(*)) OVER () FROM sales GROUP BY fruit;

-- Overflow of the total, and of one item under a total that fits
SELECT topk_from(fruit, 5, 9223372036854775807) FROM sales;
SELECT topk_from(i % 2, 5, CASE i % 2 WHEN 0 THEN 1 ELSE -1 END * 4611686018427387904)
FROM generate_series(1, 4) AS i;
SELECT topk_add(topk_add(NULL, 'a', 9223372036854775807), 'a') IS NULL;
