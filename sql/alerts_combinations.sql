-- Alerts with row changes, invalid ranges, calendar windows, max_slices, dropped dimensions and other spellings.
\pset format unaligned
\pset tuples_only on
SET timezone = 'UTC';
SET client_min_messages = warning;
CREATE TABLE requests (ts timestamptz, ip inet, site int, country text DEFAULT 'US');
CREATE VIEW triggered AS
SELECT alert, value, item
FROM (SELECT DISTINCT ON (alert, value, item) * FROM topk_alert_events ORDER BY alert, value, item, id DESC) latest
WHERE event = 'triggered' ORDER BY 1, 2, 3;
CREATE PROCEDURE insert_requests(ts timestamptz, ip inet, site int, row_count int) LANGUAGE sql
	AS 'INSERT INTO requests SELECT $1, $2, $3 FROM generate_series(1, $4)';
CREATE PROCEDURE refresh_to(as_of timestamptz) LANGUAGE sql AS $$SELECT topk_refresh('ips', as_of)$$;

-- An item whose rows are all updated or deleted has no rank, even if no other item takes it.
SELECT topk_create('ips', 'requests', 'ip', 'ts', dimensions => ARRAY['site', '(site, country)'],
	windows => '{1d,all}', on_delete => 'subtract', refresh_every => NULL);
SELECT topk_create_alert('leader', 'ips', '24 hours', max_rank => 1, dimension => 'site'),
	topk_create_alert('busy', 'ips', 'all', 3, dimension => '(site, country)');
CALL insert_requests('2024-01-01 10:00', '::a', 1, 3);
CALL insert_requests('2024-01-01 10:00', '::b', 2, 3);
CALL refresh_to('2024-01-01 10:01');
UPDATE requests SET ip = '::c' WHERE ip = '::a';
DELETE FROM requests WHERE ip = '::b';
CALL refresh_to('2024-01-01 10:02');
TABLE triggered;

-- Conditions match by meaning.
SELECT alert, value, item, event FROM topk_alert_events WHERE item = '0::C' ORDER BY alert;
SELECT alert, value, item, event FROM topk_alert_events WHERE value IN ('02', '[2,"US"]') ORDER BY alert, id;
SELECT alert, window_name FROM topk_alerts WHERE window_name = '1d';

-- Dropping a dimension erases its events, which topk_forget could no longer match.
SELECT topk_create_alert('busy', 'ips', 'all', 3, dimension => 'site', or_replace => true);
SELECT topk_alter('ips', dimensions => '{site}');
SELECT topk_forget('ips', 'site', '1');
SELECT DISTINCT dimension, value FROM topk_alert_events ORDER BY 1, 2;
SELECT topk_drop('ips');
TRUNCATE requests;

-- Nothing is certain in an invalid range. Its repair decides the alert also in a slice that it does not change.
SELECT topk_create('ips', 'requests', 'ip', 'ts', dimensions => '{site}', windows => '{all}', refresh_every => NULL);
SELECT topk_create_alert('busy', 'ips', 'all', 3, dimension => 'site');
CALL insert_requests('2024-01-01 10:00', '::a', 1, 1);
CALL insert_requests('2024-01-01 10:00', '::a', 2, 1);
CALL refresh_to('2024-01-01 12:00');
DELETE FROM requests WHERE site = 2;
ALTER TABLE requests DISABLE TRIGGER USER;
ALTER TABLE requests ENABLE TRIGGER USER;
CALL insert_requests('2024-01-01 12:00', '::b', 3, 3);
CALL refresh_to('2024-01-01 12:01');
CALL refresh_to('2024-01-02 12:00');
SELECT item, is_exact FROM topk_query('ips', filters => '{"site": 3}');
SELECT count(*) FROM triggered;
SELECT count(*) FROM topk_reconcile('ips', '2024-01-01 10:00', '2024-01-01 11:00', trust_source => true);
SELECT item, is_exact FROM topk_query('ips', filters => '{"site": 3}');
TABLE triggered;
SELECT topk_drop('ips');
TRUNCATE requests;

-- A slice that max_slices has kept events out of decides nothing until those have left the window.
SELECT topk_create('ips', 'requests', 'ip', 'ts', dimensions => '{site}', windows => '{1m}', max_slices => 1,
	refresh_every => NULL);
SELECT topk_create_alert('leader', 'ips', '1m', max_rank => 1, dimension => 'site');
CALL insert_requests('2024-01-01 10:00:00', '::a', 1, 1);
CALL refresh_to('2024-01-01 10:00:01');
CALL insert_requests('2024-01-01 10:00:02', '::b', 2, 9);
CALL refresh_to('2024-01-01 10:00:03');
SELECT topk_alter('ips', max_slices => 10);
CALL insert_requests('2024-01-01 10:00:30', '::c', 2, 1);
CALL refresh_to('2024-01-01 10:00:31');
CALL refresh_to('2024-01-01 10:01:00');
TABLE triggered;
CALL refresh_to('2024-01-01 10:01:10');
TABLE triggered;
SELECT topk_drop('ips');
TRUNCATE requests;

-- Calendar windows move at the stream's midnight without any event, also in small slices.
SELECT topk_create('ips', 'requests', 'ip', 'ts', dimensions => '{site}', windows => '{today,yesterday,last_week}',
	time_zone => 'Asia/Kolkata', refresh_every => NULL);
SELECT count(topk_create_alert(name, 'ips', name, 2, dimension => 'site')) FROM unnest('{today,yesterday,last_week}'::text[]) name;
INSERT INTO requests SELECT '2024-01-01 10:00', '::a', i % 1100 FROM generate_series(1, 2150) i;
CREATE VIEW triggered_counts AS SELECT alert, count(*) FROM triggered GROUP BY 1 ORDER BY 1;
CALL refresh_to('2024-01-01 18:29:59');
TABLE triggered_counts;
CALL refresh_to('2024-01-01 18:30');
TABLE triggered_counts;
CALL refresh_to('2024-01-07 18:30');
TABLE triggered_counts;

SELECT topk_drop('ips');
DROP VIEW triggered_counts, triggered;
DROP PROCEDURE insert_requests, refresh_to;
DROP TABLE requests;
