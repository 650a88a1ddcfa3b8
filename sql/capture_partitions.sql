-- A partitioned source counts each row once, wherever it enters and however it moves.
\set ECHO none
\i test/counted.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
CREATE TABLE hits (part int, url text, ts timestamptz DEFAULT now()) PARTITION BY LIST (part);
CREATE TABLE one PARTITION OF hits FOR VALUES IN (1);
INSERT INTO hits VALUES (1, 'before');
SELECT topk_create('hits', 'hits', 'url', 'ts', refresh_every => NULL);
SELECT topk_create('some', 'hits', 'url', 'ts', filter => $$url <> 'b'$$, refresh_every => NULL);
\set check 'SELECT counted.check_counts(''hits'', ''url FROM hits''), counted.check_counts(''some'', $$url FROM hits WHERE url <> ''b''$$);'

-- Partitions added later: with other column numbers, and with partitions of their own
CREATE TABLE two (gone int, ts timestamptz DEFAULT now(), url text CHECK (url <> 'bad'), part int);
ALTER TABLE two DROP gone;
ALTER TABLE hits ATTACH PARTITION two FOR VALUES IN (2);
CREATE TABLE three PARTITION OF hits FOR VALUES IN (3) PARTITION BY HASH (url);
CREATE TABLE three_0 PARTITION OF three FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE three_1 PARTITION OF three FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO hits SELECT 1 + i % 3, chr(97 + i % 5) FROM generate_series(1, 30) i;
INSERT INTO two (part, url) VALUES (2, 'leaf');
INSERT INTO three VALUES (3, 'middle');
COPY hits (part, url) FROM stdin;
1	copy
2	copy
3	copy
\.
COPY one (part, url) FROM stdin;
1	leaf
\.
:check

-- Moves, also beside new rows and deletes in one statement
UPDATE hits SET part = 1 + part % 3;
WITH moved AS (UPDATE hits SET part = 1 + part % 3 WHERE url < 'c' RETURNING url)
INSERT INTO hits SELECT 1, url FROM moved;
BEGIN;
INSERT INTO hits VALUES (1, 'bad');
SAVEPOINT a;
\set VERBOSITY sqlstate
UPDATE hits SET part = 2 WHERE url = 'bad';
\set VERBOSITY default
ROLLBACK TO a;
INSERT INTO hits VALUES (1, 'after a failed move');
COMMIT;
:check
WITH gone AS (DELETE FROM hits WHERE url = 'middle' RETURNING url)
INSERT INTO hits SELECT 2, url FROM gone, generate_series(1, 2);
INSERT INTO hits VALUES (1, 'middle');
SELECT topk_refresh('hits');
SELECT count FROM topk('hits', 'all') WHERE item = 'middle';
SELECT topk_drop('hits'), topk_drop('some');

-- A moved row that is never inserted must not suppress the next insert: it may be discarded, or
-- still be in flight.
CREATE TABLE tree (part int, url text, loud text GENERATED ALWAYS AS (upper(url)) STORED)
PARTITION BY RANGE (part);
CREATE TABLE outside PARTITION OF tree DEFAULT;
CREATE TABLE inside PARTITION OF tree FOR VALUES FROM (1) TO (3) PARTITION BY LIST (part);
CREATE TABLE inside_1 PARTITION OF inside FOR VALUES IN (1);
CREATE TABLE inside_2 PARTITION OF inside FOR VALUES IN (2);
CREATE INDEX ON tree (lower(url)) WHERE url <> '';
CREATE FUNCTION handle_insert() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	IF NEW.url = 'escorted' THEN
		INSERT INTO tree VALUES (1, 'escort');
	END IF;
	RETURN CASE WHEN NEW.url <> 'discarded' THEN NEW END;
END
$$;
CREATE TRIGGER handle_insert BEFORE INSERT ON inside_2 FOR EACH ROW EXECUTE FUNCTION handle_insert();
SELECT topk_create('inside', 'tree', 'url', NULL, refresh_every => NULL);
INSERT INTO tree VALUES (1, 'discarded'), (1, 'escorted'), (1, 'leaves'), (0, 'enters');
WITH moved AS (UPDATE tree SET part = 2 WHERE url = 'discarded' RETURNING 1)
INSERT INTO tree SELECT 1, 'next' FROM (SELECT count(*) FROM moved) AS done;
-- or it leaves a source that is itself a partition.  Nor does one that is still on its way.
UPDATE tree SET part = 2 WHERE url = 'escorted';
UPDATE tree SET part = 1 - part WHERE url IN ('leaves', 'enters');
SELECT counted.check_counts('inside', $$unnest('{discarded,next,escorted,escort,leaves,enters}'::text[])$$);
SELECT topk_drop('inside');
DROP TABLE tree;
DROP FUNCTION handle_insert;

-- Attaching a loaded partition counts its rows once.
SELECT topk_create('hits', 'hits', 'url', 'ts', close_after => '0', refresh_every => NULL);
CREATE TABLE old (LIKE hits);
INSERT INTO old SELECT 4, 'old' || i % 2, now() - interval '3 hours' FROM generate_series(1, 10) i;
ALTER TABLE hits ATTACH PARTITION old FOR VALUES IN (4);
SELECT counted.check_counts('hits', 'url FROM hits');
SELECT topk_backfill('hits', 'old');
SELECT streamed_total, recounted_total
FROM topk_reconcile('hits', now() - interval '4 hours', now() - interval '2 hours');
SELECT counted.compare_counts('hits', 'url FROM hits');

-- A stream by time of arrival needs topk_backfill() in the attaching transaction.
SELECT topk_drop('hits');
SELECT topk_create('hits', 'hits', 'url', 'ts', refresh_every => NULL);
SELECT topk_create('some', 'hits', 'url', NULL, filter => $$url <> 'b'$$, refresh_every => NULL);
CREATE TABLE fresh (ts timestamptz, url text, part int);
INSERT INTO fresh SELECT now() - i * interval '1 minute', chr(97 + i % 3), 5
FROM generate_series(0, 199) i;
\set ON_ERROR_ROLLBACK on
BEGIN;
ALTER TABLE hits ATTACH PARTITION fresh FOR VALUES IN (5);
INSERT INTO hits VALUES (5, 'since');
SAVEPOINT a;
SELECT topk_backfill('some', 'fresh');
ROLLBACK TO a;
SELECT topk_backfill('hits', 'fresh'), topk_backfill('some', 'fresh');
SELECT topk_backfill('some', 'fresh');
SELECT topk_backfill('hits', 'hits');
SELECT topk_backfill('hits', NULL);
SELECT topk_create('late', 'hits', 'url', NULL, refresh_every => NULL);
SELECT topk_backfill('late', 'fresh');
COMMIT;
:check

-- A detached partition feeds nothing, and leaves its history, as a dropped one does.
CREATE TABLE kept AS SELECT url FROM hits;
ALTER TABLE hits DETACH PARTITION one;
INSERT INTO one VALUES (1, 'detached');
DROP TABLE two;
SELECT counted.check_counts('hits', 'url FROM kept');

SELECT topk_drop('hits'), topk_drop('some'), topk_drop('late');
SET client_min_messages = warning;
DROP SCHEMA counted CASCADE;
DROP TABLE hits, one, kept;
