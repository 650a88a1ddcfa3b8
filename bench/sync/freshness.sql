-- The time from a commit on the nodes until the coordinator's ranking has all of it.
CREATE FUNCTION get_cpu_ms(pid integer) RETURNS float8 LANGUAGE sql AS $$
	SELECT split_part(pg_read_file(format('/proc/%s/schedstat', pid)), ' ', 1)::float8 / 1e6
$$;

CREATE TABLE latency_samples (engine text, nodes integer, seconds float8, cpu_ms float8, at timestamptz);

-- "send" gives each node 2,000 events.
CREATE PROCEDURE measure_latency(engine text, nodes integer, send text) LANGUAGE plpgsql
AS $$
DECLARE
	committed timestamptz;
BEGIN
	SET client_min_messages = warning;
	FOR round IN 1..13 LOOP
		PERFORM pg_sleep(random());
		EXECUTE send;
		COMMIT;
		committed := clock_timestamp();
		WHILE (SELECT total FROM topk('s', 'all', 1)) IS DISTINCT FROM round * nodes * 2000 LOOP
			ASSERT clock_timestamp() < committed + '1min', 'timeout: the coordinator has not synchronized within 1 minute';
			PERFORM pg_sleep(0.01);
			COMMIT;
		END LOOP;

		-- The first round waits for the processes to start.
		INSERT INTO latency_samples
		SELECT engine, nodes, extract(epoch FROM clock_timestamp() - committed), sum(get_cpu_ms(pid)),
			clock_timestamp()
		FROM pg_stat_activity WHERE backend_type = 'topk_window worker' HAVING round > 1;
		COMMIT;
	END LOOP;
END
$$;

CREATE VIEW freshness AS
SELECT engine, nodes,
	round(percentile_disc(0.5) WITHIN GROUP (ORDER BY seconds)::numeric, 2) AS "median s",
	round(max(seconds)::numeric, 2) AS "worst s",
	round((max(cpu_ms) - min(cpu_ms)) / extract(epoch FROM max(at) - min(at))) AS "workers' CPU ms/s"
FROM latency_samples GROUP BY 1, 2;
