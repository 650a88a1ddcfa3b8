-- The source tables of the upgrade test, and the procedure that writes to them.  This file,
-- streams.sql and reads.sql run under every released version, so they use only the SQL of 1.0.0.
CREATE EXTENSION topk_window;

CREATE TABLE events (
	event_id bigint, ts timestamptz, url text, user_id bigint, session_id uuid, country text,
	weight bigint
) PARTITION BY HASH (event_id);
CREATE TABLE events_0 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE events_1 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX ON events (ts);

CREATE TABLE sink (ts timestamptz, url text, weight bigint) USING topk_sink;
SELECT topk_create('sink', 'sink', 'url', 'ts', weight => 'weight', refresh_every => NULL);

-- Events with the given ids, in the period before a time.  They are a function of the arguments.
CREATE FUNCTION generate_events(first_id integer, last_id integer, until timestamptz, period interval)
RETURNS SETOF events LANGUAGE sql AS $$
	SELECT id, until - period * (1 + id * 7919 % 1000) / 1000,
		'/' || floor(power(30, id * 613 % 997 / 997.0)), CASE WHEN id % 3 = 0 THEN id % 7 ELSE id END,
		md5((id % 11)::text)::uuid, 'c' || id % 3, CASE WHEN id % 50 = 0 THEN -1 ELSE 1 + id % 4 END
	FROM generate_series(first_id, last_id) id
$$;

-- Writes the same events to "events" and to the sink.
CREATE PROCEDURE write_events(first_id integer, last_id integer, until timestamptz, period interval)
LANGUAGE sql AS $$
	INSERT INTO events SELECT * FROM generate_events(first_id, last_id, until, period);
	INSERT INTO sink SELECT ts, url, weight FROM generate_events(first_id, last_id, until, period);
$$;

-- The node-local stream, which a coordinator on the other server reads.
CREATE PROCEDURE create_node_stream(name text) LANGUAGE sql AS $$
	SELECT topk_create(name, 'events', 'url', 'ts', dimensions => '{country}', refresh_every => NULL)
$$;
