-- A repair keeps purged history, even where uncounted rows outnumber the purged ones.
SET TimeZone = 'UTC';
SET client_min_messages = warning;
\pset tuples_only on
\pset format unaligned

-- Refreshes, and returns the counts of one hour, with their bounds where those differ.
CREATE FUNCTION refresh_hour(hour timestamptz DEFAULT '2025-03-01 09:00') RETURNS text LANGUAGE sql AS $$
	SELECT topk_refresh('s', '2025-03-02 09:30');
	SELECT string_agg(item || '=' || count ||
		CASE WHEN is_exact THEN '' ELSE format('[%s,%s]', min_count, max_count) END, ' ' ORDER BY rank)
	FROM topk_between('s', hour, hour + interval '1h')
$$;

-- Counts 3 rows in one hour and 1 in another, runs "purge", and then "load".
CREATE PROCEDURE run_scenario(purge text, load text, INOUT counts text DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM topk_drop('s', if_exists => true);
	DROP TABLE IF EXISTS hits, hits_0, loaded;
	CREATE TABLE hits (ts timestamptz, url text, part int) PARTITION BY LIST (part);
	CREATE TABLE hits_0 PARTITION OF hits FOR VALUES IN (0);
	CREATE TABLE hits_1 PARTITION OF hits FOR VALUES IN (1);
	CREATE TABLE loaded AS SELECT ts, 'new'::text AS url, 2 AS part
	FROM unnest('{2025-03-01 09:20,2025-03-01 12:20}'::timestamptz[]) ts, generate_series(1, 5);
	INSERT INTO hits SELECT '2025-03-01 09:10', 'old', 0 FROM generate_series(1, 3);
	INSERT INTO hits VALUES ('2025-03-01 12:10', 'kept', 1);
	PERFORM topk_create('s', 'hits', 'url', 'ts', refresh_every => NULL);
	PERFORM refresh_hour();
	COMMIT;
	EXECUTE purge;
	COMMIT;
	EXECUTE load;
	counts := refresh_hour() || '; ' || refresh_hour('2025-03-01 12:00');
END
$$;
\set attach 'ALTER TABLE hits ATTACH PARTITION loaded FOR VALUES IN (2)'
\set disable 'ALTER TABLE hits_1 DISABLE TRIGGER ALL; INSERT INTO hits SELECT ts, url, 1 FROM loaded; ALTER TABLE hits_1 ENABLE TRIGGER ALL'

CALL run_scenario('DELETE FROM hits_0', :'attach');
CALL run_scenario('DELETE FROM hits_0', :'disable');

-- The hour stays a mismatch until the user trusts the source.  Then it has no purged history.
SELECT status FROM topk_reconcile('s', '2025-03-01 09:00', '2025-03-01 10:00');
SELECT status FROM topk_reconcile('s', '2025-03-01 09:00', '2025-03-01 10:00', trust_source => true);
:attach;
SELECT refresh_hour();

-- These do not tell which hours lost rows.
CALL run_scenario('DROP TABLE hits_0', :'attach');
CALL run_scenario('ALTER TABLE hits DETACH PARTITION hits_0', :'disable');
CALL run_scenario('TRUNCATE hits_0', :'attach');
CALL run_scenario('TRUNCATE hits_0', :'disable');

-- No purge: a move, a delete that is rolled back, and a partition that returns.
CALL run_scenario('WITH moved AS (DELETE FROM hits_0 RETURNING *) INSERT INTO hits SELECT ts, url, 1 FROM moved',
	:'attach');
CALL run_scenario('DO $$ BEGIN DELETE FROM hits; RAISE division_by_zero;
	EXCEPTION WHEN division_by_zero THEN END $$', :'attach');
CALL run_scenario('ALTER TABLE hits DETACH PARTITION hits_0; ALTER TABLE hits ATTACH PARTITION hits_0 FOR VALUES IN (0)',
	:'attach');
CALL run_scenario('TRUNCATE loaded; INSERT INTO loaded SELECT ts, url, 2 FROM hits_0; DELETE FROM hits_0; ' || :'attach',
	'SELECT');

-- A purge leaves nothing behind for a stream that its transaction drops.
BEGIN;
DELETE FROM hits;
SELECT topk_drop('s');
COMMIT;
SELECT count(*) FROM topk_internal.invalidation WHERE stream > 0 AND stream NOT IN (SELECT id FROM topk_internal.stream);

-- Rows can move within this table and out of it.
CREATE TABLE region (LIKE hits) PARTITION BY LIST (url);
SELECT topk_create('s', 'region', 'url', NULL, refresh_every => NULL);
ALTER TABLE hits ATTACH PARTITION region FOR VALUES IN (3);
SELECT topk_drop('s');
ALTER TABLE hits ATTACH PARTITION region FOR VALUES IN (3);
\set VERBOSITY terse
SELECT topk_create('s', 'region', 'url', 'ts', on_update => 'ignore');
DROP TABLE hits;

-- An item of a table's row type changes with that table.
CREATE TABLE points (x int);
CREATE TABLE visits (ts timestamptz DEFAULT '2025-03-01 09:10', location points);
SELECT topk_create('s', 'visits', 'location', 'ts', refresh_every => NULL);
INSERT INTO visits (location) VALUES ('(1)');
SELECT refresh_hour();
ALTER TABLE points ADD y int;
INSERT INTO visits (location) VALUES ('(1,)');
SELECT refresh_hour();
SELECT topk_drop('s');
DROP TABLE visits, points;

-- An id does not make duplicates once its row is deleted, or has another time.
CREATE TABLE likes (ts timestamptz, post text, id int);
SELECT topk_create('s', 'likes', 'post', 'ts', event_id => 'id', on_delete => 'subtract', refresh_every => NULL);
INSERT INTO likes VALUES ('2025-03-02 09:10', 'reinserted', 1), ('2025-03-02 09:10', 'returned', 2);
\set refresh 'SELECT refresh_hour(''2025-03-02 09:00'')'
:refresh;
DELETE FROM likes WHERE id = 1;
UPDATE likes SET ts = '2025-03-01' WHERE id = 2;
:refresh;
INSERT INTO likes VALUES ('2025-03-02 09:20', 'reinserted', 1);
UPDATE likes SET ts = '2025-03-02 09:20' WHERE id = 2;
:refresh;
INSERT INTO likes VALUES ('2025-03-02 09:25', 'duplicate', 1);
:refresh;
SELECT topk_drop('s');
DROP TABLE likes;
DROP ROUTINE run_scenario, refresh_hour;
