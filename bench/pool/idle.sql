-- What the idle streams cost in each second, while no other transaction runs.  CPU time is NULL if
-- a worker has started or exited meanwhile.
SELECT * FROM usage \gset
SELECT pg_sleep(:seconds) \gset
SELECT (xids - :xids) / :seconds AS "xids/s", round((wal_bytes - :wal_bytes) / :seconds) AS "WAL bytes/s",
	CASE pid_sum WHEN :pid_sum THEN round((cpu_ms - :cpu_ms)::numeric / :seconds, 1) END AS "CPU ms/s",
	round(memory_mb) AS "private MB"
FROM usage;

-- The same while other transactions commit, each of which could have added work.
SELECT * FROM usage \gset
SELECT 'SELECT pg_current_xact_id(), pg_sleep(0.1);' FROM generate_series(1, :seconds * 10) \g (format=unaligned tuples_only) |psql -Xq -o /dev/null
SELECT CASE pid_sum WHEN :pid_sum THEN round((cpu_ms - :cpu_ms)::numeric / :seconds, 1) END
	AS "CPU ms/s beside commits"
FROM usage;

SELECT count(*) AS streams, count(*) FILTER (WHERE state = 'live') AS live, round(max(lag)::numeric, 1) AS "max lag"
FROM topk_streams;
