-- The tables and the procedure that bench/scan/run uses.  It runs ../aggregates/setup.sql first.

ALTER DATABASE postgres SET session_preload_libraries = topk_window;

-- A key of Zipf's law if skew > 0.  Otherwise uniform over -skew keys, or all distinct if skew = 0.
CREATE FUNCTION draw_key(n bigint, u float8, skew float8) RETURNS bigint IMMUTABLE
RETURN CASE WHEN skew > 0 THEN draw_zipf_rank(u, skew)
            WHEN skew = 0 THEN n ELSE floor(u * -skew)::bigint END;

-- Makes a table of a day's events.  "columns" is a select list over n, key and the item, %s.
CREATE PROCEDURE create_table(name text, row_count bigint, item_kind text, skew float8, columns text)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setseed(0.42);
    EXECUTE format(
        'CREATE UNLOGGED TABLE %I AS SELECT %s
         FROM (SELECT n, timestamptz ''2026-01-01 00:00+00'' + n * (interval ''1 day'' / $1) AS ts,
                      draw_key(n, u, $2) AS key
               FROM (SELECT generate_series(1, $1) AS n, random() AS u OFFSET 0) AS drawn
               OFFSET 0) AS keyed',
        name, format(columns, (SELECT expression FROM kinds WHERE kind = item_kind)))
        USING row_count, skew;
END
$$;

-- The method that EXPLAIN ANALYZE reports.
CREATE FUNCTION get_method(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, TIMING off, FORMAT json) ' || query INTO plan;
    RETURN coalesce(jsonb_path_query_first(plan, '$.**.Method') #>> '{}',
                    CASE WHEN plan::text LIKE '%BatchAggregate%' THEN 'one pass' ELSE 'declined' END);
END
$$;

CREATE TABLE results (position serial, label text, "baseline, ns/row" numeric, "ns/row" numeric,
    "time/baseline" numeric, "baseline/time" numeric, "DuckDB/time" numeric, "two cores" numeric,
    method text);

-- Times "query" with the batch scan on one core and on two, and "baseline" without it on one.
CREATE PROCEDURE measure_query(label text, source regclass, query text, baseline text,
                               duckdb_seconds float8)
LANGUAGE plpgsql AS $$
DECLARE
    row_count float8 := (SELECT reltuples FROM pg_class WHERE oid = source);
    repeat_count integer := least(200, ceil(2000000 / row_count));
    baseline_seconds float8;
    serial_seconds float8;
    parallel_seconds float8;
BEGIN
    FOR round IN 1..3 LOOP
        -- The server's GROUP BY is slow and steady enough for a single round.
        IF round = 1 OR baseline_seconds < 1 THEN
            SET LOCAL topk_window.enable_batch_scan = off;
            baseline_seconds := least(baseline_seconds, (time_queries(repeat_count, baseline))[1]);
            SET LOCAL topk_window.enable_batch_scan = on;
        END IF;
        serial_seconds := least(serial_seconds, (time_queries(repeat_count, query))[1]);
        SET LOCAL max_parallel_workers_per_gather = 1;
        parallel_seconds := least(parallel_seconds, (time_queries(repeat_count, query))[1]);
        SET LOCAL max_parallel_workers_per_gather = 0;
    END LOOP;
    INSERT INTO results VALUES (DEFAULT, label, round(baseline_seconds * 1e9 / row_count),
        round((serial_seconds * 1e9 / row_count)::numeric, 1),
        compute_ratio(serial_seconds, baseline_seconds), compute_ratio(baseline_seconds, serial_seconds),
        compute_ratio(duckdb_seconds, serial_seconds), compute_ratio(serial_seconds, parallel_seconds),
        get_method(query));
END
$$;

-- Times the backfill of a stream on "source" until it is readable, and its reconciliation.
CREATE PROCEDURE measure_stream(label text, source regclass) LANGUAGE plpgsql AS $$
DECLARE
    row_count float8 := (SELECT reltuples FROM pg_class WHERE oid = source);
    queries text[] := ARRAY[
        format('SELECT count(item) FROM %s', source),
        format('SELECT topk_create(''s'', %L, ''item'', ''ts'', refresh_every => NULL,
                                   reconcile_after => NULL);
                SELECT topk_refresh(''s'')', source),
        'SELECT count(*) FROM topk_reconcile(''s'', now() - interval ''40 days'', now())'];
    best float8[] := '{NULL, NULL, NULL}';
BEGIN
    FOR round IN 1..3 LOOP
        FOR i IN 1..3 LOOP
            best[i] := least(best[i], (time_queries(1, queries[i]))[1]);
            COMMIT;
        END LOOP;
        PERFORM topk_drop('s');
        COMMIT;
    END LOOP;
    INSERT INTO results (label, "baseline, ns/row", "ns/row", "time/baseline")
    SELECT job || ' of ' || measure_stream.label, round(best[1] * 1e9 / row_count),
           round(best[i] * 1e9 / row_count), compute_ratio(best[i], best[1])
    FROM (VALUES (2, 'Backfill'), (3, 'Reconciliation')) AS jobs (i, job);
END
$$;
