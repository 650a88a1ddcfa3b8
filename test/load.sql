-- One stream of each kind, a procedure that writes to all of them, and their oracle. A dump
-- restores this schema after topk_internal, which is the order that is more likely to fail.
CREATE SCHEMA web;
CREATE SEQUENCE web.ids INCREMENT 2;
CREATE TABLE web.epoch AS SELECT now() AS start;
CREATE TABLE web.hits (id bigint, url text, country text, ts timestamptz, part int)
	PARTITION BY LIST (part);
CREATE TABLE web.hits_0 PARTITION OF web.hits FOR VALUES IN (0);
CREATE TABLE web.hits_1 PARTITION OF web.hits FOR VALUES IN (1);
CREATE INDEX ON web.hits (ts);
CREATE TABLE web.sunk (url text) USING topk_sink;

-- Reconciliation is off for "plain", because it would hide lost events.
SELECT topk_create('plain', 'web.hits', 'url', 'ts', dimensions => '{country}',
	refresh_every => '100ms', reconcile_after => NULL);
SELECT topk_create('exact', 'web.hits', 'url', 'ts', event_id => 'id', exact => true,
	refresh_every => '100ms', close_after => '0', reconcile_after => '0');
SELECT topk_create('sunk', 'web.sunk', 'url', NULL, refresh_every => '100ms');

-- An odd id is new. An even id is up to five hours late, and often a duplicate.
CREATE PROCEDURE web.write_events(n int) LANGUAGE sql AS $$
	WITH ids AS (
		SELECT CASE WHEN random() < 0.7 THEN nextval('web.ids')
			ELSE 2 * (random() * 5000)::int END AS id
		FROM generate_series(1, n)),
	stored AS (
		INSERT INTO web.hits
		SELECT id, 'u' || id % 23, 'c' || id % 3,
			CASE WHEN id % 2 = 1 THEN now() ELSE start - id % 300 * interval '1 minute' END,
			(random() < 0.5)::int
		FROM ids, web.epoch RETURNING url)
	INSERT INTO web.sunk TABLE stored
$$;

-- topk_reconcile() raises serialization_failure if the day changes while it runs.
CREATE PROCEDURE web.reconcile_range() LANGUAGE plpgsql SET client_min_messages = warning AS $$ BEGIN
	PERFORM public.topk_reconcile('exact', now() - random() * interval '6 hours', now());
EXCEPTION WHEN serialization_failure THEN NULL;
END $$;

CREATE FUNCTION web.compare_counts() RETURNS text LANGUAGE sql STABLE SET jit = off AS $$
	WITH expected_hours AS (
		SELECT date_trunc('hour', ts, 'UTC') AS window_start, url AS item, count(DISTINCT id)
		FROM web.hits GROUP BY 1, 2),
	actual AS (
		SELECT window_start, item, count FROM public.topk_exact_counts
		WHERE stream = 'exact' AND period = 'hour'),
	results (name, result) AS (VALUES
		('plain', counted.compare_counts('plain', 'url FROM web.hits')),
		('slice',
			counted.compare_counts('plain', $q$url FROM web.hits WHERE country = 'c1'$q$, 'country', 'c1')),
		('sunk', counted.compare_counts('sunk', 'url FROM web.hits')),
		('exact', counted.compare_counts('exact', 'min(url) FROM web.hits GROUP BY id')),
		('hours', (SELECT min(d::text) FROM (
			(TABLE expected_hours EXCEPT TABLE actual) UNION ALL (TABLE actual EXCEPT TABLE expected_hours)) d)),
		('reconciliations', (SELECT min(r::text) FROM public.topk_reconciliations r
			WHERE status = 'mismatch' OR streamed_total <> recounted_total OR items_differed > 0)),
		-- A row that moves to another partition repeats its id, and may be counted by a repair.
		('health', (SELECT min(s::text) FROM public.topk_streams s,
				(SELECT nullif(count(*), 0) AS row_count, count(DISTINCT id) AS id_count FROM web.hits) source
			WHERE stream IN ('plain', 'exact', 'sunk') AND (state <> 'live' OR backlog > 0 OR
				CASE stream WHEN 'exact' THEN events > id_count ELSE events <> row_count END OR
				(events + events_duplicate < row_count) IS NOT FALSE))))
	SELECT coalesce(string_agg(name || ': ' || result, E'\n'), 'match')
	FROM results WHERE result <> 'match'
$$;
