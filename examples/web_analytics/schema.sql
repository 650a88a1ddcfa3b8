-- Page views of many sites, each with a dashboard in its own time zone.

CREATE EXTENSION IF NOT EXISTS topk_window;
CREATE SCHEMA web_analytics;
SET search_path = web_analytics, public;

CREATE TABLE sites (site_id integer PRIMARY KEY, domain text NOT NULL, time_zone text NOT NULL);
CREATE TABLE page_views (viewed_at timestamptz NOT NULL, site_id integer NOT NULL,
	path text NOT NULL, country text, ip inet);
CREATE INDEX ON page_views (viewed_at);

-- Paths that a site leaves out of its rankings, such as those that scanners request.
CREATE TABLE blocked_paths (site_id integer REFERENCES sites, path text, PRIMARY KEY (site_id, path));

SELECT topk_create('site_pages', 'page_views', item => 'path', event_time => 'viewed_at',
	dimensions => ARRAY['site_id', '(site_id, country)'], windows => '{5m,1d}');
SELECT topk_create('client_ips', 'page_views', item => 'ip', event_time => 'viewed_at',
	windows => '{1m}');

-- The site of the current session.  The views and the grant both go by this setting.
CREATE VIEW current_site WITH (security_barrier) AS
SELECT site_id, time_zone, jsonb_build_object('site_id', site_id) AS filters,
	ARRAY(SELECT path FROM blocked_paths b WHERE b.site_id = s.site_id) AS blocked_paths
FROM sites s WHERE site_id = nullif(current_setting('app.site_id', true), '')::integer;

-- The top pages of a period such as 'today' or 'last_week', beside the period before.
CREATE FUNCTION get_top_pages(period text, countries text[] DEFAULT NULL)
RETURNS TABLE (rank integer, path text, views numeric, is_exact boolean, share float8,
	previous_views numeric, previous_rank integer)
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT q.rank, q.item, q.value, q.is_exact, q.share, q.previous_value, q.previous_rank
	FROM current_site s, topk_query('site_pages', period, 10, time_zone => s.time_zone,
		filters => s.filters || jsonb_strip_nulls(jsonb_build_object('country', countries)),
		excluded_items => s.blocked_paths, compare_previous => true) q;
END;

-- The views of a period's top three pages, for each of its days.
CREATE FUNCTION get_daily_chart(period text) RETURNS TABLE (day date, path text, views numeric)
LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT (q.window_start AT TIME ZONE s.time_zone)::date, q.item, q.value
	FROM current_site s, topk_query('site_pages', period, 3, time_zone => s.time_zone,
		filters => s.filters, excluded_items => s.blocked_paths, step => '1 day') q;
END;

-- A view loses half of its weight in each hour.
CREATE VIEW hot_pages AS
SELECT q.rank, q.item AS path, q.value AS score, q.min_value AS min_score, q.max_value AS max_score
FROM current_site s, topk_query('site_pages', k => 10, half_life => '1 hour', filters => s.filters,
	excluded_items => s.blocked_paths) q;

-- For the operator: every address with more than 50 requests in the last minute, on all sites.
CREATE VIEW busy_clients AS
SELECT item::inet AS ip, value AS requests FROM topk_query('client_ips', '1m', threshold => 51);

-- Lets a role use the dashboard of whichever site its session names, and nothing else.
CREATE PROCEDURE grant_dashboard(role name) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	EXECUTE format('GRANT USAGE ON SCHEMA web_analytics TO %I', role);
	EXECUTE format('GRANT SELECT ON current_site, hot_pages TO %I', role);
	PERFORM topk_grant('site_pages', role, 'site_id', setting => 'app.site_id');
END
$$;
