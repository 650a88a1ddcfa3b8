-- Times each statement, with its commit, on a new copy of an orders table.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS topk_window;
SELECT setseed(0.16) \g /dev/null

CREATE TABLE generated AS
SELECT id::bigint, now() - interval '1h' * (1 - id::float8 / :rows) AS ts,
	'sku' || floor(100000 ^ random()) AS sku, 1 + id % 3 AS quantity, 0 AS status
FROM generate_series(1, :rows) id;

CREATE TABLE workloads (position serial, name text, statement text, on_delete text DEFAULT 'keep');
INSERT INTO workloads (name, statement) VALUES
	('UPDATE of an unused column', 'UPDATE orders SET status = 1'),
	('UPDATE of the weight', 'UPDATE orders SET quantity = quantity + 1'),
	('purging DELETE', 'DELETE FROM orders WHERE ts < now()');
INSERT INTO workloads (name, statement, on_delete) VALUES
	('subtracting DELETE', 'DELETE FROM orders WHERE ts < now()', 'subtract');
CREATE TABLE timings (position integer, has_stream boolean, seconds float8);

CREATE PROCEDURE measure(workload workloads, has_stream boolean) LANGUAGE plpgsql AS $$
DECLARE
	started timestamptz;
BEGIN
	CREATE TABLE orders AS TABLE generated;
	ALTER TABLE orders ADD PRIMARY KEY (id);
	CREATE INDEX ON orders (ts);
	IF has_stream THEN
		PERFORM topk_create('orders', 'orders', 'sku', 'ts', weight => 'quantity',
			refresh_every => NULL, on_delete => workload.on_delete);
		PERFORM topk_refresh('orders');
	END IF;
	COMMIT;
	PERFORM count(*) FROM orders;

	started := clock_timestamp();
	EXECUTE workload.statement;
	COMMIT;
	INSERT INTO timings VALUES (workload.position, has_stream, extract(epoch FROM clock_timestamp() - started));

	PERFORM topk_drop('orders', if_exists => true);
	DROP TABLE orders;
END
$$;

SELECT format('CALL measure(%L, %L)', workloads, has_stream)
FROM generate_series(1, :rounds) round, workloads, unnest('{false,true}'::boolean[]) has_stream
ORDER BY round, position, has_stream \gexec

SELECT name, round(plain * 1e9 / :rows) AS plain_ns_per_row,
	round((with_stream - plain) * 1e9 / :rows) AS added_ns_per_row,
	round((plain / with_stream)::numeric, 2) AS speed_ratio
FROM workloads JOIN (
	SELECT position, min(seconds) FILTER (WHERE NOT has_stream) AS plain,
		min(seconds) FILTER (WHERE has_stream) AS with_stream
	FROM timings GROUP BY position) best USING (position)
ORDER BY position;
