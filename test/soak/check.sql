\echo
SELECT extract(epoch FROM at - (SELECT min(at) FROM samples))::int / 60 AS minute, min(phase) AS phase,
	round(max(lag)::numeric, 1) AS max_lag, max(live_bytes) / 1024 AS replayed_kb,
	max(disk_bytes) / 1024 AS disk_kb, max(worker_kb) AS worker_kb
FROM samples GROUP BY 1 ORDER BY 1;

SELECT topk_alter('hits', reset => '{refresh_every}'), topk_refresh('hits') \gset
CREATE VIEW oracle.truth AS SELECT ts, url AS item, 1 AS weight, country::text AS value FROM hits;
SELECT oracle.check_windows('hits') AS oracle_result \gset
\echo :oracle_result

-- Ignore the first third of a phase, in which retention or autovacuum has yet to take effect.
CREATE TABLE thirds AS
SELECT phase, third, max(disk_bytes) AS disk, max(live_bytes) AS live,
	percentile_disc(0.5) WITHIN GROUP (ORDER BY worker_kb) AS memory
FROM (SELECT *, ntile(3) OVER (PARTITION BY phase ORDER BY at) AS third FROM samples) s GROUP BY 1, 2;

CREATE TABLE results (assertion, passed) AS
WITH early AS (SELECT * FROM thirds WHERE (phase, third) = ('steady', 2)),
	steady_end AS (SELECT * FROM thirds WHERE (phase, third) = ('steady', 3)),
	released AS (SELECT * FROM thirds WHERE (phase, third) = ('after', 1)),
	last AS (SELECT * FROM thirds WHERE (phase, third) = ('after', 3))
SELECT assertions.* FROM early, steady_end, released, last, LATERAL (VALUES
	('retention bounds what is stored', (SELECT max(live) FROM thirds) < 1.1 * (SELECT max(live_bytes) FROM replay_baseline)),
	('the tables stop growing', steady_end.disk < 1.25 * early.disk),
	('rankings stay fresh', (SELECT max(lag) < 5 FROM samples)),
	('space is reused after the old snapshot', last.disk < 1.02 * released.disk),
	('one launcher runs throughout', (SELECT count(DISTINCT launcher) = 1 FROM samples)),
	('the pool''s memory stays flat', last.memory < 1.25 * steady_end.memory),
	('every ranking agrees with GROUP BY', :'oracle_result' ~ '^\d+ cases checked$')
) assertions;

TABLE results;
DO $$ BEGIN ASSERT (SELECT bool_and(passed IS TRUE) FROM results), 'an assertion of the soak test failed'; END $$;
