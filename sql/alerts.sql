-- Alerts, against the changes that GROUP BY shows from one refresh to the next.
\pset format unaligned
\pset tuples_only on
SET timezone = 'UTC';
SET datestyle = ISO;
SET client_min_messages = warning;
CREATE TABLE requests (ts timestamptz, ip text, site int, weight int DEFAULT 1);
SELECT topk_create('ips', 'requests', 'ip', 'ts', weight => 'weight', dimensions => '{site}',
	windows => '{1m,all}', keep_hours => '1 day', keep_minutes => '1 hour', refresh_every => NULL);
SELECT topk_refresh('ips', '2024-01-01 00:00:00');
CREATE VIEW changes AS
SELECT alert, dimension, value, item, event, measure_value, as_of::time FROM topk_alert_events ORDER BY id;

-- Arguments.
SELECT topk_create_alert('a', 'ips', '1m');
SELECT topk_create_alert('a', 'ips', '1m', threshold => 0);
SELECT topk_create_alert('a', 'ips', '1m', threshold => 'NaN');
SELECT topk_create_alert('a', 'ips', '1m', max_rank => 0);
SELECT topk_create_alert('a', 'ips', '1h', 5);
SELECT topk_create_alert('a', 'ips', '1m', 5, dimension => 'country');
SELECT topk_create_alert('a', 'ips', '1m', 5, measure => 'revenue');
SELECT topk_create_alert('a', 'ips', '1m', 5, channel => '');
SELECT topk_drop_alert('a');
SELECT topk_drop_alert('a', if_exists => true);

-- An alert covers the counts that exist, triggers once, and resolves as time passes.
INSERT INTO requests VALUES ('2024-01-01 00:00:01', 'a', 1, 5), ('2024-01-01 00:00:01', 'b', 1, 4);
SELECT topk_refresh('ips', '2024-01-01 00:00:02');
SELECT topk_create_alert('abuse', 'ips', '60 seconds', 4.5), topk_create_alert('leader', 'ips', 'all', max_rank => 1);
SELECT topk_create_alert('abuse', 'ips', '1m', 5);
SELECT alert, stream, window_name, threshold, max_rank, measure, dimension, channel FROM topk_alerts;
SELECT topk_alter('ips', windows => '{all}');
INSERT INTO requests VALUES ('2024-01-01 00:00:30', 'b', 2, 1);
SELECT topk_refresh('ips', '2024-01-01 00:00:31');
INSERT INTO requests VALUES ('2024-01-01 00:00:40', 'b', 2, 1);
SELECT topk_refresh('ips', '2024-01-01 00:00:41');
SELECT topk_refresh('ips', '2024-01-01 00:01:10');
TABLE changes;

-- A rolled-back refresh records nothing. An event has no id until it commits.
SELECT max(id) AS last_id FROM topk_alert_events \gset
BEGIN;
INSERT INTO requests VALUES ('2024-01-01 00:01:11', 'c', 1, 5);
SAVEPOINT before_refresh;
SELECT topk_refresh('ips', '2024-01-01 00:01:12');
ROLLBACK TO before_refresh;
SELECT topk_refresh('ips', '2024-01-01 00:01:13');
SELECT item, id FROM topk_alert_events WHERE id IS NULL;
COMMIT;
SELECT item, event, as_of FROM topk_alert_events WHERE id > :last_id;

-- Replacing a rule evaluates it again. Only those who may read a slice see its events.
SELECT topk_create_alert('abuse', 'ips', '1m', 5, dimension => 'site', or_replace => true);
CREATE ROLE regress_alert_reader;
SELECT topk_grant('ips', 'regress_alert_reader', 'site', '1');
INSERT INTO requests VALUES ('2024-01-01 00:01:14', 'd', 2, 5);
SELECT topk_refresh('ips', '2024-01-01 00:01:15');
SELECT value, item, event FROM topk_alert_events WHERE id > :last_id ORDER BY id;
SET ROLE regress_alert_reader;
SELECT value, item, event FROM topk_alert_events;
SELECT topk_drop_alert('abuse');
RESET ROLE;

