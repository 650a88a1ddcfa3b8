-- The gain from a second core.

CREATE TABLE speedup (item text, "count" numeric, "topk_from" numeric, "cms_agg" numeric);

CREATE PROCEDURE measure_parallel(kind text) LANGUAGE plpgsql AS $$
DECLARE
    queries text[] := ARRAY[build_aggregate_query('count(item)'), build_aggregate_query('topk_from(item)'),
                            build_aggregate_query('cms_agg(item)')];
    serial float8[] := time_queries(3, VARIADIC queries);
    parallel float8[];
BEGIN
    SET LOCAL max_parallel_workers_per_gather = 1;
    parallel := time_queries(3, VARIADIC queries);
    INSERT INTO speedup VALUES (kind, compute_ratio(serial[1], parallel[1]), compute_ratio(serial[2], parallel[2]),
        compute_ratio(serial[3], parallel[3]));
END
$$;

CALL load_events('12-byte text', 0.8);
CALL measure_parallel('12-byte text');

\echo Serial time over the time with one parallel worker
TABLE speedup;
