-- Sample data for the dashboard: the stream of "make demo", sliced by country and with two measures,
-- and a role that may read it and nothing else. Run it with psql in an empty database.
CREATE EXTENSION IF NOT EXISTS topk_window;
\ir ../../scripts/demo/live.sql

ALTER TABLE views ADD country text
    DEFAULT (ARRAY['US', 'US', 'US', 'IN', 'IN', 'DE', 'BR', 'JP'])[1 + floor(8 * random())],
    ADD visitor_id integer DEFAULT floor(50000 * random()),
    ADD price numeric(10, 2) DEFAULT CASE WHEN random() < 0.02 THEN 5 + 95 * random() END;
SELECT topk_alter('demo', dimensions => '{country}', windows => '{10s,1m,5m,1h,all}',
    measures => ARRAY['sum(price) AS revenue', 'count(DISTINCT visitor_id) AS visitors']);

CREATE ROLE superset LOGIN;
SELECT topk_grant('demo', 'superset');
