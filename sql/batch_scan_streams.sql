-- Backfill and reconciliation read sequential scans of heap tables in batches, and any other plan
-- through the executor.
\set ECHO none
\i test/oracle.sql
\set ECHO all
SET TimeZone = 'UTC';

-- Reports how the row with item 'i0' is read.
CREATE FUNCTION report_reader(item text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	IF item = 'i0' THEN
		RAISE NOTICE 'batch reader: %',
			EXISTS (SELECT FROM pg_backend_memory_contexts WHERE name = 'batch query scan');
	END IF;
	RETURN item;
END
$$;

-- One partition has other attribute numbers, a column added with a default, and toasted items.
CREATE TABLE events (ts timestamptz, item text, value text, weight integer) PARTITION BY RANGE (ts);
CREATE TABLE day_1 PARTITION OF events FOR VALUES FROM ('2024-05-01') TO ('2024-05-02')
	WITH (autovacuum_enabled = off);
CREATE TABLE day_2 (dropped integer, value text, item text, ts timestamptz)
	WITH (autovacuum_enabled = off);
INSERT INTO day_1
SELECT timestamptz '2024-05-01' + n * interval '10 s', 'i' || coalesce(nullif(n % 7, 0), n % 3 + 1),
	nullif('v' || n % 4, 'v0'), n % 5 + 1
FROM generate_series(1, 8000) AS n;
UPDATE day_1 SET item = 'i0', value = 'v1' WHERE ts = '2024-05-01 03:30';
INSERT INTO day_2
SELECT n, 'v' || n % 2, repeat('j' || n % 5, 1 + n % 2 * 3000), timestamptz '2024-05-02' + n * interval '5 min'
FROM generate_series(1, 200) AS n;
ALTER TABLE day_2 DROP dropped, ADD weight integer DEFAULT 2;
ALTER TABLE events ATTACH PARTITION day_2 FOR VALUES FROM ('2024-05-02') TO ('2024-05-03');
CREATE VIEW oracle.truth AS SELECT * FROM events WHERE weight <> 3;

SELECT topk_create('s', 'events', 'public.report_reader(item)', 'ts', weight => 'weight',
	filter => 'weight <> 3', dimensions => '{value}', refresh_every => NULL);
SELECT FROM topk_refresh('s');
SELECT oracle.check_windows('s');

CREATE FUNCTION reconcile(since timestamptz, until timestamptz, OUT bucket_count bigint,
	OUT items_differed numeric, OUT scans text[]) LANGUAGE plpgsql AS $$
DECLARE
	relations regclass[] := ARRAY(SELECT oid FROM pg_class WHERE relname LIKE 'day\_%' ORDER BY relname);
	counts bigint[] := ARRAY(SELECT pg_stat_get_xact_numscans(r) FROM unnest(relations) AS r);
BEGIN
	SELECT count(*), sum(r.items_differed) INTO bucket_count, items_differed
	FROM topk_reconcile('s', since, until) AS r;
	scans := ARRAY(SELECT r FROM unnest(relations, counts) AS t (r, n)
				   WHERE pg_stat_get_xact_numscans(r) > n);
END
$$;

-- Partitions are pruned, and an index serves a short range.
SELECT * FROM reconcile('2024-05-01 03:00', '2024-05-01 04:00');
CREATE INDEX ON day_1 (ts);
ANALYZE events;
SELECT * FROM reconcile('2024-05-01 03:00', '2024-05-01 04:00');
DROP INDEX day_1_ts_idx;

SET topk_window.enable_batch_scan = off;
SELECT * FROM reconcile('2024-05-01', '2024-05-03');
RESET topk_window.enable_batch_scan;
SELECT * FROM reconcile('2024-05-01', '2024-05-03');
SELECT oracle.check_history('s', 'hour'), oracle.check_history('s', 'hour', slice => 'v1');
SELECT topk_drop('s');

-- The scan has the privileges of the source's owner, and no policy hides a row from it.
CREATE ROLE regress_scan_owner;
ALTER TABLE events OWNER TO regress_scan_owner;
ALTER TABLE day_1 OWNER TO regress_scan_owner;
ALTER TABLE day_2 OWNER TO regress_scan_owner;
ALTER TABLE events ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT topk_create('s', 'events', 'item', 'ts', weight => 'weight', filter => 'weight <> 3',
	dimensions => '{value}', refresh_every => NULL);
SELECT FROM topk_refresh('s');
SELECT oracle.check_windows('s');
REVOKE SELECT ON events FROM regress_scan_owner;
\set VERBOSITY terse
SELECT * FROM reconcile('2024-05-01', '2024-05-03');
\set VERBOSITY default

SET client_min_messages = warning;
SELECT topk_drop('s');
DROP SCHEMA oracle CASCADE;
DROP TABLE events;
DROP FUNCTION report_reader, reconcile;
DROP ROLE regress_scan_owner;
