-- The live demo's stream, and the traffic that feeds it.

CREATE TABLE views (ts timestamptz, url text) USING topk_sink;
SELECT topk_create('demo', 'views', item => 'url', event_time => 'ts', windows => '{10s,all}',
                   refresh_every => '500ms');

CREATE SEQUENCE written MINVALUE 0;

-- A page's popularity is inverse to its number (Zipf's law), over a million pages. From halfway on
-- a new page draws a growing share. A machine that cannot keep the rate still ends on time.
CREATE PROCEDURE feed(seconds integer, rate integer) LANGUAGE plpgsql AS $$
DECLARE
    named CONSTANT text[] := '{/,/search,/login,/pricing,/docs,/blog,/cart,/about,/jobs}';
    batch CONSTANT integer := least(ceil(rate / 10.0), 50000);
    start CONSTANT timestamptz := clock_timestamp();
    elapsed float8 := 0;
    viral_share float8;
    sent bigint := 0;
BEGIN
    PERFORM setseed(0.42);
    WHILE elapsed < seconds LOOP
        viral_share := least(0.2, 2 * (elapsed / seconds - 0.5));
        INSERT INTO views
        SELECT now(), CASE WHEN draw < viral_share THEN '/video/otter-plays-piano'
                           ELSE coalesce(named[page], '/item/' || page) END
        FROM (SELECT random() AS draw, floor(power(1e6::float8, random()))::integer AS page
              FROM (SELECT generate_series(1, batch)) n) events;
        COMMIT;

        sent := setval('written', sent + batch);
        PERFORM pg_sleep_until(start + sent::float8 / rate * interval '1s');
        COMMIT;
        elapsed := extract(epoch FROM clock_timestamp() - start);
    END LOOP;
END
$$;
