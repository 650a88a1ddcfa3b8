-- Replays two days of clicks, from first estimate to corrected invoice.  Run it with psql.

-- The streams are paused before the worker sees them, so that the replay sets their clock.
BEGIN;
\ir schema.sql
\ir workload.sql
SELECT topk_alter('ad_clicks', reset => '{refresh_every}'),
	topk_alter('ad_placements', reset => '{refresh_every}') \gset
COMMIT;
SET search_path = ad_clicks, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';

CALL open_day('2025-03-01');
CALL open_day('2025-03-02');
CREATE TABLE deliveries AS
SELECT * FROM sample_day('2025-03-01', 5000) UNION ALL SELECT * FROM sample_day('2025-03-02', 5000);

-- Delivers what arrives in a range, and moves the streams to its end.
CREATE PROCEDURE replay(since timestamptz, until timestamptz) LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO incoming SELECT (click).* FROM deliveries
	WHERE arrives_at >= since AND arrives_at < until;
	PERFORM topk_refresh('ad_clicks', until), topk_refresh('ad_placements', until);
END
$$;

\echo 1. Noon on the first day: the top placements, and one ad by country in the hour just ended
CALL replay('2025-03-01 00:00', '2025-03-01 12:00');
SELECT rank, ad_id, publisher, country, clicks, min_count, max_count
FROM top_placements WHERE window_name = '1d' AND rank <= 3 ORDER BY rank;
SELECT value AS country, clicks, status FROM ad_counts_by_slice
WHERE dimension = 'country' AND period = 'hour' AND window_start = '2025-03-01 11:00' AND ad_id = 1
ORDER BY clicks DESC, country;

\echo 2. Midnight: the day is provisional, and cannot be billed yet
CALL replay('2025-03-01 12:00', '2025-03-02 00:00');
CREATE TABLE at_midnight AS
SELECT * FROM ad_counts WHERE period = 'day' AND window_start = '2025-03-01';
SELECT * FROM issue_invoice('advertiser 1', '2025-03-01');

\echo 3. Next morning: late events have arrived, one file has arrived again, and the day is reconciled
CALL replay('2025-03-02 00:00', '2025-03-02 01:30');
INSERT INTO incoming SELECT (click).* FROM deliveries
WHERE arrives_at >= '2025-03-01 09:00' AND arrives_at < '2025-03-01 10:00';
CALL replay('2025-03-02 01:30', '2025-03-02 09:00');
SELECT ad_id, early.clicks, early.status, later.clicks, later.status
FROM at_midnight early JOIN ad_counts later USING (period, window_start, ad_id)
WHERE ad_id <= 3 ORDER BY ad_id;
SELECT * FROM intake;
SELECT reason, count(*) FROM rejected GROUP BY reason;

\echo 4. The invoice
SELECT * FROM issue_invoice('advertiser 1', '2025-03-01');

\echo 5. A publisher is found out: the ledger gains a version, and the next invoice a credit
CALL flag_fraud('site2.example', '2025-03-01', '2025-03-02');
CALL replay('2025-03-02 09:00', '2025-03-03 08:00');
SELECT day_of(day) AS day, version, count, adjustment FROM topk_ledger
WHERE stream = 'ad_clicks' AND item = '1' ORDER BY day, version;
SELECT * FROM issue_invoice('advertiser 1', '2025-03-02');

\echo 6. The raw clicks of the first day expire, and its totals stay
SELECT * FROM expire_clicks(before => '2025-03-02');
SELECT day_of(window_start) AS day, sum(clicks) AS clicks,
	(SELECT count(*) FROM clicks WHERE day_of(clicked_at) = day_of(window_start)) AS raw_rows
FROM ad_counts WHERE period = 'day' GROUP BY window_start ORDER BY window_start;
