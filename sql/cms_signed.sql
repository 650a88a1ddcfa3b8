-- Estimates stay within max_error when some items' net counts are negative.
CREATE TEMP TABLE counts AS
SELECT scenario, n AS item, weight::bigint
FROM generate_series(1, 6000) n, LATERAL (VALUES
	('one in 20 is very negative', CASE WHEN n % 20 = 0 THEN -5000 ELSE n % 10 END),
	('zero total', (n % 2 * 2 - 1) * ((n - 1) / 2 % 100)),
	('all negative', -600000 / n),
	('skewed with returns', CASE WHEN n % 7 = 0 THEN -1 ELSE 1 END * 600000 / n)) v (scenario, weight);
CREATE TEMP TABLE sketches AS
SELECT scenario, sketch, max_error
FROM (SELECT scenario, cms_agg(item, weight) AS sketch FROM counts GROUP BY 1) s, cms_info(sketch);
SELECT scenario, count(*) AS item_count,
	avg((abs(cms_estimate(sketch, item) - weight) > max_error)::integer) <= 0.01 AS is_within_error,
	max_error <= 0.011 * sum(abs(weight)) AS is_error_small
FROM sketches, LATERAL (SELECT item, weight FROM counts WHERE scenario = sketches.scenario OFFSET 0) c
GROUP BY scenario, max_error ORDER BY 1;

-- A sparse sketch gives negative counts exactly.
SELECT cms_estimate(s, 'a'), cms_estimate(s, 'b'), cms_estimate(s, 'c'), (cms_info(s)).max_error
FROM cms_add(cms_add(cms_new(), 'a', -7), 'b', 3) s;

-- Weights that only undo earlier ones leave the estimates and max_error as they were.
SELECT count(*) AS item_count, bool_and(cms_estimate(plain, n) = cms_estimate(undone, n)),
	bool_and((cms_info(plain)).max_error = (cms_info(undone)).max_error)
FROM (SELECT cms_agg(n, n % 50) AS plain, cms_agg(n, n % 50 + 9) + cms_agg(n, -9) AS undone
	FROM generate_series(1, 6000) n) s, generate_series(1, 100) n;
