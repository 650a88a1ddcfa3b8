-- Merging and listing compared with the peers, and every other function alone.

CALL load_events('12-byte text', 1.1);

-- A day of minutes, and their sum.
CREATE TABLE stored (implementation text, "merge 1,440, ms" numeric, "list 100, µs" numeric);

CREATE PROCEDURE measure_stored(implementation implementations) LANGUAGE plpgsql AS $$
DECLARE
    seconds float8[];
BEGIN
    SET LOCAL work_mem = '1GB';
    EXECUTE format('CREATE TABLE minutes AS SELECT %s AS s FROM events
                    GROUP BY (n - 1::bigint) * 1440 / get_row_count()', implementation.build);
    EXECUTE format('CREATE TABLE days AS SELECT (SELECT %s FROM minutes) AS s
                    FROM generate_series(1, 200)', implementation.merge);
    seconds := time_queries(5, format('SELECT %s FROM minutes', implementation.merge),
                    format('SELECT count(*) FROM days, LATERAL (%s) AS r', implementation.list));
    INSERT INTO stored VALUES (implementation.name, compute_ratio(seconds[1], 1e-3), compute_ratio(seconds[2], 200e-6));
    DROP TABLE minutes, days;
END
$$;

SELECT format('CALL measure_stored(%L)', implementations) FROM implementations ORDER BY position \gexec

\echo Stored summaries of 12-byte text, Zipf 1.1
SELECT stored.*, compute_ratio(stored."merge 1,440, ms", ours."merge 1,440, ms") AS "merge/ours",
       compute_ratio(stored."list 100, µs", ours."list 100, µs") AS "list/ours"
FROM stored, stored AS ours WHERE ours.implementation = 'topk_window';

-- Each value is stored in 1,000 rows, so that no call reuses the cached value of the previous one.
CREATE TABLE samples AS
SELECT size, summary, sketch, item
FROM unnest(ARRAY[10, get_row_count()]) AS size,
     LATERAL (SELECT topk_from(item), cms_agg(item), min(item) FROM events WHERE n <= size)
         AS built (summary, sketch, item),
     generate_series(1, 1000);
CREATE INDEX ON samples (size);
CREATE TABLE sample_events AS SELECT n, item FROM events WHERE n <= 1000000;

CREATE FUNCTION measure_call_usec(call text, size integer) RETURNS numeric
RETURN compute_ratio((time_queries(3, format('SELECT count(%s) FROM samples WHERE size = %s', call, size)))[1], 1e-3);

\echo Microseconds per call on a stored value, by the number of events in it
SELECT call, measure_call_usec(call, 10) AS "10 events", measure_call_usec(call, get_row_count()) AS "all events"
FROM unnest(ARRAY[
    '(SELECT count(*) FROM topk_items(summary))',
    '(SELECT count(*) FROM topk_items(summary, 100, sketch))',
    '(SELECT count(*) FROM topk_heavy_hitters(summary, 0.01))',
    'topk_estimate(summary, item)', 'topk_info(summary)', 'summary + summary',
    'pg_column_size(topk_add(summary, item))', 'summary::text::topk_summary',
    'cms_estimate(sketch, item)', 'cms_info(sketch)', 'sketch + sketch',
    'pg_column_size(cms_add(sketch, item))', 'sketch::text::cms']) AS call;

CREATE FUNCTION add_in_loop(which text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    summary topk_summary;
    sketch cms;
    next_item text;
BEGIN
    FOR next_item IN SELECT item FROM sample_events LOOP
        IF which = 'topk_add' THEN
            summary := topk_add(summary, next_item);
        ELSIF which = 'cms_add' THEN
            sketch := cms_add(sketch, next_item);
        END IF;
    END LOOP;
END
$$;

\echo Nanoseconds per event, over up to 1M events
SELECT work, round((time_queries(2, query))[1] * 1e9 / (SELECT count(*) FROM sample_events)) AS ns
FROM (VALUES
    ('PL/pgSQL loop, empty', $$SELECT add_in_loop('')$$),
    ('PL/pgSQL loop, topk_add', $$SELECT add_in_loop('topk_add')$$),
    ('PL/pgSQL loop, cms_add', $$SELECT add_in_loop('cms_add')$$),
    ('groups of 10, count', 'SELECT count(item) FROM sample_events GROUP BY n / 10'),
    ('groups of 10, topk_from', 'SELECT topk_from(item) FROM sample_events GROUP BY n / 10'),
    ('groups of 10, cms_agg', 'SELECT cms_agg(item) FROM sample_events GROUP BY n / 10'),
    ('one stored cms, cms_estimate',
     'SELECT max(cms_estimate((SELECT sketch FROM samples ORDER BY size DESC LIMIT 1), item))
      FROM sample_events')
) AS cases (work, query);
