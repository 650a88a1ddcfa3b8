-- The time from a commit in every database until each one's ranking has it.
SELECT count(dblink_connect('d' || i, format('dbname=d%s host=%s port=%s user=%s', i,
	:'HOST', :'PORT', current_user))) AS connection_count
FROM generate_series(1, :databases) i \gset

CREATE TEMPORARY TABLE delays (database text, committed_at timestamptz, seconds float8);

CREATE PROCEDURE measure_delays(duration interval) LANGUAGE plpgsql AS $$
DECLARE
	end_time timestamptz := clock_timestamp() + duration;
	round_count integer := 0;
BEGIN
	WHILE clock_timestamp() < end_time LOOP
		round_count := round_count + 1;
		PERFORM pg_sleep(random());
		INSERT INTO delays SELECT name, clock_timestamp() FROM unnest(dblink_get_connections()) name
		WHERE dblink_exec(name, 'INSERT INTO hits VALUES (''a'')') = 'INSERT 0 1';
		WHILE EXISTS (SELECT FROM delays WHERE seconds IS NULL) LOOP
			ASSERT clock_timestamp() < end_time + '20s', 'timeout: a database is not refreshed within 20 s';
			PERFORM pg_sleep(0.05);
			UPDATE delays SET seconds = extract(epoch FROM clock_timestamp() - committed_at)
			WHERE CASE WHEN seconds IS NULL THEN round_count = (
				SELECT total FROM dblink(database, 'SELECT total FROM topk(''hits'', ''all'')') t (total bigint)) END;
		END LOOP;
	END LOOP;
END
$$;

CALL measure_delays(:seconds * interval '1s');
SELECT count(DISTINCT database) AS databases, count(*) AS commits,
	round(percentile_disc(0.5) WITHIN GROUP (ORDER BY seconds)::numeric, 2) AS "median s",
	round(max(seconds)::numeric, 2) AS "worst s"
FROM delays;
