-- A table for the events of the user's file, and a stream on it. Prints the name of its time zone.

CREATE UNLOGGED TABLE events (
    item text, time timestamptz DEFAULT 'epoch', weight bigint DEFAULT 1, "distinct" text);

SELECT topk_create('demo', 'events', item => 'item', event_time => 'time', weight => 'weight', k => :k,
                   measures => CASE WHEN :has_distinct THEN ARRAY['count(DISTINCT "distinct") AS members']
                                    ELSE '{}' END,
                   time_zone => :'time_zone', refresh_every => NULL, reconcile_after => NULL) \gset

CREATE VIEW contents AS
SELECT count(*) AS event_count,
       count(*) FILTER (WHERE time > now()) AS future_count,
       coalesce(max(time) FILTER (WHERE time <= now()), now())::text AS as_of
FROM events;

-- The zone as the stream understood it: the setting would take +05:30 for west of Greenwich.
SELECT format('ALTER DATABASE %I SET timezone = %L', current_database(), time_zone)
FROM topk_streams \gexec

SELECT time_zone FROM topk_streams;
