-- A stream adapts to DDL on its source, or the DDL is rejected.
\set ECHO none
\i test/counted.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION normalize_url(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower($1)';
CREATE TABLE hits (spare int, url text, ts timestamptz DEFAULT now(), country text DEFAULT 'NZ')
	PARTITION BY LIST (country);
CREATE TABLE nz PARTITION OF hits FOR VALUES IN ('NZ');
CREATE INDEX ON hits (ts);
SELECT topk_create('hits', 'hits', 'normalize_url(url)', 'ts', dimensions => '{country}', refresh_every => NULL);
SELECT topk_create('leaf', 'nz', 'url', 'ts', refresh_every => NULL);
\set state 'SELECT state FROM topk_streams WHERE stream = ''hits'';'
INSERT INTO hits (url) VALUES ('A');

-- DDL that the stream adapts to
CREATE SCHEMA elsewhere;
ALTER TABLE hits DROP spare, ADD noise float8 DEFAULT random();
ALTER TABLE hits RENAME url TO path;
ALTER TABLE hits RENAME country TO land;
ALTER TABLE hits RENAME TO visits;
ALTER TABLE visits SET SCHEMA elsewhere;
ALTER TRIGGER topk_leaf_capture ON nz RENAME TO renamed;
VACUUM FULL nz;
SET search_path = public, elsewhere;
INSERT INTO visits (path) VALUES ('a'), ('B');
SELECT stream, source, item, dimensions FROM topk_streams ORDER BY 1;
SELECT counted.check_counts('hits', 'lower(path) FROM visits'), counted.check_counts('leaf', 'path FROM nz');
SELECT counted.compare_counts('hits', 'lower(path) FROM visits', 'country', 'NZ');
SELECT topk_drop('leaf');

-- DDL that is rejected
\set VERBOSITY sqlstate
ALTER TABLE visits ALTER path TYPE varchar(10);
ALTER TABLE visits DROP path;
DROP FUNCTION normalize_url;
DROP EXTENSION topk_window;
\set VERBOSITY default

-- DDL that topk_streams reports, repaired by topk_alter()
:state
ALTER TABLE nz DISABLE TRIGGER topk_hits_capture;
SELECT state, advice FROM topk_streams;
SELECT topk_alter('hits');
:state
ALTER TABLE visits DISABLE TRIGGER topk_hits_delete;
:state
SELECT topk_alter('hits');
DROP TRIGGER topk_hits_capture ON visits;
:state
SELECT topk_alter('hits');
ALTER TABLE nz ENABLE TRIGGER ALL;
SELECT DISTINCT tgenabled FROM pg_trigger WHERE tgrelid = 'nz'::regclass;
INSERT INTO visits (path, ts) VALUES ('c', now() - interval '5 hours');
SELECT counted.check_counts('hits', 'lower(path) FROM visits');

-- A filter and a dimension that have lost their column can be replaced.
ALTER TABLE visits ADD spare int;
SELECT topk_alter('hits', filter => 'spare IS NULL', dimensions => '{spare}');
SET client_min_messages = warning;
ALTER TABLE visits DROP spare CASCADE;
SELECT topk_alter('hits', dimensions => '{}', reset => '{filter}');
INSERT INTO visits (path) VALUES ('d');
SELECT counted.check_counts('hits', 'lower(path) FROM visits');

-- Without its column a stream captures nothing, but is still refreshed.
CREATE TABLE kept AS SELECT lower(path) FROM visits;
INSERT INTO visits (path, ts) VALUES ('c', now() - interval '5 hours');
INSERT INTO kept VALUES ('c');
ALTER TABLE visits DROP path CASCADE;
SELECT counted.check_counts('hits', '* FROM kept');
:state

-- A dropped source leaves its history, and its queued events, until topk_drop().
CREATE TABLE brief (url text);
SELECT topk_create('brief', 'brief', 'url', NULL, refresh_every => NULL);
BEGIN;
INSERT INTO brief TABLE kept;
DROP TABLE brief;
COMMIT;
DROP SCHEMA elsewhere CASCADE;
CREATE TABLE brief (url text);
INSERT INTO brief VALUES ('another table');
SELECT stream, source, state, counted.check_counts(stream, '* FROM kept') FROM topk_streams ORDER BY 1;
SELECT topk_alter('hits', k => 5);
SELECT topk_alter('hits', filter => 'true');
SELECT topk_drop('hits'), topk_drop('brief');
SELECT count(*) FROM topk_internal.bucket;

DROP SCHEMA counted CASCADE;
DROP TABLE kept, brief;
DROP FUNCTION normalize_url;
