-- examples/web_analytics: its tour, and then every answer against GROUP BY over the page views.
\set ECHO none
SET client_min_messages = warning;
SET jit = off;
\i examples/web_analytics/tour.sql
\set ECHO all

-- The page views of the current site that are not blocked, by its own clock.
CREATE VIEW local_views AS
SELECT v.*, viewed_at AT TIME ZONE time_zone AS local_time,
	timestamptz '2025-03-12 15:00Z' AT TIME ZONE time_zone AS local_now
FROM page_views v JOIN current_site USING (site_id) WHERE path <> ALL (blocked_paths);
CREATE VIEW top_page_checks AS
SELECT count(*) AS row_count, count(*) FILTER (WHERE is_exact) AS exact_count,
	bool_and(views = expected) FILTER (WHERE is_exact) AS are_views_equal,
	bool_and(previous_views = expected_before) FILTER (WHERE periods_back = 1) AS are_previous_equal
FROM (VALUES ('today', 'day', 0), ('yesterday', 'day', 1), ('this_week', 'week', 0),
	('last_week', 'week', 1), ('this_month', 'month', 0)) p (period, unit, periods_back),
	(VALUES (NULL::text[]), ('{US,DE}')) c (countries), get_top_pages(period, countries) q,
	LATERAL (
		SELECT count(*) FILTER (WHERE age = periods_back * length) AS expected,
			count(*) FILTER (WHERE age = (periods_back + 1) * length) AS expected_before
		FROM local_views v, CAST('1 ' || unit AS interval) length,
			age(date_trunc(unit, local_now), date_trunc(unit, local_time))
		WHERE v.path = q.path AND (countries IS NULL OR country = ANY (countries))) truth;
CREATE INDEX ON page_views (site_id, path);

-- New York changes its clocks on 9 March. Kolkata's days cut the hours that are kept.
SET app.site_id = 1;
TABLE top_page_checks;
SELECT count(*) AS row_count, bool_and(views =
	(SELECT count(*) FROM local_views v WHERE v.path = c.path AND local_time::date = day)) AS are_equal
FROM get_daily_chart('this_month') c;
SELECT count(*) AS row_count, bool_and((
	SELECT sum(2 ^ (date_part('epoch', viewed_at - '2025-03-12 15:00Z') / 3600))
	FROM local_views v WHERE v.path = h.path) BETWEEN min_score AND max_score) AS are_within_bounds
FROM hot_pages h;
SET app.site_id = 2;
SELECT row_count, exact_count, are_views_equal FROM top_page_checks;

SELECT count(*) AS client_count, bool_and(requests IS NOT DISTINCT FROM expected) AS are_equal
FROM busy_clients FULL JOIN (
	SELECT ip, count(*) AS expected FROM page_views WHERE viewed_at >= '2025-03-12 14:59Z'
	GROUP BY ip HAVING count(*) > 50) truth USING (ip);

-- The application's role reads only the site of its session.
CREATE ROLE regress_dashboard;
CALL grant_dashboard('regress_dashboard');
SET ROLE regress_dashboard;
SELECT count(*) FROM get_top_pages('this_month', '{US,DE}');
\set VERBOSITY terse
SELECT item FROM topk_query('site_pages', filters => '{"site_id": [1, 2]}');
SELECT item FROM topk_query('site_pages', filters => '{"site_id": 1, "country": "US"}');
SELECT item FROM topk_query('site_pages');
\set VERBOSITY default
RESET ROLE;

SELECT topk_forget('site_pages', 'site_id', '2');
SELECT count(*) FROM get_top_pages('this_month', '{US,DE}');

SELECT topk_drop('site_pages'), topk_drop('client_ips');
DROP SCHEMA web_analytics CASCADE;
DROP ROLE regress_dashboard;
