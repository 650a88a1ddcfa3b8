-- One aggregate over one table, serially. topn is so slow that it runs on one kind of item only.

CREATE TABLE speed (item text, zipf float8, "count, ns/row" numeric, "topk_from/count" numeric,
    "k=1000/k=100" numeric, "cms_agg/count" numeric, "GROUP BY/topk_from" numeric,
    "DataSketches/topk_from" numeric, "topn/topk_from" numeric);

CREATE PROCEDURE measure_speed(kind text, skew float8) LANGUAGE plpgsql AS $$
DECLARE
    fast float8[] := time_queries(3, build_aggregate_query('count(item)'), build_aggregate_query('topk_from(item)'),
        build_aggregate_query('topk_from(item, 1000)'), build_aggregate_query('cms_agg(item)'),
        (SELECT build_aggregate_query(build) FROM implementations WHERE name = 'DataSketches'));
    slow float8[] := time_queries(1,
        'SELECT item, count(*) FROM events GROUP BY item ORDER BY 2 DESC LIMIT 100',
        (SELECT build_aggregate_query(build) FROM implementations WHERE name = 'topn' AND kind = '12-byte text'));
BEGIN
    INSERT INTO speed VALUES (kind, skew, round((fast[1] * 1e9 / get_row_count())::numeric),
        compute_ratio(fast[2], fast[1]), compute_ratio(fast[3], fast[2]), compute_ratio(fast[4], fast[1]),
        compute_ratio(slow[1], fast[2]), compute_ratio(fast[5], fast[2]), compute_ratio(slow[2], fast[2]));
END
$$;

SELECT format('CALL load_events(%L, %s)', kind, skew), format('CALL measure_speed(%L, %s)', kind, skew)
FROM kinds, unnest(CASE WHEN position <= 3 THEN '{1.1,0.8}' ELSE '{0.9}' END::float8[]) AS skew
ORDER BY position, skew DESC \gexec

\echo Time to aggregate :rows rows, as ratios
TABLE speed;
