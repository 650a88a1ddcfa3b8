-- examples/ad_clicks: its tour, and then every figure against GROUP BY over the deliveries.
\set ECHO none
\set SHOW_CONTEXT never
SET client_min_messages = warning;
SET jit = off;
\i examples/ad_clicks/tour.sql
\i test/oracle.sql
\set ECHO all

-- The generator knows which clicks it forged, so the oracle checks no signature.
CREATE TABLE genuine AS
SELECT min(arrives_at) AS arrives_at, (click).*,
	(click).publisher = 'site2.example' AND (click).clicked_at < '2025-03-02' AS is_fraud
FROM deliveries WHERE NOT is_forged AND NOT (click).flagged GROUP BY click;

CREATE FUNCTION count_differences(a text, b text, OUT rows bigint, OUT differences bigint)
LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('WITH a AS (%s), b AS (%s) SELECT (SELECT count(*) FROM a), count(*)
		FROM ((TABLE a EXCEPT ALL TABLE b) UNION ALL (TABLE b EXCEPT ALL TABLE a)) d', a, b)
	INTO rows, differences;
END
$$;

-- Exactly the forged clicks were rejected.
SELECT * FROM count_differences('SELECT DISTINCT click_id FROM rejected',
	'SELECT DISTINCT (click).click_id FROM deliveries WHERE is_forged');

-- The provisional answer was true of what had arrived.
SELECT * FROM count_differences('SELECT ad_id, clicks FROM at_midnight',
	$$SELECT ad_id, count(*) FROM genuine WHERE arrives_at < '2025-03-02' GROUP BY 1$$);

-- Every count, overall and by slice, though the first day's rows are gone.
CREATE VIEW expected AS
SELECT dimension, value, period, date_trunc(period, clicked_at) AS window_start, ad_id, count(*)
FROM genuine, unnest('{minute,hour,day}'::text[]) period,
	LATERAL (VALUES (NULL, NULL), ('country', country), ('device', device)) slice (dimension, value)
WHERE NOT is_fraud GROUP BY 1, 2, 3, 4, 5;
SELECT * FROM count_differences($$
	SELECT NULL, NULL, period, window_start, ad_id, clicks FROM ad_counts UNION ALL
	SELECT dimension, value, period, window_start, ad_id, clicks FROM ad_counts_by_slice$$,
	'TABLE expected');

-- The placements are within their bounds.
CREATE VIEW oracle.truth AS
SELECT clicked_at AS ts, jsonb_build_array(ad_id, publisher, country)::text AS item, 1 AS weight,
	NULL AS value
FROM genuine WHERE NOT is_fraud;
SELECT oracle.check_windows('ad_placements');
SELECT oracle.check_history('ad_placements', 'day');

-- The first invoice billed the fraud, and the two together do not.
CREATE VIEW billable AS
SELECT genuine.*, cents_per_click FROM genuine JOIN ads USING (ad_id) WHERE advertiser = 'advertiser 1';
SELECT * FROM count_differences(
	'SELECT ad_id, sum(cents) FROM invoice_lines WHERE invoice_id = 1 GROUP BY 1',
	$$SELECT ad_id, sum(cents_per_click) FROM billable WHERE clicked_at < '2025-03-02' GROUP BY 1$$);
SELECT * FROM count_differences('SELECT day, ad_id, sum(cents) FROM invoice_lines GROUP BY 1, 2',
	'SELECT clicked_at::date, ad_id, sum(cents_per_click) FROM billable WHERE NOT is_fraud GROUP BY 1, 2');
SELECT count(*) AS billed_again FROM issue_invoice('advertiser 1', '2025-03-02');

-- A credit is at the old price, and a file sent again does not bring the fraud back.
UPDATE ads SET cents_per_click = 1000;
CALL flag_fraud('site1.example', '2025-03-02 06:00', '2025-03-02 18:00');
SELECT * FROM count_differences($$SELECT ad_id, cents FROM issue_invoice('advertiser 1', '2025-03-02')$$,
	$$SELECT ad_id, -sum(10 + ad_id % 7 * 5) FROM billable WHERE publisher = 'site1.example' AND
		clicked_at >= '2025-03-02 06:00' AND clicked_at < '2025-03-02 18:00' GROUP BY 1$$);
INSERT INTO incoming SELECT (click).* FROM deliveries
WHERE (click).publisher = 'site1.example' AND (click).clicked_at >= '2025-03-02';
SELECT topk_refresh('ad_clicks', '2025-03-03 09:00');
SELECT count(*) AS billed_again FROM issue_invoice('advertiser 1', '2025-03-02');

-- A signature fits one click only, and no bad row fails its batch.
TRUNCATE rejected;
INSERT INTO incoming (click_id, clicked_at, ad_id, publisher, device, signature)
SELECT id, at + shift, ad + other_ad, 'a' || other_publisher, label,
	CASE WHEN label <> 'unsigned' THEN sign_click(id, at, ad, 'a') END
FROM (VALUES
	('good', '2025-03-02 12:00'::timestamptz, 1, '0'::interval, 0, ''),
	('unsigned', '2025-03-02 12:00', 1, '0', 0, ''),
	('other time', '2025-03-02 12:00', 1, '1 second', 0, ''),
	('other ad', '2025-03-02 12:00', 1, '0', 1, ''),
	('other publisher', '2025-03-02 12:00', 1, '0', 0, 'b'),
	('no such ad', '2025-03-02 12:00', 99, '0', 0, ''),
	('expired', '2025-03-01 12:00', 1, '0', 0, '')
) cases (label, at, ad, shift, other_ad, other_publisher), CAST(md5(label) AS uuid) id;
SELECT device AS label, reason FROM rejected UNION ALL
SELECT device, NULL FROM clicks WHERE publisher = 'a' ORDER BY 1;

-- A day that is not finalized keeps its rows, and expired rows cannot erase a day's counts.
CALL open_day('2025-03-03');
SELECT * FROM expire_clicks('2025-03-04');
SELECT * FROM open_days WHERE day < '2025-04-01';
\set VERBOSITY sqlstate
CALL flag_fraud('site3.example', '2025-03-01', '2025-03-02');
SELECT sum(clicks) = (SELECT count(*) FROM genuine WHERE NOT is_fraud AND clicked_at < '2025-03-02')
	AS stays
FROM ad_counts WHERE period = 'day' AND window_start = '2025-03-01';

SELECT topk_drop('ad_clicks'), topk_drop('ad_placements');
DROP SCHEMA ad_clicks, oracle CASCADE;
DROP EXTENSION pgcrypto;
