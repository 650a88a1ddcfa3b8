-- A sink feeds its streams, stores nothing, and rejects rows that it would lose.
\set ECHO none
\i test/counted.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
CREATE TABLE sunk (url text, ts timestamptz DEFAULT now()) USING topk_sink;
INSERT INTO sunk VALUES ('no stream');
SELECT topk_create('sunk', 'sunk', 'url', 'ts', refresh_every => NULL);

CREATE TABLE second_stream (url text);
WITH added AS (INSERT INTO sunk SELECT 'u' || i % 7 FROM generate_series(1, 5000) i RETURNING url)
INSERT INTO second_stream TABLE added;
\set QUIET off
COPY sunk (url) FROM stdin;
a
b
\.
\set QUIET on
INSERT INTO sunk VALUES ('a') ON CONFLICT DO NOTHING;
SELECT topk_ingest('sunk', '{a,c}'::text[]);
BEGIN;
SELECT topk_ingest('sunk', '{undone}'::text[]);
ROLLBACK;
INSERT INTO second_stream VALUES ('a'), ('b'), ('a'), ('a'), ('c');
SELECT count(*), pg_relation_size('sunk') FROM sunk;
VACUUM (FULL, ANALYZE) sunk;
TRUNCATE sunk;
ALTER TABLE sunk ADD extra float8 DEFAULT random();
SELECT counted.check_counts('sunk', 'url FROM second_stream');

INSERT INTO sunk VALUES (NULL);
CREATE INDEX ON sunk (url);
CREATE TABLE urls (url text PRIMARY KEY);
ALTER TABLE sunk ADD FOREIGN KEY (url) REFERENCES urls;
CREATE TRIGGER late AFTER INSERT ON sunk
	FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
ALTER TABLE sunk DISABLE TRIGGER ALL;
INSERT INTO sunk VALUES ('disabled');
SELECT topk_alter('sunk');
INSERT INTO sunk VALUES ('restored');
SELECT counted.check_counts('sunk', $$url FROM second_stream UNION ALL SELECT 'restored'$$);

-- A rejected concurrent index build leaves an invalid index, which changes the ON CONFLICT path.
CREATE INDEX CONCURRENTLY ON sunk (url);
INSERT INTO sunk VALUES ('conflict') ON CONFLICT DO NOTHING;
SELECT count(*), pg_relation_size('sunk') FROM sunk;
SELECT counted.check_counts('sunk', $$url FROM second_stream UNION ALL VALUES ('restored'), ('conflict')$$);

-- Every stream must get the row, not just one.
SELECT topk_create('second', 'sunk', 'url', 'ts', refresh_every => NULL);
INSERT INTO sunk VALUES ('both');
DROP TRIGGER topk_second_capture ON sunk;
INSERT INTO sunk VALUES ('only one');
SELECT topk_alter('second');
INSERT INTO sunk VALUES ('both');
SELECT counted.check_counts('second', $$unnest('{both,both}'::text[])$$);

-- A sink that merely inherits from a source leaves it a stored table.
CREATE TABLE child_sink () INHERITS (second_stream) USING topk_sink;
SELECT topk_create('second_stream', 'second_stream', 'url', NULL, refresh_every => NULL);
SELECT topk_ingest('second_stream', '{a}');

-- A sink as one partition of a source that is too large for a quick backfill
CREATE TABLE mixed (part int, url text, ts timestamptz DEFAULT now()) PARTITION BY LIST (part);
CREATE TABLE stored PARTITION OF mixed FOR VALUES IN (1) WITH (fillfactor = 10);
CREATE TABLE dropped PARTITION OF mixed FOR VALUES IN (2) USING topk_sink;
INSERT INTO mixed SELECT 1, 'stored' FROM generate_series(1, 4000);
SELECT topk_create('mixed', 'mixed', 'url', 'ts', refresh_every => NULL);
INSERT INTO mixed VALUES (2, 'sunk');
SELECT counted.check_counts('mixed', $$url FROM mixed UNION ALL SELECT 'sunk'$$);

-- Rows that alternate between sinks take no memory each.
CREATE TABLE dropped_too PARTITION OF mixed FOR VALUES IN (3) USING topk_sink;
CREATE FUNCTION counted.get_memory_usage() RETURNS text LANGUAGE sql AS $$
	SELECT CASE WHEN sum(total_bytes) < 1000000 THEN 'flat' ELSE 'growing' END
	FROM pg_backend_memory_contexts WHERE name = 'ExecutorState'
$$;
INSERT INTO mixed SELECT 2 + i % 2, CASE WHEN i < 50000 THEN 'sunk' ELSE counted.get_memory_usage() END
FROM (SELECT generate_series(1, 50000)) AS rows (i);
SELECT counted.check_counts('mixed',
	$$url FROM mixed UNION ALL SELECT 'sunk' FROM generate_series(1, 50000) UNION ALL SELECT 'flat'$$);

SELECT count(topk_drop(stream)) FROM unnest('{sunk,second,second_stream,mixed}'::text[]) AS stream;
INSERT INTO sunk VALUES ('no stream');
SET client_min_messages = warning;
DROP SCHEMA counted CASCADE;
DROP TABLE sunk, child_sink, second_stream, urls, mixed;
