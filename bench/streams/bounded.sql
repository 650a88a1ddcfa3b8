-- The measurements of the parts "burst", "held" and "long_items", on the stream "s".
-- Each fills "results".

DROP TABLE IF EXISTS other, results;
CREATE TABLE other (ts timestamptz, item text);
CREATE UNLOGGED TABLE results (name text, value float8);

-- Inserts new slices, and writes to the stream "other" until they are visible.
CREATE OR REPLACE PROCEDURE measure_burst(slice_count integer) LANGUAGE plpgsql AS $$
DECLARE
    start_lsn pg_lsn;
    start timestamptz;
    max_lag float8 := 0;
BEGIN
    INSERT INTO events SELECT now(), 'item' || i % 100, i FROM generate_series(1, slice_count) i;
    COMMIT;
    start_lsn := pg_current_wal_insert_lsn();
    start := clock_timestamp();
    WHILE NOT EXISTS (SELECT FROM topk('s', 'all', 1) WHERE total = slice_count) LOOP
        INSERT INTO other VALUES (now(), 'x');
        max_lag := greatest(max_lag, (SELECT lag FROM topk_streams WHERE stream = 'other'));
        COMMIT;
        PERFORM pg_sleep(0.05);
    END LOOP;
    INSERT INTO results VALUES ('visible_s', extract(epoch FROM clock_timestamp() - start)),
        ('wal_mb', (pg_current_wal_insert_lsn() - start_lsn) / 1e6), ('other_lag_s', max_lag);
END
$$;

CREATE OR REPLACE FUNCTION get_worker_cpu_ms() RETURNS float8 LANGUAGE sql AS $$
    SELECT sum(split_part(pg_read_file(format('/proc/%s/schedstat', pid), 0, 100, true), ' ', 1)::float8) / 1e6
    FROM pg_stat_activity WHERE backend_type LIKE 'topk\_window%'
$$;

-- Inserts an event into each slice ten times a second.
CREATE OR REPLACE PROCEDURE measure_refreshes(slice_count integer, seconds numeric) LANGUAGE plpgsql AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + seconds * interval '1s';
    start_cpu_ms float8 := get_worker_cpu_ms();
    start_number bigint := (SELECT pass FROM topk_internal.progress);
BEGIN
    WHILE clock_timestamp() < deadline LOOP
        INSERT INTO events SELECT now(), floor(random() * 10), i FROM generate_series(1, slice_count) i;
        COMMIT;
        PERFORM pg_sleep(0.1);
    END LOOP;
    TRUNCATE results;
    INSERT INTO results SELECT metric.* FROM topk_internal.progress, LATERAL (VALUES
        ('refresh_cpu_ms', (get_worker_cpu_ms() - start_cpu_ms) / (pass - start_number)),
        ('refreshes', pass - start_number)) metric;
END
$$;

-- Inserts one event and refreshes the paused stream, for each second after start_time.
CREATE OR REPLACE PROCEDURE measure_refresh_wal(start_time timestamptz, seconds integer) LANGUAGE plpgsql AS $$
DECLARE
    start_lsn pg_lsn;
    sizes_kb float8[];
BEGIN
    FOR i IN 1 .. seconds LOOP
        start_lsn := pg_current_wal_insert_lsn();
        INSERT INTO events VALUES (start_time + i * interval '1s', 'item' || i % 3);
        PERFORM topk_refresh('s', start_time + i * interval '1s');
        COMMIT;
        sizes_kb := sizes_kb || ((pg_current_wal_insert_lsn() - start_lsn) / 1e3)::float8;
    END LOOP;
    INSERT INTO results SELECT unnest('{median_wal_kb,mean_wal_kb,max_wal_kb}'::text[]),
        unnest(ARRAY[percentile_disc(0.5) WITHIN GROUP (ORDER BY size_kb), avg(size_kb), max(size_kb)])
    FROM unnest(sizes_kb) size_kb;
END
$$;
