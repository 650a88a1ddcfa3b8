-- What a migration needs: or_replace, if_exists, topk_get_definition, topk_reset and source.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
CREATE TABLE hits (ts timestamptz, url text, country text, "Site ID" integer, size integer);
INSERT INTO hits SELECT '2024-05-01 10:00Z'::timestamptz + i * interval '1 minute', '/' || i % 3,
	CASE WHEN i % 2 = 0 THEN 'NZ' ELSE 'US' END, i % 2, i
FROM generate_series(1, 60) i;

-- The stream's counts of all time beside those of a table.
CREATE FUNCTION compare_counts(stream text, source regclass)
RETURNS TABLE (item text, counted bigint, stored bigint) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM topk_refresh(stream, '2024-05-02 12:00');
	RETURN QUERY EXECUTE format('SELECT item, count, row_count FROM topk($1, ''all'')
		FULL JOIN (SELECT url::text AS item, count(*) AS row_count FROM %s GROUP BY 1) t USING (item)
		ORDER BY 1', source) USING stream;
END
$$;

-- A definition omits the arguments that have their defaults.
SELECT topk_create('pages', 'hits', 'url', 'ts', or_replace => true);
SELECT topk_get_definition('pages') \g (format=unaligned tuples_only)
SELECT topk_drop('pages', if_exists => true), topk_drop('pages', if_exists => true);
SELECT topk_drop('pages');
SELECT topk_drop('pages', NULL);

-- It recreates the stream, whatever the settings of the sessions that write and run it.
SELECT topk_create('it''s \ "odd"', 'hits', $$lower(url) || '\'''$$, 'ts', 'size', $$ts > '2020-02-01'$$,
	ARRAY['Site ID', 'left(country, 1) AS "First"', '(country, "Site ID")'], 7, '{10m,all}', '+05:45',
	NULL, '1 day -1 hour', '1 mon', NULL, '2 years', 'size', '5 min', true, NULL);
CREATE TEMP TABLE original AS SELECT * FROM topk_streams;
SET DateStyle = 'SQL, DMY';
SET IntervalStyle = 'sql_standard';
SELECT topk_get_definition('it''s \ "odd"') AS definition \gset
SET DateStyle = 'ISO, MDY';
SET IntervalStyle = 'postgres';
\echo :definition
SELECT topk_drop(stream) FROM topk_streams;
:definition
SELECT to_jsonb(s) - 'bytes' = to_jsonb(o) - 'bytes' AS is_equal FROM topk_streams s, original o;
SELECT replace(:'definition', ');', ', or_replace => true);') \gexec
SELECT topk_drop(stream) FROM topk_streams;

-- An equal definition writes nothing, and keeps no lock on the source.
SELECT topk_create('pages', 'hits', 'url', 'ts', refresh_every => NULL);
SELECT * FROM compare_counts('pages', 'hits');
BEGIN;
SELECT topk_create('pages', 'hits', '(hits.url)', 'ts', refresh_every => NULL, or_replace => true);
SELECT pg_current_xact_id_if_assigned() AS xid, count(*) AS lock_count
FROM pg_locks WHERE relation = 'hits'::regclass AND pid = pg_backend_pid();
COMMIT;

-- A change keeps the history, and an omitted argument returns to its default.
SELECT topk_create('pages', 'hits', 'url', 'ts', k => 5, dimensions => '{country}', keep_days => '1 year',
	refresh_every => NULL, or_replace => true);
SELECT k, dimensions, keep_days FROM topk_streams;
SELECT topk_create('pages', 'hits', 'url', 'ts', refresh_every => NULL, or_replace => true);
SELECT k, dimensions, keep_days FROM topk_streams;
SELECT * FROM compare_counts('pages', 'hits');

-- A change that cannot keep it names the argument.
SELECT topk_create('pages', 'hits', 'country', 'ts', or_replace => true);
\set VERBOSITY terse
SELECT topk_create('pages', 'hits', 'url', NULL, or_replace => true);
SELECT topk_create('pages', 'hits', 'url', 'ts', weight => 'size', or_replace => true);
SELECT topk_create('pages', 'hits', 'url', 'ts', event_id => 'size', or_replace => true);
SELECT topk_create('pages', 'hits', 'url', 'ts', time_zone => 'Asia/Tokyo', or_replace => true);
SELECT topk_create('pages', 'hits', 'url', 'ts', exact => true, or_replace => true);
SELECT topk_create('pages', 'hits', 'url', 'ts');
\set VERBOSITY default

-- It restores a dropped trigger.
DROP TRIGGER topk_pages_capture ON hits;
SELECT topk_create('pages', 'hits', 'url', 'ts', refresh_every => NULL, or_replace => true);
INSERT INTO hits VALUES ('2024-05-01 11:30', '/0');
SELECT * FROM compare_counts('pages', 'hits');

-- A table swap: rows of the copy count once, and so do those queued before it.
INSERT INTO hits VALUES ('2024-05-01 11:31', '/1');
BEGIN;
CREATE TABLE new_hits (id serial, country text, url varchar(100), ts timestamptz) PARTITION BY LIST (country);
CREATE TABLE new_hits_nz PARTITION OF new_hits FOR VALUES IN ('NZ');
CREATE TABLE new_hits_other PARTITION OF new_hits DEFAULT;
INSERT INTO new_hits (country, url, ts) SELECT country, url, ts FROM hits;
ALTER TABLE hits RENAME TO old_hits;
ALTER TABLE new_hits RENAME TO hits;
SELECT topk_alter('pages', source => 'hits');
COMMIT;
INSERT INTO hits (url, ts) VALUES ('/2', '2024-05-01 11:32');
INSERT INTO old_hits VALUES ('2024-05-01 11:33', '/old');
SELECT * FROM compare_counts('pages', 'hits');
SELECT count(*) AS old_trigger_count FROM pg_trigger WHERE tgrelid = 'old_hits'::regclass;

-- Once the source is dropped, a repair needs another.
CREATE TABLE copied AS SELECT ts, url::text FROM hits;
DROP TABLE hits;
ALTER TABLE copied RENAME TO hits;
SELECT topk_alter('pages');
\set VERBOSITY terse
SELECT topk_reset('pages');
SELECT topk_get_definition('pages');
\set VERBOSITY default
SELECT topk_alter('pages', k => 10);

-- A source that does not fit changes nothing.
CREATE TABLE no_url (ts timestamptz);
CREATE TABLE numbers (ts timestamptz, url integer);
CREATE VIEW not_a_table AS SELECT * FROM hits;
SELECT topk_alter('pages', source => 'no_url');
SELECT topk_alter('pages', source => 'numbers');
SELECT topk_alter('pages', source => 'not_a_table');

-- or_replace changes the source too.
SELECT topk_create('pages', 'hits', 'url', 'ts', refresh_every => NULL, or_replace => true);
INSERT INTO hits VALUES ('2024-05-01 11:35', '/2');
SELECT * FROM compare_counts('pages', 'hits');
SELECT source, k, state FROM topk_streams;

-- Each role needs to own what it changes.
CREATE ROLE regress_migrator;
ALTER TABLE old_hits OWNER TO regress_migrator;
SET ROLE regress_migrator;
\set VERBOSITY terse
SELECT topk_create('pages', 'old_hits', 'url', 'ts', or_replace => true);
SELECT topk_alter('pages', source => 'old_hits');
SELECT topk_reset('pages');
SELECT topk_get_definition('pages');
SELECT topk_drop('pages', if_exists => true);
SELECT topk_create('own', 'old_hits', 'url', 'ts', refresh_every => NULL);
SELECT topk_alter('own', source => 'hits');
SELECT topk_drop('own');
\set VERBOSITY default
RESET ROLE;

-- A reset counts the source as it is, and keeps grants and forgotten items.
SELECT topk_grant('pages', 'regress_migrator'), topk_forget('pages', '/1');
INSERT INTO hits VALUES ('2024-05-01 11:36', '/queued'), ('2030-01-01', '/future');
SELECT topk_refresh('pages', '2024-05-02 12:00');
INSERT INTO hits VALUES ('2024-05-01 11:37', '/queued');
DELETE FROM hits WHERE url IN ('/0', '/future');
SELECT topk_reset('pages');
SELECT * FROM compare_counts('pages', 'hits');
SET ROLE regress_migrator;
SELECT events, events_future, events_late FROM topk_streams;
RESET ROLE;
SELECT topk_drop('pages');

-- It also clears exact counts, the ledger and remembered ids, and lets a log be replayed.
SELECT topk_create('exact', 'old_hits', 'url', 'ts', exact => true, event_id => 'size',
	dimensions => '{country}', filter => 'size > 0', refresh_every => NULL);
SELECT topk_refresh('exact', '2024-05-03');
SELECT count(*) AS ledger_rows FROM topk_ledger;
TRUNCATE old_hits;
SELECT topk_reset('exact');
INSERT INTO old_hits VALUES ('2024-05-01 10:01', '/again', 'NZ', 1, 1);
SELECT topk_refresh('exact', '2024-05-01 10:02');
SELECT (SELECT count(*) FROM topk_ledger) AS ledger_rows,
	(SELECT count(*) FROM topk_reconciliations) AS reconciliations;
SELECT period, value, item, count FROM topk_exact_counts_by_slice ORDER BY 1;
SELECT topk_drop('exact');

-- A sink stores no rows, so its stream becomes empty.
CREATE TABLE clicks (url text) USING topk_sink;
SELECT topk_create('clicks', 'clicks', 'url', NULL, refresh_every => NULL);
BEGIN;
INSERT INTO clicks VALUES ('/before');
SELECT topk_reset('clicks');
INSERT INTO clicks VALUES ('/after');
COMMIT;
SELECT topk_refresh('clicks');
SELECT window_name, item, count FROM topk_rankings;

SELECT topk_drop('clicks');
DROP VIEW not_a_table;
DROP TABLE hits, old_hits, no_url, numbers, clicks;
DROP FUNCTION compare_counts;
DROP ROLE regress_migrator;
