-- topk_ingest(), and sinks under large loads.  capture_sink.sql has the commands on a sink.
\set ECHO none
\i test/oracle.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on

-- Far more items than a bucket keeps: a third through each ingestion path.
SELECT setseed(0.7);
CREATE TABLE oracle.truth AS
SELECT n, timestamptz '2024-03-01 12:00Z' - random() * interval '2 seconds' AS ts,
	CASE WHEN n % 1000 = 0 THEN repeat('é', 3000) ELSE floor(random() ^ 5 * 1e6)::text END AS item,
	(n % 5 - 1)::bigint AS weight, NULL::text AS value
FROM generate_series(1, 240000) n;
CREATE TABLE sunk (ts timestamptz, item text, weight bigint) USING topk_sink;
SELECT topk_create('sunk', 'sunk', 'item', 'ts', weight => 'weight', windows => '{all}',
	refresh_every => NULL);

SELECT sum(added) FROM (
	SELECT topk_ingest('sunk', array_agg(item), array_agg(ts), array_agg(weight)) AS added
	FROM oracle.truth WHERE n % 3 = 0 GROUP BY n % 2) AS batches;
\set QUIET off
INSERT INTO sunk SELECT ts, item, weight FROM oracle.truth WHERE n % 3 = 1;
\set QUIET on
DO $$
DECLARE
	file text := current_setting('data_directory') || '/sink.copy';
	copied bigint;
BEGIN
	EXECUTE format('COPY (SELECT ts, item, weight FROM oracle.truth WHERE n %% 3 = 2) TO %L BINARY', file);
	EXECUTE format('COPY sunk FROM %L BINARY', file);
	GET DIAGNOSTICS copied = ROW_COUNT;
	RAISE NOTICE 'copied %', copied;
	EXECUTE format('COPY (SELECT WHERE false) TO %L', file);
END
$$;
SELECT topk_refresh('sunk', '2024-03-01 12:00Z');
SELECT oracle.check_windows('sunk');
SELECT events, pg_relation_size('sunk') FROM topk_streams WHERE stream = 'sunk';

-- A call that cannot count one of its events counts none.
SELECT topk_ingest('sunk', '{a,NULL}'::text[]);
SELECT topk_ingest('sunk', '{a,b}'::text[], '{2024-03-01,infinity}');
SELECT topk_ingest('sunk', '{a,b}'::text[], '{2024-03-01,NULL}');
SELECT topk_ingest('sunk', '{a,b}'::text[], weights => '{1,NULL}');
SELECT topk_ingest('sunk', ARRAY['a', repeat('x', 16385)]);
SELECT topk_ingest('sunk', '{a,b}'::text[], '{2024-03-01}');
SELECT topk_ingest('sunk', '{a,b}'::text[], weights => '{1,2,3}');
SELECT topk_ingest('sunk', NULL::text[]);
BEGIN READ ONLY;
SELECT topk_ingest('sunk', '{a}'::text[]);
ROLLBACK;
SELECT topk_ingest('sunk', '{}'::text[]);
SELECT topk_refresh('sunk');
SELECT events FROM topk_streams WHERE stream = 'sunk';
SELECT topk_reconcile('sunk', '2024-03-01', '2024-03-02');

-- An item has one canonical text on every path.  Without times, events happen now.
CREATE TABLE numbers (n integer, ts timestamptz DEFAULT now()) USING topk_sink;
SELECT topk_create('numbers', 'numbers', 'n', 'ts', refresh_every => NULL);
INSERT INTO numbers VALUES (7);
SELECT topk_ingest('numbers', '{{7,8},{7,9}}'::bigint[]), topk_ingest('numbers', '{007," 8"}'::text[]),
	topk_ingest('numbers', ARRAY[9], weights => '{10}');
SELECT topk_ingest('numbers', '{seven}'::text[]);
SELECT topk_refresh('numbers');
SELECT item, count FROM topk('numbers', '5m');

-- A sink's rows pass through defaults, constraints and BEFORE triggers like any others.
CREATE FUNCTION oracle.double_weight() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN NEW.n := 2 * NEW.n; RETURN NEW; END';
CREATE TRIGGER double BEFORE INSERT ON numbers FOR EACH ROW EXECUTE FUNCTION oracle.double_weight();
ALTER TABLE numbers ADD CHECK (n < 100), ADD next integer GENERATED ALWAYS AS (n + 1) STORED;
INSERT INTO numbers VALUES (4) RETURNING n, next, tableoid::regclass;
INSERT INTO numbers VALUES (50, '2024-03-01');
SELECT topk_refresh('numbers');
SELECT item, count FROM topk('numbers', '5m');

-- Arrays cannot carry dimensions or ids, and a stored table would miss the rows.
CREATE TABLE kept (item text, ts timestamptz);
SELECT topk_create('kept', 'kept', 'item', 'ts', refresh_every => NULL),
	topk_create('sliced', 'sunk', 'item', 'ts', dimensions => '{weight}', refresh_every => NULL),
	topk_create('once', 'sunk', 'item', 'ts', event_id => 'weight', refresh_every => NULL);
SELECT topk_ingest('kept', '{a}'::text[]);
\set VERBOSITY terse
SELECT topk_ingest('sliced', '{a}'::text[]);
SELECT topk_ingest('once', '{a}'::text[]);

-- A loaded table cannot become a sink.  PostgreSQL 14 has no command to try it with.
INSERT INTO kept VALUES ('a', now());
DO $$
BEGIN
	IF current_setting('server_version_num')::integer >= 150000 THEN
		EXECUTE 'ALTER TABLE kept SET ACCESS METHOD topk_sink';
	END IF;
EXCEPTION WHEN object_not_in_prerequisite_state THEN
	ASSERT SQLERRM = 'a table that holds rows cannot become a sink';
END
$$;
SELECT count(*) FROM kept;

SELECT count(topk_drop(stream)) FROM unnest('{sunk,numbers,kept,sliced,once}'::text[]) AS stream;
SET client_min_messages = warning;
DROP TABLE sunk, numbers, kept;
DROP SCHEMA oracle CASCADE;
