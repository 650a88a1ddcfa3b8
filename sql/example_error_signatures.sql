-- examples/error_signatures: its tour, and then every answer against GROUP BY over the sample.
\set ECHO none
SET client_min_messages = warning;
SET jit = off;
\i examples/error_signatures/tour.sql
\i test/oracle.sql
\set ECHO all

SELECT line, signature(line) FROM (VALUES
	('job 6F9619FF-8B86-D011-B42D-00C04FC964FF took 1.5s'),
	('sha256 of user_42 is deadbeef01, not 0xFF'),
	('read 9999999 of 10000000 bytes'),
	('bad facade in s3://b/2025/03/01'),
	('ошибка 42 в заказе 7')) lines (line);
SELECT signature(E'stack  overflow\r\n\tat f(F.java:12)'), length(signature(repeat('x', 100000)));

-- The generator knows each line's template, so the oracle masks nothing.
CREATE TABLE oracle.truth AS
SELECT logged_at AS ts, 1 AS weight, service AS value,
	replace(replace(replace(replace(replace(template, '{number}', '<n>'), '{address}', '<n>'),
		'0x{hex}', '<n>'), '{hex}', '<n>'), '{uuid}', '<n>') AS item
FROM sample WHERE level <> 'WARN';
CREATE INDEX ON oracle.truth (ts);
SELECT count(*) AS errors, count(DISTINCT item) AS signatures FROM oracle.truth;

-- The history has outlived its lines.
SELECT oracle.check_history('errors', 'day'), oracle.check_history('errors', 'hour'),
	oracle.check_history('errors', 'day', slice => 'checkout');
SELECT count(*) AS rows, bool_and(n BETWEEN min_count AND max_count) AS within_bounds
FROM unnest('{NULL,checkout,mail}'::text[]) service,
	incident('2025-03-02 11:30', '2025-03-02 12:00', service),
	LATERAL (SELECT count(*) FROM oracle.truth WHERE item = signature AND
		ts >= window_start AND ts < window_end AND value = coalesce(service, value)) truth (n);
SELECT count(*) AS steps, bool_and(n = count) AS exact
FROM series('user <n> not found', '2025-03-01', '2025-03-03', '1 hour', 'search'),
	LATERAL (SELECT count(*) FROM oracle.truth WHERE item = 'user <n> not found' AND
		value = 'search' AND date_trunc('hour', ts) = window_start) truth (n);

-- Two more days.  The second has no partition yet, and its rows in the default partition are counted once.
CREATE VIEW more AS SELECT * FROM sample_lines('2025-03-04 10:00', '2025-03-05 06:00', 30000);
INSERT INTO logs SELECT logged_at, service, host, level, line FROM more;
INSERT INTO oracle.truth SELECT logged_at, 1, service, signature(line) FROM more WHERE level <> 'WARN';
SELECT count(*) AS strays FROM stray_logs;
CALL keep_days('2025-03-05', '2025-03-05');
SELECT tableoid::regclass, count(*) FROM logs GROUP BY 1;
SELECT topk_refresh('errors', '2025-03-05 06:00');
SELECT oracle.check_windows('errors');

-- The ten and "other" are within their bounds, and add up to the total.
SELECT window_name, service, count(*) AS rows, sum(t.count) = min(total) AS adds_up,
	bool_and(n BETWEEN min_count AND max_count) AS within_bounds
FROM unnest('{1h,1d}'::text[]) window_name, unnest('{NULL,api}'::text[]) service,
	LATERAL (SELECT window_start FROM topk('errors', window_name, 1)) w,
	LATERAL (SELECT array_agg(signature) FROM top_ten(window_name, service)) listed (signatures),
	top_ten(window_name, service) t,
	LATERAL (SELECT count(*), count(*) FILTER (
			WHERE item = signature OR t.rank IS NULL AND item <> ALL (signatures))
		FROM oracle.truth WHERE ts >= w.window_start AND value = coalesce(service, value)) truth (total, n)
GROUP BY 1, 2 ORDER BY 1, 2;

-- Steady traffic raises no alert.  An old signature at many times its rate does.
SELECT * FROM alerts WHERE service IS NOT NULL;
INSERT INTO logs SELECT '2025-03-05 06:00', 'mail', 'host-1', 'error', format('user %s not found', n)
FROM generate_series(1, 40) n;
SELECT topk_refresh('errors', '2025-03-05 06:00:05');
SELECT * FROM alerts WHERE service IS NOT NULL;

SELECT topk_drop('errors');
TABLE alerts;
DROP SCHEMA error_signatures, oracle CASCADE;
