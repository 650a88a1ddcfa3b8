-- Rankings against exact counts, in one scan and merged from 60 buckets.

CREATE TABLE accuracy (zipf float8, drift boolean, buckets integer, k integer, implementation text,
    recall numeric, "mean error, %" numeric, "mean bound width" numeric, "stored bytes" integer);

CREATE PROCEDURE count_exactly() LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    SET LOCAL work_mem = '1GB';
    DROP TABLE IF EXISTS truth;
    CREATE UNLOGGED TABLE truth AS SELECT item, count(*) FROM events GROUP BY item;
END
$$;

-- A returned item is recalled if its true count is at least that of the true k-th.
CREATE PROCEDURE measure_accuracy(skew float8, drift boolean, k integer, implementation implementations)
LANGUAGE plpgsql AS $$
DECLARE
    threshold bigint := (SELECT count FROM truth ORDER BY count DESC OFFSET k - 1 LIMIT 1);
    buckets integer;
BEGIN
    SET LOCAL work_mem = '1GB';
    SET LOCAL enable_sort = off;
    FOREACH buckets IN ARRAY '{1,60}'::integer[] LOOP
        EXECUTE format(
            'CREATE TABLE built AS SELECT %s AS s
             FROM (SELECT %s AS s FROM events GROUP BY (n - 1::bigint) * %s / get_row_count()) AS parts',
            CASE buckets WHEN 1 THEN 's' ELSE implementation.merge END, implementation.build, buckets);
        EXECUTE format(
            'INSERT INTO accuracy
             SELECT $1, $2, $3, $4, $5, round(count(*) FILTER (WHERE t.count >= $6) / $4::numeric, 3),
                    round(100 * avg(abs(r.count - t.count) / t.count::numeric), 3),
                    round(avg(r.width)), min(pg_column_size(s))
             FROM built, LATERAL (%s) AS r (item, count, width) JOIN truth AS t USING (item)',
            implementation.list) USING skew, drift, buckets, k, implementation.name, threshold;
        DROP TABLE built;
    END LOOP;
END
$$;

CREATE VIEW accuracy_cases AS
SELECT 100 AS k, implementations AS implementation FROM implementations
UNION ALL
SELECT 1000, (1, 'topk_window', 'topk_from(item, 1000)', 'topk_merge(s)',
              'SELECT item, count, max_count - min_count FROM topk_items(s)')::implementations;

SELECT step
FROM unnest('{1.1,0.8}'::float8[]) AS skew, unnest('{f,t}'::boolean[]) AS drift,
     unnest(ARRAY[format('CALL load_events(%L, %s, %L)', '12-byte text', skew, drift), 'CALL count_exactly()']
            || ARRAY(SELECT format('CALL measure_accuracy(%s, %L, %s, %L)', skew, drift, k, implementation)
                     FROM accuracy_cases)) AS step \gexec

\echo Accuracy on :rows rows of 12-byte text
SELECT * FROM accuracy ORDER BY k, drift, buckets, zipf DESC, implementation COLLATE "C";
