-- A coordinator, and the cost of its refreshes. The timing includes the replies of the nodes, but
-- not their own refreshes.
CREATE EXTENSION postgres_fdw;
CREATE EXTENSION dblink;

SELECT format($$CREATE SERVER n%s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host %L, dbname 'n%1$s')$$,
		i, :'host'),
	format('CREATE USER MAPPING FOR CURRENT_USER SERVER n%s', i)
FROM generate_series(1, :nodes) i \gexec

CREATE PROCEDURE run_on_nodes(nodes integer, command text) LANGUAGE sql AS $$
	SELECT dblink_connect('n' || i, 'n' || i) FROM generate_series(1, nodes) i
	WHERE ('n' || i = ANY (dblink_get_connections())) IS NOT TRUE;
	SELECT dblink_exec('n' || i, command) FROM generate_series(1, nodes) i;
$$;

CREATE PROCEDURE send_events(nodes integer, events integer, as_of timestamptz) LANGUAGE sql AS $$
	CALL run_on_nodes(nodes, format('CALL receive_events(%s, %L)', events, as_of))
$$;

CREATE PROCEDURE federate_nodes(nodes integer) LANGUAGE sql AS $$
	SELECT topk_federate('s', array_agg('n' || i)) FROM generate_series(1, nodes) i
$$;

CREATE PROCEDURE enable_refresh(nodes integer) LANGUAGE sql AS $$
	CALL run_on_nodes(nodes, 'CALL enable_refresh()');
	CALL federate_nodes(nodes);
$$;

CREATE TABLE refreshes (nodes integer, events integer, ms float8, cpu_ms float8, bytes bigint);
CREATE SEQUENCE clock;

CREATE FUNCTION advance_clock() RETURNS timestamptz LANGUAGE sql AS $$
	SELECT timestamptz '2024-03-01 12:00:00' + nextval('clock') * interval '1s'
$$;

CREATE PROCEDURE measure_refresh(nodes integer, events integer) LANGUAGE plpgsql AS $$
DECLARE
	started timestamptz;
	cpu float8;
	received bigint;
BEGIN
	-- The coordinator's cost depends on how many buckets its windows have, so fill the shortest.
	IF NOT EXISTS (SELECT FROM topk_streams) THEN
		FOR i IN 1..330 LOOP
			CALL send_events(1, 4000, advance_clock());
			COMMIT;
		END LOOP;
	END IF;
	CALL federate_nodes(nodes);
	COMMIT;

	FOR refresh IN 0..7 LOOP
		CALL send_events(nodes, events, advance_clock());
		COMMIT;
		received := sum(bytes_received) FROM topk_nodes;
		cpu := get_cpu_ms(pg_backend_pid());
		started := clock_timestamp();
		PERFORM topk_refresh('s');
		COMMIT;
		INSERT INTO refreshes
		SELECT nodes, events, extract(epoch FROM clock_timestamp() - started) * 1000,
			get_cpu_ms(pg_backend_pid()) - cpu, (SELECT sum(bytes_received) - received FROM topk_nodes)
		WHERE refresh > 0;
	END LOOP;
	ASSERT (SELECT total FROM topk('s', 'all', 1)) = (SELECT sum(n.events) FROM topk_nodes n);
END
$$;

CREATE VIEW costs AS
SELECT nodes, events AS "events/s per node",
	round(percentile_disc(0.5) WITHIN GROUP (ORDER BY ms)) AS "ms per refresh",
	round(max(ms)) AS "slowest",
	round(percentile_disc(0.5) WITHIN GROUP (ORDER BY cpu_ms)) AS "coordinator's CPU ms",
	round(avg(bytes) / nodes / 1000, 1) AS "kB per node and refresh"
FROM refreshes GROUP BY 1, 2 ORDER BY 1, 2;
