-- The oracles themselves: they report wrong counts, and fail when there is nothing to compare.
\set ECHO none
\i test/oracle.sql
\i test/counted.sql
\set ECHO all
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE hits (ts timestamptz, item text);
CREATE VIEW oracle.truth AS SELECT ts, item, 1 AS weight, NULL::text AS value FROM hits;
SELECT topk_create('hits', 'hits', 'item', 'ts', windows => '{all}', refresh_every => NULL);
SELECT topk_refresh('hits', '2024-03-01 12:00');

-- An empty stream, and a stream that does not exist
SELECT oracle.check_windows('hits');
SELECT oracle.check_range('hits', '2024-03-01', '2024-03-02');
SELECT oracle.check_history('misspelled', 'hour');
SELECT counted.compare_counts('hits', 'item FROM hits');

-- Correct counts
INSERT INTO hits VALUES ('2024-03-01 11:00', 'a'), ('2024-03-01 11:00', 'a');
SELECT topk_refresh('hits', '2024-03-01 12:00');
SELECT oracle.check_windows('hits');
SELECT counted.compare_counts('hits', 'item FROM hits');

-- An event that the stream has not counted
INSERT INTO hits VALUES ('2024-03-01 11:00', 'a');
SELECT oracle.check_windows('hits');
SELECT oracle.check_range('hits', '2024-03-01 11:00', '2024-03-01 12:00');
SELECT oracle.check_history('hits', 'hour');
SELECT counted.compare_counts('hits', 'item FROM hits');

SELECT topk_drop('hits');
SET client_min_messages = warning;
DROP SCHEMA oracle, counted CASCADE;
DROP TABLE hits;
