-- Defining a stream, and invalid definitions.
\set SHOW_CONTEXT never
CREATE TABLE hits (ts timestamptz, local timestamp, url text, "Page Title" text, price numeric,
	country text);
INSERT INTO hits (ts, url) VALUES (now(), '/old');

-- Create, load, refresh and read in one transaction.  The old row counts once.
BEGIN;
SELECT topk_create('pages', 'hits', item => 'url', event_time => 'ts', dimensions => '{country}');
INSERT INTO hits (ts, url, country) VALUES (now(), '/a', 'US'), (now(), '/a', NULL),
	(now() - interval '10 min', '/b', 'US'), (now() - interval '2 h', '/b', 'DE'),
	(now() - interval '2 years', '/b', 'DE');
SELECT topk_refresh('pages');
SELECT window_name, rank, item, count, is_exact, is_rank_certain, share, total FROM topk_rankings;
SELECT item, count FROM topk('pages', '60 minutes', dimension => 'country', value => 'US');
SELECT count(*) FROM topk('pages', 'all', dimension => 'country', value => 'never seen');

-- A repeated refresh changes nothing, and writes no ranking.
CREATE TEMP TABLE before AS SELECT * FROM topk_rankings;
CREATE TEMP TABLE rows_before AS SELECT ctid AS place FROM topk_internal.ranking;
SELECT topk_refresh('pages', (SELECT as_of FROM topk_streams));
(TABLE before EXCEPT TABLE topk_rankings) UNION (TABLE topk_rankings EXCEPT TABLE before);
SELECT ctid FROM topk_internal.ranking EXCEPT TABLE rows_before;
COMMIT;

-- Invalid reads.
SELECT * FROM topk('page', '5m');
SELECT * FROM topk('pages', '2h');
SELECT * FROM topk('pages', 'yesterday');
SELECT * FROM topk('pages', '5m', 101);
SELECT * FROM topk('pages', '5m', 0);
SELECT * FROM topk('pages', '5m', dimension => 'city', value => 'Oslo');
SELECT * FROM topk('pages', '5m', dimension => 'country');
SELECT * FROM topk(NULL, '5m');
SELECT * FROM topk_between('pages', now(), now() - interval '1h');
SELECT topk_refresh('pages', now() + interval '1h');
\set VERBOSITY terse
SELECT topk_refresh('pages', '2020-01-01');
\set VERBOSITY default
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT topk_refresh('pages');
ROLLBACK;

-- Invalid definitions.  Each has a SQLSTATE and a hint.
CREATE FUNCTION pg_temp.get_error(arguments text, OUT state text, OUT message text, OUT has_hint boolean)
LANGUAGE plpgsql AS $$
DECLARE
	hint text;
BEGIN
	EXECUTE format('SELECT topk_create(%s)', arguments);
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS state = RETURNED_SQLSTATE, message = MESSAGE_TEXT, hint = PG_EXCEPTION_HINT;
	has_hint := hint <> '';
END
$$;
SELECT t.* FROM unnest(ARRAY[
	$$'pages', 'hits', 'url', 'ts'$$,
	$$'', 'hits', 'url', 'ts'$$,
	$$'s', 'topk_streams', 'item', 'as_of'$$,
	$$'s', 'hits', NULL, 'ts'$$,
	$$'s', 'hits', 'uri', 'ts'$$,
	$$'s', 'hits', 'url, country', 'ts'$$,
	$$'s', 'hits', 'url FROM hits', 'ts'$$,
	$$'s', 'hits', 'url; DROP TABLE hits', 'ts'$$,
	$$'s', 'hits', 'url || now()', 'ts'$$,
	$$'s', 'hits', 'hits', 'ts'$$,
	$$'s', 'hits', 'url', 'url'$$,
	$$'s', 'hits', 'url', 'now()'$$,
	$$'s', 'hits', 'url', 'local'$$,
	$$'s', 'hits', 'url', 'ts', time_zone => 'Mars/Base'$$,
	$$'s', 'hits', 'url', 'ts', weight => 'price'$$,
	$$'s', 'hits', 'url', 'ts', filter => 'random() < 0.5'$$,
	$$'s', 'hits', 'url', 'ts', dimensions => '{lower(url)}'$$,
	$$'s', 'hits', 'url', 'ts', dimensions => '{url, country AS url}'$$,
	$$'s', 'hits', 'url', 'ts', k => 10001$$,
	$$'s', 'hits', 'url', 'ts', windows => '{9s}'$$,
	$$'s', 'hits', 'url', 'ts', windows => '{367d}'$$,
	$$'s', 'hits', 'url', 'ts', windows => '{1h,60m}'$$,
	$$'s', 'hits', 'url', 'ts', windows => '{}'$$,
	$$'s', 'hits', 'url', 'ts', refresh_every => '10ms'$$,
	$$'s', 'hits', 'url', 'ts', close_after => NULL$$]) arguments, pg_temp.get_error(arguments) t;
SELECT topk_create('s', 'hits', 'uri', 'ts');
SELECT stream, (SELECT count(*) FROM pg_trigger WHERE tgrelid = 'hits'::regclass) AS triggers
FROM topk_streams;

-- Many streams on one table, each with its own expressions.
SELECT topk_create('it''s "odd"; --', 'hits', 'Page Title', NULL, refresh_every => NULL);
SELECT topk_create('sales', 'hits', '(lower(url), country)', 'local', time_zone => 'Asia/Tokyo',
	weight => '(100 / price)::int', filter => 'price <> 0', k => 10000, windows => '{all}',
	dimensions => ARRAY['left(url, 2) AS "top prefix"', '(country, price > 0) AS pair'],
	refresh_every => NULL);
INSERT INTO hits VALUES (now(), '2024-01-01 09:00', '/A', 'T', 10, 'US'),
	(now(), '2024-01-01 09:00', '/a', 'T', -4, 'US'), (now(), '2024-01-01', '/a', 'U', 0, 'US');
SELECT count(topk_refresh(stream)) FROM topk_streams;
SELECT stream, item, count, share FROM topk_rankings WHERE window_name = 'all';
SELECT dimension, value, item, count FROM topk_rankings_by_slice WHERE stream = 'sales' ORDER BY 1, 2;
SELECT stream, item, event_time, weight, filter, dimensions, events, events_skipped,
	first_event = '2024-01-01 00:00Z' AS in_tokyo
FROM topk_streams;

-- An expression that raises an error fails the insert.
INSERT INTO hits (local, url, price) VALUES ('2024-01-01', '/x', 1e-9);

-- Dropping leaves nothing.
SELECT count(topk_drop(stream)) FROM topk_streams;
SELECT (SELECT count(*) FROM pg_trigger WHERE tgrelid = 'hits'::regclass) AS triggers,
	(SELECT count(*) FROM topk_internal.bucket) AS buckets,
	(SELECT count(*) FROM topk_internal.queue) AS queue;
DROP TABLE hits;
