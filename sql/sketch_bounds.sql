-- Past capacity, every answer is checked against GROUP BY.
SET jit = off;
SET work_mem = '128MB';
SELECT setseed(0.25) \gset
CREATE TEMP TABLE events AS
SELECT pattern, n, item, weight
FROM (SELECT n, floor(1e7::float8 ^ random())::bigint AS skewed FROM generate_series(1, 60000) AS n) AS drawn,
     LATERAL (VALUES
         ('skewed', skewed, 1::bigint),
         ('flat', n, 1),
         ('round robin', n % 16385, 1),
         ('sorted', n / 3, 1),
         ('ever heavier', n, n),
         ('heavy last', CASE WHEN n > 59000 THEN -(n % 200) ELSE n END, 1),
         ('drifting', skewed + n / 20000 * 10000000, 1),
         ('refunds', skewed, n % 7 - 2),
         ('all debits', skewed, -1),
         ('trillions', skewed, n % 3 * 1000000000000 + 1)) AS p (pattern, item, weight);
CREATE TEMP TABLE truth AS
SELECT pattern, item::text, sum(weight) AS true_count FROM events GROUP BY pattern, item;

CREATE TEMP TABLE built AS
SELECT pattern, 'one pass' AS way, topk_from(item, 100, weight) AS s FROM events GROUP BY pattern
UNION ALL
SELECT pattern, 'merged', topk_merge(s)
FROM (SELECT pattern, topk_from(item, 100, weight) AS s FROM events GROUP BY pattern, n / 2000) AS parts
GROUP BY pattern;
CREATE TEMP TABLE listed AS SELECT pattern, way, r.* FROM built, topk_items(s) AS r;
ANALYZE truth, built, listed;

SELECT pattern, count(rank) / 2 AS rows, bool_and(total = true_total) AS total_is_exact,
       bool_and(CASE WHEN rank IS NULL THEN true_count <= max_untracked OR true_count <= last_max
                     ELSE true_count BETWEEN min_count AND max_count END) AS in_bounds,
       count(*) FILTER (WHERE is_rank_certain AND max_lower_ranked > true_count) AS falsely_certain
FROM (SELECT *, sum(true_count) OVER (PARTITION BY pattern, way) AS true_total,
             max(true_count) OVER (PARTITION BY pattern, way ORDER BY rank DESC) AS max_lower_ranked
      FROM (SELECT pattern, way, i.*, (SELECT max(max_count) FROM topk_items(s, 1000) WHERE rank > 100) AS last_max
            FROM built, topk_info(s) AS i OFFSET 0) AS summaries
      JOIN truth USING (pattern) LEFT JOIN listed USING (pattern, way, item)) AS compared
GROUP BY pattern ORDER BY pattern COLLATE "C";

-- Any item, tracked or not
SELECT count(*) > 200 AS sampled, bool_and(true_count BETWEEN min_count AND max_count) AS in_bounds
FROM built JOIN truth USING (pattern), topk_estimate(s, item::bigint)
WHERE item LIKE '%117';

-- Skewed input is not merely bounded but right.
SELECT way, array_agg((item, count) ORDER BY rank)::text = (
           SELECT array_agg(top)::text
           FROM (SELECT item, true_count FROM truth WHERE pattern = 'skewed'
                 ORDER BY true_count DESC, item COLLATE "C" LIMIT 30) AS top) AS is_the_top_30
FROM listed WHERE pattern = 'skewed' AND rank <= 30 GROUP BY way ORDER BY way;

CREATE TEMP VIEW skewed AS SELECT s FROM built WHERE pattern = 'skewed' AND way = 'merged';
SELECT count(*) AS missed FROM truth
WHERE pattern = 'skewed' AND true_count > 0.002 * 60000
  AND item NOT IN (SELECT item FROM skewed, topk_heavy_hitters(s, 0.002));

-- "late" may have 12 and so is listed; "early" has 8 and is not. With 5 known, "late" may be the lesser.
SELECT item, count, max_count, is_rank_certain
FROM topk_heavy_hitters(encode('\x005401010101280000020028'::bytea || 'early' || '\x100021' || 'late' || '\x0a07',
                               'base64')::topk_summary, 0.5);

-- What a truncated summary cannot answer is an error.
CREATE TEMP VIEW flat AS SELECT topk_from(i, 10) AS s FROM generate_series(1, 1000) AS i;
SELECT count(*) FROM flat, topk_items(s, 640);
SELECT count(*) FROM flat, topk_items(s, 641);
SELECT count(*) FROM flat, topk_heavy_hitters(s, 0.0005);

-- A sketch of the same events tightens the bounds, unless it has seen a negative weight.
CREATE TEMP TABLE tightened AS
SELECT pattern, way, r.*
FROM (SELECT pattern, cms_agg(item, 0.0001, 0.01, weight) AS c FROM events
      WHERE pattern IN ('drifting', 'refunds') GROUP BY pattern) AS sketches
JOIN built USING (pattern) CROSS JOIN topk_items(s, sketch => c) AS r;
ANALYZE tightened;
SELECT pattern, bool_and(true_count BETWEEN r.min_count AND r.max_count) AS in_bounds,
       sum(r.max_count) < sum(listed.max_count) AS tighter
FROM tightened AS r JOIN listed USING (pattern, way, item) JOIN truth USING (pattern, item)
GROUP BY pattern ORDER BY pattern;
SELECT * FROM topk_items(topk_add(NULL, 'a'), 1, cms_add(NULL, 'a', 2));
SELECT * FROM topk_items(topk_add(NULL, 'a'), 1, cms_add(NULL, 'b'));
SELECT * FROM topk_items(topk_add(NULL, 'a'), 1, cms_add(NULL, 1));
