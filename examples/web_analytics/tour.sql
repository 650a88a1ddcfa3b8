-- Replays five weeks of page views, and reads the dashboards.  Run it with psql.

-- The streams are paused before the worker sees them, so that the replay sets their clock.
BEGIN;
\ir schema.sql
SELECT topk_alter('site_pages', reset => '{refresh_every}') AS pages,
	topk_alter('client_ips', reset => '{refresh_every}') AS ips \gset
\ir workload.sql
COMMIT;
SET search_path = web_analytics, public;
SET datestyle = 'ISO';
SELECT topk_refresh('site_pages', '2025-03-12 15:00Z') AS pages,
	topk_refresh('client_ips', '2025-03-12 15:00Z') AS ips \gset

SET app.site_id = 1;

\echo 1. Yesterday in New York, beside the day before
SELECT rank, path, views, is_exact, round(share::numeric, 2) AS share, previous_views, previous_rank
FROM get_top_pages('yesterday') WHERE rank <= 3;

\echo 2. This month, from two countries
SELECT rank, path, views, is_exact FROM get_top_pages('this_month', '{US,DE}') WHERE rank <= 3;

\echo 3. The home page, day by day
SELECT day, views FROM get_daily_chart('this_week') WHERE path = '/';

\echo 4. What is hot
SELECT rank, path, round(score) AS score, floor(min_score) AS min, ceil(max_score) AS max
FROM hot_pages WHERE rank <= 3;

\echo 5. Clients with more than 50 requests in the last minute
SELECT count(*) AS clients, min(requests), max(requests) FROM busy_clients;
