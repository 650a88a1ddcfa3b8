-- Streams on tables of their own, each with a row that has left every rolling window.
SELECT format('CREATE TABLE t%1$s AS SELECT now() - interval ''40 days'' AS ts, ''a'' AS item;
	SELECT topk_create(''s%1$s'', ''t%1$s'', ''item'', ''ts'', reconcile_after => NULL)', i)
FROM generate_series(1, :streams) i \gexec

CREATE VIEW usage AS
SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint AS xids,
	pg_current_wal_insert_lsn() - '0/0' AS wal_bytes, sum(pid) AS pid_sum,
	sum(split_part(pg_read_file(format('/proc/%s/schedstat', pid)), ' ', 1)::float8 / 1e6) AS cpu_ms,
	sum(substring(pg_read_file(format('/proc/%s/status', pid)) FROM 'RssAnon:\s*(\d+)')::bigint) / 1024 AS memory_mb
FROM pg_stat_activity
WHERE backend_type LIKE 'topk_window%' AND (datname = current_database() OR datname IS NULL);

-- The first reads prune pages, and the background writer logs once more within 15 s.
SELECT count(*), pg_sleep(5) FROM topk_streams;
SELECT max(lag), pg_sleep(16) FROM topk_streams;