-- Forgetting erases events and states, so nothing resolves later.
SELECT topk_forget('ips', 'c'), topk_forget('ips', 'site', '2');
SELECT topk_refresh('ips', '2024-01-01 00:05:00');
SELECT count(*) FROM topk_alert_events WHERE id > :last_id;

-- topk_reset resolves what its discarded counts had triggered. Events expire with keep_hours.
DELETE FROM requests;
SELECT topk_reset('ips');
SELECT alert, item, event, measure_value FROM topk_alert_events WHERE id > :last_id ORDER BY id;
INSERT INTO requests VALUES ('2024-01-05 00:00:00', 'e', 1, 1);
SELECT topk_refresh('ips', '2024-01-05 00:00:01');
SELECT topk_refresh('ips', '2024-01-05 00:00:02');
TABLE changes;
SELECT topk_drop_alert('public.leader');
SELECT count(*) FROM topk_alert_events;
SELECT topk_drop('ips');

-- Random signed events in 400 slices, most of which have no materialized ranking. After each refresh, the
-- items whose last event is "triggered" are those that GROUP BY finds, and their events alternate.
TRUNCATE requests;
SELECT topk_create('ips', 'requests', 'ip', 'ts', weight => 'weight', dimensions => '{site}',
	windows => '{10s}', refresh_every => NULL), setseed(0.5);
SELECT topk_create_alert('by_site', 'ips', '10s', 4, dimension => 'site');
CREATE FUNCTION count_alert_errors(step int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
	refresh_time timestamptz := timestamptz '2024-02-01' + step * interval '3 s';
BEGIN
	INSERT INTO requests
	SELECT refresh_time, 'ip' || floor(random() * 2), random() * 400, floor(random() * 6) - 2
	FROM generate_series(1, CASE WHEN step < 8 THEN 800 ELSE 0 END);
	PERFORM topk_refresh('ips', refresh_time);
	RETURN count(*)
	FROM (SELECT site::text AS value, ip AS item FROM requests WHERE ts > refresh_time - interval '10 s'
		  GROUP BY 1, 2 HAVING sum(weight) >= 4) expected
	FULL JOIN (SELECT value, item, sum(CASE event WHEN 'triggered' THEN 1 ELSE -1 END) AS balance
			   FROM topk_alert_events GROUP BY 1, 2) actual USING (value, item)
	WHERE coalesce(balance, 0) <> (expected IS NOT NULL)::int;
END
$$;
SELECT sum(count_alert_errors(step)) FROM generate_series(1, 12) step;
SELECT count(*) > 1000, count(*) = count(DISTINCT id), count(*) = 2 * count(*) FILTER (WHERE event = 'resolved')
FROM topk_alert_events;
SELECT topk_drop('ips');

-- An item stays triggered while its bounds overlap the threshold, and one is not triggered by them.
TRUNCATE requests;
SELECT topk_create('ips', 'requests', 'ip', 'ts', weight => 'weight', k => 1, windows => '{30d}', refresh_every => NULL);
SELECT topk_create_alert('wide', 'ips', '30d', 10);
INSERT INTO requests VALUES ('2024-03-01', 'target', 1, 10), ('2024-03-01', 'leader', 1, 1000);
INSERT INTO requests SELECT '2024-03-01', 'top' || i, 1, 20 FROM generate_series(1, 200) i;
SELECT topk_refresh('ips', '2024-03-01 12:00');
INSERT INTO requests SELECT '2024-03-02', i, 1, 8 FROM generate_series(1, 20000) i;
SELECT topk_refresh('ips', '2024-03-05');
INSERT INTO requests VALUES ('2024-03-05', 'target', 1, -1), ('2024-03-05', 'small', 1, 6);
SELECT topk_refresh('ips', '2024-03-05 00:00:01');
SELECT item, min_count, max_count, min_count < 10 AND max_count >= 10 FROM unnest('{target,small}'::text[]) item, topk_estimate('ips', item, '30d');
SELECT item, event FROM topk_alert_events WHERE item IN ('target', 'small');

SELECT topk_drop('ips');
DROP VIEW changes;
DROP TABLE requests;
DROP FUNCTION count_alert_errors;
DROP ROLE regress_alert_reader;
