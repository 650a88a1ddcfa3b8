-- cms: its dimensions, its error bound, and merging.
SELECT setseed(0.5) \gset
CREATE TEMP TABLE events AS
SELECT n, floor(1e5::float8 ^ random())::bigint AS item, n % 4 AS weight FROM generate_series(1, 40000) AS n;

SELECT cms_info(cms_agg(item)), cms_info(cms_agg(item, weight)), cms_info(cms_agg(item, 0.01, 0.1))
FROM events;
SELECT cms_info(cms_agg(item, 0.01, 0.001, weight, true)) FROM events;
SELECT * FROM cms_info(cms_new());
SELECT * FROM cms_info(cms_new(delta => 0.5, conservative => true));

-- Never below, and seldom further above than max_error. Conservative update is closer still.
SELECT bool_and(true_count <= careful AND careful <= plain) AS ordered,
       avg((plain > true_count + max_error)::integer) <= 0.01 AS within_delta,
       sum(careful - true_count) < sum(plain - true_count) * 0.7 AS careful_is_closer
FROM (SELECT cms_agg(item, 0.005, 0.01, weight) AS p, cms_agg(item, 0.005, 0.01, weight, true) AS c
      FROM events) AS sketches,
     cms_info(p),
     (SELECT item, sum(weight) AS true_count FROM events GROUP BY item) AS truth,
     cms_estimate(p, item) AS plain, cms_estimate(c, item) AS careful;

-- A merge is the sketch of all the events, and a negative weight undoes a positive one.
CREATE TEMP TABLE parts AS SELECT n % 3 AS part, cms_agg(item, weight) AS c FROM events GROUP BY 1;
SELECT cms_merge(c)::text = (SELECT cms_agg(item, weight)::text FROM events) AS same FROM parts;
SELECT cms_info(c + undo), cms_estimate(c + undo, 1)
FROM parts, (SELECT cms_agg(item, -weight) AS undo FROM events WHERE n % 3 = 0) AS u WHERE part = 0;

-- Each row's own stored value answers, although the last one fetched is cached.
SELECT part, cms_estimate(c, 1) - (SELECT sum(weight) FROM events WHERE item = 1 AND n % 3 = part) < 5 AS close,
       cms_estimate(c, 1) = cms_estimate(c::text::cms, 1) AS its_own
FROM parts ORDER BY part;

-- An estimate does not read through a large, sparse sketch, which would take minutes here.
CREATE TEMP TABLE wide AS SELECT cms_agg(i, 1e-6, 0.01, i % 3) AS c FROM generate_series(1, 100000) AS i;
SET statement_timeout = '30s';
SELECT count(*) FILTER (WHERE cms_estimate(c, i) <> i % 3) AS wrong FROM wide, generate_series(1, 100000) AS i;
RESET statement_timeout;

-- Each kind of item
SELECT cms_estimate(cms_agg(x::text), '1') AS text, cms_estimate(cms_agg(x), 1) AS bigint,
       cms_estimate(cms_agg(md5(x::text)::uuid), md5('1')::uuid) AS uuid,
       cms_estimate(cms_agg('::'::inet + x), '::1'::inet) AS inet
FROM unnest('{1,2,1,NULL}'::integer[]) AS x;

-- Empty input, and NULL
SELECT cms_agg(item) IS NULL AS no_rows FROM events WHERE false;
SELECT cms_agg(1, NULL) IS NULL AS skipped, cms_merge(NULL::cms) IS NULL AS merged,
       cms_estimate(cms_new(), 'a') AS new, cms_estimate(NULL + cms_add(NULL, 'a', 3) + cms_new(), 'a') AS added;

-- Invalid arguments
SELECT cms_new() + cms_new(0.01, 0.1);
SELECT cms_new() + cms_new(conservative => true);
SELECT cms_add(cms_new(conservative => true), 'a', -1) IS NULL;
SELECT cms_estimate(c, 'a') FROM parts;
SELECT cms_agg(item, 0.01 + weight / 100.0, 0.1) FROM events;
SELECT cms_new(1e-9);
SELECT cms_new(0);
\set VERBOSITY terse
SELECT cms_agg(item, 0.1, 0.1, 1, weight > 1) FROM events;
SELECT cms_agg(item, 0.1, 0.1, -1, true) FROM events;
SELECT cms_new(0.1, 1);
SELECT cms_new('NaN');
SELECT cms_new(NULL);
SELECT cms_new(1e-300, 1e-300);
SELECT cms_new(conservative => NULL);
SELECT cms_add(NULL, 1) + cms_add(NULL, 'a');
SELECT cms_agg(item, 4611686018427387904) FROM events;
