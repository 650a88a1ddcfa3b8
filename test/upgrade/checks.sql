-- The checks of the upgrade test.  They run under the current version, and only create temporary
-- objects.

-- The rows that differ from those which the released version gave
CREATE TEMP VIEW changed_reads AS
WITH current_reads AS (SELECT * FROM read_views())
SELECT 'missing' AS change, * FROM (TABLE recorded_reads EXCEPT ALL TABLE current_reads) missing
UNION ALL
SELECT 'extra', * FROM (TABLE current_reads EXCEPT ALL TABLE recorded_reads) extra;

-- The events that each stream must have counted, overall (value is NULL) and in each slice
CREATE TEMP VIEW expected_events AS
WITH counted (stream, ts, item, weight, country) AS (
	SELECT stream, ts, url, 1, country FROM events, unnest('{pages,exported}'::text[]) stream
	UNION ALL
	SELECT DISTINCT ON (event_id) 'billing', ts, url, weight, country FROM events WHERE user_id <> 1
	UNION ALL SELECT 'approximate', ts, user_id::text, 1, NULL FROM events
	UNION ALL SELECT 'sessions', ts, session_id::text, 1, NULL FROM events
	UNION ALL SELECT 'backfilling', ts, url, 1, NULL FROM events
	UNION ALL SELECT 'sink', ts, url, weight, NULL FROM events
	UNION ALL SELECT 'detached', '2024-03-10 11:59:30Z', '/kept', 1, NULL
	UNION ALL SELECT 'federated', ts, url, 1, country FROM remote_events)
SELECT stream, value, ts, item, weight, stream IN ('pages', 'billing') AND item = '/3' AS is_forgotten
FROM counted, LATERAL (SELECT NULL UNION SELECT country) slice (value)
WHERE (stream, value) IS DISTINCT FROM ('pages', 'c2');

/*
 * Each window of each stream and slice, and whether it agrees with GROUP BY.
 * The window "all" must contain every event, so the streams must be refreshed
 * past the last one.  A forgotten item counts only in the total.
 */
CREATE TEMP VIEW checked_windows AS
WITH expected AS MATERIALIZED (
	SELECT stream, coalesce(value, '') AS value, ts, item, weight, is_forgotten
	FROM expected_events),
ranked AS MATERIALIZED (
	SELECT stream, '' AS value, window_name, window_start, total, item, min_count, max_count
	FROM topk_rankings WHERE stream <> 'live'
	UNION ALL
	SELECT stream, value, window_name, window_start, total, item, min_count, max_count
	FROM topk_rankings_by_slice),
windows AS (
	SELECT stream, value, window_name, min(window_start) AS window_start
	FROM (SELECT DISTINCT stream, value FROM expected) slices
	CROSS JOIN unnest('{5m,1h,1d,all}'::text[]) window_name
	LEFT JOIN ranked USING (stream, value, window_name)
	GROUP BY 1, 2, 3),
counts AS (
	SELECT stream, value, window_name, item, is_forgotten, sum(weight) AS count,
		sum(sum(weight)) OVER (PARTITION BY stream, value, window_name) AS expected_total
	FROM windows JOIN expected USING (stream, value)
	WHERE ts >= coalesce(window_start, '-infinity') GROUP BY 1, 2, 3, 4, 5)
SELECT stream, value, window_name, count(total) > 0 AND bool_and(coalesce(CASE
	WHEN is_forgotten THEN total IS NULL
	WHEN total IS NULL THEN stream = 'approximate' OR count = 0
	ELSE total = expected_total AND count BETWEEN min_count AND max_count
		AND (stream = 'approximate' OR min_count = max_count) END, false)) AS is_correct
FROM ranked FULL JOIN counts USING (stream, value, window_name, item)
GROUP BY 1, 2, 3;

-- The daily counts of the exact stream, and the ledger's for the days that it has finalized
CREATE TEMP VIEW checked_days AS
WITH expected AS (
	SELECT date_trunc('day', ts, 'Asia/Kolkata') AS day, item, sum(weight) AS count
	FROM expected_events WHERE stream = 'billing' AND value IS NULL AND NOT is_forgotten GROUP BY 1, 2),
exact AS (SELECT window_start AS day, item, count FROM topk_exact_counts WHERE period = 'day'),
ledger AS (SELECT day, item, sum(adjustment) AS count FROM topk_ledger GROUP BY 1, 2)
SELECT day, item, coalesce(exact.count, 0) = coalesce(expected.count, 0) AND
	(day >= '2024-03-09 18:30Z' OR coalesce(ledger.count, 0) = coalesce(expected.count, 0)) AS is_correct
FROM expected FULL JOIN exact USING (day, item) FULL JOIN ledger USING (day, item);

-- The stored values, merged with new ones
CREATE TEMP VIEW checked_merges AS
WITH added AS (SELECT topk_from(user_id, 5) AS summary, cms_agg(url) AS sketch FROM events),
combined AS (TABLE sketched_events UNION ALL TABLE events)
SELECT user_id::text AS item, expected.count BETWEEN min_count AND max_count AS is_correct
FROM (SELECT user_id, count(*) FROM combined WHERE user_id < 50 GROUP BY 1) expected, summaries, added,
	topk_estimate(users + summary, user_id)
UNION ALL
SELECT url, cms_estimate(urls + sketch, url) = count
FROM (SELECT url, count(*) FROM combined GROUP BY 1) expected, sketches, added;
